"""A learning curve for pasting: which photos of VOC 2007 are worth labelling next?

It takes thousands of scenes, so they are light ones: DINOv2's first look, and no masks from SAM.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import typer
from rich.progress import track

from benchmarks.public_data import DATA
from benchmarks.table import figure, gain, print_table
from embr_engine.base.threads import single_threaded_blas
from embr_engine.cli.console import console
from embr_engine.decision.candidates import Candidates, find_candidates
from embr_engine.decision.estimates import estimate
from embr_engine.decision.risk import decide
from embr_engine.imaging.mask_measures import mean_iou
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.dino import patch_features
from embr_engine.tasks.scenes.deep import learning
from embr_engine.tasks.scenes.deep.scoring import ClassProbabilities, score_segments
from embr_engine.tasks.scenes.defaults import default_steering
from embr_engine.tasks.scenes.evaluation import LabelMapTruth
from embr_engine.tasks.scenes.examples import read_examples
from embr_engine.tasks.scenes.prepared import PreparedScene
from embr_engine.tasks.scenes.problem import SceneProblem, build_scene_problem
from embr_engine.tasks.scenes.proposals import Proposals
from embr_engine.tasks.scenes.scorer import Scorer
from embr_engine.tasks.scenes.training_set import TrainingSet

VOC = DATA / "voc2007"
POOL = 200  # of train and val, drawn anew for each seed
BUDGETS = (20, 40, 60, 80)  # the first is drawn at random
PIXELS_A_PATCH = 3
STEERING = default_steering("divmbest", deep=True)

DOUBTS: Mapping[str, Callable[[Candidates], float]] = {
    "entropy": lambda found: estimate(found, STEERING.temperature).entropy,
    "likeness entropy": lambda found: estimate(found, STEERING.temperature).likeness_entropy,
    "risk": lambda found: decide(found, STEERING).expected_loss,
}
ORDERS = ("random", *DOUBTS)


@dataclass(frozen=True, eq=False)
class PoolPhoto:
    patches: np.ndarray
    labels: np.ndarray  # at the size of its scene
    object_classes: np.ndarray
    rows: tuple[np.ndarray, np.ndarray]  # what the learner takes from it

    def problem(self, scorer: Scorer) -> SceneProblem:
        logits = np.moveaxis(self.patches @ scorer.weights[:-1] + scorer.weights[-1], 2, 0)
        shape = self.labels.shape
        chances, no_masks = (
            ClassProbabilities.from_logits(logits, shape),
            Proposals.from_masks([], shape),
        )
        scored = score_segments(chances, no_masks, len(scorer.classes))
        return build_scene_problem(PreparedScene(shape, *scored, scorer))


def read_photos(splits: Sequence[str]) -> tuple[list[PoolPhoto], tuple[str, ...]]:
    found, cues, random = read_examples(VOC, splits=splits), DeepCues(), np.random.default_rng(0)
    training_set, photos = TrainingSet(found.examples, found.counts(), lambda *_: None), []
    for sample in track(training_set.samples(), "Photos", len(training_set), console=console):
        patches = patch_features(sample.image, cues.dino)
        shape = PIXELS_A_PATCH * patches.shape[0], PIXELS_A_PATCH * patches.shape[1]
        rows = learning.draw_patches(
            sample, cues, len(training_set.classes), learning.MAX_ROWS_A_PHOTO, random
        )
        labels = sample.example.class_map(training_set.classes, shape)
        photos.append(PoolPhoto(patches, labels, sample.object_classes, rows))
    return photos, training_set.classes


def learn(photos: Sequence[PoolPhoto], classes: tuple[str, ...]) -> Scorer:
    objects = np.concatenate([photo.object_classes for photo in photos])
    counts = np.bincount(objects, minlength=len(classes) + 1)[1:].tolist()
    weights = learning.fit_patches([photo.rows for photo in photos], counts, lambda _: None)
    return Scorer(
        classes=classes,
        examples=tuple(counts),
        weights=weights.astype(np.float32),
        threshold=learning.THRESHOLD,
        rise=learning.RISE,
    )


def accuracy(scorer: Scorer, test: Sequence[PoolPhoto]) -> float:
    """VOC's mean IoU of the MAP."""
    overlaps = np.zeros((1, 2, len(scorer.classes) + 1))
    for photo in test:
        problem = photo.problem(scorer)
        overlaps += LabelMapTruth.of(problem, photo.labels).overlaps(
            problem.open_solver().solve()[None]
        )
    return 100 * float(mean_iou(*overlaps.swapaxes(0, 1))[0])


def curves(
    pool: list[PoolPhoto], test: Sequence[PoolPhoto], classes: tuple[str, ...]
) -> np.ndarray:
    """ORDERS × BUDGETS. The pool comes shuffled, which also settles ties."""

    def lists(scorer: Scorer, photos: Sequence[PoolPhoto]) -> dict[PoolPhoto, Candidates]:
        return {photo: find_candidates(photo.problem(scorer), STEERING) for photo in photos}

    first = learn(pool[: BUDGETS[0]], classes)
    figures = np.full((len(ORDERS), len(BUDGETS)), accuracy(first, test))
    first_lists = lists(first, pool[BUDGETS[0] :])
    for row, order in zip(figures, ORDERS, strict=True):
        queue, scorer = list(pool), first
        for step in range(1, len(BUDGETS)):
            done = BUDGETS[step - 1]
            if order in DOUBTS:
                found = first_lists if scorer is first else lists(scorer, queue[done:])
                queue[done:] = sorted(found, key=lambda photo: -DOUBTS[order](found[photo]))
            scorer = learn(queue[: BUDGETS[step]], classes)
            row[step] = accuracy(scorer, test)
    return figures


@single_threaded_blas()
def main(seeds: int = 14) -> None:
    (photos, classes), (test, _) = read_photos(["train", "val"]), read_photos(["test"])
    runs = []
    for seed in track(range(seeds), "Seeds", console=console):
        drawn = np.random.default_rng(seed).permutation(len(photos))[:POOL]
        runs.append(curves([photos[index] for index in drawn], test, classes))
    by_order = np.stack(runs, axis=1)
    gains = (by_order - by_order[0])[:, :, 1:]
    heading = [f"{budget} photos" for budget in BUDGETS]
    print_table(
        (
            [order, *map(figure, each.mean(axis=0))]
            for order, each in zip(ORDERS, by_order, strict=True)
        ),
        ("mean IoU, chosen by", *heading),
    )
    print_table(
        (
            [order, *map(gain, each.T), gain(each.mean(axis=1))]
            for order, each in zip(DOUBTS, gains[1:], strict=True)
        ),
        ("gain over random (95%)", *heading[1:], "mean of the three"),
    )


if __name__ == "__main__":
    typer.run(main)
