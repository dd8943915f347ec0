"""Clicks, strokes and corrections, each with the masks that it may mean and their true IoUs."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image
from pycocotools.coco import COCO
from scipy import ndimage

from benchmarks.accuracy.effort_user import next_stroke
from benchmarks.click_sets import click_on, clicked, coco_objects
from benchmarks.public_data import DATA
from benchmarks.scribble_sets import ScribbleCase, read_scribble_cases
from benchmarks.training.fusion_samples import WIDEST_GAP
from benchmarks.training.photos import VOID
from benchmarks.training.simulated_hints import HABITS, SimulatedUser
from embr_engine.base.cache import Arrays, cache_key, cached
from embr_engine.imaging.hints import UNMARKED, Hints, impose_marks
from embr_engine.imaging.image import load_image
from embr_engine.imaging.resample import resize_mask, shrink_hints, stretched, working_shape
from embr_engine.networks.cues import DeepCues
from embr_engine.project.marks import rasterise
from embr_engine.tasks.masks.deep.pool_measurements import Measured
from embr_engine.tasks.masks.evidence import gather_evidence
from embr_engine.tasks.masks.photo import PreparedPhoto, prepare_photo
from embr_engine.tasks.masks.preview import masks_under

VERSION = 2  # raise it when the pool or its measurements change, since samples are cached
MIN_SHARE = 0.003  # of the photo, for an object
MAX_OBJECTS = 7  # a photo
GOOD_ENOUGH = 0.92  # IoU
KINDS = ("click", "loose click", "strokes", "given strokes", "correction", "preview")


@dataclass(frozen=True, eq=False)
class ReadingSample:
    photo: str
    set_name: str
    kind: str
    masks: Measured  # without their pixels
    truths: np.ndarray  # the IoU of each


def coco_photos() -> Iterator[list[ScribbleCase]]:
    coco = COCO(DATA / "coco" / "instances_train2017.json")
    for path in sorted((DATA / "coco" / "train2017").iterdir()):
        found = coco.loadAnns(coco.getAnnIds(int(path.stem), iscrowd=False))
        if cases := _largest("coco", path, [coco.annToMask(one) > 0 for one in found]):
            yield cases


def voc_photos() -> Iterator[list[ScribbleCase]]:
    """Those of the train set with the most objects first."""
    folder, photos = DATA / "voc2007", []
    for name in (folder / "ImageSets" / "Segmentation" / "train.txt").read_text().split():
        with Image.open(folder / "SegmentationObject" / f"{name}.png") as file:
            photos.append((name, np.array(file)))
    photos.sort(key=lambda one: -(np.bincount(one[1].ravel())[1:VOID] > 1000).sum())
    for name, objects in photos:
        nearest = ndimage.distance_transform_edt(
            objects == VOID, return_distances=False, return_indices=True
        )
        objects = objects[tuple(nearest)]
        masks = [objects == number for number in np.unique(objects) if number]
        yield _largest("voc2007", folder / "JPEGImages" / f"{name}.jpg", masks)


def click_photos() -> Iterator[list[ScribbleCase]]:
    return (list(group) for _, group in groupby(coco_objects("tuning"), lambda case: case.photo))


def scribble_photos() -> Iterator[list[ScribbleCase]]:
    cases = sorted(read_scribble_cases(DATA, "tuning"), key=lambda case: case.photo)
    return (list(group) for _, group in groupby(cases, lambda case: case.photo))


def _largest(set_name: str, path: Path, masks: list[np.ndarray]) -> list[ScribbleCase]:
    masks = sorted(masks, key=np.count_nonzero, reverse=True)[:MAX_OBJECTS]
    return [clicked(set_name, path, mask) for mask in masks if mask.mean() > MIN_SHARE]


def samples_of(cases: Sequence[ScribbleCase]) -> list[ReadingSample]:
    """Of one photo's objects."""
    path, set_name = cases[0].photo, cases[0].set_name

    def compute() -> Arrays:
        photo = prepare_photo(load_image(path), cues=DeepCues())
        rng = np.random.default_rng(zlib.crc32(path.name.encode()))
        arrays = {}
        found = (sample for case in cases for sample in _sessions(photo, case, rng))
        for index, (kind, masks, truths) in enumerate(found):
            arrays[f"{index}_{kind}"] = np.column_stack([truths, masks.ious, masks.table])
            arrays["names"] = np.array(list(masks.columns))
        return arrays

    arrays = dict(cached(cache_key("reading samples", VERSION, set_name, path.name), compute))
    names, samples = arrays.pop("names").tolist(), []
    for key, rows in arrays.items():
        truths, ious, table = np.split(rows, [1, 1 + len(rows)], axis=1)
        masks = Measured(np.empty(0), ious, dict(zip(names, table.T, strict=True)))
        samples.append(
            ReadingSample(path.name, set_name, key.partition("_")[2], masks, truths[:, 0])
        )
    return samples


