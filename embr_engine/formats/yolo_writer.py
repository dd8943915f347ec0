"""Writing a YOLO data set: outlines, boxes, oriented boxes or poses, with its photos and splits."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import count
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import yaml

from embr_engine.base.files import save_file
from embr_engine.formats.boxes import box_of, smallest_rectangle
from embr_engine.formats.exchange import Labelled, blaming, pixels_of, writing
from embr_engine.formats.keypoints import moved_joints, numbered_limbs
from embr_engine.formats.matching import suffix_of
from embr_engine.formats.plain_yaml import nodes_in, text_of
from embr_engine.formats.provenance import Header, edits, kept, name_in, number_in
from embr_engine.formats.splits import TRAIN, VAL
from embr_engine.formats.target import AREAS, POSES, Target, Writer
from embr_engine.formats.yolo_rows import FORMAT, Layout, Row, parse_row
from embr_engine.formats.yolo_settings import SPLIT_KEYS, numbered_name
from embr_engine.imaging.polygons import fill_rings, join_rings, simplified_polygons
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.project.objects import NamedObject, PoseObject, ShapeObject
from embr_engine.project.shapes import is_plain_box, shape_rings

SETTINGS_FILE = "data.yaml"
_POSE_KEYS = ("kpt_shape", "flip_idx", "kpt_names", "skeleton")


@dataclass(frozen=True)
class _Files:
    """Where a data set's files go."""

    target: Target

    @cached_property
    def stems(self) -> dict[str, str]:
        """Photos that all lie in ``images`` folders keep their places. Others go into one."""
        stems = self.target.stems
        is_laid_out = all("/images/" in f"/{stem}" for stem in stems.values())
        return {key: stem if is_laid_out else f"images/{stem}" for key, stem in stems.items()}

    def photo(self, key: str) -> str:
        suffix = self.target.copy_suffix(key) if self.is_copied(key) else suffix_of(key)
        return self.stems[key] + suffix

    def labels(self, key: str) -> str:
        above, _, below = f"/{self.stems[key]}".rpartition("/images/")
        return f"{above}/labels/{below}.txt"[1:]

    def is_copied(self, key: str) -> bool:
        copy = f"{self.target.out}/{self.stems[key]}{suffix_of(key)}"
        return os.path.normcase(copy) != os.path.normcase(f"{self.target.folder}/{key}")

    @cached_property
    def split_folders(self) -> dict[str, list[str]] | None:
        """The folders of each split, if those hold no other split's photos."""
        if not all(map(self.is_copied, self.stems)):  # photos that are held back may lie beside
            return None
        folders: dict[str, set[PurePosixPath]] = defaultdict(set)
        places = ((self.target.splits[key], s.rpartition("/")[0]) for key, s in self.stems.items())
        for split, place in dict.fromkeys(places):
            folders[split].add(PurePosixPath(place))
        owners = {folder: split for split, own in folders.items() for folder in own}
        if len(owners) < sum(map(len, folders.values())):
            return None
        for folder, split in owners.items():
            if any(owners.get(above, split) != split for above in folder.parents):
                return None
        return {
            split: sorted(str(folder) for folder in own if own.isdisjoint(folder.parents))
            for split, own in folders.items()
        }

    def lists(self) -> dict[str, str]:
        splits = [] if self.split_folders else sorted(set(self.target.splits.values()))
        return {split: f"{split}.txt" for split in splits}

    def planned(self) -> list[str]:
        copies = [self.photo(key) for key in self.stems if self.is_copied(key)]
        return [SETTINGS_FILE, *self.lists().values(), *copies, *map(self.labels, self.stems)]

    def split_settings(self) -> dict[str, Any]:
        places: dict[str, Any] = dict(self.lists())
        for split, folders in (self.split_folders or {}).items():
            places[split] = folders[0] if len(folders) == 1 else folders
        if not {TRAIN, VAL} <= places.keys():  # trainers insist on both
            note = "Photos that data.yaml names for both training and validation, having no others"
            first = next(split for split in (TRAIN, VAL, *places) if split in places)
            self.target.report.notes[note] = list(self.target.splits.values()).count(first)
            places = {TRAIN: places[first], VAL: places[first]} | places
        return {TRAIN: places[TRAIN], VAL: places[VAL]} | places


