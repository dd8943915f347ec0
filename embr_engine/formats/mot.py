"""MOT text: a row for each box in a clip, of frame (from 1), track, left, top, width and height.

Ground truth goes on with "counts", class and visibility. Detections and results go on with a score
and a place in the world, or -1.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import read_text
from embr_engine.base.wording import counted, first_few
from embr_engine.formats.boxes import box_of
from embr_engine.formats.class_tables import one_line_names
from embr_engine.formats.exchange import (
    Labelled,
    as_score,
    check_object_count,
    plain_numbers,
    shape_object,
)
from embr_engine.formats.label_maps import distinct_ids
from embr_engine.formats.matching import stem_of
from embr_engine.formats.provenance import Header, edits, keeping, kept, name_in, number_in
from embr_engine.formats.source import Entry, Source, file_named, start_of
from embr_engine.formats.target import AREAS, Target, Writer
from embr_engine.project.classes import DEFAULT_CLASS, LabelClass, read_name_lines
from embr_engine.project.objects import NamedObject
from embr_engine.project.scan import find_photos, natural_order

NAME, FORMAT = "MOT", "mot"
SUFFIXES = (".txt",)
_TRUTH, _DETECTIONS, _LABELS, _PHOTO_FOLDER = "gt/gt.txt", "det/det.txt", "labels.txt", "img1"
_MOT_CLASSES = (
    *("pedestrian", "person on vehicle", "car", "bicycle", "motorbike", "non motorized vehicle"),
    *("static person", "distractor", "occluder", "occluder on the ground", "occluder full"),
    *("reflection", "crowd"),
)
_ROW = re.compile(rb"^[ \t]*\d+(\.0*)?\s*,\s*-?\d+(\.0*)?(\s*,\s*[-+.\deE]+){4,9}[,\s]*$", re.M)
_MARKS = b"\xef\xbb\xbf\xff\xfe"  # of byte order
_FRAME_NAME = re.compile(r"(?:frame_?|img)?(\d{1,9})")
_TRUTH_COLUMNS = 9
_FEWEST_NUMBERS = 4  # of a first row that is faulty, and no title
_MAX_MEGABYTES, _MAX_CLASS = 300, 10_000

Row = tuple[int, list[str]]  # the line's number and its cells


@dataclass(frozen=True)
class _Clip:
    path: Path
    header: Header
    is_truth: bool
    zero: int | None  # the track that stands for the id 0
    classes: dict[int, LabelClass]


def recognise(source: Source) -> Source | None:
    texts = source.ending(*SUFFIXES)
    named = [path for path in texts if path.name in ("gt.txt", "det.txt")]
    if not named and not any(map(_has_rows, texts[:10])):
        return None
    files = list(filter(_has_rows, named or texts)) or named
    truths = {path.parent.parent for path in files if path.name == "gt.txt"}
    own = [path for path in files if path.name != "det.txt" or path.parent.parent not in truths]
    note = "Files of detections left out, beside a ground truth"
    source.report.notes[note] += len(files) - len(own)
    return replace(source, files=own)


def _has_rows(path: Path) -> bool:
    return bool(_ROW.search(start_of(path, 1024).lstrip(_MARKS).replace(b"\r", b"\n")))


def frame_numbers(keys: Sequence[str]) -> dict[str, int]:
    """From 1, for one folder's photos: as their names count, or else in their order."""
    stems = [stem_of(key).rpartition("/")[2] for key in keys]
    numbers = [int(match[1]) for stem in stems if (match := _FRAME_NAME.fullmatch(stem))]
    if len(set(numbers)) < len(keys) or not (min(numbers) < 2 or "00" in stems[0]):
        return {key: n for n, key in enumerate(sorted(keys, key=natural_order), 1)}
    shift = min(numbers) == 0 or stems[0].startswith("frame")
    return {key: number + shift for key, number in zip(keys, numbers, strict=True)}


def _by_folder(keys: Iterable[str]) -> dict[str, list[str]]:
    folders = defaultdict(list)
    for key in keys:
        folders[key.rpartition("/")[0]].append(key)
    return folders


def _folder_of(source: Source, path: Path, folders: Iterable[str]) -> str:
    """That of the clip's frames: beside the file, or named like the clip, or the only one."""
    clip = path.parent.parent if path.parent.name in ("gt", "det") else path.with_suffix("")
    paths = {folder: source.photos.folder / folder for folder in folders}
    beside = [f for f, place in paths.items() if clip in (place, place.parent)]
    named = [f for f, place in paths.items() if clip.name in _clip_names(place)]
    found = beside or named or (list(paths) if len(source.files) == 1 else [])
    if len(found) != 1:
        raise EmbrError(
            f"{path} does not say which folder of {source.photos.folder} has its frames. "
            "Import it into that folder."
        )
    return found[0]


def _clip_names(folder: Path) -> tuple[str, str]:
    name = folder.parent.name if folder.name == _PHOTO_FOLDER else folder.name
    return name, stem_of(name.removesuffix(".frames"))