Found = tuple[str, Measured, np.ndarray]


def _sessions(
    photo: PreparedPhoto, case: ScribbleCase, rng: np.random.Generator
) -> Iterator[Found]:
    shape, beginnings = photo.shape, []
    if case.set_name in ("sparse", "dense", "voc"):
        beginnings.append(("given strokes", Hints(case.scribbles)))
    is_one_object = ndimage.label(ndimage.maximum_filter(case.truth, WIDEST_GAP))[1] == 1
    if case.set_name != "dense" and (is_one_object or not beginnings):
        for kind, click in (("click", None), ("loose click", rng)):
            stroke = click_on(case.truth, click)
            masks = masks_under(photo, *stroke.points[0])
            yield "preview", masks, _true_ious(masks, case)
            if click is None or rng.random() < 0.5:
                beginnings.append((kind, Hints(rasterise([stroke], shape))))
        if rng.random() < 0.55:
            beginnings.append(("strokes", _first_strokes(photo, case, rng)))
    for kind, hints in beginnings:
        while found := _asked(photo, hints, case):
            yield kind, *found
            shown, is_chosen = _shown(*found, rng)
            mask = impose_marks(stretched(shown, shape) > 0, hints.marks)
            if case.iou(mask) > GOOD_ENOUGH or rng.random() > 0.4:
                break
            added = rasterise([next_stroke(case, mask, rng.choice([0, 0, 0.05, 0.1]))], shape)
            marks = np.where(added == UNMARKED, hints.marks, added)
            kind, hints = "correction", replace(hints, marks=marks, shown=mask, is_chosen=is_chosen)


def _first_strokes(photo: PreparedPhoto, case: ScribbleCase, rng: np.random.Generator) -> Hints:
    if rng.random() < 0.4:
        stroke = next_stroke(case, np.zeros_like(case.truth), rng.uniform(0.04, 0.25))
        return Hints(rasterise([stroke], photo.shape))
    labels = photo.scene.superpixels.regions.labels
    looks = photo.scene.memberships.argmax(axis=1)[labels].astype(np.int32)
    looks = np.asarray(Image.fromarray(looks).resize(photo.shape[::-1], Image.Resampling.NEAREST))
    habit = HABITS[rng.choice(len(HABITS), p=[habit.share for habit in HABITS])]
    return SimulatedUser(case.truth, looks, rng).hints(habit)


def _asked(
    photo: PreparedPhoto, hints: Hints, case: ScribbleCase
) -> tuple[Measured, np.ndarray] | None:
    hints = hints.with_box_around_strokes()
    masks = gather_evidence(photo, hints, shrink_hints(hints, working_shape(photo.shape))).pool
    return None if masks is None else (masks, _true_ious(masks, case))


def _true_ious(masks: Measured, case: ScribbleCase) -> np.ndarray:
    """At half the photo's size, which is finer than SAM's grid."""
    shape = len(case.truth) // 2, case.truth.shape[1] // 2
    small = replace(
        case, truth=resize_mask(case.truth, shape), ignored=resize_mask(case.ignored, shape)
    )
    return np.array([small.iou(stretched(logits, shape) > 0) for logits in masks.logits])


def _shown(
    masks: Measured, truths: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, bool]:
    """A plausible pick, or the best of a few plausible masks, which stands for a chosen card."""
    merits = masks.columns["agreement"] + masks.columns["quality"] / 2
    merits = merits + 0.1 * rng.gumbel(size=len(truths))
    merits[0] += 1 - masks.columns["after a click"][0]
    is_chosen = bool(rng.random() < 0.4)
    offered = np.argsort(-merits)[: 10 if is_chosen else 1]
    return masks.logits[offered[truths[offered].argmax()]], is_chosen
