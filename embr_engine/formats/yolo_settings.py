"""A YOLO data set's YAML file or list of names, and which one belongs to some label files."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import read_text
from embr_engine.base.wording import first_few
from embr_engine.formats.exchange import blaming
from embr_engine.formats.keypoints import named_skeleton, unnamed_skeleton
from embr_engine.formats.plain_yaml import fields_in
from embr_engine.formats.source import Source, file_named, start_of
from embr_engine.formats.splits import TEST, TRAIN, VAL, split_of_folders
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.project.classes import clean_name

YAML_SUFFIXES = (".yaml", ".yml")
MAX_CLASSES = 100_000
SPLIT_KEYS = {"train": TRAIN, "val": VAL, "valid": VAL, "validation": VAL, "test": TEST}
_STANDARD_STEMS = ("data", "dataset")
_NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
_LABEL_FOLDER = re.compile(r"label|annot|image|yolo|txt", re.IGNORECASE)
_HAS_CLASSES = re.compile(rb"""(?:^\W*|[\r\n]|[{,]\s*)["']?(?:names|nc)["']?\s*:""")
_IS_MODEL = re.compile(rb"[\r\n]backbone\s*:")
_MAX_MEGABYTES = 5


class _Fields(BaseModel):
    names: list[str] | dict[NonNegativeInt, str] | None = None
    nc: NonNegativeInt | None = Field(default=None, le=MAX_CLASSES)
    kpt_shape: tuple[PositiveInt, PositiveInt] | None = None
    kpt_names: dict[str, list[str]] | list[str] = {}  # by class, but all have the same joints
    skeleton: list[tuple[int, int]] = []
    flip_idx: Any = None  # a faulty one costs only the pairs
    path: str = ""
    model_config = ConfigDict(extra="allow")

    def numbered_names(self) -> dict[int, str]:
        if self.names is None and self.nc is None:
            raise ValueError('it should list the classes under "names", or count them under "nc"')
        if not self.names:
            return {number: numbered_name(number) for number in range(self.nc or 0)}
        if isinstance(self.names, list):
            return dict(enumerate(self.names))
        if max(self.names) >= MAX_CLASSES:
            raise ValueError(f"a class number is past the limit of {MAX_CLASSES:,}")
        return dict(sorted(self.names.items()))

    def pose_skeleton(self) -> Skeleton | None:
        if self.kpt_shape is None:
            return None
        joints = self.kpt_names
        joints = joints if isinstance(joints, list) else next(iter(joints.values()), [])
        if len(joints) == self.kpt_shape[0]:
            return _with_flips(named_skeleton(joints, self.skeleton), self.flip_idx)
        return _with_flips(unnamed_skeleton(self.kpt_shape[0]), self.flip_idx)


def _with_flips(skeleton: Skeleton, flips: object) -> Skeleton:
    """Where the names do not tell the sides, the first of a pair is the left, as in COCO."""
    places = {str(joint): joint for joint in range(len(skeleton.joints))}
    order = [places.get(str(each), -1) for each in flips] if isinstance(flips, list) else []
    if sorted(order) != list(places.values()) or any(order[b] != a for a, b in enumerate(order)):
        return skeleton
    named = set(skeleton.side_pairs)
    return skeleton.with_pairs(
        (b, a) if (b, a) in named else (a, b) for a, b in enumerate(order) if a < b
    )


@dataclass(frozen=True, eq=False)
class Settings:
    path: Path
    names: dict[int, str]
    text: str = ""  # of a YAML file
    skeleton: Skeleton | None = None
    joint_size: int = 3  # the numbers of a joint
    # The folders and files that its splits name and that exist, each with those splits.
    labels: dict[Path, set[str]] = field(default_factory=lambda: defaultdict(set))
    photos: dict[Path, set[str]] = field(default_factory=lambda: defaultdict(set))
    lists: set[Path] = field(default_factory=set)  # of photos, which are no label files
    lines: list[str] = field(default_factory=list)  # of a list of names, with its blank ones

    def names_for(self, used: Collection[int]) -> dict[int, str]:
        """labelImg gives a blank line a number, which shows when the last number has no name."""
        is_spaced = len(self.names) <= max(used, default=-1) == len(self.lines) - 1
        return dict(enumerate(self.lines)) if is_spaced and self.lines else self.names

    def splits_of(self, label: Path, photo: Path) -> set[str]:
        return _nearest(self.labels, label) or _nearest(self.photos, photo)

    def names_labels(self, label: Path) -> bool:
        return any(path in self.labels for path in _upwards(label) if path != self.path.parent)


def numbered_name(number: int) -> str:
    return f"class {number}"


def labels_beside(path: Path) -> Path:
    """Trainers find labels by putting "labels" for the last "images" in a photo's path."""
    return _swapped(path, "images", "labels")


def photos_beside(path: Path) -> Path:
    return _swapped(path, "labels", "images")


def _swapped(path: Path, old: str, new: str) -> Path:
    parts = list(path.parts)
    if old in parts:
        parts[len(parts) - 1 - parts[::-1].index(old)] = new
    return Path(*parts)


def _upwards(path: Path) -> Iterator[Path]:
    yield path
    yield from path.parents


def _nearest(places: dict[Path, set[str]], path: Path) -> set[str]:
    found = (places[each] for each in _upwards(path) if each in places)
    return next(found, set()) if places else set()


def read_settings(path: Path) -> Settings:
    if path.suffix.lower() not in YAML_SUFFIXES:
        lines = read_text(path, _MAX_MEGABYTES).rstrip().splitlines()
        names = list(map(clean_name, lines))
        return Settings(path, dict(enumerate(filter(None, names))), lines=names)
    with blaming(path):
        text = read_text(path, _MAX_MEGABYTES)
        given = fields_in(text, 'list the classes under "names"')
        fields = _Fields.model_validate(given)
        size = fields.kpt_shape[1] if fields.kpt_shape else 3
        settings = Settings(path, fields.numbered_names(), text, fields.pose_skeleton(), size)
    bases = [path.parent / fields.path.replace("\\", "/"), path.parent]
    for name, entries in given.items():
        for entry in entries if isinstance(entries, list) else [entries]:
            if isinstance(entry, str) and (split := SPLIT_KEYS.get(name.casefold())):
                _locate(settings, split, entry, bases)
    return settings


def _readings(entry: str, bases: list[Path]) -> Iterator[Path]:
    """As it is written, then by its end alone, as it may have been written on another computer."""
    written = PurePosixPath(entry.strip().replace("\\", "/"))
    for base in bases:
        yield Path(os.path.normpath(base / written))
    parts = [part for part in written.parts[-4:] if part not in ("..", "/")]
    for start in range(len(parts)):
        yield bases[-1].joinpath(*parts[start:])


def _locate(settings: Settings, split: str, entry: str, bases: list[Path]) -> None:
    for place in _readings(entry, bases):
        if place.suffix.lower() == ".txt" and os.path.isfile(place):  # noqa: PTH113 (never raises)
            settings.lists.add(place)
            for line in filter(str.strip, read_text(place, max_megabytes=200).splitlines()):
                _locate_photo(settings, split, line, [place.parent, *bases])
            return
        labels = labels_beside(place)
        if any(map(os.path.isdir, (place, labels))):
            settings.photos[place].add(split)
            if labels != place or os.path.isdir(labels := place / "labels"):  # noqa: PTH112
                settings.labels[labels].add(split)
            return


def _locate_photo(settings: Settings, split: str, line: str, bases: list[Path]) -> None:
    for photo in _readings(line, bases):
        if photo.name and os.path.isfile(label := labels_beside(photo).with_suffix(".txt")):  # noqa: PTH113
            settings.labels[label].add(split)
            return
        if os.path.isfile(photo):  # noqa: PTH113
            settings.photos[photo].add(split)
            return


class SettingsFinder:
    """The settings of a label file, which are sought up to three folders above those named."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._within = sorted({path.parent for path in source.ending(*YAML_SUFFIXES)})
        self._in_folder: dict[Path, list[Settings]] = {}
        self._lists: dict[Path, Settings] = {}
        self._list_in = cache(_list_in)
        self._found: dict[Path, Settings | None] = {}

    def of(self, label: Path) -> Settings | None:
        if label.parent not in self._found:
            self._found[label.parent] = self._search(label)
        return self._found[label.parent]

    def _search(self, label: Path) -> Settings | None:
        root = self._source.root
        folders = [folder for folder in label.parents if folder.is_relative_to(root)]
        folders += root.parents[:3]
        passed_over = []
        for folder in folders:
            found = self._yaml_files(folder)
            if own := [each for each in found if each.names_labels(label)]:
                return _one_of(own)
            if related := [each for each in found if self._is_related(each, label)]:
                return self._naming(label, folders) or _one_of(related)
            passed_over += found
            is_near = folder not in root.parents[2:] or _is_layout(label.parent, folder)
            if is_near and (path := self._list_in(folder)):
                if path not in self._lists:
                    self._lists[path] = read_settings(path)
                return self._naming(label, folders) or self._lists[path]
        if found_elsewhere := self._naming(label, self._within):
            return found_elsewhere
        beside = [each for folder in self._within for each in self._yaml_files(folder)]
        if len(beside) == 1 and not beside[0].labels:
            return beside[0]
        for each in passed_over[:1]:
            remark = f"{each.path} was not used, as it describes other labels. To use it, name it."
            if remark not in self._source.report.remarks:
                self._source.report.remarks.append(remark)
        return None

    def _naming(self, label: Path, folders: Iterable[Path]) -> Settings | None:
        """Further settings beat nearer ones only if they name the very folder of the labels."""
        for folder in folders:
            if own := [
                s for s in self._yaml_files(folder) if {label, label.parent} & s.labels.keys()
            ]:
                return _one_of(own)
        return None

    def _is_related(self, settings: Settings, label: Path) -> bool:
        """Whether it lies where a data set's settings do, or names the photos."""
        folder, photos = settings.path.parent, self._source.photos.folder
        if settings.labels and not any(_is_layout(place, folder) for place in settings.labels):
            return False
        if folder.is_relative_to(self._source.root) and not settings.labels:
            return True
        return _is_layout(label.parent, folder) or any(
            place != folder and (place.is_relative_to(photos) or photos.is_relative_to(place))
            for place in settings.photos
        )

    def _yaml_files(self, folder: Path) -> list[Settings]:
        if folder not in self._in_folder:
            paths = []
            with suppress(OSError):
                paths = [path for path in folder.iterdir() if path.suffix.lower() in YAML_SUFFIXES]
            self._in_folder[folder] = []
            for path in sorted(filter(_describes_data, paths)):
                try:
                    self._in_folder[folder].append(read_settings(path))
                except EmbrError:
                    labels = self._source.root
                    if folder.is_relative_to(labels) or _is_layout(labels, folder):
                        raise
        return self._in_folder[folder]


def _list_in(folder: Path) -> Path | None:
    """Darknet's may be called after its data set."""
    others = [path for path in folder.glob("*.names") if not path.name.startswith(".")]
    return file_named([folder], _NAME_FILES) or (others[0] if len(others) == 1 else None)


def _describes_data(path: Path) -> bool:
    """False for the other YAML files of a training run."""
    if path.stem.lower() in _STANDARD_STEMS:
        return True
    text = start_of(path, _MAX_MEGABYTES * 10**6)
    return bool(_HAS_CLASSES.search(text)) and not _IS_MODEL.search(text)


def _is_layout(place: Path, top: Path) -> bool:
    """Whether only folders such as ``labels`` and ``train`` lie between the two."""
    folder = place.parent if place.suffix == ".txt" else place
    return folder.is_relative_to(top) and all(
        _LABEL_FOLDER.search(name) or split_of_folders([name])
        for name in folder.relative_to(top).parts
    )


def _one_of(found: list[Settings]) -> Settings:
    found = [each for each in found if each.path.stem.lower() in _STANDARD_STEMS] or found
    if any((each.names, each.skeleton) != (found[0].names, found[0].skeleton) for each in found):
        raise EmbrError(
            f"{first_few([str(each.path) for each in found])} give different classes for the same "
            "labels. Import from the YAML file that you mean."
        )
    return found[0]
