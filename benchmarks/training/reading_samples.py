"""Clicks, strokes, boxes and corrections, each with the masks that it may mean and their IoUs."""

import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from itertools import groupby, islice
from pathlib import Path

import numpy as np
from PIL import Image
from pycocotools.coco import COCO
from scipy import ndimage

from benchmarks.accuracy.effort_user import next_stroke
from benchmarks.click_sets import (
    CLICKED_PHOTOS,
    MIN_SHARE,
    VOID,
    box_around,
    click_on,
    click_photos,
    voc_numbers,
    voc_objects,
    voc_photos,
)
from benchmarks.public_data import DATA
from benchmarks.scribble_sets import SCRIBBLE_SETS, ScribbleCase, read_scribble_cases
from benchmarks.training.blobs import blob_picture
from benchmarks.training.fusion_samples import WIDEST_GAP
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
from embr_engine.tasks.masks.seeds import box_mask

VERSION = 4  # raise it when the pool or its measurements change, since samples are cached
VOC_PHOTOS, BLOB_PICTURES = 26, 12
MAX_OBJECTS = 4  # a photo
GOOD_ENOUGH = 0.92  # IoU
MAX_CORRECTIONS = 5
KINDS = ("click", "loose click", "strokes", "given strokes", "box", "correction", "preview")

Found = tuple[str, Measured, np.ndarray]  # a kind, its masks and their IoUs


@dataclass(frozen=True, eq=False)
class ReadingSample:
    photo: str
    set_name: str
    kind: str
    masks: Measured  # without their pixels
    truths: np.ndarray  # the IoU of each


def training_photos() -> Iterator[list[ScribbleCase]]:
    """The objects of each."""
    yield from islice(click_photos(), CLICKED_PHOTOS)
    with redirect_stdout(sys.stderr):
        coco = COCO(DATA / "coco" / "instances_train2017.json")
    for path in sorted((DATA / "coco" / "train2017").iterdir()):
        found = coco.loadAnns(coco.getAnnIds(int(path.stem), iscrowd=False))
        masks = [coco.annToMask(one) > 0 for one in found]
        if cases := _largest("coco", path, [mask for mask in masks if mask.mean() > MIN_SHARE]):
            yield cases
    cases = sorted(read_scribble_cases(DATA, "tuning"), key=lambda case: case.photo)
    stroked = [list(group) for _, group in groupby(cases, lambda case: case.photo)]
    yield from stroked[::3]
    # Many objects to one encoding.
    for path in sorted(voc_photos("train"), key=lambda path: -_crowd(path))[:VOC_PHOTOS]:
        yield _largest("voc2007", path, voc_objects(path))
    for seed in range(BLOB_PICTURES):
        numbers = blob_picture(seed)[1]
        masks = [numbers == number for number in 1 + np.flatnonzero(_areas(numbers) > 50)]
        yield _largest("blobs", Path(str(seed)), masks[:MAX_OBJECTS])


def _areas(numbers: np.ndarray) -> np.ndarray:
    return np.bincount(numbers.ravel())[1:VOID]


def _crowd(photo: Path) -> int:
    return int((_areas(voc_numbers(photo)) > 1000).sum())


def _largest(set_name: str, path: Path, masks: list[np.ndarray]) -> list[ScribbleCase]:
    masks = sorted(masks, key=np.count_nonzero, reverse=True)[:MAX_OBJECTS]
    return [ScribbleCase(set_name, path, np.empty(0), one, np.zeros_like(one)) for one in masks]


def samples_of(cases: Sequence[ScribbleCase]) -> list[ReadingSample]:
    """Of one photo's objects. Cached on disk."""
    path, set_name = cases[0].photo, cases[0].set_name

    def compute() -> Arrays:
        image = blob_picture(int(path.name))[0] if set_name == "blobs" else load_image(path)
        photo = prepare_photo(image, cues=DeepCues())
        rng = np.random.default_rng(zlib.crc32(path.name.encode()))
        arrays = {}
        found = (sample for case in cases for sample in _sessions(photo, case, rng))
        for index, (kind, masks, truths) in enumerate(found):
            arrays[f"{index}_{kind}"] = np.column_stack([truths, masks.ious, masks.table])
            if len(masks.columns) > len(arrays.get("names", ())):  # a correction has more
                arrays["names"] = np.array(list(masks.columns))
        return arrays

    arrays = dict(cached(cache_key("reading samples", VERSION, set_name, path.name), compute))
    names, samples = arrays.pop("names").tolist(), []
    for key, rows in arrays.items():
        truths, ious, table = np.split(rows, [1, 1 + len(rows)], axis=1)
        masks = Measured(np.empty(0), ious, dict(zip(names, table.T, strict=False)))
        kind = key.partition("_")[2]
        samples.append(ReadingSample(path.name, set_name, kind, masks, truths[:, 0]))
    return samples


