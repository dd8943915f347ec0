"""Nuclei and cracks from five labelled photos.

Every third photo of each set is held out, and nothing was chosen on those. The labelled photos are
drawn from the others. F1 is a mean over photos and draws.
"""

import argparse
import json
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.feature import peak_local_max
from skimage.filters import threshold_otsu
from skimage.segmentation import watershed

from benchmarks.public_data import DATA
from benchmarks.table import at_least, at_most, beside, figure, print_table
from embr_engine.fewshot.learner import Example, Known
from embr_engine.fewshot.matching import filled_box, instance_f1, pixel_f1, union
from embr_engine.fewshot.pixels.learner import LEARNER
from embr_engine.imaging.pixel_mask import PixelMask

TARGETS = {"fluorescent": 88, "stained": 80, "cracks": 88}
LABELLED = 5
SAFE_RISK = 0.2


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    image: np.ndarray
    truth: list[PixelMask]
    ignored: PixelMask | None = None  # only cracks have it

    def example(self, boxes: bool) -> Example:
        objects = [Known("it", filled_box(m) if boxes else m, not boxes) for m in self.truth]
        return Example(lambda: self.image, objects, ignored=self.ignored)

    def f1(self, found: Sequence[PixelMask]) -> float:
        if self.ignored is None:
            return instance_f1(self.truth, found)
        shape = self.image.shape[0], self.image.shape[1]
        judged = union(found, shape) & ~self.ignored.to_array(shape)
        return pixel_f1(self.truth, [PixelMask.from_array(judged)], shape)


@dataclass(frozen=True)
class Score:
    kind: str
    draw: int
    boxes: bool
    photo: str
    f1: float
    risk: float
    seconds: float  # of the processor, for each 512² pixels
    learning_seconds: float


def masks_of(ids: np.ndarray) -> list[PixelMask]:
    return [
        PixelMask.from_array(ids[box] == number, box[1].start, box[0].start)
        for number, box in enumerate(ndimage.find_objects(ids), 1)
        if box is not None
    ]


@cache
def read_cases(kind: str) -> tuple[list[Case], list[Case]]:
    """Those to draw labelled photos from, and the held-out ones."""
    folder, cases = DATA / ("cracks" if kind == "cracks" else "nuclei"), []
    for path in sorted((folder / "images").iterdir()):
        image = np.asarray(Image.open(path).convert("RGB"))
        if kind != "cracks" and np.ptp(image, axis=2).any() != (kind == "stained"):
            continue
        ids = np.asarray(Image.open(folder / "masks" / f"{path.stem}.png"))
        if kind == "cracks":
            truth = masks_of(ndimage.label(ids == 255, np.ones((3, 3)))[0])
            cases.append(Case(path.name, image, truth, PixelMask.from_array(ids == 128)))
        else:
            cases.append(Case(path.name, image, masks_of(ids)))
    return [case for number, case in enumerate(cases) if number % 3 != 2], cases[2::3]


def learn_and_score(kind: str, draw: int, boxes: bool) -> list[Score]:
    pool, held_out = read_cases(kind)
    labelled = np.random.default_rng(draw).permutation(len(pool))[:LABELLED]
    start = time.process_time()
    detector = LEARNER.learn([pool[number].example(boxes) for number in labelled], [], None)
    learning, scores = time.process_time() - start, []
    for case in held_out:
        start = time.process_time()
        findings = detector.detect(case.image)
        seconds = (time.process_time() - start) * 512**2 / case.image[..., 0].size
        f1 = case.f1([found.mask for found in findings.objects])
        scores.append(Score(kind, draw, boxes, case.name, f1, findings.risk, seconds, learning))
    return scores


def otsu_and_watershed(case: Case, is_dark: bool) -> float:
    grey = ndimage.gaussian_filter(case.image.mean(axis=2) * (-1 if is_dark else 1), 1)
    mask = grey > threshold_otsu(grey)
    depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(mask), 1)
    peaks = peak_local_max(depth, 5, labels=ndimage.label(mask)[0], exclude_border=False)
    seeds = np.zeros(mask.shape, int)
    seeds[tuple(peaks.T)] = np.arange(len(peaks)) + 1
    return case.f1([m for m in masks_of(watershed(-depth, seeds, mask=mask)) if m.area >= 10])


def print_learning(scores: Sequence[Score]) -> None:
    rows = []
    for kind, boxes in dict.fromkeys((score.kind, score.boxes) for score in scores):
        own = [score for score in scores if (score.kind, score.boxes) == (kind, boxes)]
        f1s, risks, draws = np.array([(100 * s.f1, s.risk, s.draw) for s in own]).T
        peer = (
            ""
            if kind == "cracks"
            else figure(
                100
                * np.mean([otsu_and_watershed(c, kind == "stained") for c in read_cases(kind)[1]])
            )
        )
        bad = f1s <= 200 / 3  # what finding half of the objects scores
        rows.append(
            (
                kind + (", from boxes" if boxes else ""),
                *beside(f1s.mean(), "{:.1f}", None if boxes else at_least(TARGETS[kind])),
                ", ".join(figure(f1s[draws == draw].mean()) for draw in np.unique(draws)),
                peer,
                figure(100 * (1 - risks.mean())),
                figure(-np.corrcoef(f1s, risks)[0, 1], "{:.2f}", at_least(0.8)),
                f"{np.count_nonzero(risks[bad] < SAFE_RISK)} of {np.count_nonzero(bad)}",
                figure(float(np.mean([s.learning_seconds for s in own])), "{:.0f} s", at_most(90)),
                figure(float(np.mean([s.seconds for s in own])), "{:.2f} s", at_most(1)),
            )
        )
    heading = (
        *("from 5 photos", "F1", "target", "each draw", "Otsu and watershed", "expected F1"),
        "r of risk and error (≥ 0.8)",
        f"risk under {SAFE_RISK}, of photos with F1 ≤ 67",
        *("learning, CPU (≤ 90 s)", "each 512² pixels, CPU (≤ 1 s)"),
    )
    print_table(rows, heading)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--scores", type=Path, help="save each photo's F1 and risk as JSON")
    options, scores = parser.parse_args(), []
    runs = [(kind, draw, False) for draw in range(options.draws) for kind in TARGETS]
    for run in [*runs, ("fluorescent", 0, True)]:
        scores += learn_and_score(*run)
        if options.scores:
            options.scores.write_text(json.dumps([asdict(score) for score in scores]), "utf-8")
    print_learning(scores)


if __name__ == "__main__":
    main()
