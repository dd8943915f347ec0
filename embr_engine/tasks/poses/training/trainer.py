"""Rounds of mining and optimising, which can stop at any batch and go on later."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from embr_engine.base.threads import single_threaded_blas
from embr_engine.tasks.poses.model import HogModel, part_positions
from embr_engine.tasks.poses.training.checkpoint import (
    fingerprint_run,
    load_checkpoint,
    save_checkpoint,
)
from embr_engine.tasks.poses.training.mining import (
    CELL_SIZE,
    DETECTION_LOSS,
    MiningSample,
    WeightLayout,
    mine,
)
from embr_engine.tasks.poses.training.part_types import cluster_types
from embr_engine.tasks.poses.training.views import TrainingPatch, person_view, scenery_view
from embr_engine.training.ssvm import StructuredSvm

PART_TYPES = 6
MAX_BYTES = 1e9  # of cutting planes

_SCENERY_SHARE = 0.6  # views of scenery, for each view of a person
_TOTAL_COST = 2.0  # the SVM's C, times the number of views of people
_MAX_COST = 0.002
_FALSE_ALARMS = 0.02  # the share of scenery views that may hold a pose above the threshold
_BATCH = 24
_REVISITS = 60  # earlier examples that are optimised again, for each new one
_MAX_FINAL_PASSES = 15
_RIVAL_OCTAVES = (-0.7, -0.5, -0.3, 0.3)


@dataclass(frozen=True, kw_only=True)
class TrainingPlan:
    views: int  # of people
    planes: int  # diverse cutting planes that each view may add in a round
    seed: int = 0


@dataclass(frozen=True)
class RoundResult:
    objective: float  # with each view's slack as it was met during the round
    lower_bound: float

    def __str__(self) -> str:
        return f"objective {self.objective:.3f}, lower bound {self.lower_bound:.3f}"


def usual_views(sources: Sequence[Sequence[TrainingPatch]]) -> int:
    """Twenty views of each of a few people, or two of each of many."""
    people = sum(len(source) for source in sources)
    return max(min(20 * people, 4000), 2 * people)


class PoseTrainer:
    """Each source of people gets an equal share of the views. ``scenery`` may be empty."""

    def __init__(
        self,
        sources: Sequence[Sequence[TrainingPatch]],
        scenery: Sequence[TrainingPatch],
        plan: TrainingPlan,
    ) -> None:
        self._plan = plan
        self._examples, anchors = _make_examples(sources, scenery, plan)
        self._layout = WeightLayout(anchors)
        self._cost = min(_TOTAL_COST / plan.views, _MAX_COST)
        self._svm = StructuredSvm(
            self._layout.floors, self._layout.run_lengths, self._cost, MAX_BYTES
        )
        self._fingerprint = fingerprint_run([*sources, scenery], astuple(plan))
        self._slacks = np.zeros(len(self._examples))  # as last mined
        self.batches_done = 0
        self.batches_a_round = math.ceil(len(self._examples) / _BATCH)

    @property
    def model(self) -> HogModel:
        scenery_scores = self._slacks[self._plan.views :] - DETECTION_LOSS
        threshold = float(np.quantile(scenery_scores, 1 - _FALSE_ALARMS))
        return self._layout.model(self._svm.weights, threshold)

    @single_threaded_blas()
    def advance(self) -> RoundResult | None:
        """Train on one more batch. The last batch of a round returns that round's result."""
        finished_rounds, batch = divmod(self.batches_done, self.batches_a_round)
        order = np.random.default_rng([self._plan.seed, finished_rounds]).permutation(
            len(self._examples)
        )
        chosen, model = order[batch * _BATCH : (batch + 1) * _BATCH].tolist(), self.model
        for index in chosen:
            mined = mine(
                self._examples[index], model, self._layout, self._plan.planes, finished_rounds > 0
            )
            self._svm.add(index, mined.truth, mined.rivals)
            self._slacks[index] = mined.slack
        random = np.random.default_rng([self._plan.seed, finished_rounds, batch + 1])
        for _ in range(2):
            self._svm.optimise(random, chosen, _REVISITS * _BATCH // 2)
        self.batches_done += 1
        return self._finish_round(random) if batch + 1 == self.batches_a_round else None

    def save(self, path: Path) -> None:
        state = {"batches_done": self.batches_done, "slacks": self._slacks, **self._svm.state()}
        save_checkpoint(path, self._fingerprint, state)

    def resume(self, path: Path) -> None:
        """Go on from what ``save`` wrote, to the very model that an unbroken run would make."""

        def restore(saved: Mapping[str, np.ndarray]) -> None:
            self._svm.restore(saved)
            self.batches_done, self._slacks[:] = int(saved["batches_done"]), saved["slacks"]

        load_checkpoint(path, self._fingerprint, restore)

    def _finish_round(self, random: np.random.Generator) -> RoundResult:
        objective = self._svm.regulariser + self._cost * float(self._slacks.sum())
        for _ in range(_MAX_FINAL_PASSES):
            if self._svm.optimise(random) < 0.02 * self._svm.lower_bound:
                break
        self._svm.prune()
        return RoundResult(objective, self._svm.lower_bound)


def _make_examples(
    sources: Sequence[Sequence[TrainingPatch]], scenery: Sequence[TrainingPatch], plan: TrainingPlan
) -> tuple[list[MiningSample], np.ndarray]:
    """The people and then the scenery, and the anchors of the part types."""
    random = np.random.default_rng(plan.seed)
    shuffled = [[source[i] for i in random.permutation(len(source))] for source in sources]
    views = []
    for index in range(plan.views):
        turn, source = index // len(sources), shuffled[index % len(sources)]
        lap, person = divmod(turn, len(source))
        views.append(person_view(source[person], random, mirrored=(lap + person) % 2 == 1))
    positions = part_positions(np.array([view.joints for view in views])) / CELL_SIZE
    types, anchors = cluster_types(positions, PART_TYPES, plan.seed)
    examples = [
        MiningSample(*labelled, zooms=(1.0, 2 ** random.choice(_RIVAL_OCTAVES)))
        for labelled in zip(views, positions, types, strict=True)
    ]
    backdrops = scenery or [view.patch for view in views]
    chosen = np.resize(random.permutation(len(backdrops)), round(_SCENERY_SHARE * plan.views))
    examples += [MiningSample(scenery_view(backdrops[index], random)) for index in chosen.tolist()]
    return examples, anchors