@dataclass(frozen=True)
class _Context:
    target: Target
    numbers: Mapping[str, int]
    layout: Layout  # of the rows that are written
    imported: Mapping[str, Layout]  # of those that came, by key
    skeleton: Skeleton | None


Geometry = Callable[[NamedObject, Row | None, Labelled, _Context], list[str]]


def _words(points: Any, photo: Labelled, row: Row | None) -> list[str]:
    """A coordinate that an edit left alone is spelled as it was. Others stay on the photo."""
    shares = (np.reshape(points, (-1, 2)) / photo.shape[::-1]).ravel()
    words = [f"{share:.6f}" for share in shares.clip(0, 1).tolist()]
    if row is None:
        return words
    spelled = {f"{float(word):.9f}": word for word in row.words[1:]}
    return [spelled.get(f"{share:.9f}", word) for share, word in zip(shares, words, strict=True)]


def _box_words(box: Any, photo: Labelled, row: Row | None) -> list[str]:
    corners = np.reshape(box, (2, 2))
    start, end = corners.clip(0, photo.shape[::-1])
    return _words([(start + end) / 2, end - start], photo, row)


def _as_it_came(item: NamedObject, row: Row | None, *counts: int) -> list[str] | None:
    """The words of its geometry, unless that was edited or has another count of numbers."""
    if (
        row
        and "geometry" not in edits(item, FORMAT)
        and len(row.shares) in (counts or [len(row.shares)])
    ):
        return row.words[1 : 1 + len(row.shares)]
    return None


def _outline(item: NamedObject, row: Row | None, photo: Labelled, context: _Context) -> list[str]:
    if words := _as_it_came(item, row):
        return words
    report = context.target.report
    if is_plain_box(item):
        return _box_words(box_of(item), photo, row)
    if isinstance(item, ShapeObject):
        mask, rings = None, shape_rings(item)
    else:
        rings, _ = simplified_polygons(mask := pixels_of(item, photo.shape))
    ring = join_rings(rings)
    is_bridged = len(rings) > 1 or bool(mask and len(np.unique(ring, axis=0)) < len(ring))
    report.notes["Objects whose holes or pieces are joined by thin bridges"] += is_bridged
    words = _words(ring, photo, row)
    if mask:
        written = np.array(words, float).reshape(-1, 2) * photo.shape[::-1]
        report.measure(mask.iou(fill_rings([written], photo.shape)), item.label, photo.key)
    return words


def _box(item: NamedObject, row: Row | None, photo: Labelled, context: _Context) -> list[str]:
    context.target.report.notes["Outlines written as the box around them"] += not is_plain_box(item)
    return _as_it_came(item, row, 4) or _box_words(box_of(item), photo, row)


def _oriented(item: NamedObject, row: Row | None, photo: Labelled, context: _Context) -> list[str]:
    form, notes = getattr(item, "form", "mask"), context.target.report.notes
    came_as_one = row and row.layout.has_only_quads and isinstance(item, ShapeObject)
    if came_as_one and (words := _as_it_came(item, row, 8)):
        return words
    notes["Outlines written as the smallest oriented box around them"] += "box" not in form
    corners = smallest_rectangle(item)
    is_outside = (corners < -0.5).any() or (corners - 0.5 > photo.shape[::-1]).any()
    notes["Oriented boxes whose corners were moved onto the photo"] += bool(is_outside)
    return _words(corners, photo, row)


