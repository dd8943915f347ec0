"""PASCAL VOC's maps of classes and of objects, indexed or in colour. 0 is background, 255 void."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import read_text
from embr_engine.formats import class_tables, image_sets, label_maps, mask_files
from embr_engine.formats.class_tables import LABELMAP, NAME_LIST, ClassTable, parse_table
from embr_engine.formats.exchange import Labelled, blaming, mask_object
from embr_engine.formats.label_maps import VOC_COLOURS, Style, paint, pieces, read_map
from embr_engine.formats.provenance import Header, edits, keeping, kept, name_in, number_in
from embr_engine.formats.source import Entry, Source
from embr_engine.formats.target import Target, Writer
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.classes import BACKGROUND, DEFAULT_CLASS, IGNORE, LabelClass
from embr_engine.project.objects import NamedObject

NAME, FORMAT = "VOC", "voc"
SUFFIXES = mask_files.SUFFIXES
CLASS_FOLDER, OBJECT_FOLDER, PHOTO_FOLDER = "SegmentationClass", "SegmentationObject", "JPEGImages"
PALETTE, VOID = label_maps.PALETTE, label_maps.VOID
PASCAL_CLASSES = (
    *("aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow"),
    *("diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa"),
    *("train", "tvmonitor"),
)
_VOID_NOTE = "Photos with void pixels (255), which belong to no object"
_LISTS = "Segmentation"
_MAX_WIDE_NUMBER = 2**16 - 1


def is_in_voc_folder(path: Path) -> bool:
    return CLASS_FOLDER in path.parts or OBJECT_FOLDER in path.parts


def recognise(source: Source) -> Source | None:
    if not (maps := list(filter(is_in_voc_folder, source.ending(*SUFFIXES)))):
        return None
    note = "XML files left out: import their folder too, with --existing add, for their boxes"
    source.report.notes[note] += len(source.ending(".xml"))
    return mask_files.with_label_images(source, maps)


def read(source: Source) -> list[Entry]:
    # A map of objects speaks for its map of classes too.
    covered = {_class_map_of(path) for path in source.files}
    files = [path for path in source.files if path not in covered]
    reader = _Reader(source)
    paired = source.pair(source.root, mask_files.names_of(source, files), files)
    return [partial(reader.read_photo, key, path) for key, path in paired]


def _class_map_of(path: Path) -> Path | None:
    if OBJECT_FOLDER not in path.parts:
        return None
    return Path(*(CLASS_FOLDER if part == OBJECT_FOLDER else part for part in path.parts))


class _Reader:
    def __init__(self, source: Source) -> None:
        self._source, self._table = source, ClassTable()
        self._labels: dict[int, str] = {}
        lists = image_sets.read_lists(source, [_LISTS])
        self._splits = image_sets.splits_in(lists)
        record: dict[str, Any] = {"lists": lists}
        self._file = source.file_nearby(class_tables.FILES)
        if self._file:
            name = self._file.name.lower()
            record |= {"file": name, "text": read_text(self._file, max_megabytes=2)}
            with blaming(self._file):
                self._table = parse_table(name, record["text"])
            self._declare(self._table.classes)
            source.report.notes[f"Class names taken from {self._file}"] = len(self._labels)
        self._header = Header.of(FORMAT, record, source.classes)
        self._colours = {colour: n for n, colour in reversed(self._table.colours.items())}
        self._stated_colours = list(self._colours)

    def read_photo(self, key: str, path: Path) -> Labelled:
        source, class_path = self._source, _class_map_of(path)
        shape = source.shape_of(key)
        record: dict[str, Any] = {}
        segments: dict[int, PixelMask] = {}
        objects = []
        with blaming(path):
            if class_path is None or class_path.is_file():
                classes, style = self._read_classes(class_path or path, shape)
                record["classes"] = style.model_dump()
            else:
                classes, style = np.zeros(shape, np.uint8), Style()
            void_number = VOID if classes.dtype == np.uint8 else -1
            void = PixelMask.from_array(classes == void_number)
            record["class void"] = void.model_dump()
            if class_path:
                values, object_style = read_map(path, shape)
                segments = pieces(values)
                void = segments.pop(object_style.void or 0, PixelMask())
                record |= {"objects": object_style.model_dump(), "object void": void.model_dump()}
            source.report.notes[_VOID_NOTE] += not void.is_empty
            rest = classes.copy()
            for number, mask in segments.items():
                if "classes" in record:
                    objects.append(self._object(number, mask, classes, void_number, style))
                else:
                    fields = keeping(FORMAT, {"id": number})
                    objects.append(mask_object(DEFAULT_CLASS, mask, imported=fields))
                paint(rest, [(0, mask)])
            for number, mask in pieces(rest).items():
                if number != void_number:
                    fields = keeping(FORMAT, {"id": 0 if class_path else None})
                    objects.append(mask_object(self._label(number, style), mask, imported=fields))
        name = PurePosixPath(path.with_suffix("").as_posix())
        split = image_sets.split_for(self._splits, name) or source.split_of(path)
        fields = keeping(FORMAT, record)
        if len(self._header.classes) < len(source.classes):  # unnamed ones show only as they come
            self._header = Header.of(FORMAT, self._header.record, source.classes)
        return Labelled(
            key, shape, objects, void=void, split=split, imported=fields, header=self._header
        )

    def _object(
        self, number: int, mask: PixelMask, classes: np.ndarray, void: int, style: Style
    ) -> NamedObject:
        """Of the commonest class under it. Its pixels of any other are noted for an export."""
        pixels, under = mask.crop(), classes[mask.window]
        found, votes = np.unique(under[pixels], return_counts=True)
        votes[(found == 0) | (found == void)] = 0
        commonest = int(found[votes.argmax()]) if votes.any() else 0
        others = {
            other: PixelMask.from_array(pixels & (under == other), mask.left, mask.top)
            for other in found.tolist()
            if other != commonest or not other
        }
        record = {"id": number, "others": label_maps.as_stored(others)}
        label = self._label(commonest, style) if commonest else DEFAULT_CLASS
        return mask_object(label, mask, imported=keeping(FORMAT, record))

    def _read_classes(self, path: Path, shape: tuple[int, int]) -> tuple[np.ndarray, Style]:
        """The number of each pixel's class, also where the file gives a colour."""
        values, style = read_map(path, shape, self._stated_colours)
        if style.kind == "colour":
            seen, places = np.unique(values, return_inverse=True)
            if len(seen) > VOID:
                raise ValueError(f"it has {len(seen):,} colours, too many for a map of classes")
            numbers = self._numbers_of(seen.tolist())
            return self._as_map(numbers)[places].reshape(shape), style
        if style.is_8_bit and self._stated_colours:
            seen = np.flatnonzero(np.bincount(values.ravel()))
            shown = style.colours[seen] if style.kind == "indexed" else seen[:, None].repeat(3, 1)
            colours = label_maps.packed(shown).tolist()
            if set(colours) <= {*self._stated_colours, VOC_COLOURS[VOID]}:
                numbers = self._numbers_of(colours)
                if numbers != seen.tolist():  # a grey picture, or a palette in an order of its own
                    table = self._as_map(numbers)[np.searchsorted(seen, values)]
                    return table, Style(kind="colour")
        if values.min() < 0 or values.max() > _MAX_WIDE_NUMBER:
            raise ValueError(f"a class's number should be from 0 to {_MAX_WIDE_NUMBER:,}")
        return values, style

    def _as_map(self, numbers: Sequence[int]) -> np.ndarray:
        if max(numbers) > VOID:
            raise ValueError(f"a map in colour can have {VOID - 1} classes at most")
        return np.array(numbers, np.uint8)

    def _numbers_of(self, colours: Sequence[int]) -> list[int]:
        known = {0: 0, VOC_COLOURS[VOID]: VOID} | self._colours
        new = [colour for colour in colours if colour not in known]
        if new and self._stated_colours:
            rgb = ",".join(map(str, label_maps.unpacked(new[0]).tolist()))
            raise ValueError(f"it has the colour {rgb}, which {self._file} does not list")
        if all(colour in VOC_COLOURS for colour in new) and not self._colours:
            return [VOC_COLOURS.index(colour) for colour in colours]
        if new and self._file:
            raise ValueError(
                f"{self._file} gives no colours. List them in {LABELMAP} as name:R,G,B::"
            )
        for colour in new:
            number = self._colours[colour] = known[colour] = max([0, *self._labels]) + 1
            self._table.colours[number] = colour
            self._declare({number: f"colour {_hex(colour)}"})
            self._source.report.notes[f"Classes named by colour, as no {LABELMAP} was found"] += 1
        return [known[colour] for colour in colours]

    def _label(self, number: int, style: Style) -> str:
        if self._file and number not in self._labels:
            raise ValueError(f"it uses class {number}, but {self._file} has no name for that")
        if not (self._file or number in self._table.colours):
            has_colours = style.has_voc_colours or style.kind == "colour"
            is_pascal = has_colours and number <= len(PASCAL_CLASSES)
            if number not in self._labels:
                named = dict(enumerate(PASCAL_CLASSES, 1)) if is_pascal else {}
                self._declare(named or {number: f"class {number}"})
            how = "after PASCAL VOC's classes" if is_pascal else "by number"
            self._source.report.notes[f"Objects named {how}, as no {NAME_LIST} was found"] += 1
        return self._labels[number]

    def _declare(self, names: Mapping[int, str]) -> None:
        source, colours = self._source, self._table.colours
        names = {number: name for number, name in names.items() if number not in self._labels}
        start = len(source.classes)
        declared = source.declare_numbered(FORMAT, names)
        for place, (number, entry) in enumerate(declared.items(), start):
            self._labels[number] = entry.name
            if number in colours:
                record = keeping(FORMAT, kept(entry, FORMAT) | {"colour": colours[number]})
                changes = {"colour": _hex(colours[number]), "imported": record}
                source.classes[place] = entry.model_copy(update=changes)


