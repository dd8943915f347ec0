"""A pose of low risk, each of whose joints lies where most of the candidates' weight does."""

from collections.abc import Callable

import numpy as np

from embr_engine.decision.risk import TIE_TOLERANCE
from embr_engine.imaging.pose_measures import PCK_SHARE, pose_size
from embr_engine.tasks.poses.prepared import PreparedPerson

MAX_VOTERS = 64
SHIFTS = 2
REACH = 1.4  # of PCK's tolerance: a place between two groups of votes may be right for both


def blend_poses(
    person: PreparedPerson,
    labellings: np.ndarray,
    weights: np.ndarray,
    safest: int,
    risk_of: Callable[[np.ndarray], float],
) -> np.ndarray:
    """Each part goes to the densest point of its marginal, on the level of the safest pose."""
    best, heaviest = labellings[safest], np.argsort(-weights, kind="stable")[:MAX_VOTERS]
    voters = heaviest[weights[heaviest] > 0]
    points = person.part_points(labellings[voters]).swapaxes(0, 1)  # P × K × 2
    tolerance = REACH * PCK_SHARE * weights[voters] @ pose_size(points.swapaxes(0, 1))

    def pull(places: np.ndarray) -> np.ndarray:
        """P × N × 2 places -> P × N × K: the weight of each voter that would call it right."""
        x, y = (places[:, :, None, axis] - points[:, None, :, axis] for axis in (0, 1))
        return weights[voters] * np.exp(-(((x * x + y * y) / tolerance**2) ** 2))

    parts, donors = np.arange(len(points)), pull(points).sum(axis=2).argmax(axis=1)
    places = points[parts, donors, None]
    for _ in range(SHIFTS):
        shares = pull(places)
        places = shares @ points / shares.sum(axis=2, keepdims=True)
    blend = best.copy()
    blend[:, 1] = labellings[voters[donors], parts, 1]
    blend[:, 2:] = person.nearest_cells(places[:, 0], int(best[0, 0]))
    return blend if risk_of(blend) < risk_of(best) - TIE_TOLERANCE else best
