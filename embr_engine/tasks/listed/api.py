"""The public functions for a model of one's own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from embr_engine.base.errors import EmbrError
from embr_engine.decision.candidates import Candidates
from embr_engine.decision.risk import weigh
from embr_engine.decision.steering import check_count, check_diversity, check_weighing
from embr_engine.tasks.listed.problem import ListedProblem, checked_scores, loss_named

DEFAULT_TEMPERATURE = 1.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Selection:
    """What ``select`` returns. The arrays have a value for each candidate, repeats included."""

    pick: int
    risks: np.ndarray
    weights: np.ndarray  # summing to 1


def select(
    candidates: Sequence[Any] | np.ndarray,
    scores: ArrayLike,
    *,
    loss: str | Callable[[Any, Any], float] | None = None,
    temperature: float = DEFAULT_TEMPERATURE,
    alpha: float = 1.0,
) -> Selection:
    """Pick the candidate of least expected loss; the earlier one, in a tie.

    Args:
        candidates: M masks, label maps, J×2 poses or sentences; with a function as loss, anything.
        scores: M numbers; higher is better.
        loss: A name, or a function (answer, truth) -> 0 to 1. None suits it to the candidates.
        temperature: T, from 0 (only the best score counts) to ``math.inf`` (all count alike).
        alpha: α, the cap on each loss; 1 is no cap.

    Raises:
        EmbrError: An argument is not as described here.
    """
    check_weighing(temperature, alpha)
    if callable(loss):
        scores, places = checked_scores(scores, len(candidates)), np.arange(len(candidates))
        found = Candidates(places, places, scores, _pairwise(loss, candidates))
    else:
        problem = ListedProblem(candidates, scores)
        found = problem.candidates(problem.default_loss if loss is None else loss_named(loss))
    decision = weigh(found, temperature, alpha)
    return Selection(pick=decision.pick, risks=decision.risks, weights=decision.weights)


def divmbest(
    solve: Callable[[np.ndarray], ArrayLike],
    unary: ArrayLike,
    *,
    diversity: float,
    candidates: int,
) -> np.ndarray:
    """Diverse labellings from one's own solver: M×…, the MAP first, repeats included.

    Args:
        solve: Unary scores -> the label of each variable in the labelling of highest score.
        unary: …×L, the score of each of L labels at each variable; −inf forbids one.
        diversity: λ, which each labelling takes from the score of every label that it chose.
        candidates: M.

    Raises:
        EmbrError: An argument, or an answer of ``solve``, is not as described here.
    """
    check_diversity(diversity)
    check_count(candidates)
    penalised = np.array(unary, float)
    if penalised.ndim < 2 or not penalised.size or np.isnan(penalised).any():
        raise EmbrError("unary must have a score for each variable and label, and no NaN.")
    shape, labels = penalised.shape[:-1], np.arange(penalised.shape[-1])
    labellings = []
    for _ in range(candidates):
        labelling = np.asarray(solve(penalised.copy()))
        if labelling.shape != shape or not np.isin(labelling, labels).all():
            raise EmbrError(
                f"solve must return labels from 0 to {labels[-1]}, in the shape {shape}, "
                f"not {np.array2string(labelling, threshold=8)} of shape {labelling.shape}."
            )
        labellings.append(labelling.astype(int))
        penalised -= diversity * (labelling[..., None] == labels)
    return np.stack(labellings)


def _pairwise(
    loss: Callable[[Any, Any], float], candidates: Sequence[Any] | np.ndarray
) -> np.ndarray:
    losses = np.array([[float(loss(a, b)) for b in candidates] for a in candidates])
    rounding = 1e-9
    if len(strays := np.argwhere(~((losses >= -rounding) & (losses <= 1 + rounding)))):
        answer, truth = strays[0]
        raise EmbrError(
            f"The loss must be from 0 to 1, but is {losses[answer, truth]} for candidates "
            f"{answer} and {truth}."
        )
    return losses.clip(0, 1)
