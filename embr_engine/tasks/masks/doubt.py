"""Where the candidates disagree, and what to do about it."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from embr_engine.decision.candidates import Candidates
from embr_engine.decision.risk import Decision
from embr_engine.tasks.masks.problem import MaskProblem

# Below this fall in expected loss, another stroke is not worth pointing out.
MIN_USEFUL_GAIN = 1e-3
# Questions this close to the best are equals, and the roomiest place among them is shown.
NEARLY_BEST = 0.85
SAME_THING = 0.25  # the greatest loss between two outlines of one thing


def disagreement(candidates: Candidates, decision: Decision) -> np.ndarray:
    """For each variable: 0 where the weighted candidates agree, 1 where they split evenly."""
    weights = decision.labelling_weights
    share = weights @ candidates.labellings[: len(weights)]
    return np.clip(2 * np.minimum(share, 1 - share), 0, 1)


def risk_removed(
    candidates: Candidates, decision: Decision, chosen: int | None = None
) -> np.ndarray:
    """For each variable: how far the least expected loss should fall once its label is known.

    Once a labelling is ``chosen``, only the candidates that mean the same thing count.
    """
    weights = decision.labelling_weights
    if chosen is not None:
        weights = (weights + 1e-9) * (candidates.losses[chosen, : len(weights)] <= SAME_THING)
        weights /= weights.sum()
    labellings = candidates.labellings[: len(weights)]
    weighted_losses = candidates.losses[: len(weights), : len(weights)] * weights
    risks = weighted_losses.sum(axis=1, keepdims=True)
    disputed = labellings.any(axis=0) & ~labellings.all(axis=0)
    if_inside = weighted_losses @ labellings[:, disputed].astype(float)
    removed = np.zeros(labellings.shape[1])
    removed[disputed] = risks.min() - if_inside.min(axis=0) - (risks - if_inside).min(axis=0)
    return removed


def next_stroke(
    problem: MaskProblem, candidates: Candidates, decision: Decision, chosen: int | None = None
) -> tuple[float, float] | None:
    """The (x, y) on the photo where a click should remove the most risk, if anywhere."""
    # A thin line may have taken all the pixels of a superpixel, which then cannot be clicked.
    removed = risk_removed(candidates, decision, chosen) * (problem.sizes > 0)
    if chosen is not None:  # only its own outline is still in doubt
        removed *= problem.boundary(candidates.labellings[chosen])
    if removed.max() < MIN_USEFUL_GAIN:
        return None
    worthwhile = (removed >= NEARLY_BEST * removed.max())[problem.regions]
    window = ndimage.find_objects(worthwhile.view(np.uint8))[0]
    room = ndimage.distance_transform_cdt(np.pad(worthwhile[window], 1))[1:-1, 1:-1]
    row, column = np.unravel_index(room.argmax(), room.shape)
    (height, width), (rows, columns) = problem.photo.shape, problem.regions.shape
    return (
        float((window[1].start + column + 0.5) * width / columns),
        float((window[0].start + row + 0.5) * height / rows),
    )


def agreeing(
    problem: MaskProblem, candidates: Candidates, answers: Sequence[tuple[float, float, bool]]
) -> np.ndarray:
    """A flag for each distinct labelling: does it match every (x, y, is inside) answer?"""
    allowed = np.ones(len(candidates.labellings), bool)
    for x, y, is_inside in answers:
        allowed &= candidates.labellings[:, problem.variable_at(x, y)] == is_inside
    return allowed
