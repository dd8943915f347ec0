"""What a reader is given: the files to import and the photos that they may describe."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from embr_engine.base.wording import counted, first_few
from embr_engine.formats.exchange import Labelled, Report
from embr_engine.formats.matching import PhotoIndex, stem_of
from embr_engine.imaging.image import image_size
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.project.classes import LabelClass, palette_colour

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

    def name_of(self, path: Path) -> str:
        """The name by which a file pairs with its photo."""
        return stem_of(path.relative_to(self.root).as_posix())

    def shape_of(
        self, key: str, stated: tuple[int | None, int | None] = (None, None)
    ) -> tuple[int, int]:
        """The photo's (height, width). Raises ValueError if the file states another."""
        width, height = image_size(self.photos.folder / key)
        if all(stated) and stated != (height, width):
            turned = ", so they ignore its EXIF rotation" if stated == (width, height) else ""
            raise ValueError(
                f"the labels were made at {stated[1]}×{stated[0]}, "
                f"but {key} is {width}×{height}{turned}"
            )
        return height, width

    def declare(
        self, names: Sequence[str], origin: Path | str, skeleton: Skeleton | None = None
    ) -> None:
        self.report.notes[f"Class names taken from {origin}"] = len(names)
        self.classes += [
            LabelClass(name=name, colour=palette_colour(0), skeleton=skeleton) for name in names
        ]

    def pair(
        self, origin: Path, names: Sequence[str], items: Sequence[Item]
    ) -> Iterator[tuple[str, Item]]:
        """Each item with the key of the photo that it names. The others become problems."""
        missing = []
        for name, item, match in zip(names, items, self.photos.find_all(names), strict=True):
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

    def file_nearby(self, names: Sequence[str]) -> Path | None:
        """The nearest file of one of these names, from the labels up to two folders above root."""
        within = [folder for folder in self.files[0].parents if folder.is_relative_to(self.root)]
        paths = (folder / name for folder in (*within, *self.root.parents[:2]) for name in names)
        return next((path for path in paths if path.is_file()), None)
