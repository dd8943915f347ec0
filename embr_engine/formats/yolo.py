"""Reading YOLO: a text file a photo, and a row an object, with coordinates from 0 to 1."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import read_text
from embr_engine.formats.boxes import is_rectangle
from embr_engine.formats.exchange import Labelled, blaming, check_object_count, shape_object
from embr_engine.formats.keypoints import imported_pose, unnamed_skeleton
from embr_engine.formats.provenance import Header, keeping
from embr_engine.formats.source import Entry, Source, start_of
from embr_engine.formats.splits import TRAIN, VAL, split_of_folders
from embr_engine.formats.yolo_rows import FORMAT, Layout, Row, layout_of, parse_row
from embr_engine.formats.yolo_settings import (
    MAX_CLASSES,
    YAML_SUFFIXES,
    Settings,
    SettingsFinder,
    labels_beside,
    numbered_name,
    photos_beside,
    read_settings,
)
from embr_engine.formats.yolo_writer import WRITERS as WRITERS
from embr_engine.imaging.image import is_image_name
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.project.classes import LabelClass
from embr_engine.project.objects import NamedObject, ShapeForm
from embr_engine.project.scan import find_files

NAME = "YOLO"
SUFFIXES = (".txt", *YAML_SUFFIXES)

_OTHER_TEXTS = {"classes", "class_names", "labels", "trainval", "requirements", "notes"}
_MAX_MEGABYTES = 30
_ROW_START = re.compile(rb"\W*(\d|$)")
_DECIMAL_COMMA = re.compile(r"(?<=[ \t])(-?\d),(\d+)(?![\d,])")  # as a program's locale has it


@dataclass
class _DataSet:
    """The label files that share their settings."""

    settings: Settings | None
    layout: Layout
    skeleton: Skeleton | None
    classes: dict[int, LabelClass] = field(default_factory=dict)
    header: Header | None = None


def is_label_name(stem: str) -> bool:
    """False for the other text files of a data set."""
    is_known = stem.lower() in _OTHER_TEXTS or stem.lower().startswith(("readme", "licen"))
    return not (is_known or split_of_folders([stem]))


def recognise(source: Source) -> Source | None:
    if not source.is_folder and source.ending(*YAML_SUFFIXES):
        return source
    texts = source.ending(".txt")
    # A photo's text file may also be its caption.
    if not any(_has_photo(source, p) and _ROW_START.match(start_of(p, 64)) for p in texts):
        return None
    return replace(source, files=texts + source.ending(*YAML_SUFFIXES))


def _has_photo(source: Source, path: Path) -> bool:
    match = source.photos.find(source.name_of(path))
    return bool(match.key or match.doubt)


def read(source: Source) -> list[Entry]:
    named = None
    if not source.is_folder and source.ending(*YAML_SUFFIXES):
        named = read_settings(source.files[0])
        source = _with_labels_of(source, named)
    finder = SettingsFinder(source)
    texts = [p for p in source.ending(".txt") if _is_label_file(source, p)]
    settings = {path: named or finder.of(path) for path in texts}
    lists = {path for each in set(settings.values()) if each for path in each.lists}
    texts = [path for path in texts if path not in lists]
    photos_in = cache(_photos_by_stem)
    places = [photos_in(path.parent).get(path.stem) for path in texts]
    paired = list(source.pair(source.root, list(map(source.name_of, texts)), texts, places))
    labelled = {key for key, _ in paired}
    folders = {key.rpartition("/")[0] for key in labelled}
    note = "Photos without a label file, which are not taken for empty ones"
    others = source.photos.keys - labelled if len(labelled) > 1 else ()
    source.report.notes[note] = sum(key.rpartition("/")[0] in folders for key in others)
    files = defaultdict(list)
    for _, path in paired:
        files[settings[path]].append(path)
    data_sets = {each: _data_set(source, each, paths) for each, paths in files.items()}
    return [partial(_read_photo, source, k, path, data_sets[settings[path]]) for k, path in paired]


def _is_label_file(source: Source, path: Path) -> bool:
    if is_label_name(path.stem):
        return True
    # A photo may be called "test", beside a list of that name.
    with suppress(EmbrError):
        return _has_photo(source, path) and all(line[0].isdigit() for _, line in _rows_in(path))
    return False


def _with_labels_of(source: Source, settings: Settings) -> Source:
    """The label files that its splits name, or else those below it, or else the photos' own."""

    def texts_in(place: Path) -> list[Path]:
        if not place.is_dir():
            return [place] * (place.suffix == ".txt" and place.is_file())
        names = find_files(place, lambda name: name.lower().endswith(".txt") and name[0] != ".")
        return [place / name for name in names]

    own = [labels_beside(source.photos.folder)]
    for places in (settings.labels, settings.photos, [source.root], own):
        found = dict.fromkeys(path for place in places for path in texts_in(place))
        if files := [
            path for path in found if is_label_name(path.stem) or path.parent != source.root
        ]:
            root = Path(os.path.commonpath([source.root, *{path.parent for path in files}]))
            return replace(source, root=root, files=files)
    raise EmbrError(f"{settings.path} has no label files where its splits say, nor below it.")


