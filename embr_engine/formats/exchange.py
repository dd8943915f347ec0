"""What the readers and writers of all outside formats have in common."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import UnwritableError, naming_failures, parse_json, read_bounded
from embr_engine.base.progress import Progress
from embr_engine.base.record import first_fault
from embr_engine.base.wording import counted
from embr_engine.imaging.image import image_size
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.document import Document
from embr_engine.project.objects import PoseObject
from embr_engine.project.opening import open_folder
from embr_engine.project.scenes import shown_segments
from embr_engine.project.store import Store

MAX_JSON_MEGABYTES = 600  # COCO's own training file has about 450
MAX_OBJECTS = 10_000  # on one photo
MAX_REMARKS = 20


class WriteError(EmbrError):
    def __init__(self, message: str, errno: int | None) -> None:
        super().__init__(message)
        self.errno = errno


@dataclass(frozen=True)
class Instance:
    """An object as outside formats know it: a mask, or only a box to start from."""

    label: str
    mask: PixelMask | None
    crowd: bool = False
    box: tuple[int, int, int, int] | None = None
    score: float | None = None  # from 0 to 1, of a machine label that nobody has reviewed

    @property
    def is_empty(self) -> bool:
        return self.box is None if self.mask is None else self.mask.is_empty


@dataclass(frozen=True)
class Labelled:
    """One photo's objects, from back to front."""

    key: str
    shape: tuple[int, int]
    instances: Sequence[Instance]
    coco_id: int | None = None
    poses: Sequence[PoseObject] = ()
    void: PixelMask | None = None  # pixels that nobody judged; an import makes them background
    pose_scores: Mapping[int, float | None] = field(default_factory=dict)  # by the pose's id

    def masks(self) -> list[tuple[Instance, PixelMask]]:
        """The objects that cover some pixel."""
        return [(item, item.mask) for item in self.instances if item.mask and item.mask.area]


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
            image_size(store.photo_path(key))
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
    except ValidationError as error:
        raise EmbrError(f"{origin}: {first_fault(error)}.") from error
    except (ValueError, OverflowError) as error:
        raise EmbrError(f"{origin}: {error}.") from error
    except MemoryError as error:
        raise EmbrError(f"{origin}: there is not enough memory to read it.") from error


def read_json(
    path: Path, required: Iterable[str], object_hook: Callable[[dict], Any] | None = None
) -> dict[str, Any]:
    """A JSON object. One that cannot have the ``required`` keys is refused before it is parsed."""
    with blaming(path), naming_failures("read", path):
        data = read_bounded(path, MAX_JSON_MEGABYTES)
        text = data.decode(json.detect_encoding(data))
        del data
        for key in required:
            if f'"{key}"' not in text:
                raise ValueError(f'it is damaged or of another kind, for it has no "{key}"')
        try:
            content = parse_json(text, object_hook)
        except ValueError as error:
            raise ValueError(f"its JSON is damaged or cut short ({error})") from error
        if not isinstance(content, dict):
            raise ValueError("it should hold one JSON object")
        return content


def instances_of(document: Document) -> list[Instance]:
    """The photo's objects from back to front: the scene's segments, and then the masks."""
    return [
        *(Instance(segment.label, mask) for segment, mask in shown_segments(document)),
        *(Instance(item.label, item.mask, item.crowd) for item in document.masks),
    ]


def label_map_of(document: Document, classes: list[str]) -> np.ndarray:
    """H×W uint8, in which n is ``classes[n - 1]``."""
    labels = np.zeros(document.shape, np.uint8)
    for item in instances_of(document):
        if item.mask:
            labels[item.mask.window][item.mask.crop()] = classes.index(item.label) + 1
    return labels
