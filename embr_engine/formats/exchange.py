"""What the readers and writers of all outside formats have in common."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import UnwritableError
from embr_engine.base.progress import Progress
from embr_engine.base.record import first_fault
from embr_engine.base.wording import counted
from embr_engine.formats.labelme_pixels import FORMAT as LABELME
from embr_engine.formats.labelme_pixels import draw_figures
from embr_engine.formats.provenance import Header
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.polygons import check_outline
from embr_engine.project.classes import BACKGROUND, palette_colour
from embr_engine.project.document import Document
from embr_engine.project.objects import (
    Attributes,
    MaskObject,
    NamedObject,
    PoseObject,
    ShapeForm,
    ShapeObject,
)
from embr_engine.project.opening import open_folder
from embr_engine.project.scenes import shown_segments
from embr_engine.project.shapes import shape_mask, shared_fields
from embr_engine.project.store import Store

MAX_OBJECTS = 10_000  # on one photo
MAX_REMARKS = 20
CONTENT_ERRORS = (ValueError, OverflowError, MemoryError)  # what a reader raises for a faulty file


class WriteError(EmbrError):
    def __init__(self, message: str, errno: int | None) -> None:
        super().__init__(message)
        self.errno = errno


class DegenerateError(ValueError):
    """A shape has no extent, as a stray click leaves it. The rest of its file is sound."""


def mask_object(label: str, mask: PixelMask, crowd: bool = False, **fields: Any) -> MaskObject:
    """For a reader. The importer gives each object its id, colour and source."""
    fields |= {"label": label, "crowd": crowd, "start": mask, "mask": mask, "state": "fixed"}
    return MaskObject(id=0, colour=palette_colour(0), **fields)


def shape_object(
    label: str, form: ShapeForm, parts: Iterable[Any], shape: tuple[int, int], **fields: Any
) -> ShapeObject:
    """For a reader, from N×2 points for each part, on a photo of (height, width)."""
    rings = tuple(ring.tolist() for ring in sound_parts(form, parts, shape))
    return ShapeObject(
        id=0, colour=palette_colour(0), label=label, form=form, parts=rings, **fields
    )


def sound_parts(form: ShapeForm, parts: Iterable[Any], shape: tuple[int, int]) -> list[np.ndarray]:
    """The parts as a shape holds them.

    A box is any two opposite corners. Parts of a polygon that have no area are dropped.
    Raises DegenerateError if nothing is left, and ValueError for points far outside the photo.
    """
    rings = [np.asarray(part, float).reshape(-1, 2) for part in parts]
    points = np.concatenate(rings) if rings else np.zeros((0, 2))
    if not len(points):
        raise DegenerateError("it has no points")
    check_outline(points, shape)
    if form == "box":
        rings = [np.array([points.min(axis=0), points.max(axis=0)])]
        if not np.ptp(points, axis=0).all():
            raise DegenerateError("the box has no area")
    elif form == "polyline" and not np.ptp(points, axis=0).any():
        raise DegenerateError("the line has no length")
    elif form in ("polygon", "oriented_box") and not (rings := list(filter(has_area, rings))):
        raise DegenerateError(f"its {counted(len(points), 'point')} enclose no area")
    return rings


def has_area(ring: np.ndarray) -> bool:
    """False if all N×2 points lie on one line. A figure of eight has area, whatever its sum."""
    if len(ring) < 3:
        return False
    (x0, y0), (x1, y1), (x2, y2) = ring[:3].tolist()
    if abs((x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)) > 1e-6:  # nearly every ring
        return True
    offsets = (ring - ring[0]) @ (1, 1j)
    longest = offsets[np.abs(offsets).argmax()]
    return bool(np.abs((offsets * longest.conjugate()).imag).max() > 1e-9)


def has_pixels(item: NamedObject) -> bool:
    """Whether it says which pixels are its object's. A box or line does so only in labelme."""
    if isinstance(item, ShapeObject):
        is_drawn = LABELME in item.imported and item.form != "point"
        return is_drawn or item.form in ("polygon", "oriented_box")
    return isinstance(item, MaskObject) and item.mask is not None


def is_hole(item: object) -> bool:
    """labelme's users cut holes by drawing the background over an object."""
    return isinstance(item, NamedObject) and item.label == BACKGROUND and LABELME in item.imported