def _sessions(
    photo: PreparedPhoto, case: ScribbleCase, rng: np.random.Generator
) -> Iterator[Found]:
    """A few ways to begin on one object, of which one is corrected."""
    shape, beginnings = photo.shape, []
    if case.set_name in SCRIBBLE_SETS:
        beginnings.append(("given strokes", Hints(case.scribbles)))
    is_one_object = ndimage.label(ndimage.maximum_filter(case.truth, WIDEST_GAP))[1] == 1
    if case.set_name != "dense" and (is_one_object or not beginnings):
        clicks = {"click": click_on(case.truth), "loose click": click_on(case.truth, rng)}
        beginnings += [(kind, Hints(rasterise([click], shape))) for kind, click in clicks.items()]
        masks = masks_under(photo, *clicks[rng.choice(list(clicks))].points[0])
        yield "preview", masks, _true_ious(masks, case)
        if (draw := rng.random()) < 0.3:
            box = box_around(case.truth, rng)
            beginnings.append(("box", Hints(np.zeros(shape, np.uint8), box)))
        elif draw < 0.65:
            beginnings.append(("strokes", _first_strokes(photo, case, rng)))
    corrected = rng.integers(len(beginnings))
    for index, (kind, hints) in enumerate(beginnings):
        if found := _asked(photo, hints, case):
            yield kind, *found
            if index == corrected:
                yield from _corrections(photo, case, hints, found, rng)


def _corrections(
    photo: PreparedPhoto,
    case: ScribbleCase,
    hints: Hints,
    found: tuple[Measured, np.ndarray] | None,
    rng: np.random.Generator,
) -> Iterator[Found]:
    for _ in range(MAX_CORRECTIONS):
        assert found is not None
        shown, is_chosen = _shown(*found, rng)
        mask = impose_marks(_pixels(shown, photo.shape, hints.box), hints.marks)
        if case.iou(mask) > GOOD_ENOUGH:
            return
        stroke = next_stroke(case, mask, rng.choice([0, 0, 0, 0, 0.05, 0.1]))
        if rng.random() < 0.25:  # not in the very middle of the error
            x, y = map(int, stroke.points[1])
            errors = ndimage.label((mask != case.truth) & (mask == mask[y, x]) & ~case.ignored)[0]
            stroke = click_on(errors == errors[y, x], rng).model_copy(update={"ink": stroke.ink})
        added = rasterise([stroke], photo.shape)
        marks = np.where(added == UNMARKED, hints.marks, added)
        hints = replace(hints, marks=marks, shown=mask, is_chosen=is_chosen or hints.is_chosen)
        if not (found := _asked(photo, hints, case)) or not found[0].has_changes:
            return
        yield "correction", *found
        if rng.random() < 0.3:
            return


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
    return None if masks is None else (masks, _true_ious(masks, case, hints.box))


def _pixels(logits: np.ndarray, shape: tuple[int, ...], box: Sequence[int] | None) -> np.ndarray:
    mask = stretched(logits, shape) > 0
    return mask if box is None else mask & box_mask((box[0], box[1], box[2], box[3]), shape)


def _true_ious(masks: Measured, case: ScribbleCase, box: Sequence[int] | None = None) -> np.ndarray:
    """A large photo's at half its size, which is about that of SAM's grid."""
    step = 1 + (max(case.truth.shape) > 400)
    shape = len(case.truth) // step, case.truth.shape[1] // step
    truth, ignored = resize_mask(case.truth, shape), resize_mask(case.ignored, shape)
    small, box = replace(case, truth=truth, ignored=ignored), box and [end // step for end in box]
    return np.array([small.iou(_pixels(logits, shape, box)) for logits in masks.logits])


def _shown(
    masks: Measured, truths: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, bool]:
    """A plausible pick, or the best of a few plausible masks, which stands for a chosen card.

    It does not come from the networks that are being fitted, so that the samples stay the same.
    """
    noise, columns = rng.gumbel(size=len(truths)), masks.columns
    if columns["after a correction"][0]:
        merits = truths + 0.5 * columns["agreement"] + 0.015 * noise
    else:
        merits = 0.3 * truths + columns["agreement"] + columns["quality"] / 2 + 0.1 * noise
        merits[0] += 0.3 * (1 - columns["after a click"][0])
    offered = np.argsort(-merits)[:10]
    best = offered[truths[offered].argmax()]
    is_chosen = bool(truths[best] > truths[offered[0]] + 0.05 and rng.random() < 0.5)
    return masks.logits[best if is_chosen else offered[0]], is_chosen
