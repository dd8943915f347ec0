"""YOLO: a text file a photo, and a row an object, with coordinates from 0 to 1.

A row is a class and an outline or a box. Where data.yaml has a ``kpt_shape`` it is a pose: a class,
a box's centre and size, then x, y and a flag for each joint.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial, reduce
from pathlib import Path, PurePosixPath

import numpy as np
import yaml
from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveInt

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, open_atomically, read_text
from embr_engine.formats.exchange import Instance, Labelled, blaming, check_object_count
from embr_engine.formats.keypoints import (
    imported_pose,
    named_skeleton,
    numbered_limbs,
    unnamed_skeleton,
)
from embr_engine.formats.source import Entry, Source
from embr_engine.formats.target import Target, Writer
from embr_engine.imaging.image import portable_suffix, write_portable
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.polygons import box_around, fill_rings, join_rings, trace_rings
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.project.classes import read_name_lines
from embr_engine.project.objects import PoseObject

NAME = "YOLO"

_SETTINGS_FILE = "data.yaml"
_NAME_FILES = (_SETTINGS_FILE, "data.yml", "dataset.yaml", "classes.txt", "obj.names")
_OTHER_TEXTS = {"classes", "class_names", "labels", "train", "val", "valid", "test", "trainval"}
_MARGIN = 0.5  # how far outside the photo a point may lie


class _Settings(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    names: list[str] | dict[NonNegativeInt, str]
    kpt_shape: tuple[PositiveInt, PositiveInt] | None = None
    kpt_names: dict[str, list[str]] = {}  # by class, but all classes have the same joints
    skeleton: list[tuple[int, int]] = []

    def pose_skeleton(self) -> Skeleton | None:
        if self.kpt_shape is None:
            return None
        joints = next(iter(self.kpt_names.values()), [])
        if len(joints) == self.kpt_shape[0]:
            return named_skeleton(joints, self.skeleton)
        return unnamed_skeleton(self.kpt_shape[0])


def is_label_name(stem: str) -> bool:
    """False for the other text files of a data set."""
    return stem.lower() not in _OTHER_TEXTS and not stem.lower().startswith(("readme", "licen"))


def read(source: Source) -> list[Entry]:
    names, skeleton = None, None
    if listing := source.file_nearby(_NAME_FILES):
        names, skeleton = _read_listing(listing)
        source.declare([name for _, name in sorted(names.items())], listing, skeleton)
    paired = source.pair(source.root, [source.name_of(path) for path in source.files], source.files)
    return [partial(_read_photo, source, key, path, names, skeleton) for key, path in paired]


def _read_listing(path: Path) -> tuple[dict[int, str], Skeleton | None]:
    if path.suffix not in (".yaml", ".yml"):
        return dict(enumerate(read_name_lines(path))), None
    with blaming(path):
        try:
            # Every value stays text: YAML would read the classes "no" and "on" as truth values.
            content = yaml.load(read_text(path, max_megabytes=1), yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            raise ValueError(f"its YAML is damaged ({' '.join(str(error).split())})") from error
        if not isinstance(content, dict):
            raise ValueError('it should list the classes under "names"')
        settings = _Settings.model_validate(content)
        names = settings.names
        numbered = names if isinstance(names, dict) else dict(enumerate(names))
        return numbered, settings.pose_skeleton()


def _read_photo(
    source: Source,
    key: str,
    path: Path,
    names: dict[int, str] | None,
    skeleton: Skeleton | None,
) -> Labelled:
    shape = source.shape_of(key)
    lines = read_text(path, max_megabytes=30).splitlines()
    with blaming(path):
        check_object_count(sum(1 for line in lines if line.strip()))
    instances, poses = [], []
    for number, line in enumerate(lines, 1):
        if line.strip():
            with blaming(f"{path}, line {number}"):
                if skeleton:
                    poses.append(_pose(line, names, skeleton, shape))
                else:
                    instances.append(_instance(line, names, shape))
    if names is None:
        note = f"Objects named by number, as no {_SETTINGS_FILE} or classes.txt was found"
        source.report.notes[note] += len(instances)
    return Labelled(key, shape, instances, poses=poses)


def _label(number: float, names: dict[int, str] | None) -> str:
    if number < 0 or not number.is_integer():
        raise ValueError(f"{number:g} is not a class number")
    if names is not None and number not in names:
        raise ValueError(f"class {number:.0f} is not among the {len(names)} that are named")
    return f"class {number:.0f}" if names is None else names[int(number)]


def _pose(
    row: str, names: dict[int, str] | None, skeleton: Skeleton, shape: tuple[int, int]
) -> PoseObject:
    count, size = len(skeleton.joints), shape[::-1]
    rule = f"a row is a class number, a box, and x and y from 0 to 1 for each of {count} joints"
    numbers = _numbers(row, rule)
    if len(numbers) - 5 not in (2 * count, 3 * count):
        raise ValueError(f"it has {len(numbers) - 1} numbers after the first: {rule}")
    joints = numbers[5:].reshape(count, -1)
    points = joints[:, :2]
    flags = joints[:, 2] if joints.shape[1] == 3 else 2 * (points > 0).any(axis=1)
    _check_shares(np.append(numbers[1:5], points[flags > 0]), rule)
    points[~(flags > 0)] = 0  # an unlabelled joint's numbers mean nothing, and may be any
    centre, extent = numbers[1:5].reshape(2, 2) * size
    box = tuple(np.append(centre - extent / 2, centre + extent / 2).round(2).tolist())
    rows = np.column_stack([(points * size).round(2), flags])
    return imported_pose(_label(numbers[0], names), skeleton, rows, box if extent.all() else None)


def _instance(row: str, names: dict[int, str] | None, shape: tuple[int, int]) -> Instance:
    number, points = _parse_row(row)
    label = _label(number, names)
    points *= shape[::-1]
    if len(points) > 2:
        return Instance(label, fill_rings([points], shape))
    centre, size = points
    return Instance(
        label, None, box=box_around(np.array([centre - size / 2, centre + size / 2]), shape)
    )


def _parse_row(row: str) -> tuple[float, np.ndarray]:
    rule = "a row is a class number and then pairs of x and y from 0 to 1, with spaces between"
    numbers = _numbers(row, rule)
    if len(numbers) < 5 or len(numbers) % 2 == 0:
        raise ValueError(f"it has {len(numbers) - 1} numbers after the first: {rule}")
    _check_shares(numbers[1:], rule)
    return numbers[0], numbers[1:].reshape(-1, 2)


def _numbers(row: str, rule: str) -> np.ndarray:
    try:
        return np.array(row.split(), float)
    except ValueError as error:
        raise ValueError(f"{row.strip()[:40]!r} is not all numbers: {rule}") from error


def _check_shares(shares: np.ndarray, rule: str) -> None:
    if len(outside := shares[~((shares >= -_MARGIN) & (shares <= 1 + _MARGIN))]):
        raise ValueError(f"it has the coordinate {outside[0]:g}: {rule}")


def _planned_files(target: Target) -> list[str]:
    copies = (_image_name(target, key) for key in target.stems if _needs_copy(target, key))
    return [_SETTINGS_FILE, *copies, *(_label_name(target, key) for key in target.stems)]


def _image_name(target: Target, key: str) -> str:
    suffix = PurePosixPath(key).suffix
    with suppress(EmbrError):  # it is reported when the photo is copied
        suffix = portable_suffix(target.folder / key)
    return f"images/{target.stems[key]}{suffix}"


def _label_name(target: Target, key: str) -> str:
    """Trainers find it by putting "labels" for the last "images" in the photo's path."""
    return "/labels/".join(f"/images/{target.stems[key]}.txt".rsplit("/images/", 1))[1:]


