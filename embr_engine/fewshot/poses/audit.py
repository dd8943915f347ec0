"""Which of a photo's pose labels a model doubts, and what it would have in their place."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from embr_engine.fewshot.poses.labeller import PoseLabeller
from embr_engine.imaging.pose_measures import PCK_SHARE, pose_size
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.project.objects import PoseObject, box_around_points
from embr_engine.tasks.poses.guessing import Guess

_SAME_ANIMAL = 0.35  # the median distance from a label's joints to the nearest guessed, in sizes
_MOVED = 0.3  # the doubt from which a fix moves a joint
_ABSENT = 0.7  # the most that a label is doubted because the model sees nothing there


class PoseDoubt(NamedTuple):
    place: int | None  # among the photo's poses; None for a missing animal
    label: str
    skeleton: Skeleton
    fault: Literal["misplaced joint", "swapped sides", "missing animal", "nothing there"]
    risk: float
    fix: np.ndarray  # J×2 in that skeleton


def pose_doubts(
    image: np.ndarray, poses: Sequence[PoseObject], labeller: PoseLabeller
) -> list[PoseDoubt]:
    """One for each pose of a learned class that has joints, and each animal without a pose."""
    guesses = labeller.guesses(image)[0]
    judged = [index for index, pose in enumerate(poses) if pose.labelled and not pose.crowd]
    gaps = np.array([[_gap(poses[index], guess) for guess in guesses] for index in judged])
    gaps = gaps.reshape(len(judged), len(guesses)).clip(max=2 * _SAME_ANIMAL)
    rows, columns = linear_sum_assignment(gaps)
    pairs = {judged[r]: c for r, c in zip(rows, columns, strict=True) if gaps[r, c] < _SAME_ANIMAL}
    doubts = []
    for index in judged:
        if (pose := poses[index]).label in labeller.labels:
            guess = guesses[pairs[index]] if index in pairs else None
            if guess is None or guess.label != pose.label:
                box = box_around_points(pose.labelled.values())
                guess = labeller.guess_in(image, pose.label, box)
            doubts.append(_compared(index, pose, guess))
    shape = image.shape[0], image.shape[1]
    unjudged = [pose.extent(shape) for pose in poses if pose.crowd or not pose.labelled]
    for place, guess in enumerate(guesses):
        x, y = np.nanmean(guess.joints, axis=0)
        is_covered = any(b[0] <= x <= b[2] and b[1] <= y <= b[3] for b in unjudged)
        if place not in pairs.values() and not is_covered:
            risk = guess.chance * (1 - guess.decision.expected_loss)
            skeleton = guess.problem.skeleton
            doubts.append(
                PoseDoubt(None, guess.label, skeleton, "missing animal", risk, guess.joints)
            )
    return doubts


def _gap(pose: PoseObject, guess: Guess) -> float:
    """Whichever joint is which, so that a label is still matched when it is back to front."""
    labelled, found = np.array(list(pose.labelled.values())), guess.joints
    distances = np.nanmin(np.linalg.norm(labelled[:, None] - found, axis=2), axis=1)
    other_class = 0.1 * (pose.label != guess.label)
    return float(np.median(distances) / _size(guess)) + other_class


def _size(guess: Guess) -> float:
    return max(float(pose_size(guess.joints)), guess.problem.least_size)


def _compared(index: int, pose: PoseObject, guess: Guess) -> PoseDoubt:
    skeleton, names = pose.skeleton, guess.problem.skeleton.joints
    labels = skeleton.arrange(pose.labelled)
    if guess.problem.presence < 0:
        risk = _ABSENT * (1 - guess.chance)
        return PoseDoubt(index, pose.label, skeleton, "nothing there", risk, labels * np.nan)
    found = skeleton.arrange(dict(zip(names, guess.joints, strict=True)))
    sure = guess.chance * np.array(
        [0 if at is None else 1 - guess.joint_risks[at] for at in _places(guess, skeleton)]
    )

    def doubt_of(points: np.ndarray) -> np.ndarray:
        errors = np.linalg.norm(points - found, axis=1) / (PCK_SHARE * _size(guess))
        return np.nan_to_num(sure * (1 - 0.5 ** (errors**3)))

    order = np.array(skeleton.mirror_order)
    doubts, crossed = doubt_of(labels), doubt_of(labels[order])
    is_swapped = (crossed + crossed[order] < (doubts + doubts[order]) / 2) & (
        np.maximum(doubts, doubts[order]) >= _MOVED
    )
    mended = np.where(is_swapped[:, None], labels[order], labels)
    if guess.problem.person.model.image_sides_only:  # it cannot tell, so the label's sides stand
        found, sure = (
            each[np.where(is_swapped, order, np.arange(len(order)))] for each in (found, sure)
        )
        doubts, mended, is_swapped = doubt_of(labels), labels, np.zeros_like(is_swapped)
    fix = np.where(doubt_of(mended)[:, None] >= _MOVED, found, mended)
    worst = int(doubts.argmax())
    if not is_swapped.any() and doubts[worst] > 0:
        fix[worst] = found[worst]
    if is_swapped[worst]:
        return PoseDoubt(index, pose.label, skeleton, "swapped sides", float(doubts[worst]), fix)
    return PoseDoubt(index, pose.label, skeleton, "misplaced joint", float(doubts[worst]), fix)


def _places(guess: Guess, skeleton: Skeleton) -> list[int | None]:
    return guess.problem.skeleton.places_of(skeleton.joints)
