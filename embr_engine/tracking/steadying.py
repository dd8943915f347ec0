"""Steadying the joints of the chosen poses, which the grid of cells and a short list leave shaky.

Each joint is tied to its place in the chosen pose, and to where the picture's motion takes it from
the frame before. A tie that is stretched far goes slack (Cauchy weights, by reweighted least
squares). So a wrong joint is overruled, and motion that the flow missed is not smeared.
"""

import numpy as np

# The stretches at which a tie has half its strength, as shares of the person's size.
_SLACK_TO_POSE, _SLACK_TO_NEIGHBOUR = 0.1, 0.05
_ROUNDS = 3
_HELD = 1e9


def steadied(
    poses: np.ndarray, shifts: np.ndarray, sizes: np.ndarray, held: np.ndarray, strength: float
) -> np.ndarray:
    """N×J×2 ``poses``, of which the ``held`` stay as they are.

    ``shifts`` has the picture's motion under the first N − 1 of them, NaN where it is unknown, and
    ``sizes`` the person's size at each of those steps.
    """
    if strength == 0 or len(poses) < 2:
        return poses
    misses = np.diff(poses, axis=0) - shifts
    is_tied = ~np.isnan(misses[..., 0])
    misses, sizes = np.nan_to_num(misses), np.append(sizes, sizes[-1])[:, None]
    to_pose, to_neighbour = np.ones(poses.shape[:2]), strength * is_tied
    for _ in range(_ROUNDS):
        moves = _best_moves(misses, np.where(held[:, None], _HELD, to_pose), to_neighbour)
        stretches = misses + np.diff(moves, axis=0)
        to_pose = _firmness(moves, _SLACK_TO_POSE * sizes)
        to_neighbour = strength * is_tied * _firmness(stretches, _SLACK_TO_NEIGHBOUR * sizes[:-1])
    return np.where(held[:, None, None], poses, poses + moves)


def _firmness(stretches: np.ndarray, slack: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.square(stretches).sum(axis=2) / slack**2)


def _best_moves(misses: np.ndarray, to_pose: np.ndarray, to_neighbour: np.ndarray) -> np.ndarray:
    """Minimise Σ to_pose·move² + Σ to_neighbour·(miss + next move − move)², each joint's chain
    laid after the other's in one tridiagonal system."""
    from scipy.linalg import solveh_banded  # late, so that the window opens sooner

    frames, joints = to_pose.shape
    onward = np.pad(to_neighbour, ((0, 1), (0, 0))).T.ravel()
    pulls = onward[:, None] * np.pad(misses, ((0, 1), (0, 0), (0, 0))).swapaxes(0, 1).reshape(-1, 2)
    bands = np.array([to_pose.T.ravel() + onward + np.roll(onward, 1), -onward])
    moves = solveh_banded(bands, pulls - np.roll(pulls, 1, axis=0), lower=True)
    return moves.reshape(joints, frames, 2).swapaxes(0, 1)
