"""What the readers and writers of all outside formats have in common."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from embr_engine.errors import EmbrError
from embr_engine.files import naming_failures, parse_json, read_bounded
from embr_engine.project.pixel_mask import PixelMask
from embr_engine.project.pose_object import PoseObject
from embr_engine.project.record import first_fault

LARGEST_JSON_MEGABYTES = 600  # COCO's own training file has about 450
MOST_OBJECTS = 10_000  # on one photo


@dataclass(frozen=True)
class Instance:
    """An object as outside formats know it: a mask, or only a box to start from."""

    label: str
    mask: PixelMask | None
    crowd: bool = False
    box: tuple[int, int, int, int] | None = None


@dataclass(frozen=True)
class Labelled:
    """One photo's objects, from back to front."""

    key: str
    shape: tuple[int, int]
    instances: Sequence[Instance]
    coco_id: int | None = None
    poses: Sequence[PoseObject] = ()
    void: PixelMask | None = None  # pixels that nobody judged; an import makes them background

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
    cancelled: bool = False
    ious: list[float] = field(default_factory=list)  # of each object, written against stored
    worst: tuple[float, str] = (1.0, "")

    def measure(self, iou: float, label: str, key: str) -> None:
        self.ious.append(iou)
        self.worst = min(self.worst, (iou, f"{label} in {key}"))

    def lines(self) -> list[str]:
        """The outcome in words, without the problems."""
        noun = "pose" if 0 < self.poses == self.objects else "object"
        lines = [
            f"{self.action} {counted(self.objects, noun)} on {counted(self.photos, 'photo')} "
            f"({self.format_name}){', then was cancelled' if self.cancelled else ''}."
        ]
        if self.ious:
            lowest, where = self.worst
            mean = sum(self.ious) / len(self.ious)
            lines.append(
                f"IoU with the stored masks: mean {mean:.4f}, lowest {lowest:.4f}"
                + (f" ({where})." if where else ".")
            )
        return lines + [f"{note}: {count:,}." for note, count in self.notes.items() if count]

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """A failure in the block is listed, and the batch goes on."""
        try:
            yield
        except EmbrError as error:
            self.problems.append(str(error))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(names: Sequence[str], shown: int = 10) -> str:
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + more


def check_object_count(count: int) -> None:
    if count > MOST_OBJECTS:
        raise ValueError(f"{count:,} objects on one photo are past the limit of {MOST_OBJECTS:,}")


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
        data = read_bounded(path, LARGEST_JSON_MEGABYTES)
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
