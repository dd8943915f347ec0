"""Everyday objects from a few labelled photos, and finding the rest of them on one photo.

It learns from VOC 2007's train and val photos, and labels its test photos, which are also the
folder's unlabelled ones. All settings were chosen on val, learning from train.
"""

import json
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import environ
from typing import Self

import numpy as np
import typer
from PIL import Image
from pycocotools import mask as coco_mask

from benchmarks.fewshot_draws import draw_examples, searches, voc_examples
from benchmarks.public_data import DATA
from benchmarks.table import MS, at_least, at_most, beside, figure, print_table
from embr_engine.fewshot.learner import DEFAULT_LIKENESS, Example, Findings, Known
from embr_engine.fewshot.matching import filled_box, instance_f1, matched_ious, union
from embr_engine.fewshot.patches.learner import LEARNER
from embr_engine.fewshot.patches.views import SIDE, Tiling
from embr_engine.fewshot.similar import SimilarSearch
from embr_engine.imaging.image import load_image
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.cues import DeepCues

TARGETS = {1: 55, 5: 72}
SAFE_RISK = 0.2
MOSAIC, CELL = 3, 500  # photos along a side of a large photo, and the pixels for each
MIN_COCO_AREA = 32**2  # below which COCO calls an object small
REJECTIONS = 2

app = typer.Typer(help=__doc__, add_completion=False)


@dataclass(frozen=True)
class Outcome:
    """Of one photo. Pixels that VOC leaves unjudged count for nothing."""

    overlaps: dict[str, tuple[int, int]]  # each class's pixels in both, and in either
    f1: float  # of the objects, with their classes, at an IoU of 0.5
    recall: float
    risk: float

    @classmethod
    def of(cls, truth: Example, findings: Findings) -> Self:
        height, width = truth.photo().shape[:2]
        shape = height, width
        judged = ~union([truth.ignored] if truth.ignored else [], shape)
        overlaps, matched = {}, 0
        for label in {k.label for k in truth.objects} | {f.label for f in findings.objects}:
            true = [each.mask for each in truth.objects if each.label == label]
            found = [
                PixelMask.from_array(each.mask.to_array(shape) & judged)
                for each in findings.objects
                if each.label == label
            ]
            one, two = union(true, shape), union(found, shape)
            overlaps[label] = int((one & two).sum()), int((one | two).sum())
            matched += len(matched_ious(true, found))
        background = judged & ~union([each.mask for each in truth.objects], shape)
        unmarked = judged & ~union([each.mask for each in findings.objects], shape)
        overlaps[""] = int((background & unmarked).sum()), int((background | unmarked).sum())
        f1 = 2 * matched / (len(truth.objects) + len(findings.objects))
        return cls(overlaps, f1, matched / len(truth.objects), findings.risk)


def mean_iou(outcomes: Sequence[Outcome]) -> float:
    """VOC's measure, over the classes and the background."""
    totals: dict[str, np.ndarray] = {}
    for outcome in outcomes:
        for label, pair in outcome.overlaps.items():
            totals[label] = totals.get(label, 0) + np.array(pair)
    return 100 * float(np.mean([both / either for both, either in totals.values() if either]))


def as_boxes(example: Example) -> Example:
    boxes = [Known(known.label, filled_box(known.mask), False) for known in example.objects]
    return replace(example, objects=boxes, ignored=None)


def outcomes_of(examples: Sequence[Example], test: Sequence[Example]) -> list[Outcome]:
    detector = LEARNER.learn(examples, [each.photo for each in test], DeepCues())
    return [Outcome.of(truth, detector.detect(truth.photo())) for truth in test]


def accuracy_row(wanted: int, boxes: bool, draws: Sequence[Sequence[Outcome]]) -> tuple[str, ...]:
    ious, every = [mean_iou(draw) for draw in draws], [each for draw in draws for each in draw]
    f1s, recalls, risks = np.array([(each.f1, each.recall, each.risk) for each in every]).T
    is_safe = risks < SAFE_RISK
    return (
        f"{wanted}, as {'boxes' if boxes else 'masks'}",
        *beside(float(np.mean(ious)), "{:.1f}", None if boxes else at_least(TARGETS[wanted])),
        ", ".join(map(figure, ious)),
        figure(100 * f1s.mean()),
        figure(100 * (1 - risks.mean())),
        figure(np.corrcoef(risks, 1 - f1s)[0, 1], "{:.2f}", at_least(0.8)),
        f"{is_safe.sum()} of {len(every)}",
        figure((is_safe & (recalls <= 0.5)).sum(), "{:d}", at_most(0))
        + f" of {(recalls <= 0.5).sum()}",
    )


@app.command()
def accuracy(draws: int = 3) -> None:
    """From one and five objects a class. Boxes get one draw."""
    pool, test, rows = voc_examples("train", "val"), voc_examples("test"), []
    for wanted in TARGETS:
        drawn = [draw_examples(pool, wanted, seed) for seed in range(draws)]
        rows.append(accuracy_row(wanted, False, [outcomes_of(each, test) for each in drawn]))
        if wanted == max(TARGETS):
            boxes = list(map(as_boxes, drawn[0]))
            rows.append(accuracy_row(wanted, True, [outcomes_of(boxes, test)]))
    heading = "objects a class", "mean IoU", "target", "each draw", "F1", "expected F1"
    print_table(rows, (*heading, "risk's r (≥ 0.8)", "rated safe", "half-found and rated safe (0)"))


