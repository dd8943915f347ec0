"""The classes that a folder's objects may have."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import read_text
from embr_engine.base.record import Colour, Record
from embr_engine.imaging.skeleton import Skeleton

# Okabe and Ito's colour-blind-safe set without its black, then five of Paul Tol's muted set.
PALETTE = (
    *("#e69f00", "#56b4e9", "#009e73", "#f0e442", "#0072b2", "#d55e00", "#cc79a7"),
    *("#332288", "#44aa99", "#999933", "#882255", "#aa4499"),
)
DEFAULT_KEYS = tuple(f"Shift+{digit}" for digit in range(1, 10))  # the plain digits choose cards
DEFAULT_CLASS = "object"
PERSON_CLASS = "person"
IGNORE, BACKGROUND = "__ignore__", "_background_"  # labelme's names for what is not a class
UNNAMED_CLASS = "unnamed"  # for an imported class whose name is blank
_INVISIBLE = re.compile(
    r"\x1b\[[0-9;]*[A-Za-z]"  # a terminal's colour and cursor codes
    r"|[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f]"  # control characters that are not white space
    r"|[\u200b\u2060\ufeff\u00ad]"  # zero-width space, word joiner, byte order mark, soft hyphen
    r"|[\u200e\u200f\u202a-\u202e\u2066-\u2069]"  # marks of writing direction
)


class LabelClass(Record):
    name: str
    colour: Colour
    coco_id: int | None = None  # these two come from an imported COCO file, and export keeps them
    supercategory: str = ""
    skeleton: Skeleton | None = None  # from imported poses; new poses of the class get it
    key: str = Field(default="", exclude_if=lambda key: not key)  # in the window, as Qt spells it
    # By format, the JSON text of what its file said of the class, such as its number.
    imported: dict[str, str] = Field(default={}, exclude_if=lambda said: not said)


class ClassList(Record):
    version: Literal[2] = 2
    classes: tuple[LabelClass, ...] = ()
    # By their places in ``numbered``, which they keep so that no other class's number changes.
    deleted: dict[NonNegativeInt, LabelClass] = Field(default={}, exclude_if=lambda gone: not gone)

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, fields: Any) -> Any:
        if not (isinstance(fields, dict) and fields.get("version") == 1):
            return fields
        if isinstance(entries := fields.get("classes", []), list):
            keyed = [
                {"key": key, **entry} if isinstance(entry, dict) else entry
                for key, entry in zip(DEFAULT_KEYS, entries, strict=False)
            ]
            entries = keyed + entries[len(keyed) :]
        return {**fields, "version": 2, "classes": entries}

    @model_validator(mode="after")
    def _check_places(self) -> Self:
        if max(self.deleted, default=-1) >= len(self.classes) + len(self.deleted):
            raise ValueError("a deleted class has a place past the end")
        return self

    @property
    def numbered(self) -> list[LabelClass]:
        """The order that gives the numbers in exports. A deleted class stays in it, as "unused"."""
        names = set(self.names)
        entries = self._with_deleted()
        for place, entry in self.deleted.items():
            name = f"unused-{place}"
            while name in names:
                name += "_"
            entries[place] = entry.model_copy(update={"name": name})
        return entries

    @property
    def names(self) -> list[str]:
        return [entry.name for entry in self.classes]

    def spelling(self, name: str) -> str:
        """The class that a name from outside stands for: one of the list, or else a new one."""
        names, cleaned = self.names, clean_name(name)
        if name in names:  # an older list may hold both "dog" and "dog "
            return name
        if cleaned in names:
            return cleaned
        return next((known for known in names if clean_name(known) == cleaned), cleaned)

    def find(self, name: str) -> LabelClass | None:
        return next((entry for entry in self.classes if entry.name == name), None)

    def without(self, names: Collection[str]) -> Self:
        entries = self._with_deleted()
        gone = {*self.deleted, *(at for at, entry in enumerate(entries) if entry.name in names)}
        # No number depends on a last class that was made here.
        while len(entries) - 1 in gone and entries[-1].coco_id is None and not entries[-1].imported:
            entries.pop()
        return self._from_places(entries, gone)

    def changed(self, name: str, /, **fields: Any) -> Self:
        """With other values for one class. A key is taken from the class that had it."""

        def updated(entry: LabelClass) -> LabelClass:
            if entry.name == name:
                return entry.model_copy(update=fields)
            return entry.model_copy(update={"key": ""}) if entry.key == fields.get("key") else entry

        return self.model_copy(update={"classes": tuple(map(updated, self.classes))})

    def colour_of(self, name: str) -> str:
        """The class's colour, or the one that it would get if added now."""
        entry = self.find(name) or self.with_names([name]).find(name)
        assert entry is not None
        return entry.colour

    def skeleton_of(self, name: str) -> Skeleton | None:
        return next((entry.skeleton for entry in self.classes if entry.name == name), None)

    def with_names(self, names: Iterable[str], colours: Mapping[str, str] | None = None) -> Self:
        """Append those that are new, each with a free key, and its given colour or a free one.

        A class that was deleted comes back to its place, without the joints of its lost poses.
        """
        known = set(self.names)
        if not (new := [name for name in dict.fromkeys(names) if name not in known]):
            return self
        entries, gone = self._with_deleted(), set(self.deleted)
        places = {entry.name: place for place, entry in self.deleted.items()}
        uses = Counter(entry.colour for entry in entries)
        taken = {entry.key for entry in self.classes}
        free_keys = (key for key in DEFAULT_KEYS if key not in taken)
        for name in new:
            key = next(free_keys, "")
            if name in places:
                fields = {"key": key, "skeleton": None}
                entries[places[name]] = entries[places[name]].model_copy(update=fields)
                gone.remove(places[name])
            else:
                colour = (colours or {}).get(name) or min(PALETTE, key=uses.__getitem__)
                entries.append(LabelClass(name=name, colour=colour, key=key))
                uses[colour] += 1
        return self._from_places(entries, gone)

    def with_classes(self, changed: Iterable[LabelClass]) -> Self:
        """Replace the classes that have these names, or append them."""
        classes = {entry.name: entry for entry in (*self.classes, *changed)}
        return self.model_copy(update={"classes": tuple(classes.values())})

    def _with_deleted(self) -> list[LabelClass]:
        entries = list(self.classes)
        for place in sorted(self.deleted):
            entries.insert(place, self.deleted[place])
        return entries

    def _from_places(self, entries: Sequence[LabelClass], gone: Collection[int]) -> Self:
        places = list(enumerate(entries))
        classes = tuple(entry for place, entry in places if place not in gone)
        deleted = {place: entry for place, entry in places if place in gone}
        return self.model_copy(update={"classes": classes, "deleted": deleted})


def clean_name(name: str) -> str:
    """Without differences that cannot be seen. Case is kept: "a" and "A" may be two classes."""
    visible = _INVISIBLE.sub("", name)
    return " ".join(unicodedata.normalize("NFC", visible).split())


def completions(typed: str, names: Sequence[str]) -> list[str]:
    """The names that begin as typed, in any letter case: the very name first, then the shortest."""
    start = clean_name(typed).casefold()
    found = [name for name in names if clean_name(name).casefold().startswith(start)]
    return sorted(found, key=lambda name: (name != typed, len(clean_name(name))))


def palette_colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def read_class_names(path: Path | str) -> list[str]:
    """The classes in a text file of one name a line: labelme's labels.txt or YOLO's classes.txt."""
    names = [name for name in read_name_lines(Path(path)) if name not in (IGNORE, BACKGROUND)]
    if not names:
        raise EmbrError(f"{path} names no classes. It should hold one name a line.")
    return list(dict.fromkeys(names))


def read_name_lines(path: Path) -> list[str]:
    """Every line that is not blank, repeats included, because a position is a class's number."""
    text = read_text(path, max_megabytes=2)
    return [name for line in text.splitlines() if (name := clean_name(line))]