def read(source: Source) -> list[Entry]:
    entries: list[Entry] = []
    folders = _by_folder(sorted(source.photos.keys))
    for path in source.files:
        with source.report.attempt():
            keys = folders[_folder_of(source, path, folders)]
            frames = {number: key for key, number in frame_numbers(keys).items()}
            rows = _read_rows(source, path)
            clip = _clip(source, path, [row for found in rows.values() for row in found])
            if missing := [str(number) for number in sorted(rows.keys() - frames.keys())]:
                source.report.problems.append(
                    f"{path} has boxes on {counted(len(missing), 'frame')} not found in "
                    f"{source.photos.folder}: {first_few(missing)}."
                )
            found = sorted(rows.keys() & frames.keys())
            entries += (partial(_read_photo, source, clip, frames[n], rows[n]) for n in found)
    return entries


def _read_rows(source: Source, path: Path) -> dict[int, list[Row]]:
    """By frame. A title, a heading and comments are passed over."""
    rows: dict[int, list[Row]] = defaultdict(list)
    faulty = []
    for number, line in enumerate(read_text(path, _MAX_MEGABYTES).splitlines(), 1):
        if ";" in line or ("\t" in line and not re.search(r",\s", line)):
            line = line.replace(",", ".")  # a spreadsheet's decimal comma
        line = " ".join(line.replace('"', "").replace("\N{MINUS SIGN}", "-").split())
        cells = re.split(r"\s*[,;]\s*|\s+", line.rstrip(",; "))
        is_above = not rows and sum(as_score(cell) is not None for cell in cells) < _FEWEST_NUMBERS
        if cells == [""] or cells[0].startswith("#") or is_above:
            continue
        try:
            values = [float(cell) for cell in cells[:10]]
            is_sound = len(cells) >= 6 and all(map(math.isfinite, values))
            is_sound = is_sound and all(n.is_integer() and abs(n) < 2**31 for n in values[:2])
        except ValueError:
            is_sound = False
        if is_sound:
            rows[int(values[0])].append((number, cells))
        else:
            faulty.append(str(number))
    if faulty or not rows:
        fault = f"{path}: a row should be frame, id, left, top, width, height and further numbers"
        if not rows:
            raise EmbrError(f"{fault}.")
        source.report.problems.append(f"{fault}. These lines were left out: {first_few(faulty)}.")
    return rows


def _clip(source: Source, path: Path, rows: Sequence[Row]) -> _Clip:
    widths = {len(cells) for _, cells in rows}
    is_truth = widths <= {8, _TRUTH_COLUMNS} and path.name != "det.txt"
    is_truth = is_truth and all(float(c[6]) in (0, 1) and float(c[7]) >= -1 for _, c in rows)
    ids = {int(float(cells[1])) for _, cells in rows}
    zero, names = max(ids) + 1 if 0 in ids else None, {}
    if (labels := file_named([path.parent, source.root], [_LABELS])) or is_truth:
        used = {int(float(cells[7])) for _, cells in rows if len(cells) > 7 and float(cells[7]) > 0}
        if (highest := max(used, default=0)) > _MAX_CLASS:
            raise EmbrError(
                f"{path} has the class {highest:.6g}, past the limit of {_MAX_CLASS:,}."
            )
        names = dict(enumerate(read_name_lines(labels) if labels else _MOT_CLASSES, 1))
        names = names if labels else {n: names[n] for n in sorted(used) if n in names}
        names |= {n: f"class {n}" for n in sorted(used) if n not in names}
    classes = source.declare_numbered(FORMAT, names)
    order = [int(float(cells[0])) for _, cells in sorted(rows)]
    record = {
        "file": _DETECTIONS if path.name == "det.txt" else _TRUTH,
        "columns": max(widths, default=_TRUTH_COLUMNS),
        "truth": is_truth,
        "classes": bool(labels or is_truth),
        "zero": zero,
        "by frame": order == sorted(order),
    }
    return _Clip(path, Header.of(FORMAT, record, classes.values()), is_truth, zero, classes)


def _read_photo(source: Source, clip: _Clip, key: str, rows: Sequence[Row]) -> Labelled:
    shape = source.shape_of(key)
    check_object_count(len(rows))

    def read_row(row: Row) -> NamedObject:
        _, track, left, top, width, height, *rest = map(float, row[1][:10])
        if min(width, height) < 0:
            raise ValueError("a box's width and height cannot be negative")
        fields: dict[str, Any] = {"imported": keeping(FORMAT, row)}
        fields["track"] = int(track) if track > 0 else clip.zero if track == 0 else None
        if clip.is_truth:
            fields["attributes"] = {} if rest[0] else {"ignored": True}
            fields["attributes"] |= {"visibility": rest[2]} if 0 <= (*rest, -1)[2] < 1 else {}
        elif rest and rest[0] != -1:
            fields["score"] = rest[0]
        entry = clip.classes.get(int(rest[1])) if len(rest) > 1 else None
        corners = [(left, top), (left + width, top + height)]
        return shape_object(
            entry.name if entry else DEFAULT_CLASS, "box", [corners], shape, **fields
        )

    objects = source.objects(rows, read_row, lambda row: f"{clip.path}, line {row[0]}")
    return Labelled(key, shape, objects, split=source.split_of(clip.path), header=clip.header)