def pixels_of(item: NamedObject, shape: tuple[int, int]) -> PixelMask:
    """Empty unless it ``has_pixels``. labelme's shapes are drawn as labelme draws them."""
    if isinstance(item, ShapeObject) and has_pixels(item):
        if LABELME in item.imported:
            return draw_figures([(item.form, part, None) for part in item.parts], shape)
        return shape_mask(item, shape)
    return (isinstance(item, MaskObject) and item.mask) or PixelMask()


def as_pixels(item: NamedObject, shape: tuple[int, int]) -> MaskObject:
    if isinstance(item, MaskObject):
        return item
    mask = pixels_of(item, shape) if has_pixels(item) else None
    return MaskObject(**shared_fields(item), start=mask, mask=mask, state="fixed")


@dataclass(frozen=True)
class Labelled:
    """One photo as a reader gives it and a writer gets it."""

    key: str
    shape: tuple[int, int]
    objects: Sequence[NamedObject]  # masks, shapes and poses, from back to front
    coco_id: int | None = None
    void: PixelMask | None = None  # pixels that nobody judged; an import makes them background
    split: str | None = None
    attributes: Attributes = field(default_factory=dict)
    imported: Mapping[str, str] = field(default_factory=dict)  # see ``provenance.keeping``
    header: Header | None = None  # of its file, which many photos share
    attachment: Header | None = None  # a record of this photo that is too large for its document

    @property
    def instances(self) -> list[MaskObject]:
        return [as_pixels(item, self.shape) for item in self.objects if item.kind != "pose"]

    @property
    def poses(self) -> list[PoseObject]:
        return [item for item in self.objects if isinstance(item, PoseObject)]

    def masks(self) -> list[tuple[NamedObject, PixelMask]]:
        """The objects that cover some pixel."""
        return self._masks

    @cached_property
    def _masks(self) -> list[tuple[NamedObject, PixelMask]]:
        return [(item, mask) for item in self.objects if (mask := pixels_of(item, self.shape)).area]


@dataclass
class Report:
    """What an import or export did. All its text may hold users' names: never show it as markup."""

    action: str  # "Imported" or "Exported"
    format_name: str = ""
    photos: int = 0
    objects: int = 0
    poses: int = 0  # how many of the objects are poses
    notes: Counter[str] = field(default_factory=Counter)  # what was lost or assumed, and how often
    problems: list[str] = field(default_factory=list)  # each file that failed or was skipped
    skipped: int = 0  # photos that an import left alone because they have other work
    held_back: Counter[str] = field(default_factory=Counter)  # an export's photos, by the reason
    advice: str = ""  # what to do about those
    remarks: list[str] = field(default_factory=list)  # about single files, none of which failed
    cancelled: bool = False
    stopped: bool = False  # by a disk that takes no more
    ious: list[float] = field(default_factory=list)  # of each object, written against stored
    worst: tuple[float, str] = (1.0, "")
    _failed_writes: dict[int | None, tuple[int, str, int]] = field(default_factory=dict)

    def measure(self, iou: float, label: str, key: str) -> None:
        self.ious.append(iou)
        self.worst = min(self.worst, (iou, f"{label} in {key}"))

    def lines(self) -> list[str]:
        """The outcome in words, without the problems."""
        noun = "pose" if 0 < self.poses == self.objects else "object"
        end = ", then was cancelled" if self.cancelled else ", then stopped" if self.stopped else ""
        lines = [
            f"{self.action} {counted(self.objects, noun)} on {counted(self.photos, 'photo')} "
            f"({self.format_name}){end}."
        ]
        if self.ious and not self.problems:  # it would say nothing of what failed
            lowest, where = self.worst
            mean = sum(self.ious) / len(self.ious)
            lines.append(
                f"IoU with the stored masks: mean {mean:.4f}, lowest {lowest:.4f}"
                + (f" ({where})." if where else ".")
            )
        notes = [f"{note}: {count:,}." for note, count in self.notes.items() if count]
        return [*lines, *self.held_back_lines(), *notes, *self.remark_lines()]

    def held_back_lines(self) -> list[str]:
        lines = [f"Photos held back {why}: {count:,}." for why, count in self.held_back.items()]
        return [*lines, self.advice] if self.advice else lines

    def remark_lines(self) -> list[str]:
        problems = set(self.problems)  # a damaged photo with labels is among both
        remarks = [remark for remark in self.remarks if remark not in problems]
        more = len(remarks) - MAX_REMARKS
        return remarks[:MAX_REMARKS] + [f"And {more:,} more of the kind."] * (more > 0)

    def stop(self, error: UnwritableError) -> None:
        self.problems.append(str(error))
        self.stopped = True

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """A failure in the block is listed, and the batch goes on, unless no write can succeed."""
        try:
            yield
        except UnwritableError:
            raise
        except WriteError as error:
            new = len(self.problems), str(error), 0
            place, text, more = self._failed_writes.setdefault(error.errno, new)
            self._failed_writes[error.errno] = place, text, more + 1
            if more:
                self.problems[place] = f"{text} The same happened to {counted(more, 'more photo')}."
            else:
                self.problems.append(text)
        except EmbrError as error:
            self.problems.append(str(error))