def _needs_copy(target: Target, key: str) -> bool:
    in_place = target.out / f"images/{target.stems[key]}{PurePosixPath(key).suffix}"
    return in_place != target.folder / key


@contextmanager
def _open_writer(target: Target) -> Iterator[Callable[[Labelled], None]]:
    names = target.classes.names
    _write_settings(target, names)
    yield partial(_write_photo, target, {name: index for index, name in enumerate(names)})


def _write_settings(target: Target, names: list[str], **more: object) -> None:
    settings = {"train": "images", "val": "images", "names": dict(enumerate(names)), **more}

    def dump(allow_unicode: bool) -> str:
        return yaml.safe_dump(
            settings, allow_unicode=allow_unicode, sort_keys=False, default_flow_style=None
        )

    text = dump(True)
    # Unescaped, some of Unicode's line breaks are read back as spaces.
    target.write_text(_SETTINGS_FILE, text if text.replace("\n", "").isprintable() else dump(False))


def _write_photo(target: Target, numbers: dict[str, int], photo: Labelled) -> None:
    report, rows, ious, bridged = target.report, [], [], 0
    for item in photo.instances:
        if mask := item.mask:
            rings = trace_rings(mask)
            points, bridged = join_rings(rings), bridged + (len(rings) > 1)
        else:
            start, end = np.reshape(item.box or (), (2, 2))
            points = np.array([(start + end) / 2, end - start])
        shares = (points / photo.shape[::-1]).ravel().tolist()
        row = " ".join([str(numbers[item.label]), *map("{:.6f}".format, shares)])
        rows.append(f"{row}\n")
        if mask:
            with blaming(f"{photo.key}, {item.label}"):
                written = _instance(row, None, photo.shape).mask or PixelMask()
            ious.append((mask.iou(written), item.label))
    _write_rows(target, photo.key, rows)
    for iou, label in ious:
        report.measure(iou, label, photo.key)
    report.notes["Objects whose holes or pieces are joined by thin bridges"] += bridged
    report.notes["Crowd flags lost"] += sum(item.crowd for item in photo.instances)


def _write_rows(target: Target, key: str, rows: list[str]) -> None:
    """A photo's label file, and the copy of the photo that trainers look for beside it."""
    if _needs_copy(target, key):
        copy = target.prepare(_image_name(target, key))
        with naming_failures("write", copy), open_atomically(copy) as file:
            write_portable(target.folder / key, file)
        note = "Photos copied as PNG, since trainers would not read them as the window does"
        target.report.notes[note] += copy.suffix != PurePosixPath(key).suffix
    target.write_text(_label_name(target, key), "".join(rows))


@contextmanager
def _open_pose_writer(target: Target) -> Iterator[Callable[[Labelled], None]]:
    """All classes share one list of joints."""
    skeleton = reduce(Skeleton.merged, target.skeletons.values())
    names = list(target.skeletons)
    _write_settings(
        target,
        names,
        kpt_shape=[len(skeleton.joints), 3],
        flip_idx=skeleton.mirror_order,
        kpt_names={number: list(skeleton.joints) for number in range(len(names))},
        skeleton=numbered_limbs(skeleton),
    )
    yield partial(_write_poses, target, skeleton, names)


def _write_poses(target: Target, skeleton: Skeleton, names: list[str], photo: Labelled) -> None:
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
    _write_rows(target, photo.key, rows)


WRITER = Writer(NAME, _planned_files, _open_writer)
POSE_WRITER = Writer("YOLO pose", _planned_files, _open_pose_writer)