def _layouts(target: Target) -> dict[str, dict[str, Any]]:
    """For each folder of frames, as it was imported or else as ground truth."""
    headers = {key.rpartition("/")[0]: h for h, keys in target.headers for key in keys}
    plain = {"file": _TRUTH, "columns": _TRUTH_COLUMNS, "truth": True, "classes": True}
    layouts = {}
    for folder in _by_folder(target.stems):
        layout = plain | (headers[folder].record if folder in headers else {})
        clip = "".join(f"{part}/" for part in folder.split("/") if part not in ("", _PHOTO_FOLDER))
        name = _DETECTIONS if layout["file"] == _DETECTIONS else _TRUTH
        labels = f"{clip}{name.partition('/')[0]}/{_LABELS}" if layout["classes"] else None
        layouts[folder] = layout | {"file": clip + name, "labels": labels}
    return layouts


def _planned_files(target: Target) -> list[str]:
    layouts = _layouts(target).values()
    return [name for layout in layouts for name in (layout["file"], layout["labels"]) if name]


def _cells(
    item: NamedObject, frame: int, layout: Mapping[str, Any], number: int, target: Target
) -> Row:
    changed, notes = edits(item, FORMAT), target.report.notes
    rest = ["1", "1", "1"] if layout["truth"] else ["1", "-1", "-1", "-1"]
    line, cells = kept(item, FORMAT) or (2**31, (["0"] * 6 + rest)[: layout["columns"]])
    new: dict[int, Any] = {} if float(cells[0]) == frame else {0: frame}
    if "track" in changed:
        new[1] = -1 if item.track is None else 0 if item.track == layout.get("zero") else item.track
    if "geometry" in changed:
        left, top, right, bottom = box_of(item)
        new |= dict(enumerate((left, top, right - left, bottom - top), 2))
        notes["Outlines written as the box around them"] += getattr(item, "form", "") != "box"
    known = {"ignored", "visibility"} if layout["truth"] else set()
    if layout["truth"] and "attributes" in changed:
        visibility = item.attributes.get("visibility")
        new[6] = int(not item.attributes.get("ignored"))
        new[8] = visibility if isinstance(visibility, int | float) else 1
    elif not layout["truth"] and "score" in changed:
        new[6] = 1 if item.score is None else item.score
    if layout["classes"] and ("label" in changed or (len(cells) > 7 and float(cells[7]) > 0)):
        new |= {7: number} if len(cells) <= 7 or float(cells[7]) != number else {}
    notes["Objects that lost their class"] += not layout["classes"] and item.label != DEFAULT_CLASS
    notes["Objects that lost attributes"] += bool(set(item.attributes) - known)
    notes["Scores lost, as MOT's ground truth has none"] += (
        layout["truth"] and item.score is not None
    )
    texts = {place: str(plain_numbers(round(value, 6))) for place, value in new.items()}
    return line, [texts.get(place, cell) for place, cell in enumerate(cells)]


@contextmanager
def _open_writer(target: Target) -> Iterator[Callable[[Labelled], None]]:
    layouts, entries = _layouts(target), target.classes.numbered
    ids = distinct_ids([number_in(entry, FORMAT) for entry in entries])
    numbers = {entry.name: number for entry, number in zip(entries, ids, strict=True)}
    folders = _by_folder(
        {*find_photos(target.folder, on_unsupported=lambda _: None), *target.stems}
    )
    frames = {k: n for f in layouts for k, n in frame_numbers(sorted(folders[f])).items()}
    rows: dict[str, list[Row]] = defaultdict(list)

    def write(photo: Labelled) -> None:
        folder, frame = photo.key.rpartition("/")[0], frames[photo.key]
        for item in photo.objects:
            rows[folder].append(_cells(item, frame, layouts[folder], numbers[item.label], target))

    yield write
    names = {n: name_in(entry, FORMAT) for entry, n in zip(entries, ids, strict=True)}
    spare = dict(enumerate(_MOT_CLASSES, 1))
    listed = [names.get(n, spare.get(n, f"unused-{n}")) for n in range(1, max([0, *ids]) + 1)]
    for folder, layout in layouts.items():
        by_frame = layout.get("by frame", True)
        ordered = sorted(rows[folder], key=lambda row: (by_frame * float(row[1][0]), row[0]))
        target.write_text(layout["file"], "".join(f"{','.join(cells)}\n" for _, cells in ordered))
        if layout["labels"]:
            target.write_text(layout["labels"], "".join(f"{n}\n" for n in one_line_names(listed)))


WRITERS = {
    "mot": Writer(
        NAME,
        _planned_files,
        _open_writer,
        summary="a text file of boxes and their tracks for each clip",
        format=FORMAT,
        holds=AREAS,
        keeps=frozenset({"score", "track", "attributes"}),
    )
}
