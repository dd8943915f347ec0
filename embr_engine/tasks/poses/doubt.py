"""Where the candidates disagree with each other, and with labels that someone brought.

``poses`` are the distinct candidates, K×14×2: ``problem.joints(candidates.labellings)``.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from embr_engine.decision.risk import Decision
from embr_engine.imaging.pose_measures import PCK_SHARE, joint_errors, pose_size
from embr_engine.imaging.skeleton import Point, Skeleton
from embr_engine.tasks.poses.model import PoseModel


@dataclass(frozen=True, eq=False)
class JointDoubt:
    """For each joint; 0 where it is pinned or unlabelled."""

    spread: np.ndarray  # the weighted root mean square distance from the pick's joint, in pixels
    chance_wrong: np.ndarray  # the weight of the candidates by which the pick's joint is wrong


@dataclass(frozen=True, eq=False)
class Disagreement:
    overall: float  # 0–1: the mean of the joints that can be compared
    joints: np.ndarray  # for each joint, the weight of candidates that are far off; or NaN
    from_behind: bool  # the labels fit better with the candidates' left and right swapped


def joint_doubt(poses: np.ndarray, decision: Decision) -> JointDoubt:
    weights = decision.labelling_weights
    pick, poses = poses[decision.sequence[decision.pick]], poses[: len(weights)]
    squares = np.nan_to_num(np.square(poses - pick).sum(axis=2))
    return JointDoubt(np.sqrt(weights @ squares), weights @ (joint_errors(pick, poses) > 1))


def label_disagreement(
    labels: Mapping[str, Point],
    poses: np.ndarray,
    decision: Decision,
    *,
    image_sides_only: bool,
    skeleton: Skeleton = PoseModel.skeleton,
) -> Disagreement | None:
    """The expected 1 − PCK of given labels, or None if they share no joint with the candidates.

    ``labels`` has the labelled joints of any skeleton, by name. ``poses`` should come from a
    problem without pins. ``image_sides_only`` is the model's: such a model cannot object to which
    way a person faces, so the arms and the legs are each read both ways, and the better counts.
    """
    weights = decision.labelling_weights
    points, poses = skeleton.arrange(labels), poses[: len(weights)]
    # The candidates set the tolerance, because a few labelled joints say little about size.
    tolerances = PCK_SHARE * pose_size(poses)[:, None]

    def far_off(order: list[int]) -> np.ndarray:
        distances = np.linalg.norm(poses[:, order] - points, axis=2)
        return np.where(np.isnan(distances[0]), np.nan, weights @ (distances > tolerances))

    joints, from_behind = far_off(list(range(len(points)))), False
    if image_sides_only:
        swapped = far_off(skeleton.mirror_order)
        from_behind = bool(np.nansum(swapped) < np.nansum(joints))
        for names in (("ankle", "knee", "hip"), ("wrist", "elbow", "shoulder")):
            limbs = np.array([joint.endswith(names) for joint in skeleton.joints])
            if np.nansum(swapped[limbs]) < np.nansum(joints[limbs]):
                joints[limbs] = swapped[limbs]
    if np.isnan(joints).all():
        return None
    return Disagreement(float(np.nanmean(joints)), joints, from_behind)