def _hex(colour: int) -> str:
    return f"#{colour.to_bytes(3, 'little').hex()}"


def names_in_order(classes: Sequence[LabelClass]) -> list[str]:
    """The names of classes 1, 2 and so on, from those that a reader declared."""
    names = {number_in(entry, FORMAT): entry.name for entry in classes}
    return [names.get(n, f"class {n}") for n in range(1, max([0, *names]) + 1)]


def stems_of(target: Target) -> dict[str, str]:
    """Without the folder of a VOC set's photos, where such a set was imported."""
    prefix = f"{PHOTO_FOLDER}/"
    if target.headers and all(stem.startswith(prefix) for stem in target.stems.values()):
        return {key: stem.removeprefix(prefix) for key, stem in target.stems.items()}
    return target.stems


def _numbered_classes(target: Target) -> tuple[dict[str, int], ClassTable]:
    """Imported classes keep their numbers and colours, and the others follow."""
    entries = [e for e in target.classes.numbered if e.name not in (IGNORE, BACKGROUND)]
    wanted = [number_in(entry, FORMAT) for entry in entries]
    numbers = label_maps.distinct_ids(wanted)
    if max([0, *numbers]) >= VOID > max(number or 0 for number in [0, *wanted]):
        if len(entries) >= VOID:
            limit = f"VOC's limit of {VOID - 1}"
            raise EmbrError(f"{len(entries)} classes are past {limit}. Export as COCO.")
        numbers = label_maps.distinct_ids(wanted, count(1))
    table = ClassTable({n: f"unused-{n}" for n in range(1, max([0, *numbers]) + 1)})
    for number, entry in zip(numbers, entries, strict=True):
        table.names[number] = name_in(entry, FORMAT)
        colour = (kept(entry, FORMAT) or {}).get("colour")
        if colour is not None and colour not in table.colours.values():
            table.colours[number] = colour
    return {entry.name: number for number, entry in zip(numbers, entries, strict=True)}, table


