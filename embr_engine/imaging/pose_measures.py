"""When a joint or a limb is right, and the losses that follow. Poses are …×J×2, NaN unlabelled."""

from functools import lru_cache

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.imaging.skeleton import Skeleton, skeleton_of_size

PCK_SHARE = 0.1
PCP_SHARE = 0.5

_DISTANCES_AT_ONCE = 100_000  # so that they stay in the processor's cache
# The sticks of PCP, but for the torso's, which runs from the neck to between the hips.
_LIMBS = ("ankle", "knee"), ("knee", "hip"), ("wrist", "elbow"), ("elbow", "shoulder")
_STICKS = [(f"{side}_{a}", f"{side}_{b}") for side in ("right", "left") for a, b in _LIMBS]
_STICK_ENDS = np.ravel([*_STICKS, ("neck", "head_top"), ("right_hip", "left_hip")]).tolist()


def pose_size(poses: np.ndarray) -> np.ndarray:
    """The longer side of the labelled joints' bounding box, in pixels."""
    return (np.fmax.reduce(poses, axis=-2) - np.fmin.reduce(poses, axis=-2)).max(axis=-1) + 1


def joint_errors(poses: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """…×J distances, in units of the tolerance: a joint is right up to 1. NaN if unlabelled."""
    return _lengths(poses - truth) / (PCK_SHARE * pose_size(truth))[..., None]


def pck(poses: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The share of the truth's labelled joints that are right."""
    return _share(joint_errors(poses, truth) <= 1, ~np.isnan(truth[..., 0]))


def pcp(poses: np.ndarray, truth: np.ndarray, skeleton: Skeleton | None = None) -> np.ndarray:
    """The share of the truth's labelled sticks that have both ends within half their length."""
    ends, true_ends = _stick_ends(poses, skeleton), _stick_ends(truth, skeleton)
    lengths = _lengths(true_ends[..., 0, :] - true_ends[..., 1, :])
    errors = _lengths(ends - true_ends).max(axis=-1)
    return _share(errors <= PCP_SHARE * lengths, ~np.isnan(lengths))


def pck_loss(poses: np.ndarray) -> np.ndarray:
    """K×K of 1 − PCK, averaged over both directions as in the authors' program."""
    reaches = np.where(np.isnan(poses[..., 0]), np.nan, PCK_SHARE * pose_size(poses)[:, None])
    wrong = _shares_out_of_reach(poses[:, :, None], reaches)
    return (wrong + wrong.T) / 2


def soft_pck_loss(poses: np.ndarray, truths: np.ndarray, least_size: float) -> np.ndarray:
    """N×K of 1 − PCK with a soft limit, for poses that all have the same joints.

    Under a hard one, a pose that is off in every joint may tie with the one in the middle.
    """
    tolerances = PCK_SHARE * pose_size(truths).clip(least_size)
    total, joints = np.zeros((len(poses), len(truths))), np.flatnonzero(~np.isnan(poses[0, :, 0]))
    for joint in joints:
        errors = (_lengths(poses[:, None, joint] - truths[:, joint]) / tolerances) ** 4
        total += errors / (1 + errors)
    return total / max(len(joints), 1)


def pcp_loss(poses: np.ndarray, skeleton: Skeleton | None = None) -> np.ndarray:
    """K×K of 1 − PCP, with each column's pose as the truth."""
    ends = _stick_ends(poses, skeleton)
    return _shares_out_of_reach(ends, PCP_SHARE * _lengths(ends[:, :, 0] - ends[:, :, 1]))


def _shares_out_of_reach(pieces: np.ndarray, reaches: np.ndarray) -> np.ndarray:
    """K×K: the share of the column's pieces from which a point of the row's lies too far.

    ``pieces`` is K × pieces × points × 2, and ``reaches`` is K × pieces, NaN where not counted.
    """
    x, y = np.ascontiguousarray(pieces.T, float)[:, :, :, None]  # each points × pieces × 1 × K
    limits = np.ascontiguousarray(reaches.T)[:, None]
    right = np.empty((len(pieces), len(pieces)))
    step = max(_DISTANCES_AT_ONCE // x.size, 1)
    for start in range(0, len(pieces), step):
        across, down = (way - way[:, :, 0, start : start + step, None] for way in (x, y))
        squares = np.square(across, out=across)
        squares += np.square(down, out=down)
        is_right = (np.sqrt(squares, out=squares) <= limits).all(axis=0)
        right[start : start + step] = is_right.sum(axis=0, dtype=np.int32)
    counted = np.count_nonzero(~np.isnan(reaches), axis=1)
    return (counted - right) / np.maximum(counted, 1)


@lru_cache
def stick_joints(skeleton: Skeleton) -> np.ndarray | None:
    """10×2: the ends of nine sticks, and then the hips. None if the skeleton lacks any."""
    places = skeleton.places_of(_STICK_ENDS)
    return None if None in places else np.array(places).reshape(-1, 2)


def _stick_ends(poses: np.ndarray, skeleton: Skeleton | None) -> np.ndarray:
    if (joints := stick_joints(skeleton or skeleton_of_size(poses.shape[-2]))) is None:
        raise EmbrError("PCP needs the joints of the arms and legs, the neck and the head's top.")
    ends = poses[..., joints, :].astype(np.result_type(poses, 1.0), copy=False)
    ends[..., -1, 1, :] = ends[..., -1, :, :].mean(axis=-2)
    ends[..., -1, 0, :] = ends[..., -2, 0, :]
    return ends


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.hypot(vectors[..., 0], vectors[..., 1])


def _share(right: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """1 where nothing counts: there is nothing to get wrong."""
    return 1 - (counted & ~right).sum(axis=-1) / np.maximum(counted.sum(axis=-1), 1)
