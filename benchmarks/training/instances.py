"""Train the two networks that rate the few-shot learner's proposals.

Detectors learn from a few photos of VOC 2007's train split, and propose objects on its val split.
Others learn from one or two objects of a val photo, and look for the rest on it.
"""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np
from rich.progress import track
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from benchmarks.fewshot_draws import draw_examples, searches, voc_examples
from benchmarks.training.cues import ship
from embr_engine.base.progress import no_progress
from embr_engine.base.threads import single_threaded_blas
from embr_engine.fewshot.learner import Example, Known
from embr_engine.fewshot.patches.detector import PatchDetector
from embr_engine.fewshot.patches.learner import LEARNER
from embr_engine.fewshot.patches.proposals import GRID
from embr_engine.fewshot.patches.similar import detector_for
from embr_engine.fewshot.patches.views import View
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.perceptron import Perceptron

DRAWS = (5, 2), (1, 2), (5, 3), (1, 3)  # examples a class, and seed
TURNS = 4  # a draw's detector sees every so many photos
MEMBERS, HIDDEN = 3, 16  # networks whose log-odds are averaged, and the units of each
DECAY = 1.0
SOFTNESS = 0.06  # an IoU about a half is a match only by luck, so it counts as part of one


Rows = tuple[np.ndarray, np.ndarray]
"""A photo's measured proposals, and each one's best IoU with an object of its class."""


def rows_of_folders(photos: Sequence[Example]) -> Iterator[Rows]:
    pool = voc_examples("train")
    for turn, (wanted, seed) in enumerate(DRAWS):
        unlabelled = [each.photo for each in photos[turn % 2 :: 2]]
        detector = LEARNER.learn(draw_examples(pool, wanted, seed), unlabelled, DeepCues())
        for truth in track(photos[turn % TURNS :: TURNS], f"{wanted} a class"):
            yield from rows_of(detector, truth, truth.objects, [])


def rows_of_searches(photos: Sequence[Example]) -> Iterator[Rows]:
    for truth, given, rest in track(list(searches(photos, 0)), "Searches"):
        detector = detector_for(truth.photo(), given, DeepCues(), no_progress)
        yield from rows_of(detector, truth, rest, given)


def rows_of(
    detector: PatchDetector, truth: Example, wanted: Sequence[Known], given: Sequence[Known]
) -> Iterator[Rows]:
    image = truth.photo()
    view = View(0, 0, *image.shape[:2])
    if not (measured := detector.measured(image, view, [known.mask for known in given])):
        return
    members, judged = measured.proposals.members, np.ones(GRID, np.float32)
    if truth.ignored:
        view.paint(judged, truth.ignored, 0)
    best, areas = np.zeros(len(members)), members @ judged.ravel()
    for known in wanted:
        view.paint(cells := np.zeros(GRID, np.float32), known.mask, 1)
        shared = members @ cells.ravel()
        is_own = measured.classes == 1 + detector.classes.index(known.label)
        best = np.maximum(best, is_own * shared / (areas + cells.sum() - shared).clip(1))
    yield measured.table, best


def fit(table: np.ndarray, shares: np.ndarray) -> Perceptron:
    """Each row is given twice, as a yes and as a no, weighed by its share of yes."""
    mean, deviation = table.mean(axis=0), table.std(axis=0) + 1e-3
    inputs = np.tile((table - mean) / deviation, (2, 1))
    answers, weights = np.repeat([1, 0], len(table)), np.append(shares, 1 - shares)
    kept = weights > 0.01
    firsts, lasts, biases = [], [], []
    for seed in range(MEMBERS):
        network = MLPClassifier(
            [HIDDEN], alpha=DECAY, batch_size=400, random_state=seed, warm_start=True
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            for rate, epochs in ((1e-2, 10), (1e-3, 4)):
                network.set_params(learning_rate_init=rate, max_iter=epochs)
                network.fit(inputs[kept], answers[kept], weights[kept])
        first = network.coefs_[0] / deviation[:, None]  # takes the standardisation in
        firsts.append(np.vstack([first, network.intercepts_[0] - mean @ first]))
        lasts.append(network.coefs_[1] / MEMBERS)
        biases.append(network.intercepts_[1])
    layers = np.hstack(firsts), np.vstack([*lasts, np.mean(biases)])
    return Perceptron(tuple(np.where(abs(x) < 1e-8, 0, x).astype(np.float32) for x in layers))


def fit_ratings(table: np.ndarray, ious: np.ndarray) -> dict[str, Perceptron]:
    matches = np.clip((ious - 0.5) / (2 * SOFTNESS) + 0.5, 0, 1)
    return {"score": fit(table, matches), "iou": fit(table, ious)}


@single_threaded_blas()
def main() -> None:
    photos = voc_examples("val")
    rows = [*rows_of_folders(photos), *rows_of_searches(photos)]
    ship("instances", **fit_ratings(*map(np.concatenate, zip(*rows, strict=True))))


if __name__ == "__main__":
    main()
