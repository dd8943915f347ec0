"""The ordinary detector: the best pose from every root cell, with overlapping ones suppressed."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial import ConvexHull

from embr_engine.imaging.image import as_rgb
from embr_engine.imaging.pose_measures import pck
from embr_engine.imaging.skeleton import Box
from embr_engine.tasks.poses.deep import levels
from embr_engine.tasks.poses.deep.framing import OFF_THE_PHOTO, corners_of
from embr_engine.tasks.poses.learned.animals import find_animals
from embr_engine.tasks.poses.model import DeepModel, LearnedModel, PoseModel, body_size
from embr_engine.tasks.poses.person import prepare_person
from embr_engine.tasks.poses.prepared import PreparedPerson
from embr_engine.tasks.poses.presence import presence, presence_of

MAX_OVERLAP = 0.3
MAX_ROOTS = 1000  # only the best are traced, as in Yang and Ramanan's program

_MAX_DEEP_PEOPLE = 16
_NOTHING_IN_VIEW = -6.5  # a wide look that scores less gets no close one
_LATER_BAR = 0.7  # above the threshold, since what painting leaves may look human
_PAINT_REACH = 7  # pixels around the joints, at body size 1
_SAME_PERSON = 0.3  # the share of joints on which two poses agree
_DEEP_BOX_MARGIN = 0.06  # of the pose's longer side


@dataclass(frozen=True)
class FoundPerson:
    box: Box
    score: float  # higher is surer


def find_people(image: np.ndarray, model: PoseModel) -> list[FoundPerson]:
    """Boxes to give to ``prepare_person``, the surest first. There may be none."""
    if isinstance(model, LearnedModel):
        return [FoundPerson(each.box, each.presence) for each in find_animals(image, model)]
    if isinstance(model, DeepModel):
        return _find_by_looks(Image.fromarray(as_rgb(image)), model)
    person = prepare_person(image, model)
    if presence_of(person) < 0:
        return []
    labellings, scores = detect(person, model.threshold, most_roots=20 * MAX_ROOTS)
    points = person.part_points(labellings)
    margins = person.cell_sizes[labellings[:, 0, 0]]
    corners = np.stack([points.min(axis=1) - margins, points.max(axis=1) + margins], axis=1)
    boxes = corners.clip(0, np.subtract(image.shape[1::-1], 1)).reshape(-1, 4)
    return [
        FoundPerson(tuple(box.tolist()), float(score))
        for box, score in zip(boxes, scores, strict=True)
    ]


def _find_by_looks(photo: Image.Image, model: DeepModel) -> list[FoundPerson]:
    """The head attends to the most striking person in view and ignores the rest. So whoever it
    finds is painted out, and it looks again: at the whole photo, and then at each tile."""
    people: list[FoundPerson] = []
    known: list[np.ndarray] = []
    for region in levels.regions_of(photo):
        while len(people) < _MAX_DEEP_PEOPLE:
            wide = levels.wide_look(photo, model, region)
            if wide.best_score < _NOTHING_IN_VIEW:
                break
            sighting = levels.close_in(photo, wide, mirror_too=False)
            joints = sighting.joints
            is_known = any(pck(joints, other) >= _SAME_PERSON for other in known)
            if people:
                is_person = sighting.score >= model.threshold + _LATER_BAR
            else:
                is_person = presence(model, sighting.score, wide.best_score) >= 0
            if is_known or not is_person:
                break
            margin = _DEEP_BOX_MARGIN * np.ptp(joints, axis=0).max()
            corners = np.array([joints.min(axis=0) - margin, joints.max(axis=0) + margin])
            box = corners.clip(0, np.subtract(photo.size, 1)).ravel()
            people.append(FoundPerson(tuple(box.tolist()), sighting.score))
            known.append(joints)
            _paint_out(photo, joints)
    return sorted(people, key=lambda person: -person.score)


def _paint_out(photo: Image.Image, joints: np.ndarray) -> None:
    """As a convex shape, because a silhouette would still look like a person."""
    reach = _PAINT_REACH * body_size(joints) + 1
    points = (joints[:, None] + reach * (2 * corners_of((1, 1)) - 1)).reshape(-1, 2)
    outline = points[ConvexHull(points).vertices]
    ImageDraw.Draw(photo).polygon(outline.ravel().tolist(), OFF_THE_PHOTO)


def detect(
    person: PreparedPerson, threshold: float, most_roots: int = MAX_ROOTS
) -> tuple[np.ndarray, np.ndarray]:
    """The labellings that score above the threshold and survive suppression, and their scores."""
    best = [level.root_scores.max(axis=0) for level in person.levels]
    ranked = np.sort(np.concatenate([scores.ravel() for scores in best]))
    if len(ranked) > most_roots:
        threshold = max(threshold, ranked[-most_roots - 1])
    found = [np.empty((0, len(person.model.tree.parents), 4), np.int64)]
    for index, (level, scores) in enumerate(zip(person.levels, best, strict=True)):
        y, x = np.nonzero(scores > threshold)
        if len(y):
            roots = np.stack([level.root_scores[:, y, x].argmax(axis=0), x, y], axis=1)
            found.append(np.insert(level.trace(roots), 0, index, axis=2))
    labellings = np.concatenate(found)
    scores = np.concatenate([scores[scores > threshold] for scores in best])
    kept = suppress(part_boxes(person, labellings), scores)
    return labellings[kept], scores[kept]


def part_boxes(person: PreparedPerson, labellings: np.ndarray) -> np.ndarray:
    """N × (P + 1) × 4: what each part's filter covers, then the box around them all."""
    points = person.part_points(labellings)
    reach = person.cell_sizes[labellings[..., 0]] * person.part_side / 2
    starts, ends = points - reach, points + reach
    starts = np.concatenate([starts, starts.min(axis=1, keepdims=True)], axis=1)
    ends = np.concatenate([ends, ends.max(axis=1, keepdims=True)], axis=1)
    return np.concatenate([starts, ends], axis=2)


def suppress(boxes: np.ndarray, confidences: np.ndarray) -> list[int]:
    """Which poses stay, best first. One goes if any of its boxes covers much of a better one's."""
    waiting, kept = np.argsort(-confidences, kind="stable"), []
    while len(waiting):
        kept.append(int(waiting[0]))
        best, waiting = boxes[waiting[0]], waiting[1:]
        others = boxes[waiting]
        shared = np.minimum(others[..., 2:], best[:, 2:]) - np.maximum(others[..., :2], best[:, :2])
        covered = shared.clip(0).prod(axis=2) / (best[:, 2:] - best[:, :2]).prod(axis=1)
        waiting = waiting[covered.max(axis=1) <= MAX_OVERLAP]
    return kept
