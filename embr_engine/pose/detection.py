"""The ordinary detector: the best pose from every root cell, with overlapping ones suppressed."""

from dataclasses import dataclass

import numpy as np

from embr_engine.pose.model import PoseModel
from embr_engine.pose.person import PreparedPerson, prepare_person
from embr_engine.pose.skeleton import Box

MOST_OVERLAP = 0.3
MOST_ROOTS = 1000  # only the best are traced, as in Yang and Ramanan's program
_NEARLY_BEST = 0.05
_NEAR_MISS = 0.2


@dataclass(frozen=True)
class FoundPerson:
    box: Box
    score: float  # higher is surer


def find_people(image: np.ndarray, model: PoseModel) -> list[FoundPerson]:
    """Boxes to give to ``prepare_person``, the surest first. There may be none."""
    person = prepare_person(image, model)
    best = max(float(level.root_scores.max()) for level in person.levels)
    # Whoever asks expects people, so without a sure one the near misses are proposed.
    threshold = min(model.threshold, max(best - _NEARLY_BEST, model.threshold - _NEAR_MISS))
    labellings, scores = detect(person, threshold, most_roots=20 * MOST_ROOTS)
    points = person.part_points(labellings)
    margins = person.cell_sizes[labellings[:, 0, 0]]
    corners = np.stack([points.min(axis=1) - margins, points.max(axis=1) + margins], axis=1)
    boxes = corners.clip(0, np.subtract(image.shape[1::-1], 1)).reshape(-1, 4)
    return [
        FoundPerson(tuple(box.tolist()), float(score))
        for box, score in zip(boxes, scores, strict=True)
    ]


def detect(
    person: PreparedPerson, threshold: float, most_roots: int = MOST_ROOTS
) -> tuple[np.ndarray, np.ndarray]:
    """The labellings that score above the threshold and survive suppression, and their scores."""
    best = [level.root_scores.max(axis=0) for level in person.levels]
    ranked = np.sort(np.concatenate([scores.ravel() for scores in best]))
    if len(ranked) > most_roots:
        threshold = max(threshold, ranked[-most_roots - 1])
    found = [np.empty((0, len(person.model.filters), 4), np.int64)]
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
    reach = person.cell_sizes[labellings[..., 0]] * person.model.filter_side / 2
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
        waiting = waiting[covered.max(axis=1) <= MOST_OVERLAP]
    return kept
