"""What a writer is given: where to write, and under which names."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from unicodedata import normalize

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, open_atomically, save_file
from embr_engine.formats.exchange import Labelled, Report
from embr_engine.formats.matching import stem_of, suffix_of
from embr_engine.formats.provenance import Header
from embr_engine.imaging.image import portable_suffix, write_portable
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.project.classes import ClassList
from embr_engine.project.objects import PoseObject

MASKS = frozenset({"mask"})
AREAS = MASKS | {"box", "oriented_box", "polygon"}
SHAPES = AREAS | {"polyline", "point"}
POSES = frozenset({"pose"})
SPLIT_LOST = "Photos whose split is not written"


@dataclass(frozen=True)
class Target:
    out: Path
    folder: Path  # of the photos
    stems: dict[str, str]  # for each photo's key, a relative path that no other photo has
    classes: ClassList  # every label is among them
    report: Report
    skeletons: dict[str, Skeleton]  # for a pose format: all the joints of each class
    splits: dict[str, str] = field(default_factory=dict)  # of each key that has one
    # Of the imports in the writer's own format, each with the keys that it spoke of.
    headers: list[tuple[Header, list[str]]] = field(default_factory=list)
    _folders: set[str] = field(default_factory=set)  # that were made
    _suffixes: dict[str, str] = field(default_factory=dict)

    def prepare(self, name: str) -> Path:
        """The path of an output file, with its folder made."""
        path = self.out / name
        if (folder := name.rpartition("/")[0]) not in self._folders:
            with naming_failures("write", path):
                path.parent.mkdir(parents=True, exist_ok=True)
            self._folders.add(folder)
        return path

    def copy_suffix(self, key: str) -> str:
        """Of the photo's copy, which keeps the name that was planned for it."""
        if key not in self._suffixes:
            self._suffixes[key] = suffix_of(key)
            with suppress(EmbrError):  # it is reported when the photo is copied
                self._suffixes[key] = portable_suffix(self.folder / key)
        return self._suffixes[key]

    def copy_photo(self, key: str, name: str) -> None:
        """As a trainer reads it. The name ends with ``copy_suffix``."""
        copy = self.prepare(name)
        with naming_failures("write", copy), open_atomically(copy) as file:
            write_portable(self.folder / key, file)

    def write_text(self, name: str, text: str) -> None:
        save_file(self.prepare(name), text.encode())


@dataclass(frozen=True)
class Writer:
    """The export hands a writer only what it ``holds``, and counts the rest.

    A shape that it does not hold comes as a mask, where it holds those and the shape has pixels.
    """

    name: str
    planned_files: Callable[[Target], list[str]]  # all that it writes, relative to ``Target.out``
    # Yields a function that writes one photo's objects.
    open: Callable[[Target], AbstractContextManager[Callable[[Labelled], None]]]
    summary: str = ""  # a few words for the window's list of formats
    format: str = ""  # its key in ``imported``, if it gives an import's records back
    holds: frozenset[str] = MASKS  # "mask", "pose" and the forms of shapes
    gives_back: frozenset[str] = frozenset()  # further ones, if they were imported in this format
    # Of "crowd", "score", "track", "attributes", "photo attributes" and "split": what is not lost.
    # With "void" it gets the objects of the class __ignore__, and with "empty" masks of no pixel.
    keeps: frozenset[str] = frozenset()
    holds_boxes_alone: bool = False  # boxes too, where the export has no outline
    needs_splits: bool = False  # photos that have none get one, by ``--val``
    is_one_file: bool = False  # so a cancelled export has written nothing
    brings_photos: bool = False  # or names their video, so that no frame needs an image file
    person: Skeleton | None = None  # it takes only human poses, and writes just these joints
    job: str = ""  # writers of one job write the same files, so that one replaces the other
    # Whether an imported file was one like its own, so that all its photos go back.
    is_own_file: Callable[[Header], bool] = lambda header: False

    def takes(self, form: str, item: object) -> bool:
        is_own = self.format in getattr(item, "imported", ())
        if self.person and isinstance(item, PoseObject):
            return item.skeleton.is_human
        return form in self.holds or (is_own and form in self.gives_back)


def distinct_stems(keys: Sequence[str]) -> dict[str, str]:
    """``a.jpg`` gives ``a``, but beside ``a.png`` it keeps its suffix, so that both are written."""
    uses = Counter(folded(stem_of(key)) for key in keys)
    stems, taken = {}, set()
    for key in keys:
        stem = wanted = stem_of(key) if uses[folded(stem_of(key))] == 1 else key
        number = 1
        while folded(stem) in taken:
            number += 1
            stem = f"{wanted}-{number}"
        taken.add(folded(stem))
        stems[key] = stem
    return stems


def folded(name: str) -> str:
    """Equal for names that are one file on Windows or macOS."""
    return normalize("NFC", name).casefold()