def _text_files(target: Target, table: ClassTable) -> dict[str, str]:
    """Completes the table with the background and with a colour for every class."""
    names, has_colours = list(table.names.values()), bool(table.colours)
    files = {NAME_LIST: class_tables.name_lines(names)}
    table.names = {0: "background"} | dict(enumerate(class_tables.one_line_names(names), 1))
    for record in (header.record for header, _ in target.headers):
        if record.get("file") in class_tables.FILES:
            before = parse_table(record["file"], record["text"])
            table.names[0], table.rests = before.names[0], before.rests
            table.colours |= {0: before.colours[0]} if 0 in before.colours else {}
            if before.names == table.names:
                files[record["file"]] = record["text"]
            elif record["file"].endswith(".txt") and not before.colours:
                files[record["file"]] = "".join(f"{name}\n" for name in table.names.values())
    taken = set(table.colours.values())
    spare = (colour for colour in count(1) if colour not in taken and colour not in VOC_COLOURS)
    for number in table.names.keys() - table.colours.keys():
        is_free = number < VOID and VOC_COLOURS[number] not in taken
        table.colours[number] = VOC_COLOURS[number] if is_free else next(spare)
    if has_colours:
        files.setdefault(LABELMAP, class_tables.labelmap_text(table))
    return files | image_sets.lists_to_write(target, stems_of(target), _LISTS)


def _planned_files(target: Target) -> list[str]:
    stems, folders = stems_of(target).values(), (CLASS_FOLDER, OBJECT_FOLDER)
    texts = _text_files(target, _numbered_classes(target)[1])
    return [*texts, *(f"{folder}/{stem}.png" for folder in folders for stem in stems)]


