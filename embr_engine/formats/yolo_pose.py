"""Writing YOLO pose: a row is a class, a box's centre and size, then x, y and a flag a joint."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, reduce

import numpy as np

from embr_engine.formats.exchange import Labelled
from embr_engine.formats.keypoints import numbered_limbs
from embr_engine.formats.target import Target
from embr_engine.formats.yolo import planned_files, write_rows, write_settings
from embr_engine.imaging.skeleton import Skeleton

__all__ = ["NAME", "open_writer", "planned_files"]

NAME = "YOLO pose"


@contextmanager
def open_writer(target: Target) -> Iterator[Callable[[Labelled], None]]:
    """All classes share one list of joints."""
    skeleton = reduce(Skeleton.merged, target.skeletons.values())
    names = list(target.skeletons)
    write_settings(
        target,
        names,
        kpt_shape=[len(skeleton.joints), 3],
        flip_idx=skeleton.mirror_order,
        kpt_names={number: list(skeleton.joints) for number in range(len(names))},
        skeleton=numbered_limbs(skeleton),
    )
    yield partial(_write_photo, target, skeleton, names)


def _write_photo(target: Target, skeleton: Skeleton, names: list[str], photo: Labelled) -> None:
    notes, size, rows = target.report.notes, photo.shape[::-1], []
    for item in photo.poses:
        start, end = (np.reshape(item.extent(photo.shape), (2, 2)) / size).clip(0, 1)
        joints = item.keypoints(skeleton) / (*size, 1)
        outside = ((joints[:, :2] < 0) | (joints[:, :2] > 1)).any(axis=1)
        joints[outside] = 0  # trainers drop a whole photo over one such coordinate
        box = " ".join(f"{value:.6f}" for value in (*(start + end) / 2, *(end - start)))
        points = " ".join(f"{x:.6f} {y:.6f} {flag:.0f}" for x, y, flag in joints)
        rows.append(f"{names.index(item.label)} {box} {points}\n")
        notes["Joints outside the photo, written as unlabelled"] += int(outside.sum())
        notes["Crowd flags lost"] += item.crowd
        notes["Poses whose imported mask was left out"] += item.outline is not None
    write_rows(target, photo.key, rows)
