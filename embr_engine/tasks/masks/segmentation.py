"""From a photo and its strokes to a mask, in one call."""

from dataclasses import dataclass, field
from functools import cache
from itertools import combinations

import numpy as np

from embr_engine.base.errors import EmbrError, check_choice
from embr_engine.decision.candidates import Candidates, find_candidates
from embr_engine.decision.cards import (
    DEFAULT_CARDS,
    TWIN_LOSS,
    Card,
    cards_for,
    check_card_count,
)
from embr_engine.decision.picking import settle
from embr_engine.decision.rating import rate
from embr_engine.decision.risk import Decision
from embr_engine.decision.steering import Steering, steering_from
from embr_engine.imaging.hints import BACKGROUND, OBJECT, UNMARKED, Hints
from embr_engine.imaging.image import as_rgb
from embr_engine.networks.cues import CUE_KINDS, DeepCues, choose_cues
from embr_engine.tasks.masks.defaults import default_steering
from embr_engine.tasks.masks.model import DEFAULT_MODEL, ScribbleModel
from embr_engine.tasks.masks.photo import prepare_photo
from embr_engine.tasks.masks.problem import MaskProblem, build_problem
from embr_engine.tasks.masks.zoom import zoomed_problem


@dataclass(frozen=True, eq=False, kw_only=True)
class MaskCard:
    """One of a few masks that differ in what is meant."""

    mask: np.ndarray  # H×W bool, its edge refined
    candidate: int  # its index in generation order
    chance: float  # that it is the one meant; a set's chances sum to 1
    risk: float  # its mean 1 − IoU with the candidates that it stands for
    expected_iou: float | None  # if it is the one meant, calibrated; None if it is not rated


@dataclass(frozen=True, eq=False, kw_only=True)
class Segmentation:
    """What ``segment`` returns. The arrays of M values are in generation order; 0 is the MAP."""

    mask: np.ndarray  # H×W bool: the pick, its edge refined
    pick: int
    risk: float  # risks[pick]
    expected_iou: float | None = None  # the risk, calibrated; None if the answer is not rated
    scores: np.ndarray  # M original scores
    weights: np.ndarray  # M, summing to 1
    risks: np.ndarray  # M
    _problem: MaskProblem = field(repr=False)
    _steering: Steering = field(repr=False)
    _candidates: Candidates = field(repr=False)
    _decision: Decision = field(repr=False)

    def cards(self, count: int = DEFAULT_CARDS) -> list[MaskCard]:
        """Up to ``count`` real alternatives, the pick first. Without doubt there is only one."""
        check_card_count(count)
        return mask_cards(self._problem, self._steering, self._candidates, self._decision, count)

    def candidate_mask(self, index: int) -> np.ndarray:
        """Any candidate as an H×W bool mask, its edge refined."""
        return self._problem.refine(self._candidates[index])


def segment(
    image: np.ndarray,
    scribbles: np.ndarray,
    *,
    model: ScribbleModel = DEFAULT_MODEL,
    cues: str | DeepCues = "classic",
    generator: str | None = None,
    diversity: float | None = None,
    temperature: float | None = None,
    candidates: int | None = None,
    alpha: float | None = None,
    loss: str | None = None,
    pick: str | None = None,
    seed: int | None = None,
) -> Segmentation:
    """Segment one object. A setting left at None takes its tuned default.

    Args:
        image: H×W grey, H×W×3 RGB or H×W×4 RGBA, of any depth.
        scribbles: H×W; 0 unmarked, 1 object, 2 background.
        model: The superpixel count, the edge weight and the weight of each cue.
        cues: "classic", "deep", or a ``DeepCues`` that names the networks.
        generator: "divmbest" (Hamming diversity), "pooled", "boundary", "perturb" and others.
        diversity: λ, the generator's strength.
        temperature: T, from 0 (only the best score counts) to ``math.inf`` (all count alike).
        candidates: M.
        alpha: α, the cap on each loss; 1 is no cap.
        loss: "iou", "hamming" or "zero-one".
        pick: "embr", "map", "rerank", "rerank-embr", "consensus" or "rerank-consensus".
        seed: Of the noise that "perturb" adds.

    Raises:
        EmbrError: An argument is not as described here.
    """
    if not isinstance(cues, DeepCues):
        check_choice("cues", cues, CUE_KINDS)
    networks = cues if isinstance(cues, DeepCues) else choose_cues(cues)
    steering = steering_from(
        default_steering,
        networks is not None,
        generator=generator,
        diversity=diversity,
        temperature=temperature,
        candidates=candidates,
        alpha=alpha,
        loss=loss,
        pick=pick,
        seed=seed,
    )
    problem, found, decision = solve(image, scribbles, model, networks, steering)
    return Segmentation(
        mask=problem.refine(found[decision.pick]),
        pick=decision.pick,
        risk=decision.risk,
        expected_iou=rate(problem, steering, found, decision).accuracy,
        scores=found.scores,
        weights=decision.weights,
        risks=decision.risks,
        _problem=problem,
        _steering=steering,
        _candidates=found,
        _decision=decision,
    )


def mask_cards(
    problem: MaskProblem, steering: Steering, found: Candidates, decision: Decision, count: int
) -> list[MaskCard]:
    refined = cache(lambda labelling: problem.refine(found.labellings[labelling]))

    def are_twins(first: Card, second: Card) -> bool:
        one, other = refined(first.labelling), refined(second.labelling)
        return bool(np.count_nonzero(one ^ other) <= TWIN_LOSS * np.count_nonzero(one | other))

    # Labellings that differ by a few superpixels may be refined to the same edge.
    twins: list[int] = []
    while True:
        cards = cards_for(problem, steering, found, decision, count, without=twins)
        twin = next((pair[1] for pair in combinations(cards, 2) if are_twins(*pair)), None)
        if twin is None:
            break
        twins.append(twin.labelling)
    return [
        MaskCard(
            mask=refined(card.labelling),
            candidate=card.candidate,
            chance=card.chance,
            risk=card.risk,
            expected_iou=rate(problem, steering, found, decision, card.labelling).accuracy,
        )
        for card in cards
    ]


def solve(
    image: np.ndarray,
    scribbles: np.ndarray,
    model: ScribbleModel,
    cues: DeepCues | None,
    steering: Steering,
) -> tuple[MaskProblem, Candidates, Decision]:
    image = as_rgb(image)
    hints = Hints(_checked_scribbles(np.asarray(scribbles), image.shape[:2]))
    problem = build_problem(prepare_photo(image, model, cues), hints)
    problem = zoomed_problem(problem) or problem
    return problem, *settle(problem, find_candidates(problem, steering), steering)


def _checked_scribbles(scribbles: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if scribbles.shape != shape:
        raise EmbrError(f"The scribbles have shape {scribbles.shape}, but the image has {shape}.")
    marks = scribbles[scribbles != UNMARKED]
    if not len(marks):
        raise EmbrError("The scribbles hold no strokes: mark the object with 1, background with 2.")
    if len(strays := marks[(marks != OBJECT) & (marks != BACKGROUND)]):
        raise EmbrError(
            f"The scribbles hold the value {strays[0]}. Use 0 unmarked, 1 object, 2 background."
        )
    return scribbles.astype(np.uint8, order="C")
