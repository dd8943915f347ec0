"""The ordinary detector: the best pose from every root cell, with overlapping ones suppressed."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial import ConvexHull

from embr_engine.imaging.image import as_rgb
from embr_engine.imaging.pose_measures import pck
from embr_engine.imaging.skeleton import Box
from embr_engine.tasks.poses.deep import levels
from embr_engine.tasks.poses.deep.framing import OFF_THE_PHOTO, corners_of
from embr_engine.tasks.poses.deep.sweep import sweep
from embr_engine.tasks.poses.model import DeepModel, PoseModel, body_size
from embr_engine.tasks.poses.person import prepare_person
from embr_engine.tasks.poses.prepared import PreparedPerson
from embr_engine.tasks.poses.presence import presence, presence_of

MAX_OVERLAP = 0.3
MAX_ROOTS = 1000  # only the best are traced, as in Yang and Ramanan's program

_MAX_DEEP_PEOPLE = 16
_MAX_VAIN_LOOKS = 8
# Against the model's threshold. Where one person is sure, the next is likelier to be one too.
_ROUGH_BAR, _LONE_BAR, _LATER_BAR, _OFTEN_SEEN_BAR = -6.5, 1.5, -1.0, -2.5
_OFTEN = 8  # rough sightings
_MAX_PAINTED = 0.8  # the share of a sighting's joints that may lie on people who are known
_PAINT_REACH = 7  # pixels around the joints, at body size 1
_SAME_PERSON = 0.3  # the share of joints on which two poses agree
_DEEP_BOX_MARGIN = 0.06  # of the pose's longer side


@dataclass(frozen=True)
class FoundPerson:
    box: Box
    score: float  # higher is surer


def find_people(image: np.ndarray, model: PoseModel) -> list[FoundPerson]:
    """Boxes to give to ``prepare_person``, the surest first. For a model of people."""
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
    """Each rough sighting gets a close look, the likeliest first."""
    whole, *tiles = levels.regions_of(photo)
    views = [sweep(photo, model, whole, levels.LONGEST_DISTANT)]
    views += (sweep(photo, model, region) for region in (whole, *tiles))
    rough = sorted(chain(*views), key=lambda wide: -wide.best_score)
    rough = [wide for wide in rough if wide.best_score > model.threshold + _ROUGH_BAR]
    sightings = np.array([levels.best_joints(wide) for wide in rough])
    people, known, tried = list[FoundPerson](), list[np.ndarray](), list[np.ndarray]()
    painted, paint = photo.copy(), Image.new("1", photo.size)
    for wide, seen in zip(rough, sightings, strict=True):
        if len(people) == _MAX_DEEP_PEOPLE or len(tried) - len(people) == _MAX_VAIN_LOOKS:
            break
        if _is_among(seen, [*tried, *known]) or _share_on(paint, seen) > _MAX_PAINTED:
            continue
        tried.append(seen)
        close = levels.close_in(photo, wide, mirror_too=False)
        if _is_among(close.joints, known):  # a more striking neighbour drew the head's eye
            close = levels.close_in(painted, wide, mirror_too=False)
        joints = close.joints
        support = int((pck(sightings, joints) >= _SAME_PERSON).sum())
        if _is_among(joints, known) or not _is_person(
            model, close.score, wide.best_score, support, bool(people)
        ):
            continue
        margin = _DEEP_BOX_MARGIN * np.ptp(joints, axis=0).max()
        corners = np.array([joints.min(axis=0) - margin, joints.max(axis=0) + margin])
        box = corners.clip(0, np.subtract(photo.size, 1)).ravel()
        people.append(FoundPerson(tuple(box.tolist()), close.score))
        known.append(joints)
        ImageDraw.Draw(painted).polygon(outline := _outline(joints), OFF_THE_PHOTO)
        ImageDraw.Draw(paint).polygon(outline, 1)
    return sorted(people, key=lambda person: -person.score)


def _is_person(
    model: DeepModel, score: float, wide_score: float, support: int, has_company: bool
) -> bool:
    """``support`` counts the rough sightings of this pose. A large hand or face has none."""
    if not support:
        return False
    if not has_company:  # a single window may flatter a mouse
        is_present = support >= _OFTEN and presence(model, score, wide_score) >= 0
        return is_present or score >= model.threshold + _LONE_BAR
    return score >= model.threshold + (_OFTEN_SEEN_BAR if support >= _OFTEN else _LATER_BAR)


def _is_among(joints: np.ndarray, others: list[np.ndarray]) -> bool:
    return any(pck(joints, other) >= _SAME_PERSON for other in others)


def _share_on(paint: Image.Image, joints: np.ndarray) -> float:
    places = joints.round().astype(int).clip(0, np.subtract(paint.size, 1))
    return float(np.mean([bool(paint.getpixel((x, y))) for x, y in places.tolist()]))


def _outline(joints: np.ndarray) -> list[float]:
    """A convex shape, because a silhouette would still look like a person."""
    reach = _PAINT_REACH * body_size(joints) + 1
    points = (joints[:, None] + reach * (2 * corners_of((1, 1)) - 1)).reshape(-1, 2)
    return list(points[ConvexHull(points).vertices].ravel())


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
