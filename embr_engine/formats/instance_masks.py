"""Maps in which each object has an id of its own, as microscopy tools write them. 0 is background.

They have no classes, so an export lists those in a table beside them, which an import reads.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from embr_engine.base.files import read_text, save_file
from embr_engine.base.tables import as_text, csv_bytes
from embr_engine.formats import label_maps, mask_files
from embr_engine.formats.class_tables import columns_under, table_rows, whole_number
from embr_engine.formats.exchange import Labelled, blaming, mask_object
from embr_engine.formats.label_maps import MAX_COLOUR, Style
from embr_engine.formats.provenance import keeping, kept
from embr_engine.formats.source import Entry, Source, file_named
from embr_engine.formats.target import Target, Writer
from embr_engine.project.classes import DEFAULT_CLASS
from embr_engine.project.objects import NamedObject

NAME, FORMAT = "instance-id masks", "instance-ids"
SUFFIXES = (".png", ".tif", ".tiff")
TABLE = "instance-classes.csv"
_HEADING = ("file", "id", "class")
_MAX_PNG_ID = 2**16 - 1


def recognise(source: Source) -> Source | None:
    """By the table of an export. ``map_kinds`` tells other such maps by their content."""
    files = source.ending(*SUFFIXES)
    return mask_files.recognise(source) if files and _table_for(source, files[0]) else None


def _table_for(source: Source, path: Path) -> Path | None:
    return file_named((each for each in path.parents if each.is_relative_to(source.root)), [TABLE])


def read(source: Source) -> list[Entry]:
    table = _table_for(source, source.files[0])
    labels = _read_table(table) if table else {}
    if table and not labels:
        source.report.remarks.append(
            f"{table} names no object, so all have the class {DEFAULT_CLASS}."
        )
    paired = source.pair(source.root, mask_files.names_of(source, source.files), source.files)
    return [partial(_read_photo, source, key, path, labels.get(path, {})) for key, path in paired]


def _read_table(path: Path) -> dict[Path, dict[int, str]]:
    labels: dict[Path, dict[int, str]] = defaultdict(dict)
    with blaming(path):
        rows = list(table_rows(read_text(path, max_megabytes=600)))
        named = columns_under([(name,) for name in _HEADING], rows)
        for line, row in rows if named is None else named:
            if len(row) >= len(_HEADING) and (number := whole_number(row[1])) is not None:
                labels[path.parent / _unquoted(row[0])][number] = _unquoted(row[2])
            else:
                raise ValueError(f"line {line} should be “{','.join(_HEADING)}”")
    return labels


def _unquoted(cell: str) -> str:
    return cell[1:] if as_text(cell[1:]) == cell else cell


def _read_photo(source: Source, key: str, path: Path, labels: dict[int, str]) -> Labelled:
    shape = source.shape_of(key)
    values, style = label_maps.read_map(path, shape)
    with blaming(path):
        segments = label_maps.pieces(values)
    unjudged = {number: segments.pop(number) for number in list(segments) if number < 0}
    objects = [
        mask_object(labels.get(n, DEFAULT_CLASS), mask, imported=keeping(FORMAT, n))
        for n, mask in segments.items()
    ]
    notes = source.report.notes
    notes["Photos with negative ids, which belong to no object"] += bool(unjudged)
    note = "Maps read as object ids (if their values are classes, name them in class_names.txt)"
    notes[note] += len(objects) > 1 and not labels
    notes[f"Objects that {TABLE} does not list"] += len(segments.keys() - labels) if labels else 0
    record = {"style": style.model_dump(), "unjudged": label_maps.as_stored(unjudged)}
    fields = keeping(FORMAT, record)
    return Labelled(key, shape, objects, split=source.split_of(path), imported=fields)


def ids_of(items: Sequence[NamedObject]) -> list[int]:
    """As imported, or else the object's own, which no edit of another changes."""
    imported = [kept(item, FORMAT) for item in items]
    last = max((number for number in imported if number), default=0)
    if last:
        return label_maps.distinct_ids(imported)
    return label_maps.distinct_ids([item.id if item.id > 0 else None for item in items])


def _fitting_style(style: Style, lowest: int, highest: int, suffix: str) -> Style:
    """The imported one if it holds these ids, or else the narrowest from 16 bits on."""
    if style.kind == "colour":
        fits = lowest >= 0 and highest <= MAX_COLOUR
    else:
        dtype = np.dtype(style.dtype)
        fits = np.array([lowest, highest]).astype(dtype).tolist() == [lowest, highest]
        fits &= suffix == ".tif" or style.dtype in ("uint8", "uint16")
    if fits:
        return style
    dtype = np.promote_types(np.min_scalar_type(lowest or np.uint16(_MAX_PNG_ID)), np.uint16)
    return Style(kind="grey", dtype=np.promote_types(dtype, np.min_scalar_type(highest)).name)


@contextmanager
def _open_writer(suffix: str, target: Target) -> Iterator[Callable[[Labelled], None]]:
    rows: list[tuple[str, int, str]] = []

    def write(photo: Labelled) -> None:
        record, drawn, notes = kept(photo, FORMAT) or {}, photo.masks(), target.report.notes
        ids = ids_of([item for item, _ in drawn])
        style = Style.model_validate(record.get("style", {"kind": "grey", "dtype": "uint16"}))
        layers = label_maps.stored_layers(record.get("unjudged", ()), photo.shape)
        if suffix == ".png":
            notes["Photos that lost negative ids, which instance-tiff keeps"] += bool(layers)
            layers, limit = [], MAX_COLOUR if style.kind == "colour" else _MAX_PNG_ID
            notes["Ids changed, as PNG has 16 bits; instance-tiff keeps them"] += sum(
                number > limit for number in ids
            )
            wanted = [number if number <= limit else None for number in ids]
            ids = label_maps.distinct_ids(wanted, range(1, limit + 1))
        layers += [(number, mask) for number, (_, mask) in zip(ids, drawn, strict=True)]
        numbers = [0, *(number for number, _ in layers)]
        style = _fitting_style(style, min(numbers), max(numbers), suffix)
        values = np.zeros(photo.shape, np.int32 if style.kind == "colour" else style.dtype)
        name = f"{target.stems[photo.key]}{suffix}"
        label_maps.save_map(target.prepare(name), label_maps.paint(values, layers), style)
        label_maps.measure_overlaps(target.report, photo.key, drawn, photo.shape)
        for number, (item, _) in zip(ids, drawn, strict=True):
            rows.append((as_text(name), number, as_text(item.label)))

    yield write
    save_file(target.prepare(TABLE), csv_bytes(_HEADING, rows))


def _writer(suffix: str, kind: str) -> Writer:
    return Writer(
        f"instance-id {kind}",
        lambda target: [TABLE, *(f"{stem}{suffix}" for stem in target.stems.values())],
        partial(_open_writer, suffix),
        summary=f"a 16-bit {kind} in which each object has its id",
        format=FORMAT,
        job="instance-ids",
    )


WRITERS = {"instance-png": _writer(".png", "PNG"), "instance-tiff": _writer(".tif", "TIFF")}
