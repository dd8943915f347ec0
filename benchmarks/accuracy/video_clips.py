"""DAVIS's clips as cases for a tracker, harder cases made from them, and DAVIS's two measures."""

import math
from dataclasses import dataclass
from itertools import islice

import av
import numpy as np
from PIL import Image
from scipy import ndimage

from benchmarks.public_data import DATA

DAVIS = DATA / "davis"
BOUNDARY_TOLERANCE = 0.008  # of the frame's diagonal
STRIDE = 4  # frames far apart cover more of a clip in the same time, and are harder
GAP = range(3, 6)  # the frames of a hard case on which the object is covered or cut away
HARD_FRAMES, HARD_STRIDE = 9, 3


@dataclass(frozen=True, eq=False)
class Clip:
    name: str
    images: list[np.ndarray]
    truths: list[np.ndarray]  # indexed by object


def clip_names(held_out: bool) -> list[str]:
    """In alphabetical order, the clips go by turns to tuning and to the report."""
    return sorted(path.stem for path in DAVIS.glob("*.mp4"))[held_out::2]


def plain(name: str, frames: int, stride: int) -> Clip:
    with av.open(DAVIS / f"{name}.mp4") as video:
        taken = islice(video.decode(video=0), 0, frames * stride, stride)
        images = [frame.to_ndarray(format="rgb24") for frame in taken]
    paths = sorted((DAVIS / name).glob("*.png"))[::stride][: len(images)]
    return Clip(name, images, [(np.asarray(Image.open(p)) > 0).astype(np.uint8) for p in paths])


def cut(name: str, other: str) -> Clip:
    """To another clip, and back."""
    clip, elsewhere = (plain(each, HARD_FRAMES, HARD_STRIDE) for each in (name, other))
    for index in GAP:
        clip.images[index], clip.truths[index] = elsewhere.images[index], 0 * clip.truths[index]
    return Clip(f"{name}, cut to {other}", clip.images, clip.truths)


def occluded(name: str, other: str) -> Clip:
    """A panel that shows another clip's object covers half of this one, all of it, and half."""
    clip, cover = (plain(each, HARD_FRAMES, HARD_STRIDE) for each in (name, other))
    sizes = [np.ptp(np.argwhere(clip.truths[at]), axis=0) for at in GAP if clip.truths[at].any()]
    height, width = (np.max(sizes, axis=0) * 1.15 + 8).astype(int).tolist()
    for index in range(GAP.start - 1, GAP.stop + 1):
        if not clip.truths[index].any():
            continue
        shift = 0 if index in GAP else np.sign(index - GAP.start) * width // 2
        y, x = _centre(clip.truths[index]) - (height // 2, width // 2 - shift)
        top, left = (_centre(cover.truths[index]) - 150).clip(0).tolist()
        panel = Image.fromarray(cover.images[index][top : top + 300, left : left + 300])
        picture = Image.fromarray(clip.images[index])
        picture.paste(panel.resize((width, height)), (int(x), int(y)))
        clip.images[index] = np.asarray(picture)
        clip.truths[index][max(y, 0) : y + height, max(x, 0) : x + width] = 0
    return Clip(f"{name}, behind {other}", clip.images, clip.truths)


def crowded(names: list[str], frames: int, stride: int) -> Clip:
    """The first clip, with the others' objects pasted in at 0.6 of their size, around its own."""
    clip = plain(names[0], frames, stride)
    height, width = clip.truths[0].shape
    size = round(0.6 * width), round(0.6 * height)
    places = (0.18, 0.3), (0.82, 0.7), (0.82, 0.3), (0.18, 0.7)
    for number, (name, place) in enumerate(zip(names[1:], places, strict=False), 2):
        guest = plain(name, frames, stride)
        x, y = (np.multiply(place, (width, height)) - 0.6 * _centre(guest.truths[0])[::-1]).tolist()
        for index, (image, truth) in enumerate(zip(guest.images, guest.truths, strict=True)):
            stencil = Image.fromarray(truth * 255).resize(size, Image.Resampling.NEAREST)
            picture, labels = map(Image.fromarray, (clip.images[index], clip.truths[index].copy()))
            picture.paste(Image.fromarray(image).resize(size), (int(x), int(y)), stencil)
            labels.paste(number, (int(x), int(y)), stencil)
            clip.images[index], clip.truths[index] = np.asarray(picture), np.asarray(labels)
    return Clip(" and ".join(names), clip.images, clip.truths)


def hard_cases(held_out: bool) -> list[Clip]:
    """Cuts and occluders by turns, each with the clip that comes seven later."""
    names = clip_names(held_out)
    pairs = zip(names[1::2], (names[7:] + names[:7])[1::2], strict=True)
    return [(occluded if index % 2 else cut)(*pair) for index, pair in enumerate(pairs)]


def jaccard(mask: np.ndarray, truth: np.ndarray) -> float:
    union = np.count_nonzero(mask | truth)
    return np.count_nonzero(mask & truth) / union if union else 1.0


def boundary_f(mask: np.ndarray, truth: np.ndarray) -> float:
    """The F-measure of the two outlines (Perazzi et al., 2016)."""
    if not (mask.any() and truth.any()):
        return float(mask.any() == truth.any())
    from scipy.spatial import KDTree

    reach = math.ceil(BOUNDARY_TOLERANCE * math.hypot(*truth.shape))
    ours, theirs = (
        np.argwhere(each & ~ndimage.binary_erosion(each, border_value=1)) for each in (mask, truth)
    )
    if not (len(ours) and len(theirs)):
        return float(len(ours) == len(theirs))
    precision, recall = (
        np.mean(KDTree(to).query(points, distance_upper_bound=reach + 1)[0] <= reach)
        for points, to in ((ours, theirs), (theirs, ours))
    )
    return float(2 * precision * recall / (precision + recall or 1))


def scores(answers: list[np.ndarray], clip: Clip) -> np.ndarray:
    """Frames × objects × (J, F), without the first frame, which was given."""
    pairs = zip(answers[1:], clip.truths[1:], strict=True)
    numbers = np.unique(clip.truths[0])[1:]
    return np.array(
        [
            [[measure(ours == n, truth == n) for measure in (jaccard, boundary_f)] for n in numbers]
            for ours, truth in pairs
        ]
    )


def _centre(mask: np.ndarray) -> np.ndarray:
    """Row and column of the middle of its box, or of the frame."""
    pixels = np.argwhere(mask) if mask.any() else np.array([(0, 0), mask.shape])
    return (pixels.min(axis=0) + pixels.max(axis=0)) // 2