@contextmanager
def _open_writer(target: Target) -> Iterator[Callable[[Labelled], None]]:
    numbers, table = _numbered_classes(target)
    names = dict(table.names)
    for path, text in _text_files(target, table).items():
        target.write_text(path, text)
    for number, name in names.items():
        if (line := table.names[number]) != name:
            note = f"Classes renamed from {name!r} to {line!r}, as {NAME_LIST} cannot hold that"
            target.report.notes[note] += 1
    yield partial(_write_photo, replace(target, stems=stems_of(target)), numbers, table)


def _write_photo(
    target: Target, numbers: Mapping[str, int], table: ClassTable, photo: Labelled
) -> None:
    record, shape = kept(photo, FORMAT) or {}, photo.shape
    styles = [Style.model_validate(record.get(kind, {})) for kind in ("classes", "objects")]
    if max([0, *numbers.values()]) >= VOID:
        styles[0] = Style(kind="grey", dtype="uint16")
    voids = VOID if styles[0].dtype == "uint8" else 0, styles[1].void or 0
    classes, objects = np.zeros((2, *shape), np.int64)
    for values, void, name in zip((classes, objects), voids, ("class", "object"), strict=True):
        if stored := record.get(f"{name} void", record.get("class void")):
            paint(values, label_maps.stored_layers([(void, stored)], shape))
    drawn = [pair for pair in photo.masks() if pair[0].label not in (IGNORE, BACKGROUND)]
    ids = iter(_object_ids([item for item, _ in drawn], styles[1], photo.key))
    for item, mask in photo.masks():
        if item.label in (IGNORE, BACKGROUND):
            number, index = voids if item.label == IGNORE else (0, 0)
            _count_reserved(target, item.label, photo.key)
        else:
            number, index = numbers[item.label], next(ids)
        paint(classes, [(number, mask)])
        paint(objects, [(index, mask)])
        if not edits(item, FORMAT) & {"geometry", "label"}:
            paint(classes, label_maps.stored_layers(kept(item, FORMAT).get("others", ()), shape))
    if styles[0].kind == "colour":
        classes = np.array([table.colours.get(n, VOC_COLOURS[n]) for n in range(256)])[classes]
    elif styles[0].kind == "indexed" and styles[0].palette:
        styles[0] = _with_all_colours(styles[0], table)
    for folder, values, style in zip(
        (CLASS_FOLDER, OBJECT_FOLDER), (classes, objects), styles, strict=True
    ):
        label_maps.save_map(
            target.prepare(f"{folder}/{target.stems[photo.key]}.png"), values, style
        )
    label_maps.measure_overlaps(target.report, photo.key, drawn, shape)


def _with_all_colours(style: Style, table: ClassTable) -> Style:
    """A class that is new to a short palette would be black."""
    palette = style.colours.copy()
    last = int(np.flatnonzero(palette.any(axis=1)).max(initial=0))
    for number, colour in table.colours.items():
        if last < number < len(palette):
            palette[number] = label_maps.unpacked(colour)
    return label_maps.indexed_style(palette)


def _object_ids(items: Sequence[NamedObject], style: Style, key: str) -> list[int]:
    """An imported segment that was in the map of classes alone has 0."""
    wanted = [(kept(item, FORMAT) or {}).get("id") for item in items]
    fresh: Sequence[int] = range(1, VOID if style.is_8_bit else _MAX_WIDE_NUMBER + 1)
    if style.kind == "colour":
        fresh = VOC_COLOURS[1:VOID]
    usable = [n if n and (style.kind == "colour" or n in fresh) else None for n in wanted]
    try:
        numbered = [new for new, old in zip(usable, wanted, strict=True) if old != 0]
        ids = iter(label_maps.distinct_ids(numbered, fresh))
    except ValueError as error:
        raise EmbrError(
            f"{key} has more objects than VOC's limit of {VOID - 1}. Export as instance-png."
        ) from error
    return [0 if old == 0 else next(ids) for old in wanted]


def _count_reserved(target: Target, label: str, key: str) -> None:
    report, meaning = target.report, "void (255)" if label == IGNORE else "background (0)"
    report.notes[f"Objects of the class {label}, lost as VOC takes it for {meaning}"] += 1
    report.measure(0, label, key)
    report.objects -= 1  # the export counts every object that it hands over


WRITERS = {
    "voc": Writer(
        NAME,
        _planned_files,
        _open_writer,
        summary="PNG maps of classes and of objects",
        format=FORMAT,
        keeps=frozenset({"void", "split"}),
    )
}
