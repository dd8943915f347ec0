"""Labelled photos, cut to a bounded number of crops at the working scale."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from embr_engine.fewshot.learner import Example
from embr_engine.fewshot.pixels.classes import Classes
from embr_engine.fewshot.pixels.views import (
    Levels,
    Window,
    grown,
    mask_at,
    scaled,
    shape_of,
    view,
    window_at,
)

MAX_SIDE = 512
MIN_SIDE = 128
UNKNOWN = -1


@dataclass(frozen=True, eq=False)
class Scene:
    pixels: np.ndarray  # H×W×3, as ``view`` gives them
    ids: np.ndarray  # 0 for the ground, and UNKNOWN where nobody judged
    classes: np.ndarray  # of each id; the first is not used


def cut_scenes(
    image: np.ndarray,
    levels: Levels,
    example: Example,
    classes: Classes,
    max_pixels: int,
    rng: np.random.Generator,
) -> list[Scene]:
    """The example's objects have outlines."""
    old = image.shape[0], image.shape[1]
    numbers = np.array([0, *(classes.names.index(known.label) for known in example.objects)])
    sizes = np.sqrt([known.mask.area for known in example.objects])
    shape = scaled(old, classes.scale_for(sizes, numbers[1:], old))
    ids = _id_map(example, old, shape)
    return [
        Scene(view(image, levels, shape, window), ids[window].copy(), numbers)
        for window in _windows(ids, numbers, max_pixels, rng)
    ]


def _id_map(example: Example, old: tuple[int, int], shape: tuple[int, int]) -> np.ndarray:
    ids = np.full(shape, 0 if example.is_complete else UNKNOWN, np.int32)
    drawn = [mask_at(known.mask, old, shape) for known in example.objects]
    if not example.is_complete:
        for crop, window in drawn:  # an outline also vouches for the ground just outside it
            around, alone = grown(window, 2, shape), np.zeros(shape, bool)
            alone[window] = crop
            ids[around][ndimage.binary_dilation(alone[around], iterations=2)] = 0
    for masks, value in ((example.rejected, 0), ([example.ignored], UNKNOWN)):
        for mask in masks:
            if mask is not None and not mask.is_empty:
                crop, window = mask_at(mask, old, shape)
                ids[window][crop] = value
    for number in np.argsort([-crop.sum() for crop, _ in drawn], kind="stable"):
        crop, window = drawn[number]
        ids[window][crop] = number + 1
    return ids


def _windows(
    ids: np.ndarray, numbers: np.ndarray, max_pixels: int, rng: np.random.Generator
) -> list[Window]:
    """All of a small photo. Of a large one, crops around each class in turn, and anywhere."""
    if ids.size <= max_pixels:
        return [window_at((0, 0), ids.shape)]
    side = int(np.clip(math.sqrt(max_pixels / 4), MIN_SIDE, MAX_SIDE))
    shape = min(side, ids.shape[0]), min(side, ids.shape[1])
    places = np.flatnonzero(ids > 0)
    kinds = numbers[ids.flat[places]]
    groups = [places[kinds == kind] for kind in rng.permutation(np.unique(kinds))]
    windows = []
    for turn in range(max(max_pixels // math.prod(shape), 1)):
        is_free = turn % 4 == 3 or not groups
        place = (
            rng.integers(ids.size)
            if is_free
            else rng.choice(groups[(turn - turn // 4) % len(groups)])
        )
        top, left = (
            int(np.clip(centre - length // 2, 0, whole - length))
            for centre, length, whole in zip(
                divmod(place, ids.shape[1]), shape, ids.shape, strict=True
            )
        )
        windows.append(window_at((top, left), shape))
    return windows


def objects_of(ids: np.ndarray) -> list[tuple[int, Window]]:
    boxes = ndimage.find_objects(np.maximum(ids, 0))
    return [(number, box) for number, box in enumerate(boxes, 1) if box is not None]


def touching(scene: Scene) -> int:
    """How many of its objects touch another."""
    ids = scene.ids
    highest = ndimage.maximum_filter(ids, 3)
    meet = (ids > 0) & (highest > ids)
    return len(np.union1d(ids[meet], highest[meet]))


def crowded(scene: Scene, is_thin: np.ndarray, rng: np.random.Generator) -> Scene:
    """With copies of its objects laid against others, since few labelled ones may touch."""
    whole = [
        (number, grown(box, 3, scene.ids.shape))
        for number, box in objects_of(scene.ids)
        if not is_thin[scene.classes[number]]
        and shape_of(grown(box, 3, scene.ids.shape)) == tuple(n + 6 for n in shape_of(box))
    ]
    if not whole:
        return scene
    pixels, ids, classes = scene.pixels.copy(), scene.ids.copy(), list(scene.classes)
    hosts = [box for _, box in whole]
    for _ in range(int(np.clip(len(whole), 12, 150))):
        number, box = whole[rng.integers(len(whole))]
        turns, flip = int(rng.integers(4)), rng.choice([-1, 1])
        source, colours = (
            np.rot90(plane[box], turns)[::flip] for plane in (scene.ids, scene.pixels)
        )
        mask = source == number
        window = _place_beside(ids, mask, hosts[rng.integers(len(hosts))], rng)
        if window is None:
            continue
        is_free = ids[window] == 0
        halo = ndimage.binary_dilation(mask) & (mask | (source == 0))
        cover = ndimage.gaussian_filter(halo.astype(np.float32), 0.7)
        cover *= ndimage.gaussian_filter(is_free.astype(np.float32), rng.uniform(0.4, 1))
        gain = np.float32(np.exp(rng.normal(0, 0.2)))
        pixels[window] += cover[..., None] * (gain * colours - pixels[window])
        ids[window][mask & is_free] = len(classes)
        classes.append(scene.classes[number])
        hosts.append(window)
    return replace(scene, pixels=pixels, ids=ids, classes=np.array(classes))


def _place_beside(
    ids: np.ndarray, mask: np.ndarray, host: Window, rng: np.random.Generator
) -> Window | None:
    """Slides the mask away from the host until little of it is hidden."""
    angle, allowed = rng.uniform(0, 2 * np.pi), rng.uniform(0, 0.15) * mask.sum()
    start = [
        (side.start + side.stop - length) / 2 for side, length in zip(host, mask.shape, strict=True)
    ]
    for distance in range(2, max(mask.shape) + max(shape_of(host))):
        top, left = (
            round(start[0] + distance * np.sin(angle)),
            round(start[1] + distance * np.cos(angle)),
        )
        window = window_at((top, left), mask.shape)
        if min(top, left) < 0 or ids[window].shape != mask.shape:
            return None
        if np.count_nonzero(ids[window][mask]) <= allowed:
            return window
    return None
