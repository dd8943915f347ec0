"""Pictures with and without people, and what the pose models score on them.

The shipped models were trained on PARSE 1-100 and on every VOC 2007 photo without people, test
photos included. So the photos without people that they never saw come from ``voc-objects``.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage import data

from benchmarks.public_data import DATA
from benchmarks.training.pose_splits import LSPET_TUNING, lspet_people
from embr_engine.imaging.image import as_rgb, load_image
from embr_engine.tasks.poses.model import PoseModel
from embr_engine.tasks.poses.person import prepare_person

Pictures = Callable[[], Iterable[np.ndarray]]

_PERSON = 15  # VOC's class
_LARGE = 0.05  # of the photo, covered by people
_MIN_KEYPOINTS = 10
_WITH_PEOPLE = "2009_003035"  # the only such photo in voc-objects; model-labelled


def scores_on(pictures: Pictures, model: PoseModel) -> np.ndarray:
    """N×2: the best pose's score, and that in the deep model's wide look."""
    people = (prepare_person(image, model) for image in pictures())
    return np.array([(each.best_score, (each.surroundings or each).best_score) for each in people])


def _loaded(paths: Iterable[Path]) -> Iterator[np.ndarray]:
    return map(load_image, paths)


def _files(pattern: str, which: slice) -> Pictures:
    return lambda: _loaded(
        [path for path in sorted(DATA.glob(pattern)) if path.stem != _WITH_PEOPLE][which]
    )


def _voc(split: str, is_wanted: Callable[[float], bool]) -> Pictures:
    """``is_wanted`` is given the share of a photo that people cover."""
    voc = DATA / "voc2007"

    def pictures() -> Iterator[np.ndarray]:
        for name in (voc / "ImageSets" / "Segmentation" / f"{split}.txt").read_text().split():
            mask = np.asarray(Image.open(voc / "SegmentationClass" / f"{name}.png"))
            if is_wanted(float((mask == _PERSON).mean())):
                yield load_image(voc / "JPEGImages" / f"{name}.jpg")

    return pictures


def _coco() -> Iterator[np.ndarray]:
    coco = json.loads((DATA / "coco" / "person_keypoints_train2017.json").read_bytes())
    posed = {
        label["image_id"]
        for label in coco["annotations"]
        if label["num_keypoints"] >= _MIN_KEYPOINTS
    }
    names = [photo["file_name"] for photo in coco["images"] if photo["id"] in posed]
    return _loaded(DATA / "coco" / "train2017" / name for name in names)


def _lspet() -> Iterator[np.ndarray]:
    return (image for image, _ in lspet_people(slice(LSPET_TUNING.start, LSPET_TUNING.start + 80)))


def _synthetic() -> Iterator[np.ndarray]:
    noise = np.random.default_rng(0).random((240, 320, 3))
    yield from (np.full(noise.shape, value, np.uint8) for value in (0, 128, 255))
    for blur in (0, 2, 8):
        blurred = gaussian_filter(noise, (blur, blur, 0))
        yield (255 * (blurred - blurred.min()) / np.ptp(blurred)).astype(np.uint8)
    yield from (as_rgb(texture()) for texture in (data.brick, data.grass, data.gravel))


TUNING_WITHOUT: dict[str, Pictures] = {
    "voc-objects, even": _files("voc-objects/images/*", slice(0, None, 2)),
}
TUNING_WITH: dict[str, Pictures] = {
    "LSPET 3,401–3,480": _lspet,
    "PARSE 1–100, every fourth (trained on)": _files("parse/im*", slice(0, 100, 4)),
}
TEST_WITHOUT: dict[str, Pictures] = {
    "voc-objects, odd": _files("voc-objects/images/*", slice(1, None, 2)),
    "voc2007 test (trained on)": _voc("test", lambda share: share == 0),
    "blank, noise and textures": _synthetic,
    "nuclei, every 25th": _files("nuclei/images/*", slice(0, None, 25)),
    "cracks, every 10th": _files("cracks/images/*", slice(0, None, 10)),
    "mice, every 15th": _files("animals/*/labeled-data/*/*.jpg", slice(0, None, 15)),
}
TEST_WITH: dict[str, Pictures] = {
    "PARSE 101–305": _files("parse/im*", slice(100, None)),
    "coco, someone with 10 joints or more": _coco,
    "voc2007 test, people cover 5% or more": _voc("test", lambda share: share >= _LARGE),
}
