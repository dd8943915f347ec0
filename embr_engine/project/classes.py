"""The classes that a folder's objects may have."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, Self

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import read_text
from embr_engine.base.record import Colour, Record
from embr_engine.imaging.skeleton import Skeleton

# Okabe and Ito's colour-blind-safe set without its black, then five of Paul Tol's muted set.
PALETTE = (
    *("#e69f00", "#56b4e9", "#009e73", "#f0e442", "#0072b2", "#d55e00", "#cc79a7"),
    *("#332288", "#44aa99", "#999933", "#882255", "#aa4499"),
)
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


class ClassList(Record):
    version: Literal[1] = 1
    classes: tuple[LabelClass, ...] = ()  # the order gives the numbers in VOC and YOLO files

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

    def without(self, names: Collection[str]) -> Self:
        kept = tuple(entry for entry in self.classes if entry.name not in names)
        return self.model_copy(update={"classes": kept})

    def colour_of(self, name: str) -> str:
        """The class's colour, or the one that it would get if added now."""
        known = (entry.colour for entry in self.classes if entry.name == name)
        return next(known, palette_colour(len(self.classes)))

    def skeleton_of(self, name: str) -> Skeleton | None:
        return next((entry.skeleton for entry in self.classes if entry.name == name), None)

    def with_names(self, names: Iterable[str], colours: Mapping[str, str] | None = None) -> Self:
        """Append those that are new, each in its given colour or the palette's next."""
        known = set(self.names)
        new = [name for name in dict.fromkeys(names) if name not in known]
        added = (
            LabelClass(name=name, colour=(colours or {}).get(name) or palette_colour(index))
            for index, name in enumerate(new, len(self.classes))
        )
        return self.model_copy(update={"classes": (*self.classes, *added)})

    def with_classes(self, changed: Iterable[LabelClass]) -> Self:
        """Replace the classes that have these names, or append them."""
        classes = {entry.name: entry for entry in (*self.classes, *changed)}
        return self.model_copy(update={"classes": tuple(classes.values())})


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
