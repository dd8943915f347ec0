"""What a writer is given: where to write, and under which names."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from embr_engine.base.files import naming_failures, save_file
from embr_engine.formats.exchange import Labelled, Report
from embr_engine.formats.matching import stem_of
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.project.classes import ClassList


@dataclass(frozen=True)
class Target:
    out: Path
    folder: Path  # of the photos
    stems: dict[str, str]  # for each photo's key, a relative path that no other photo has
    coco_ids: dict[str, int | None]
    classes: ClassList  # every label is among them
    report: Report
    skeletons: dict[str, Skeleton]  # for a pose format: all the joints of each class

    def prepare(self, name: str) -> Path:
        """The path of an output file, with its folder made."""
        path = self.out / name
        with naming_failures("write", path):
            path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def write_text(self, name: str, text: str) -> None:
        save_file(self.prepare(name), text.encode())


@dataclass(frozen=True)
class Writer:
    name: str
    planned_files: Callable[[Target], list[str]]  # all that it writes, relative to ``Target.out``
    # Yields a function that writes one photo's objects.
    open: Callable[[Target], AbstractContextManager[Callable[[Labelled], None]]]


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
