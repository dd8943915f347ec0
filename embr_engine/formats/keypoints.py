"""What COCO keypoints and YOLO pose share: rows of x, y and a flag, and skeletons by name."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from embr_engine.imaging.skeleton import COCO_SKELETON, Skeleton, numbered_skeleton
from embr_engine.project.classes import palette_colour
from embr_engine.project.objects import VISIBILITIES, Box, PoseObject, box_around_points

MIN_CONFIDENCE = 0.5  # of a visible joint; a model's other joints count as hidden


def named_skeleton(names: Sequence[str], limbs: Sequence[tuple[int, int]]) -> Skeleton:
    """``limbs`` count from 1, as COCO's do, unless one of them holds a 0.

    One that ends at no joint is left out: limbs are only drawn, and an export gives it back.
    """
    first = int(all(0 not in limb for limb in limbs))
    ends = [(start - first, end - first) for start, end in limbs]
    sound = tuple(limb for limb in ends if min(limb) >= 0 and max(limb) < len(names))
    return Skeleton(joints=tuple(names), limbs=sound)


def unnamed_skeleton(count: int) -> Skeleton:
    """Seventeen joints without names are COCO's."""
    return COCO_SKELETON if count == len(COCO_SKELETON.joints) else numbered_skeleton(count)


def numbered_limbs(skeleton: Skeleton) -> list[list[int]]:
    return [[start + 1, end + 1] for start, end in skeleton.limbs]


def with_flags(rows: np.ndarray, is_prediction: bool = False) -> np.ndarray:
    """J×3 rows in which a model's confidences, if they are that, have become COCO's flags."""
    third = rows[:, 2]
    if not (is_prediction or (third % 1).any()) or not ((third >= 0) & (third < 1.5)).all():
        return rows
    has_place = rows[:, :2].any(axis=1) & (third > 0)
    return np.column_stack([rows[:, :2], has_place * (1 + (third >= MIN_CONFIDENCE))])


def moved_joints(before: np.ndarray, now: np.ndarray) -> np.ndarray:
    """Which of two sets of J×3 rows differ. The place of an unlabelled joint means nothing."""
    return (before[:, 2] != now[:, 2]) | ((now[:, 2] > 0) & (before != now).any(axis=1))


def imported_pose(
    label: str, skeleton: Skeleton, rows: np.ndarray, box: Box | None, **fields: Any
) -> PoseObject:
    """From J×3 rows. The importer gives it its id and colour."""
    if len(odd := rows[~np.isin(rows[:, 2], (0, 1, 2)), 2]):
        raise ValueError(f"a joint's visibility is {odd[0]:g}, where 0, 1 or 2 is expected")
    points = tuple((x, y) if flag else None for x, y, flag in rows.tolist())
    # Where nothing was labelled, nothing was left out on purpose: the model may fill it all in.
    flags = rows[:, 2].astype(int).tolist() if any(points) else [2] * len(points)
    return PoseObject(
        id=0,
        label=label,
        colour=palette_colour(0),
        skeleton=skeleton,
        box=box or box_around_points(filter(None, points)),
        start=points,
        points=points,
        visibility=tuple(VISIBILITIES[flag] for flag in flags),
        state="fixed",
        **fields,
    )
