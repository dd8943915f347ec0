"""YOLO segmentation: a text file a photo, a row an object, a ring of coordinates in 0–1 a row."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
import yaml
from pydantic import BaseModel, ConfigDict, NonNegativeInt

from embr_engine.files import naming_failures, open_atomically, read_text
from embr_engine.formats.exchange import Instance, Labelled, blaming, check_object_count
from embr_engine.formats.polygons import box_around, fill_rings, join_rings, trace_rings
from embr_engine.formats.source import Entry, Source
from embr_engine.formats.target import Target
from embr_engine.project.classes import read_name_lines
from embr_engine.project.pixel_mask import PixelMask

NAME = "YOLO"

_SETTINGS_FILE = "data.yaml"
_NAME_FILES = (_SETTINGS_FILE, "data.yml", "dataset.yaml", "classes.txt", "obj.names")
_OTHER_TEXTS = {"classes", "class_names", "labels", "train", "val", "valid", "test", "trainval"}
_MARGIN = 0.5  # how far outside the photo a point may lie


class _Settings(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    names: list[str] | dict[NonNegativeInt, str]
    kpt_shape: object = None


def is_label_name(stem: str) -> bool:
    """False for the other text files of a data set."""
    return stem.lower() not in _OTHER_TEXTS and not stem.lower().startswith(("readme", "licen"))


def read(source: Source) -> list[Entry]:
    names = None
    if listing := source.file_nearby(_NAME_FILES):
        names = _class_names(listing)
        source.declare([name for _, name in sorted(names.items())], listing)
    paired = source.pair(source.root, [source.name_of(path) for path in source.files], source.files)
    return [partial(_read_photo, source, key, path, names) for key, path in paired]


def _class_names(path: Path) -> dict[int, str]:
    if path.suffix not in (".yaml", ".yml"):
        return dict(enumerate(read_name_lines(path)))
    with blaming(path):
        try:
            # Every value stays text: YAML would read the classes "no" and "on" as truth values.
            content = yaml.load(read_text(path, most_megabytes=1), yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            raise ValueError(f"its YAML is damaged ({' '.join(str(error).split())})") from error
        if not isinstance(content, dict):
            raise ValueError('it should list the classes under "names"')
        settings = _Settings.model_validate(content)
        if settings.kpt_shape:
            raise ValueError("it describes poses, not outlines")
    return settings.names if isinstance(settings.names, dict) else dict(enumerate(settings.names))


def _read_photo(source: Source, key: str, path: Path, names: dict[int, str] | None) -> Labelled:
    shape = source.shape_of(key)
    lines = read_text(path, most_megabytes=30).splitlines()
    with blaming(path):
        check_object_count(sum(1 for line in lines if line.strip()))
    instances = []
    for number, line in enumerate(lines, 1):
        if line.strip():
            with blaming(f"{path}, line {number}"):
                instances.append(_instance(line, names, shape))
    if names is None:
        note = f"Objects named by number, as no {_SETTINGS_FILE} or classes.txt was found"
        source.report.notes[note] += len(instances)
    return Labelled(key, shape, instances)


def _instance(row: str, names: dict[int, str] | None, shape: tuple[int, int]) -> Instance:
    index, points = _parse_row(row)
    if names is not None and index not in names:
        raise ValueError(f"class {index} is not among the {len(names)} that are named")
    label = f"class {index}" if names is None else names[index]
    points *= shape[::-1]
    if len(points) > 2:
        return Instance(label, fill_rings([points], shape))
    centre, size = points
    return Instance(
        label, None, box=box_around(np.array([centre - size / 2, centre + size / 2]), shape)
    )


def _parse_row(row: str) -> tuple[int, np.ndarray]:
    rule = "a row is a class number and then pairs of x and y from 0 to 1, with spaces between"
    try:
        numbers = np.array(row.split(), float)
    except ValueError as error:
        raise ValueError(f"{row.strip()[:40]!r} is not all numbers: {rule}") from error
    if len(numbers) < 5 or len(numbers) % 2 == 0:
        raise ValueError(f"it has {len(numbers) - 1} numbers after the first: {rule}")
    if numbers[0] < 0 or not numbers[0].is_integer():
        raise ValueError(f"{numbers[0]:g} is not a class number")
    points = numbers[1:]
    if len(outside := points[~((points >= -_MARGIN) & (points <= 1 + _MARGIN))]):
        raise ValueError(f"it has the coordinate {outside[0]:g}: {rule}")
    return int(numbers[0]), points.reshape(-1, 2)


def planned_files(target: Target) -> list[str]:
    copies = (_image_name(target, key) for key in target.stems if _needs_copy(target, key))
    return [_SETTINGS_FILE, *copies, *(_label_name(target, key) for key in target.stems)]


def _image_name(target: Target, key: str) -> str:
    return f"images/{target.stems[key]}{PurePosixPath(key).suffix}"


def _label_name(target: Target, key: str) -> str:
    """Trainers find it by putting "labels" for the last "images" in the photo's path."""
    return "/labels/".join(f"/images/{target.stems[key]}.txt".rsplit("/images/", 1))[1:]


def _needs_copy(target: Target, key: str) -> bool:
    return target.out / _image_name(target, key) != target.folder / key


@contextmanager
def open_writer(target: Target) -> Iterator[Callable[[Labelled], None]]:
    names = dict(enumerate(target.classes.names))
    settings = {"train": "images", "val": "images", "names": names}
    target.write_text(_SETTINGS_FILE, yaml.safe_dump(settings, allow_unicode=True, sort_keys=False))
    yield partial(_write_photo, target, {name: index for index, name in names.items()})


def _write_photo(target: Target, numbers: dict[str, int], photo: Labelled) -> None:
    report, rows = target.report, []
    for item, mask in photo.masks():
        rings = trace_rings(mask)
        points = join_rings(rings) / photo.shape[::-1]
        row = " ".join([str(numbers[item.label]), *map("{:.6f}".format, points.ravel().tolist())])
        rows.append(f"{row}\n")
        with blaming(f"{photo.key}, {item.label}"):
            written = _instance(row, None, photo.shape).mask or PixelMask()
        report.measure(mask.iou(written), item.label, photo.key)
        report.notes["Objects whose holes or pieces are joined by thin bridges"] += len(rings) > 1
        report.notes["Crowd flags lost"] += item.crowd
    if _needs_copy(target, photo.key):
        copy = target.prepare(_image_name(target, photo.key))
        with (
            naming_failures(f"copy {photo.key} to", copy),
            (target.folder / photo.key).open("rb") as original,
            open_atomically(copy) as file,
        ):
            shutil.copyfileobj(original, file)
    target.write_text(_label_name(target, photo.key), "".join(rows))