def mosaic(photos: Sequence[Example]) -> Example:
    """Side by side, as one large photo."""
    image = np.zeros((MOSAIC * CELL, MOSAIC * CELL, 3), np.uint8)
    objects, ignored = [], []
    for (row, column), each in zip(np.ndindex(MOSAIC, MOSAIC), photos, strict=True):
        top, left, pixels = row * CELL, column * CELL, each.photo()
        image[top:, left:][: pixels.shape[0], : pixels.shape[1]] = pixels
        objects += [Known(known.label, _moved(known.mask, top, left)) for known in each.objects]
        ignored += [_moved(each.ignored, top, left)] if each.ignored else []
    void = PixelMask.from_array(union(ignored, (MOSAIC * CELL, MOSAIC * CELL)))
    return Example(lambda: image, objects, ignored=void)


def _moved(mask: PixelMask, down: int, across: int) -> PixelMask:
    return mask.model_copy(update={"top": mask.top + down, "left": mask.left + across})


@app.command()
def tiles(count: int = 2, split: str = "test") -> None:
    """One detector on large photos that are made of nine, with and without tiles."""
    test = voc_examples(split)[: count * MOSAIC**2]
    examples = draw_examples(voc_examples("train"), 5, 0)
    detector = LEARNER.learn(examples, [], DeepCues())
    large = [mosaic(test[start::count]) for start in range(count)]
    rows = []
    for name, tiling in ("whole", Tiling()), ("in tiles", Tiling(SIDE)):
        each = replace(detector, tiling=tiling)
        outcomes = [Outcome.of(truth, each.detect(truth.photo())) for truth in large]
        shares = np.mean([(outcome.recall, outcome.f1) for outcome in outcomes], axis=0)
        rows.append((name, *map(figure, 100 * shares)))
    objects = sum(len(truth.objects) for truth in large)
    print_table(rows, (f"{objects} objects on {count} large photos", "found, %", "F1"))


def coco_examples() -> Iterator[Example]:
    """Without small objects, and without a class where the photo has a crowd of it."""
    coco = json.loads((DATA / "coco" / "instances_train2017.json").read_text("utf-8"))
    for image in coco["images"]:
        size = image["height"], image["width"]
        own = [each for each in coco["annotations"] if each["image_id"] == image["id"]]
        unfit = {e["category_id"] for e in own if e["iscrowd"] or e["area"] < MIN_COCO_AREA}
        objects = []
        for each in own:
            if each["category_id"] not in unfit:
                runs = coco_mask.merge(coco_mask.frPyObjects(each["segmentation"], *size))
                mask = PixelMask.from_array(coco_mask.decode(runs) > 0)
                objects.append(Known(str(each["category_id"]), mask))
        yield Example(
            partial(load_image, DATA / "coco" / "train2017" / image["file_name"]), objects
        )


def search_outcome(
    photo: Example, given: Sequence[Known], rest: Sequence[Known], cues: DeepCues | None
) -> tuple[float, float, float]:
    """F1 at first and after the likest wrong ones are dropped, and the CPU seconds of the last."""
    search, rejected = SimilarSearch(photo.photo(), cues), list[PixelMask]()
    truth, f1s = [known.mask for known in rest], []
    for _ in range(1 + REJECTIONS):
        start = time.process_time()
        found = search.find(given, rejected)
        wait = time.process_time() - start
        shown = [each.mask for each in found if each.score >= DEFAULT_LIKENESS]
        f1s.append(instance_f1(truth, shown))
        rejected += [mask for mask in shown if not instance_f1(truth, [mask])][:1]
    return f1s[0], f1s[-1], wait


@app.command()
def rest() -> None:
    """Each class that a photo has twice or more."""
    rows = []
    for name, photos in ("VOC test", voc_examples("test")), ("COCO", list(coco_examples())):
        cases = list(searches(photos, 0))
        first, last, waits = np.array([search_outcome(*case, DeepCues()) for case in cases]).T
        classic = np.mean([search_outcome(*case, None)[0] for case in cases])
        f1s = (figure(100 * f1) for f1 in (classic, first.mean(), last.mean()))
        rows.append((name, str(len(cases)), *f1s, figure(1000 * waits.max(), MS)))
    heading = "photos", "searches", "F1 without networks", "F1", f"after {REJECTIONS} rejections"
    print_table(rows, (*heading, "longest answer to one, CPU"))


@app.command()
def speed(photos: int = 10) -> None:
    """With nothing cached, from five photos of a large folder. It needs an idle machine."""
    pool = voc_examples("train")
    examples, others = pool[:5], [each.photo for each in pool[5:]]
    seconds = []
    for quick in True, False:
        with tempfile.TemporaryDirectory() as environ["EMBR_CACHE"]:
            start = time.perf_counter()
            detector = LEARNER.learn(examples, others, DeepCues(), quick=quick)
            seconds.append(time.perf_counter() - start)
    with tempfile.TemporaryDirectory() as environ["EMBR_CACHE"]:
        # Like the labelled ones, so that each has something to find.
        originals = [Image.fromarray(examples[n % 5].photo()) for n in range(photos)]
        waits = []
        for number, original in enumerate(originals):
            image = np.asarray(original.resize((512, 512)).rotate(1 + number))
            start = time.perf_counter()
            detector.detect(image)
            waits.append(time.perf_counter() - start)
    print_table(
        [
            ("a quick model, loading DINOv2 included", *beside(seconds[0], "{:.1f} s")),
            ("learning from 5 photos", *beside(seconds[1], "{:.0f} s", at_most(90))),
            ("a 512² photo, median", *beside(float(np.median(waits)), "{:.2f} s", at_most(1))),
        ]
    )


if __name__ == "__main__":
    app()