def _pose(item: NamedObject, row: Row | None, photo: Labelled, context: _Context) -> list[str]:
    assert isinstance(item, PoseObject) and context.skeleton
    size, notes = context.layout.joint_size, context.target.report.notes
    notes["Poses whose imported mask was left out"] += item.outline is not None
    if context.skeleton.joints != item.skeleton.joints:
        row = None
    if words := _as_it_came(item, row, 4 + size * context.layout.joints):
        return words
    rows = item.keypoints(context.skeleton)
    shares = rows / (*photo.shape[::-1], 1)
    outside = ((shares[:, :2] < 0) | (shares[:, :2] > 1)).any(axis=1)
    shares[outside] = 0  # trainers drop a whole photo over one such coordinate
    joints = [[f"{x:.6f}", f"{y:.6f}", f"{flag:.0f}"][:size] for x, y, flag in shares]
    box = _box_words(item.extent(photo.shape), photo, None)
    if row and len(row.shares) == 4 + size * len(joints):
        for joint in np.flatnonzero(~moved_joints(row.joints(photo.shape), rows)):
            joints[joint], outside[joint] = row.words[5 + size * joint :][:size], False
        box = row.words[1:5] if row.box(photo.shape) == item.extent(photo.shape) else box
    notes["Joints outside the photo, written as unlabelled"] += int(outside.sum())
    notes["Hidden joints written as visible, as the data set has no flags"] += (size == 2) * int(
        (rows[:, 2] == 1).sum()
    )
    return box + [word for joint in joints for word in joint]


def _row(item: NamedObject, geometry: Geometry, photo: Labelled, context: _Context) -> list[str]:
    """Trainers refuse a score or a track id, so only a row that came with one has it."""
    row, notes = None, context.target.report.notes
    if line := kept(item, FORMAT):
        with suppress(ValueError):  # it came with other settings than the photo's latest labels
            row = parse_row(line, context.imported.get(photo.key, context.layout))
    number = context.numbers[item.label]
    words = [row.words[0] if row and row.number == number else str(number)]
    words += geometry(item, row, photo, context)
    rest = iter(row.words[1 + len(row.shares) :] if row else ())
    for aspect, note in (("score", "Scores lost"), ("track", "Track ids lost")):
        old, new = getattr(row, aspect, None), getattr(item, aspect)
        word = None if old is None else next(rest)
        if word and new is not None:
            words.append(word if new == old else str(new))
        else:
            notes[note] += new is not None
    return words


def _numbers(target: Target) -> tuple[dict[str, int], dict[int, str]]:
    """Each class's number, and each number's name. An imported number stays."""
    classes = target.classes.numbered
    if target.skeletons:
        posed = [entry for entry in classes if entry.name in target.skeletons]
        is_imported = any(FORMAT in entry.imported for entry in posed)
        classes = [e for e in classes if e in posed or (is_imported and FORMAT in e.imported)]
    numbers, names = {}, dict[int, str]()
    for entry in classes:
        if (number := number_in(entry, FORMAT)) is not None and number not in names:
            numbers[entry.name], names[number] = number, name_in(entry, FORMAT)
    fresh = count(max(names, default=-1) + 1)
    for entry in classes:
        if entry.name not in numbers:
            numbers[entry.name] = number = next(fresh)
            names[number] = entry.name
            note = "Classes given a new number, as another imported class has theirs"
            target.report.notes[note] += FORMAT in entry.imported
    return numbers, dict(sorted(names.items()))


def _settings_text(
    context: _Context, names: dict[int, str], files: _Files, header: Header | None
) -> str:
    """The imported file with its paths, and whatever else has changed, written anew."""
    old_text = header.record["yaml"] if header else ""
    nodes = [pair for pair in nodes_in(old_text) if str(pair[0].value).casefold() not in SPLIT_KEYS]
    old = {key.value: value for key, value in nodes if isinstance(key.value, str)}
    changes: dict[str, Any] = {"path": None} | files.split_settings()
    imported = {number_in(e, FORMAT): name_in(e, FORMAT) for e in header.classes} if header else {}
    if not old or names != imported:
        whole = {n: names.get(n, numbered_name(n)) for n in range(max(names, default=-1) + 1)}
        is_list = isinstance(old.get("names"), yaml.SequenceNode)
        changes["names"] = list(whole.values()) if is_list else whole
        changes["nc"] = len(whole) if "nc" in old else None
    if (skeleton := context.skeleton) is None:
        changes |= dict.fromkeys(_POSE_KEYS)
    elif "kpt_shape" not in old or not _has_skeleton(header, skeleton):
        changes |= {
            "kpt_shape": [len(skeleton.joints), 3],
            "flip_idx": skeleton.mirror_order,
            "kpt_names": {number: list(skeleton.joints) for number in names},
            "skeleton": numbered_limbs(skeleton),
        }

    def dump(allow_unicode: bool) -> str:
        new = {name: value for name, value in changes.items() if value is not None}
        text = yaml.safe_dump(
            new, allow_unicode=allow_unicode, sort_keys=False, default_flow_style=None
        )
        others = [pair for pair in nodes if str(pair[0].value) not in changes]
        return text_of(nodes_in(text) + others, allow_unicode)

    # Unescaped, some of Unicode's line breaks are read back as spaces.
    return dump("".join(names.values()).isprintable())


