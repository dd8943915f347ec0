"""Labelling a whole scene, as a ``Problem``. A labelling gives each proposal a class, or 0."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.decision.cards import CardWeighing
from embr_engine.decision.losses import class_hamming_loss, mean_iou_loss, zero_one_loss
from embr_engine.decision.problem import Features, Labelling, Loss, Origin, Solvable
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.cues import DeepCues, kind_of
from embr_engine.tasks.scenes.consensus import MAX_PIECES, blend_scenes
from embr_engine.tasks.scenes.defaults import CARD_WEIGHINGS
from embr_engine.tasks.scenes.edits import NO_EDITS, Edits, Segment
from embr_engine.tasks.scenes.features import scene_features
from embr_engine.tasks.scenes.greedy import GreedySolver
from embr_engine.tasks.scenes.prepared import PreparedScene
from embr_engine.tasks.scenes.proposals import Proposals, enlarged, shrunk
from embr_engine.tasks.scenes.scorer import MAX_CLASSES, Scorer
from embr_engine.tasks.scenes.scorer_file import load_scorer

SAME_OBJECT = 0.5  # the IoU with an edit's mask from which a proposal counts as that mask
MAX_BARRED = 0.3  # of a proposal, by removals of the class that it is given

_CLASSIC_LEANING, _DEEP_LEANING = 0.06, 0.15  # of the threshold

MAPS_KEPT = 256


@dataclass(frozen=True)
class Pasted:
    proposal: int
    label: str
    score: float


@dataclass(frozen=True, eq=False)
class SceneProblem:
    scene: PreparedScene
    edits: Edits
    classes: tuple[str, ...]  # the scorer's, then those that only pinned segments have
    proposals: Proposals  # the scene's, on regions that no edit crosses
    table: np.ndarray  # K×(1+C): the threshold, then each class's score, or −∞
    pinned: np.ndarray  # N: the class that each region must have, or 0
    barred: Mapping[int, np.ndarray]  # for a class, N flags of the regions that it may not take
    # By labelling: the losses, the features and the cards all ask for each one's classes.
    _maps: dict[bytes, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @property
    def losses(self) -> Mapping[str, Loss]:
        return {
            "mean-iou": self._mean_iou_loss,
            "hamming": self._hamming_loss,
            "zero-one": zero_one_loss,
        }

    def open_solver(self) -> GreedySolver:
        return GreedySolver(self.table, self._shares, self.pinned > 0, self.scene.scorer.rise)

    def score(self, labelling: np.ndarray) -> float:
        """The sum of the pasted scores, each counted from the threshold that it had to pass."""
        pasted, scorer = np.flatnonzero(labelling), self.scene.scorer
        thresholds = scorer.threshold + scorer.rise * np.arange(len(pasted))
        return float((self.table[pasted, labelling[pasted]] - thresholds).sum())

    def variants(self) -> Sequence[tuple[Solvable, float]]:
        return cue_sets(self)

    @property
    def card_weighing(self) -> CardWeighing:
        return CARD_WEIGHINGS[self.origin.cues]

    @cached_property
    def origin(self) -> Origin:
        scorer = self.scene.scorer
        shipped = _shipped_scorer(scorer.cues is not None)
        is_shipped = scorer.cues in (None, DeepCues()) and all(
            np.array_equal(getattr(scorer, name), getattr(shipped, name))
            for name in ("threshold", "rise", "weights")
        )
        return Origin("paste", kind_of(scorer.cues), is_shipped)

    def why_unchecked(self, labelling: Labelling) -> str | None:
        # The calibrations saw only VOC's photos. Elsewhere a bear is a cat, and scores as cats do.
        return "the model cannot tell what it does not know"

    def features(self, labellings: np.ndarray) -> Features:
        threshold, maps = self.scene.scorer.threshold, self._painted(labellings)
        return scene_features(self.proposals, self.table, threshold, labellings, maps)

    def consensus(
        self, labellings: np.ndarray, weights: np.ndarray, safest: int, loss: str, alpha: float
    ) -> Labelling:
        best, voters = labellings[safest], np.flatnonzero(weights)
        marginals = np.zeros(self.table.shape)
        np.add.at(marginals, (np.arange(len(best)), labellings[voters]), weights[voters, None])
        marginals[np.arange(len(best)), best] = np.inf
        marginals[:, 0] = 0
        count = min(np.count_nonzero(marginals), max(MAX_PIECES, np.count_nonzero(best)))
        if loss == "zero-one" or not count:
            return best
        likeliest = np.sort(np.argsort(-marginals, axis=None, kind="stable")[:count])
        likeliest = likeliest[np.argsort(self.table.flat[likeliest], kind="stable")]
        pieces = np.column_stack(np.unravel_index(likeliest, marginals.shape))
        covers = np.array([self._cover(index, label) for index, label in pieces.tolist()])
        start, maps = best[pieces[:, 0]] == pieces[:, 1], self._painted(labellings[voters])
        sizes = self.proposals.sizes.astype(float)
        taken = blend_scenes(
            covers, pieces, start, maps, self.pinned, sizes, weights[voters], loss, alpha
        )
        blend = np.zeros_like(best)
        blend[pieces[taken, 0]] = pieces[taken, 1]
        return blend

    def region_classes(self, labelling: np.ndarray) -> np.ndarray:
        """N class numbers, of ``proposals.regions``. Read-only."""
        if (classes := self._maps.get(key := labelling.tobytes())) is None:
            order = self._order(labelling)
            classes = np.append(0, labelling[order])[self._owners(labelling, order)]
            classes = np.where(self.pinned > 0, self.pinned, classes).astype(np.uint8)
            classes.flags.writeable = False
            if len(self._maps) >= MAPS_KEPT:
                self._maps.clear()
            self._maps[key] = classes
        return classes

    def label_map(self, labelling: np.ndarray) -> np.ndarray:
        """H×W uint8: 0 is the background, and n is ``classes[n - 1]``."""
        order = self._order(labelling)
        labels = np.append(0, labelling[order]).astype(np.uint8)[
            self._full_owners(labelling, order)
        ]
        for pin in self.edits.pinned:
            labels[pin.mask.window][pin.mask.crop()] = self.classes.index(pin.label) + 1
        return labels

    def pasted(self, labelling: np.ndarray) -> list[Pasted]:
        """The proposals that show, from back to front. The pinned segments lie on top of them."""
        order = self._order(labelling)
        shown = np.unique(self._owners(labelling, order)[self.pinned == 0])
        return [self._describe(labelling, index) for index in order[shown[shown > 0] - 1]]

    def segments(self, labelling: np.ndarray) -> list[tuple[Pasted, Segment]]:
        """``pasted``, each with the pixels of the photo on which it shows."""
        order = self._order(labelling)
        owners = self._full_owners(labelling, order)
        for pin in self.edits.pinned:
            owners[pin.mask.window][pin.mask.crop()] = 0
        numbers = {index: number for number, index in enumerate(order.tolist(), 1)}
        found = (
            (item, Segment(item.label, PixelMask.from_array(owners == numbers[item.proposal])))
            for item in self.pasted(labelling)
        )
        return [(item, segment) for item, segment in found if not segment.mask.is_empty]

    @cached_property
    def _shares(self) -> np.ndarray:
        proposals = self.proposals
        return proposals.members * proposals.sizes / proposals.areas[:, None]

    def _describe(self, labelling: np.ndarray, index: int) -> Pasted:
        label = labelling[index]
        return Pasted(int(index), self.classes[label - 1], float(self.table[index, label]))

    def _order(self, labelling: np.ndarray) -> np.ndarray:
        """By the original scores, so that a labelling has one picture however it was found."""
        pasted = np.flatnonzero(labelling)
        return pasted[np.argsort(self.table[pasted, labelling[pasted]], kind="stable")]

    def _owners(self, labelling: np.ndarray, order: np.ndarray) -> np.ndarray:
        """For each region, the place in ``order`` of the proposal on top, counted from 1."""
        owners = np.zeros(len(self.pinned), np.uint8)
        for number, index in enumerate(order, 1):
            owners[self._cover(index, int(labelling[index]))] = number
        return owners

    def _cover(self, index: int, label: int) -> np.ndarray:
        members = self.proposals.members[index]
        return members & ~self.barred[label] if label in self.barred else members

    def _full_owners(self, labelling: np.ndarray, order: np.ndarray) -> np.ndarray:
        owners = enlarged(self._owners(labelling, order)[self.proposals.regions], self.scene.shape)
        for removal in self.edits.removed:
            is_barred = np.array(
                [False, *(self.classes[n - 1] == removal.label for n in labelling[order])]
            )
            under = owners[removal.mask.window]
            under[removal.mask.crop() & is_barred[under]] = 0
        return owners

    def _painted(self, labellings: np.ndarray) -> np.ndarray:
        return np.stack([self.region_classes(labelling) for labelling in labellings])

    def _mean_iou_loss(self, labellings: np.ndarray) -> np.ndarray:
        return mean_iou_loss(self._painted(labellings), self.proposals.sizes.astype(float))

    def _hamming_loss(self, labellings: np.ndarray) -> np.ndarray:
        return class_hamming_loss(self._painted(labellings), self.proposals.sizes.astype(float))


@cache
def _shipped_scorer(is_deep: bool) -> Scorer:
    return load_scorer(cues=DeepCues() if is_deep else None)


def build_scene_problem(scene: PreparedScene, edits: Edits = NO_EDITS) -> SceneProblem:
    known, count = scene.scorer.classes, len(scene.proposals)
    classes = tuple(dict.fromkeys([*known, *(pin.label for pin in edits.pinned)]))
    if len(classes) > MAX_CLASSES:
        raise EmbrError(f"{len(classes)} classes are past a label map's limit of {MAX_CLASSES}.")
    said, working = (*edits.pinned, *edits.removed), scene.proposals.regions.shape
    if not all(segment.mask.fits(scene.shape) for segment in said):
        raise EmbrError("A pasted or removed segment reaches outside the photo.")
    split = scene.proposals.with_masks(
        shrunk(segment.mask, scene.shape, working).to_array(working) for segment in said
    )
    proposals, masks = Proposals(split.regions, split.members[:count]), split.members[count:]
    table = np.column_stack([np.full(count, scene.scorer.threshold), scene.scores]).astype(float)

    weighted, areas = proposals.members * split.sizes, split.areas
    shared = weighted @ masks.T.astype(np.float32)
    ious = shared / (areas[:count, None] + areas[count:] - shared)
    table[(ious >= SAME_OBJECT).any(axis=1), 1:] = -np.inf

    pinned = np.zeros(len(split.sizes), np.uint8)
    for pin, inside in zip(edits.pinned, masks, strict=False):
        pinned[inside] = classes.index(pin.label) + 1
    barred: dict[int, np.ndarray] = {}
    for removal, inside in zip(edits.removed, masks[len(edits.pinned) :], strict=True):
        if removal.label in known:
            label = known.index(removal.label) + 1
            barred[label] = inside | barred.get(label, False)
    for label, inside in barred.items():
        table[weighted @ inside > MAX_BARRED * areas[:count], label] = -np.inf
    return SceneProblem(scene, edits, classes, proposals, table, pinned, barred)


def cue_sets(problem: "SceneProblem") -> list[tuple[Solvable, float]]:
    """The model at two λ, and with less and more say for the background."""
    step = _CLASSIC_LEANING if problem.scene.scorer.cues is None else _DEEP_LEANING

    def leaning(change: float) -> "SceneProblem":
        table = problem.table.copy()
        table[:, 0] += change
        return replace(problem, table=table)

    return [(problem, 1), (leaning(-step), 2), (problem, 4), (leaning(step), 2)]
