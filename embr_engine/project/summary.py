"""What a file list or a review queue needs of a document, read without touching its masks."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self

from pydantic import BaseModel, Field

from embr_engine.base.record import parse_stored
from embr_engine.project.document import FORMAT_VERSION, Document, Status


class Answered(Protocol):
    @property
    def accuracy(self) -> float | None: ...

    @property
    def checked(self) -> bool: ...


def rated_accuracy(item: Answered) -> float | None:
    """What a stored answer may promise. Documents before version 4 hold unchecked accuracies."""
    return item.accuracy if item.checked else None


class _SegmentOutline(BaseModel):
    label: str


class _ObjectOutline(BaseModel):
    kind: str = "mask"
    label: str = ""
    pinned: list[_SegmentOutline] = []
    pasted: list[_SegmentOutline] = []
    risk: float | None = None
    entropy: float | None = None
    accuracy: float | None = None
    checked: bool = False
    state: str = "pending"


class _DocumentOutline(BaseModel):
    version: int = Field(default=FORMAT_VERSION, ge=1)
    status: Status = "new"
    objects: list[_ObjectOutline] = []
    coco_id: int | None = None


@dataclass(frozen=True, slots=True)
class Summary:
    """The defaults describe a photo that has no document yet."""

    status: Status = "new"
    risk: float | None = None  # of the riskiest object: 1 − its accuracy, where that is rated
    labels: tuple[str, ...] = ()  # one for each object, and each segment of a scene
    pending: bool = False  # some object still waits for its mask
    coco_id: int | None = None
    problem: str | None = None  # why the document cannot be read
    poses: int = 0  # how many of the objects are poses
    others: int = 0  # and how many are neither masks, shapes, poses nor a scene
    unrated: bool = False  # some fixed pose has not been compared with the candidates
    scene: str | None = None  # the state of the scene, if there is one
    entropy: float | None = None  # the highest of any object
    accuracy: tuple[float, str] | None = None  # the worst, with its object's kind, if all are rated
    shapes: int = 0  # how many are shapes

    @property
    def masks(self) -> int:
        """Shapes and a scene's segments count too."""
        return len(self.labels) - self.poses - self.others

    @classmethod
    def of(cls, document: Document | _DocumentOutline) -> Self:
        objects = document.objects
        poses = [item for item in objects if item.kind == "pose"]
        answered: list[Any] = [item for item in objects if item.risk is not None]
        is_pending = any(item.state == "pending" for item in objects)
        rated = [(a, item.kind) for item in answered if (a := rated_accuracy(item)) is not None]
        entropies = (item.entropy for item in answered if item.entropy is not None)
        return cls(
            document.status,
            max(map(_doubt, answered), default=None),
            tuple(label for item in objects for label in _labels(item)),
            is_pending,
            document.coco_id,
            poses=len(poses),
            others=sum(item.kind not in ("mask", "shape", "pose", "scene") for item in objects),
            unrated=any(item.state == "fixed" and item.risk is None for item in poses),
            scene=next((item.state for item in objects if item.kind == "scene"), None),
            entropy=max(entropies, default=None),
            accuracy=min(rated)
            if rated and len(rated) == len(objects) and not is_pending
            else None,
            shapes=sum(item.kind == "shape" for item in objects),
        )

    @classmethod
    def parse(cls, data: bytes, path: Path) -> Self:
        return cls.of(parse_stored(_DocumentOutline, data, path))


def _doubt(item: Any) -> float:
    accuracy = rated_accuracy(item)
    return float(item.risk if accuracy is None else 1 - accuracy)


def _labels(item: Any) -> list[str]:
    parts = [*item.pasted, *item.pinned] if item.kind == "scene" else [item]
    return [part.label for part in parts]
