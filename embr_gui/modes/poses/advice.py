"""What the candidates say about each joint of the selected pose."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from embr_engine.project.pose_object import Point, PoseObject
from embr_engine.tasks.poses.doubt import joint_doubt, label_disagreement
from embr_gui.modes.poses.figures import joint_name
from embr_gui.modes.poses.task import problem_of
from embr_gui.state.gallery import GalleryState

DISPUTED = 0.5  # the weight of candidates that must be against a given label to point it out


@dataclass(frozen=True)
class Spread:
    radius: float  # in photo pixels
    chance_wrong: float
    alternatives: tuple[Point, ...]  # where the candidates put the joint


@dataclass(frozen=True)
class JointAdvice:
    spreads: dict[int, Spread]  # by the pose's own joints
    worst: int | None
    words: str


@lru_cache(maxsize=1)  # each step of a slider asks twice
def advise(gallery: GalleryState, item: PoseObject, follows_pick: bool) -> JointAdvice:
    """A pose that follows the pick is doubted where the candidates differ from each other.
    A fixed one is doubted where they differ from it."""
    problem, decision = problem_of(gallery), gallery.decision
    poses = problem.body.joints(gallery.candidates.labellings)
    doubt = joint_doubt(poses, decision)
    chances = doubt.chance_wrong
    if not follows_pick:
        sides_only = problem.model.image_sides_only
        verdict = label_disagreement(item.labelled, poses, decision, image_sides_only=sides_only)
        chances = np.nan_to_num(verdict.joints) if verdict else 0 * chances
    labelled, cards = item.labelled, [group.labelling for group in gallery.groups]
    spreads = {
        joint: Spread(
            float(doubt.spread[place]),
            float(chances[place]),
            tuple(set(map(tuple, poses[cards, place].tolist()))),
        )
        for joint, place in enumerate(problem.body_places)
        if place is not None
        and item.skeleton.joints[joint] in labelled
        and joint not in item.pins
        and not np.isnan(poses[0, place, 0])
    }
    least = 0 if follows_pick else DISPUTED
    suspects = [joint for joint, spread in spreads.items() if spread.chance_wrong > least]
    if not suspects:
        return JointAdvice(spreads, None, "")
    worst = max(suspects, key=lambda joint: (spreads[joint].chance_wrong, spreads[joint].radius))
    name = joint_name(item, worst)
    return JointAdvice(spreads, worst, f"check the {name}" if follows_pick else f"disputed: {name}")