def survey_photos(store: Store, report: Report, progress: Progress) -> list[str]:
    """The keys of the folder's photos, with their labels brought up to date. Lists unreadable ones.

    Labels follow renamed photos, and those of earlier versions are tied to their photos' content.
    """
    folder = open_folder(store)
    keys, changes = folder.keys, folder.changes
    report.problems += folder.problems
    report.remarks += folder.remarks + changes.lines()
    for done, key in enumerate(changes.unstamped):
        progress(done, len(changes.unstamped))
        store.add_stamp(key)
    for key in keys:
        try:
            store.facts.size(store.photo_path(key))
        except EmbrError as error:
            report.remarks.append(str(error))
    return keys


@contextmanager
def writing() -> Iterator[None]:
    """Marks the block's failed writes, so that a report lists those of one cause as one."""
    try:
        yield
    except EmbrError as error:
        if isinstance(error, UnwritableError) or not isinstance(error.__cause__, OSError):
            raise
        raise WriteError(str(error), error.__cause__.errno) from error


def check_object_count(count: int) -> None:
    if count > MAX_OBJECTS:
        raise ValueError(f"{count:,} objects on one photo are past the limit of {MAX_OBJECTS:,}")


@contextmanager
def blaming(origin: Path | str) -> Iterator[None]:
    """Name the file, or the place in it, whose content made the block fail."""
    try:
        yield
    except EmbrError:
        raise
    except CONTENT_ERRORS as error:
        raise blamed(origin, error) from error


def blamed(origin: Path | str, error: Exception) -> EmbrError:
    if isinstance(error, EmbrError):
        return error
    if isinstance(error, MemoryError):
        return EmbrError(f"{origin}: there is not enough memory to read it.")
    cause = first_fault(error) if isinstance(error, ValidationError) else error
    return EmbrError(f"{origin}: {cause}.")


def as_score(value: Any) -> float | None:
    """A finite number, which some tools write as text, or else None."""
    with suppress(TypeError, ValueError, OverflowError):
        if math.isfinite(number := float(value)) and not isinstance(value, bool):
            return number
    return None


def plain_numbers(numbers: Any) -> Any:
    """Nested lists for JSON, in which 88.0 is 88."""
    if isinstance(numbers, np.ndarray):
        if numbers.ndim == 1 and numbers.dtype.kind == "f":
            return [int(each) if each.is_integer() else each for each in numbers.tolist()]
        numbers = numbers.tolist()
    if isinstance(numbers, list | tuple):
        return [plain_numbers(each) for each in numbers]
    return int(numbers) if float(numbers).is_integer() else float(numbers)


def instances_of(document: Document) -> list[MaskObject]:
    """The photo's masks from back to front: the scene's segments, then masks and outlines."""
    found = [mask_object(segment.label, mask) for segment, mask in shown_segments(document)]
    for item in document.objects:
        if isinstance(item, MaskObject):
            found.append(item)
        elif isinstance(item, ShapeObject) and has_pixels(item):
            found.append(as_pixels(item, document.shape))
    return found


def label_map_of(document: Document, classes: list[str]) -> np.ndarray:
    """H×W uint8, in which n is ``classes[n - 1]``."""
    labels = np.zeros(document.shape, np.uint8)
    for item in instances_of(document):
        if item.mask:
            labels[item.mask.window][item.mask.crop()] = classes.index(item.label) + 1
    return labels
