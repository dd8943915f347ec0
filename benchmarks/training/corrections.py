"""Train the two networks that say what a correction changes, and write them to resources/models."""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from rich.progress import track
from torch.nn import functional

from benchmarks.public_data import DATA
from benchmarks.scribble_sets import ScribbleCase, read_scribble_cases
from benchmarks.training.correction_samples import CorrectionSample, samples_on
from benchmarks.training.cues import MIN_OBJECT, ship
from benchmarks.training.fusion import Rows, fit
from benchmarks.training.photos import drawing, voc_photos
from embr_engine.base.threads import single_threaded_blas
from embr_engine.imaging.image import load_image
from embr_engine.imaging.resample import resize_mask, shrink_photo, working_shape
from embr_engine.networks.cues import CUE_KINDS, DeepCues
from embr_engine.networks.perceptron import Perceptron
from embr_engine.tasks.masks.photo import prepare_photo
from embr_engine.tasks.masks.refine import build_pyramid

Example = tuple[np.ndarray, list[ScribbleCase]]  # a photo, and the objects to work on

VOC_PHOTOS, DRAWINGS = 110, 12
ROWS_A_LESSON = 300
FIRST_FIT = 60  # lessons; the network is fitted again each time that they have doubled
HIDDEN = 48, 16
DECAY = {"classic": 2e-4, "deep": 5e-4}


def tuning_examples() -> Iterator[Example]:
    """Less every third photo, which is left to check choices on."""
    cases = [case for case in read_scribble_cases(DATA, "tuning") if case.set_name != "dense"]
    for index, case in enumerate(cases):
        if index % 3 != 1:
            shape = working_shape(case.truth.shape)
            truth, ignored = resize_mask(case.truth, shape), resize_mask(case.ignored, shape)
            yield load_image(case.photo), 2 * [replace(case, truth=truth, ignored=ignored)]


def other_examples(rng: np.random.Generator) -> Iterator[Example]:
    photos = [
        *islice(voc_photos("train", rng), VOC_PHOTOS),
        *(drawing(rng) for _ in range(DRAWINGS)),
    ]
    for image, objects in photos:
        numbers, areas = np.unique(objects, return_counts=True)
        chances = np.sqrt(areas) * (numbers > 0) * (areas > MIN_OBJECT * objects.size)
        if chances.any():
            truth, nothing = objects == rng.choice(numbers, p=chances / chances.sum()), objects < 0
            yield image, [ScribbleCase("drawn", Path(), nothing, truth, nothing)]


def sample_rows(sample: CorrectionSample, rng: np.random.Generator) -> Rows:
    """Mostly variables that may well change, weighted back to their share of the object's area."""
    study, sizes = sample.study, sample.study.constraints.parts.sizes
    wrong = np.where(study.was_inside, sample.counted - sample.right, sample.right)
    areas = sample.counted * sizes * (study.constraints.clamps == 0)
    doubtful = study.was_inside | (wrong > 0) | (study.layers["classic"] > 0.2)
    chances = np.sqrt(areas) * (0.1 + doubtful) * (0.3 + study.is_open) + 1e-9 * sample.counted
    chances /= chances.sum()
    drawn = rng.choice(len(chances), ROWS_A_LESSON, p=chances)
    weights = areas[drawn] / chances[drawn] / max(sample.right @ sizes, 0.02 * sizes.sum())
    return study.measurements[drawn], wrong[drawn] / sample.counted[drawn], weights


def fit_rows(rows: list[Rows], kind: str) -> Perceptron:
    loss = functional.binary_cross_entropy_with_logits
    return fit(rows, HIDDEN, loss, 300 + 2 * len(rows), DECAY[kind])


def gather(examples: Iterable[Example], kind: str, rng: np.random.Generator) -> list[Rows]:
    rows: list[Rows] = []
    network, next_fit = None, FIRST_FIT
    for image, cases in examples:
        photo = prepare_photo(image, cues=DeepCues() if kind == "deep" else None)
        photo = replace(photo, pyramid=build_pyramid(shrink_photo(image, cases[0].truth.shape)))
        for case in cases:
            rows += [sample_rows(sample, rng) for sample in samples_on(photo, case, network, rng)]
        if len(rows) >= next_fit:
            network, next_fit = fit_rows(rows, kind), 2 * len(rows)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cues", choices=CUE_KINDS)
    kind, rng = parser.parse_args().cues, np.random.default_rng(0)
    examples = [*tuning_examples(), *(other_examples(rng) if kind == "classic" else ())]
    shuffled = [examples[index] for index in rng.permutation(len(examples))]
    network = fit_rows(gather(track(shuffled, "Photos"), kind, rng), kind)
    ship("scribble" if kind == "classic" else "scribble_deep", correction=network)


if __name__ == "__main__":
    with single_threaded_blas():
        main()
