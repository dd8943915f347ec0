"""Writing COCO keypoints. ``coco`` reads them, since one file may hold poses and masks."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any

from embr_engine.formats.coco import open_file, run_lengths
from embr_engine.formats.exchange import Labelled, Report
from embr_engine.formats.keypoints import numbered_limbs
from embr_engine.formats.target import Target
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.project.classes import ClassList
from embr_engine.project.document import Document

NAME = "COCO keypoints"
FILE = "keypoints.json"


def planned_files(target: Target) -> list[str]:
    return [FILE]


def open_writer(
    target: Target, name: str = FILE
) -> AbstractContextManager[Callable[[Labelled], None]]:
    categories = {
        label: {"keypoints": skeleton.joints, "skeleton": numbered_limbs(skeleton)}
        for label, skeleton in target.skeletons.items()
    }
    return open_file(target, name, categories, partial(_annotations, target))


def save_poses(path: Path, photo: Path, document: Document, classes: ClassList) -> None:
    """One photo's poses, as a file of their own."""
    poses = [item for item in document.poses if item.labelled or item.start]
    skeletons: dict[str, Skeleton] = {}
    for item in poses:
        skeletons[item.label] = skeletons.get(item.label, item.skeleton).merged(item.skeleton)
    ids, classes = {photo.name: document.coco_id}, classes.with_names(skeletons)
    target = Target(path.parent, photo.parent, {}, ids, classes, Report("Exported"), skeletons)
    with open_writer(target, path.name) as write:
        write(Labelled(photo.name, document.shape, [], poses=poses))


def _annotations(target: Target, photo: Labelled) -> Iterator[tuple[str, dict[str, Any]]]:
    for item in photo.poses:
        rows = item.keypoints(target.skeletons[item.label])
        left, top, right, bottom = item.extent(photo.shape)
        width, height = right - left, bottom - top
        area = item.outline.area if item.outline else round(width * height, 2)
        fields: dict[str, Any] = {
            "iscrowd": int(item.crowd),
            "area": area if item.area is None else item.area,
            "bbox": [round(value, 6) for value in (left, top, width, height)],
            "num_keypoints": int((rows[:, 2] > 0).sum()),
            "keypoints": [int(n) if n.is_integer() else n for n in rows.ravel().tolist()],
        }
        if item.outline:
            fields["segmentation"] = run_lengths(item.outline, photo.shape)
        if (score := photo.pose_scores.get(item.id)) is not None:
            fields["score"] = score
        yield item.label, fields