def _photos_by_stem(labels: Path) -> dict[str, Path | None]:
    """Those that trainers would pair with this folder of labels."""
    photos: dict[str, Path | None] = {}
    with suppress(OSError):
        for path in photos_beside(labels).iterdir():
            if is_image_name(path.name):
                photos[path.stem] = None if path.stem in photos else path
    return photos


def _rows_in(path: Path) -> list[tuple[int, str]]:
    text = read_text(path, _MAX_MEGABYTES)
    if "," in text and "." not in text:
        text = _DECIMAL_COMMA.sub(r"\1.\2", text)
    lines = enumerate(text.splitlines(), 1)
    return [(number, line.strip()) for number, line in lines if line.strip()]


def _data_set(source: Source, settings: Settings | None, paths: list[Path]) -> _DataSet:
    """All rows are looked at first: one row alone may be read in several ways."""
    used: set[int] = set()

    def rows() -> Iterator[list[str]]:
        for path in paths:
            with suppress(EmbrError):  # it is reported when its turn comes
                for _, line in _rows_in(path):
                    words = line.split()
                    with suppress(ValueError):
                        if (number := float(words[0])).is_integer() and 0 <= number < MAX_CLASSES:
                            used.add(int(number))
                    yield words

    skeleton = settings.skeleton if settings else None
    joints = (len(skeleton.joints), settings.joint_size) if settings and skeleton else None
    layout = layout_of(rows(), joints)
    with blaming(paths[0]):
        skeleton = skeleton or (unnamed_skeleton(layout.joints) if layout.joints else None)
    if settings:
        names = settings.names_for(used)
        source.report.notes[f"Class names taken from {settings.path}"] = len(names)
    else:
        names = {number: numbered_name(number) for number in sorted(used)}
        note = "Classes named by number, as no YAML file or classes.txt was found"
        source.report.notes[note] += len(names)
    classes = source.declare_numbered(FORMAT, names, lambda _: {"skeleton": skeleton})
    record = {"yaml": settings.text if settings else "", "layout": layout}
    return _DataSet(
        settings, layout, skeleton, classes, Header.of(FORMAT, record, classes.values())
    )


def _read_photo(source: Source, key: str, path: Path, data_set: _DataSet) -> Labelled:
    shape, rows = source.shape_of(key), _rows_in(path)
    with blaming(path):
        check_object_count(len(rows))
    objects = source.objects(
        rows, lambda row: _object(row[1], data_set, shape), lambda row: f"{path}, line {row[0]}"
    )
    notes = source.report.notes
    notes["Rows that end with a confidence"] += sum(item.score is not None for item in objects)
    notes["Rows that end with a track id"] += sum(item.track is not None for item in objects)
    settings, split = data_set.settings, source.split_of(path)
    if settings and (splits := settings.splits_of(path, source.photos.folder / key)):
        # A data set that validates on its training photos has no split.
        split = None if {TRAIN, VAL} <= splits else VAL if VAL in splits else max(splits)
    return Labelled(key, shape, objects, split=split, header=data_set.header)


def _object(line: str, data_set: _DataSet, shape: tuple[int, int]) -> NamedObject:
    row = parse_row(line, data_set.layout)
    if (entry := data_set.classes.get(row.number)) is None:
        raise ValueError(
            f"class {row.number} is not among the {len(data_set.classes)} that are named"
        )
    imported = keeping(FORMAT, " ".join(row.words))
    fields = {"score": row.score, "track": row.track, "imported": imported}
    if data_set.skeleton:
        return imported_pose(
            entry.name, data_set.skeleton, row.joints(shape), row.box(shape), **fields
        )
    form, points = _outline(row, data_set.layout, shape)
    return shape_object(entry.name, form, [points], shape, **fields)


def _outline(row: Row, layout: Layout, shape: tuple[int, int]) -> tuple[ShapeForm, np.ndarray]:
    points = row.shares.reshape(-1, 2) * shape[::-1]
    if len(points) == 2:
        centre, size = points
        return "box", np.array([centre - size / 2, centre + size / 2])
    return "oriented_box" if layout.has_only_quads and is_rectangle(points) else "polygon", points
