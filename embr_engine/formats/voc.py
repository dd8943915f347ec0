"""PASCAL VOC's indexed PNGs: a map of classes and a map of objects. 0 is background, 255 void."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.formats.exchange import Instance, Labelled, blaming, check_object_count
from embr_engine.formats.masks import grey_levels, open_label_image, save_indexed
from embr_engine.formats.source import Entry, Source
from embr_engine.formats.target import Target, Writer
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.classes import BACKGROUND, DEFAULT_CLASS, IGNORE, read_name_lines

NAME = "VOC"
CLASS_FOLDER, OBJECT_FOLDER = "SegmentationClass", "SegmentationObject"
NAME_FILES = ("class_names.txt", "labels.txt", "classes.txt")
VOID = 255
# An index's bits are dealt out in turn to red, green and blue, from their top bit down.
PALETTE = np.array(
    [
        [
            sum((index >> 3 * bit + channel & 1) << 7 - bit for bit in range(3))
            for channel in range(3)
        ]
        for index in range(256)
    ],
    np.uint8,
)

PASCAL_CLASSES = (
    *("aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow"),
    *("diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa"),
    *("train", "tvmonitor"),
)
_RULE = "A VOC map is an indexed or grey PNG whose values number the classes or objects."


def is_in_voc_folder(path: Path) -> bool:
    return CLASS_FOLDER in path.parts or OBJECT_FOLDER in path.parts


def read(source: Source) -> list[Entry]:
    names = _class_names(source)
    # A map of objects speaks for its map of classes too.
    covered = {_class_map_of(path) for path in source.files}
    files = [path for path in source.files if path not in covered]
    paired = source.pair(source.root, [source.name_of(path) for path in files], files)
    return [partial(_read_photo, source, key, path, names) for key, path in paired]


def _class_map_of(path: Path) -> Path | None:
    if OBJECT_FOLDER not in path.parts:
        return None
    return Path(*(CLASS_FOLDER if part == OBJECT_FOLDER else part for part in path.parts))


def _class_names(source: Source) -> list[str] | None:
    """The names of classes 1, 2 and so on."""
    path = source.file_nearby(NAME_FILES)
    if path is None:
        return None
    names = [name for name in read_name_lines(path) if name != IGNORE]
    if names and names[0].strip("_").casefold() == "background":
        del names[0]
    source.declare(names, path)
    return names


def _read_photo(source: Source, key: str, path: Path, names: list[str] | None) -> Labelled:
    shape = source.shape_of(key)
    indices, has_voc_colours = _read_map(path, shape)
    source.report.notes["Photos whose void pixels (255) became background"] += VOID in indices
    class_path, void = _class_map_of(path), None
    if indices.dtype == np.uint8:
        void = PixelMask.from_array(indices == VOID)
    with blaming(path):
        pieces = _pieces(indices)
        if class_path and not class_path.is_file():
            unnamed = [Instance(DEFAULT_CLASS, mask) for _, mask in pieces]
            return Labelled(key, shape, unnamed, void=void)
        if class_path:
            classes, has_voc_colours = _read_map(class_path, shape)
            pieces = [(_commonest_class(classes, mask), mask) for _, mask in pieces]
            pieces += _pieces(np.where(indices == 0, classes, 0))
        if names is None:
            name_of = partial(_assumed_name, source, has_voc_colours)
        else:
            name_of = partial(_listed_name, names)
        instances = [Instance(name_of(n) if n else DEFAULT_CLASS, mask) for n, mask in pieces]
    return Labelled(key, shape, instances, void=void)


def _read_map(path: Path, shape: tuple[int, int]) -> tuple[np.ndarray, bool]:
    with open_label_image(path, shape) as image:
        samples, palette = image.decode()
    indices = grey_levels(samples, path, _RULE)
    if indices.dtype not in (np.uint8, np.uint16):
        raise EmbrError(f"{path} holds {indices.dtype} values. {_RULE}")
    return indices, has_voc_palette(palette)


def has_voc_palette(palette: np.ndarray | None) -> bool:
    return palette is not None and np.array_equal(palette[:3, :3], PALETTE[:3])


def _pieces(indices: np.ndarray) -> list[tuple[int, PixelMask]]:
    from scipy.ndimage import find_objects

    windows = {n: found for n, found in enumerate(find_objects(indices), 1) if found}
    if indices.dtype == np.uint8:
        windows.pop(VOID, None)
    check_object_count(len(windows))
    return [
        (n, PixelMask.from_array(indices[rows, columns] == n, columns.start, rows.start))
        for n, (rows, columns) in windows.items()
    ]


def _commonest_class(classes: np.ndarray, mask: PixelMask) -> int:
    votes = np.bincount(classes[mask.window][mask.crop()], minlength=VOID + 1)
    votes[[0, VOID]] = 0
    return int(votes.argmax())


def _listed_name(names: list[str], index: int) -> str:
    if index > len(names):
        raise ValueError(f"it uses class {index}, but the list of names ends at {len(names)}")
    return names[index - 1]


def _assumed_name(source: Source, has_voc_colours: bool, index: int) -> str:
    is_pascal = has_voc_colours and index <= len(PASCAL_CLASSES)
    how = "after PASCAL VOC's classes" if is_pascal else "by number"
    source.report.notes[f"Objects named {how}, as no {NAME_FILES[0]} was found"] += 1
    if is_pascal and not source.classes:
        source.declare(PASCAL_CLASSES, "PASCAL VOC")
    return PASCAL_CLASSES[index - 1] if is_pascal else f"class {index}"


def _planned_files(target: Target) -> list[str]:
    folders = (CLASS_FOLDER, OBJECT_FOLDER)
    return [NAME_FILES[0], *(f"{f}/{stem}.png" for f in folders for stem in target.stems.values())]


@contextmanager
def _open_writer(target: Target) -> Iterator[Callable[[Labelled], None]]:
    names = [name for name in target.classes.names if name not in (IGNORE, BACKGROUND)]
    if len(names) >= VOID:
        raise EmbrError(f"{len(names)} classes are past VOC's limit of {VOID - 1}. Export as COCO.")
    numbers = {BACKGROUND: 0, IGNORE: VOID} | {name: n for n, name in enumerate(names, 1)}
    target.write_text(NAME_FILES[0], name_lines(names))
    for name, line in zip(names, _one_line_names(names), strict=True):
        if line != name:
            note = f"Classes renamed from {name!r} to {line!r}, as {NAME_FILES[0]} cannot hold that"
            target.report.notes[note] += 1
    yield partial(_write_photo, target, numbers)


def name_lines(names: Sequence[str]) -> str:
    """The text of class_names.txt, from the names of classes 1, 2 and so on."""
    return "".join(f"{line}\n" for line in (BACKGROUND, *_one_line_names(names)))


def _one_line_names(names: Sequence[str]) -> list[str]:
    """Each as a line that is read back unchanged, and that no other class has."""
    taken, lines = {BACKGROUND, IGNORE, *names}, []
    for name in names:
        line = wanted = " ".join(name.replace("\0", " ").splitlines()).strip() or "unnamed"
        if line != name or name in (BACKGROUND, IGNORE):
            number = 1
            while line in taken:
                number += 1
                line = f"{wanted} {number}"
            taken.add(line)
        lines.append(line)
    return lines


def _write_photo(target: Target, numbers: dict[str, int], photo: Labelled) -> None:
    classes, objects = np.zeros((2, *photo.shape), np.uint8)
    drawn, reserved = [], []
    for item, mask in photo.masks():
        number = index = numbers[item.label]
        if number not in (0, VOID):
            drawn.append((item, mask))
            index = len(drawn)
        else:
            reserved.append(item.label)
        if len(drawn) >= VOID:
            raise EmbrError(f"{photo.key} has more objects than VOC's limit of {VOID - 1}.")
        pixels = mask.crop()
        classes[mask.window][pixels], objects[mask.window][pixels] = number, index
    for folder, indices in ((CLASS_FOLDER, classes), (OBJECT_FOLDER, objects)):
        path = target.prepare(f"{folder}/{target.stems[photo.key]}.png")
        save_indexed(path, indices, PALETTE.tobytes())
    report = target.report
    for label in reserved:
        meaning = "void (255)" if label == IGNORE else "background (0)"
        report.notes[f"Objects of the class {label}, lost as VOC takes it for {meaning}"] += 1
        report.measure(0, label, photo.key)
    report.objects -= len(reserved)  # the export counts every object that it hands over
    for index, (item, mask) in enumerate(drawn, 1):
        iou = int(np.count_nonzero(objects[mask.window] == index)) / mask.area
        report.measure(iou, item.label, photo.key)
        report.notes["Objects that lost pixels to an overlapping one in front"] += iou < 1
        report.notes["Crowd flags lost"] += item.crowd


WRITER = Writer(NAME, _planned_files, _open_writer)
