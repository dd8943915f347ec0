"""What a reader is given: the files to import and the photos that they may describe."""

import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any, Self, TypeVar

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, write_atomically
from embr_engine.base.wording import counted, first_few
from embr_engine.formats.exchange import CONTENT_ERRORS, DegenerateError, Labelled, Report, blamed
from embr_engine.formats.matching import Hint, Match, PhotoIndex, stem_of
from embr_engine.formats.provenance import keeping
from embr_engine.formats.splits import split_of_folders, split_of_name
from embr_engine.imaging.image import image_size
from embr_engine.project.classes import UNNAMED_CLASS, LabelClass, clean_name, palette_colour
from embr_engine.project.objects import NamedObject
from embr_engine.project.store import Store

A_LIST = "[]"  # among ``json_keys``
GLANCED = "..."  # among them too: the file was not parsed, so they may be any of its keys
_DAMAGED = "?"
_MAX_PARSED_BYTES = 2**21
_GLANCE_BYTES = 2**16
_MAX_LISTED = 5  # faults of one photo

Entry = Callable[[], Labelled]
"""Reads one photo's objects when called, so that only one photo's masks are in memory at a time."""

Item = TypeVar("Item")


@dataclass
class Source:
    root: Path  # the folder that was named, or the one that holds the file that was named
    files: list[Path]
    photos: PhotoIndex
    report: Report
    classes: list[LabelClass] = field(default_factory=list)  # those that the files declare
    is_folder: bool = True  # a folder was named, and not a file
    store: Store | None = None  # of the photos, in an import
    _json_keys: dict[Path, frozenset[str]] = field(default_factory=dict)

    def ending(self, *suffixes: str) -> list[Path]:
        return [path for path in self.files if path.suffix.lower() in suffixes]

    def json_keys(self, path: Path) -> frozenset[str]:
        """The keys of a file's JSON object, or ``A_LIST`` and those of its first item.

        Of a large or damaged file, they are all the keys near its two ends, at any depth.
        """
        if path not in self._json_keys:
            self._json_keys[path] = _shared(frozenset(_keys_in(path)))
        return self._json_keys[path]

    def with_json(self, is_own: Callable[[frozenset[str]], object]) -> Self | None:
        """With the JSON files whose keys pass. Damaged ones go along, to be reported."""
        files = self.ending(".json")
        if not any(is_own(self.json_keys(path)) for path in files):
            return None
        chosen = [
            path for path in files if is_own(keys := self.json_keys(path)) or _DAMAGED in keys
        ]
        self.report.notes["Files of another format left out"] += len(files) - len(chosen)
        return replace(self, files=chosen)

    def split_of(self, path: Path, by_name: bool = False) -> str | None:
        """By its folders from ``root`` on, or first ``by_name``, for a file of many photos."""
        folders = (*self.root.parts[-2:], *path.parts[len(self.root.parts) : -1])
        if self.root.name.casefold() not in ("labels", "annotations"):
            folders = folders[1:]
        return (split_of_name(path.stem) if by_name else None) or split_of_folders(folders)

    def name_of(self, path: Path) -> str:
        """The name by which a file pairs with its photo."""
        return stem_of("/".join(path.parts[len(self.root.parts) :]))

    def shape_of(
        self, key: str, stated: tuple[int | None, int | None] = (None, None)
    ) -> tuple[int, int]:
        """The photo's (height, width). Raises ValueError if the file states another."""
        photo = self.photos.folder / key
        width, height = self.store.facts.size(photo) if self.store else image_size(photo)
        if all(side and side > 0 for side in stated) and stated != (height, width):
            turned = ", so they ignore its EXIF rotation" if stated == (width, height) else ""
            raise ValueError(
                f"the labels were made at {stated[1]}×{stated[0]}, "
                f"but {key} is {width}×{height}{turned}"
            )
        return height, width

    def declare(self, names: Sequence[str], origin: Path) -> None:
        self.report.notes[f"Class names taken from {origin}"] = len(names)
        self.classes += (LabelClass(name=name, colour=palette_colour(0)) for name in names)

    def declare_numbered(
        self,
        format_key: str,
        names: Mapping[Any, str],
        fields: Callable[[Any], Mapping[str, Any]] = lambda number: {},
        first: Collection[Any] = (),
    ) -> dict[Any, LabelClass]:
        """A class for each number or id, which keeps that and its spelling for an export.

        A repeated name gains its number, and those of ``first`` have first claim to the plain one.
        That must not depend on the labels, or two splits would give one name to two numbers.
        ``fields`` gives a class's further fields.
        """
        classes, taken = {}, set[str]()
        plain = {number: clean_name(name) or UNNAMED_CLASS for number, name in names.items()}
        reserved = set(plain.values())
        for number in sorted(names, key=lambda n: (n not in first, names[n] != plain[n])):
            name, is_repeat = plain[number], plain[number] in taken
            while name in taken or (is_repeat and name in reserved):
                name = clean_name(f"{name} ({number})")
            taken.add(name)
            if name != names[number]:
                self.report.notes[f"Class names changed from {names[number]!a} to {name!a}"] += 1
            record = keeping(format_key, {"number": number, "name": names[number], "class": name})
            given = {"colour": palette_colour(0), **fields(number)}
            classes[number] = LabelClass(name=name, imported=record, **given)
        self.classes += (classes[number] for number in names)
        return {number: classes[number] for number in names}

    def objects(
        self,
        items: Iterable[Item],
        read: Callable[[Item], NamedObject],
        place: Callable[[Item], str],
    ) -> list[NamedObject]:
        """One photo's objects. An item for which ``read`` raises costs only itself.

        Raises EmbrError if items are faulty and none is sound: that is no photo without objects.
        """
        found, faults = [], list[str]()
        for item in items:
            try:
                found.append(read(item))
            except CONTENT_ERRORS as error:
                message = str(blamed(place(item), error))
                if isinstance(error.__cause__ or error, DegenerateError):
                    self.leave_out(message)
                else:
                    faults.append(message)
        if faults and not found:
            raise EmbrError(faults[0])
        self.report.problems += (f"{fault} It was left out." for fault in faults[:_MAX_LISTED])
        self.report.notes["Objects left out as faulty"] += len(faults)
        return found

    def leave_out(self, why: str) -> None:
        """A degenerate shape."""
        self.report.remarks.append(f"{why} It was left out.")
        self.report.notes["Shapes left out as they have no extent"] += 1

    def hint(self, origin: Path) -> Hint:
        if origin.is_file():
            return Hint(origin.parent, self.split_of(origin, by_name=True))
        return Hint(origin, self.split_of(origin / "_"))

    def pair(
        self,
        origin: Path,
        names: Sequence[str],
        items: Sequence[Item],
        places: Sequence[Path | None] | None = None,
    ) -> Iterator[tuple[str, Item]]:
        """Each item with the key of the photo that it names. The others become problems.

        ``origin`` is the file that holds the names, or the folder that they start from.
        ``places`` are where the photos would be by the format's own layout.
        """
        matches = self.photos.find_all(names, self.hint(origin))
        if places:
            matches = [self.checked(*pair) for pair in zip(matches, places, strict=True)]
        missing = []
        for name, item, match in zip(names, items, matches, strict=True):
            if match.key:
                yield match.key, item
            elif match.doubt:
                self.report.problems.append(f"{origin}: {name} was skipped, as {match.doubt}.")
            else:
                missing.append(name[:200])
        if missing:
            self.report.problems.append(
                f"{origin} has labels for {counted(len(missing), 'photo')} not found in "
                f"{self.photos.folder}: {first_few(missing)}."
            )

    def checked(self, match: Match, place: Path | None) -> Match:
        """A photo in its place beats any namesake, even where another split's folder was opened."""
        if place is None:
            return match
        if key := self.photos.at(place):
            return Match(key)
        if match.key:
            photo = self.photos.folder / match.key
            splits = {split_of_folders(path.parts[-3:-1]) for path in (place, photo)}
            with suppress(OSError, ValueError):
                if len(splits - {None}) > 1 and place.stat().st_size != photo.stat().st_size:
                    return Match(doubt=f"its photo is {place}, and not {photo}")
        return match

    def unpack(self, stem: str, suffix: str, data: bytes) -> str:
        """Put an embedded photo into the folder, and give its key. A namesake stays as it is."""
        for number in count(1):
            key = f"{stem}-{number}{suffix}" if number > 1 else stem + suffix
            with naming_failures("write", photo := self.photos.folder / key):
                if not os.path.lexists(photo):
                    photo.parent.mkdir(exist_ok=True)
                    write_atomically(photo, data)
                    self.report.notes["Embedded photos unpacked into the folder"] += 1
                is_alike = photo.is_file() and photo.stat().st_size == len(data)
                if is_alike and photo.read_bytes() == data:
                    break
        return key

    def file_nearby(self, names: Sequence[str]) -> Path | None:
        """The nearest file of one of these names, from the labels up to two folders above root."""
        within = [folder for folder in self.files[0].parents if folder.is_relative_to(self.root)]
        return file_named([*within, *self.root.parents[:2]], names)


