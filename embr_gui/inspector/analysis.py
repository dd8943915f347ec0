"""The sums behind the plots. They run on a worker."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from embr_engine.decision.candidates import Candidates
from embr_engine.decision.risk import TIE_TOLERANCE, softmax_weights
from embr_engine.decision.steering import Steering
from embr_gui.jobs.solver import SearchResult
from embr_gui.panels.card import Grades
from embr_gui.state.gallery import GalleryState

MAJORISATION_ROUNDS = 30

Checkpoint = Callable[[], None]


def lay_out(losses: np.ndarray, checkpoint: Checkpoint) -> np.ndarray:
    """K×2 places whose distances come close to the losses: classical scaling, then SMACOF."""
    wanted, count = (losses + losses.T) / 2, len(losses)
    centring = np.eye(count) - 1 / count
    spreads, axes = np.linalg.eigh(-centring @ wanted**2 @ centring / 2)
    places = np.zeros((count, 2))
    places[:, : min(count, 2)] = (axes * np.sqrt(spreads.clip(0)))[:, :-3:-1]
    for _ in range(MAJORISATION_ROUNDS):
        checkpoint()
        x, y = places.T
        distances = np.hypot(x[:, None] - x, y[:, None] - y)
        pulls = np.divide(wanted, distances, out=np.zeros_like(distances), where=distances > 1e-9)
        places = (pulls.sum(axis=1)[:, None] * places - pulls @ places) / count
    # An axis has no sign of its own. Fixing it keeps the map from flipping as a slider moves.
    return places * np.where(places[0] > 0, -1, 1)


def winners(
    candidates: Candidates,
    allowed: np.ndarray,
    temperatures: Sequence[float],
    alphas: Sequence[float],
    checkpoint: Checkpoint,
) -> np.ndarray:
    """The card that ``decide`` picks at each α (rows) and T, with a flag for each candidate."""
    cards = candidates.sequence[: len(allowed)][allowed]
    scores = candidates.scores[: len(allowed)][allowed]
    weights = np.stack([softmax_weights(scores, each) for each in temperatures], axis=1)
    losses, rows = candidates.losses[np.ix_(cards, cards)], []
    for alpha in alphas:
        checkpoint()
        risks = np.minimum(losses, alpha) @ weights
        rows.append(cards[(risks <= risks.min(axis=0) + TIE_TOLERANCE).argmax(axis=0)])
    return np.stack(rows)


def accuracy_by_count(
    search_result: SearchResult, steering: Steering, grades: Grades, checkpoint: Checkpoint
) -> np.ndarray:
    """That of the pick at M = 1, 2, …, as far as the candidates are graded."""
    accuracies = []
    for count, last in enumerate(search_result.candidates.sequence, 1):
        if last >= len(grades.accuracies):
            break
        checkpoint()
        gallery = GalleryState.of(search_result, replace(steering, candidates=count))
        accuracies.append((grades.covering(gallery) or grades).accuracies[gallery.pick])
    return np.array(accuracies)