def _has_skeleton(header: Header | None, skeleton: Skeleton | None) -> bool:
    return bool(header and header.classes and header.classes[0].skeleton == skeleton)


@contextmanager
def _open_writer(geometry: Geometry, target: Target) -> Iterator[Callable[[Labelled], None]]:
    files, (numbers, names) = _Files(target), _numbers(target)
    skeleton = reduce(Skeleton.merged, target.skeletons.values()) if target.skeletons else None
    imported: dict[str, Layout] = {}
    header, layout = None, Layout(len(skeleton.joints) if skeleton else 0)
    for each, keys in reversed(target.headers):
        came = Layout(*each.record["layout"])
        if bool(came.joints) == bool(skeleton):
            imported |= dict.fromkeys(keys, came)
            header = each
    if header and _has_skeleton(header, skeleton):
        layout = Layout(*header.record["layout"])
    context = _Context(target, numbers, layout, imported, skeleton)
    target.write_text(SETTINGS_FILE, _settings_text(context, names, files, header))
    written, are_boxes = defaultdict(list), set[bool]()

    def write(photo: Labelled) -> None:
        rows = []
        for item in photo.objects:
            with blaming(f"{photo.key}, {item.label}"):
                rows.append(" ".join(_row(item, geometry, photo, context)) + "\n")
            are_boxes.add(getattr(item, "form", "") == "box")
        name = files.photo(photo.key)
        if files.is_copied(photo.key):
            target.copy_photo(photo.key, name)
            note = "Photos copied as PNG, since trainers would not read them as the window does"
            target.report.notes[note] += suffix_of(name) != suffix_of(photo.key)
        target.write_text(files.labels(photo.key), "".join(rows))
        written[target.splits[photo.key]].append(f"./{name}\n")

    yield write
    for split, name in files.lists().items():
        with target.report.attempt(), writing():
            save_file(
                target.prepare(name), "".join(written[split]).encode(errors="surrogateescape")
            )
    for split in sorted(written):
        target.report.notes[f"Photos in the split {split}"] = len(written[split])
    if geometry is _outline and len(are_boxes) > 1:
        target.report.remarks.append(
            "The labels mix imported boxes with outlines, which trainers misread. Turn the boxes "
            "into masks, or export as yolo-boxes."
        )


def _writer(
    name: str, summary: str, geometry: Geometry, holds: frozenset[str], **more: Any
) -> Writer:
    return Writer(
        name,
        lambda target: _Files(target).planned(),
        partial(_open_writer, geometry),
        summary,
        FORMAT,
        holds,
        keeps=frozenset({"split", "score", "track"}),  # it counts the last two itself
        needs_splits=True,
        job="yolo",
        **more,
    )


WRITERS = {
    "yolo": _writer(
        "YOLO",
        "polygons, simplified to what the masks need",
        _outline,
        AREAS - {"box"},
        gives_back=frozenset({"box"}),
        holds_boxes_alone=True,
    ),
    "yolo-boxes": _writer("YOLO boxes", "the upright box around each object", _box, AREAS),
    "yolo-obb": _writer("YOLO oriented boxes", "the smallest box around each", _oriented, AREAS),
    "yolo-pose": _writer("YOLO pose", "the joints that lie on the photo", _pose, POSES),
}