def start_of(path: Path, size: int) -> bytes:
    """To recognise a file by: without the zeros of UTF-16, and empty if it cannot be read."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(size).replace(b"\0", b"")
    return b""


def file_named(folders: Iterable[Path], names: Sequence[str]) -> Path | None:
    """The first of these lower-case names, in any letter case, in the first folder that has one."""
    for folder in folders:
        with suppress(OSError):
            listed = sorted(name for name in os.listdir(folder) if name.lower() in names)  # noqa: PTH208
            paths = {name.lower(): folder / name for name in listed if (folder / name).is_file()}
            if paths:
                return next(paths[name] for name in names if name in paths)
    return None


@lru_cache(maxsize=64)
def _shared(keys: frozenset[str]) -> frozenset[str]:
    """An equal set that was seen before, so that like files take no memory each."""
    return keys


def _keys_in(path: Path) -> Iterable[str]:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_PARSED_BYTES)
            if is_large := bool(file.read(1)):
                file.seek(-_GLANCE_BYTES, 2)
                data = data[:_GLANCE_BYTES] + b"..." + file.read()
    except OSError:
        return [_DAMAGED]
    if not is_large:
        with suppress(ValueError, RecursionError):
            return _top_keys(json.loads(data))
    data = data.replace(b"\0", b"")  # as UTF-16 has them
    keys = [key.decode() for key in re.findall(rb'"(\w{1,40})"\s*:', data)]
    is_list = bool(re.match(rb"[^\[{]*\[", data))
    return [*keys, GLANCED, *[A_LIST] * is_list, *[_DAMAGED] * (not is_large or not keys)]


def _top_keys(content: object) -> Iterable[str]:
    if isinstance(content, list):
        return [A_LIST, *(content[0] if content and isinstance(content[0], dict) else ())]
    return content if isinstance(content, dict) else ()
