"""What a file list or a review queue needs of a document, read without touching its masks."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self

from pydantic import BaseModel, Field

from embr_engine.base.record import parse_stored
from embr_engine.project.document import FORMAT_VERSION, Document, Status, holds_only_guesses

PlainValue = str | int | float | bool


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
    removed: list[_SegmentOutline] = []
    pasted: list[_SegmentOutline] = []
    risk: float | None = None
    entropy: float | None = None
    accuracy: float | None = None
    checked: bool = False
    state: str = "pending"
    source: str = "person"
    track: int | None = None
    attributes: dict[str, Any] = {}


class _PrelabelOutline(BaseModel):
    objects: int
    risk: float


class _DocumentOutline(BaseModel):
    version: int = Field(default=FORMAT_VERSION, ge=1)
    status: Status = "new"
    objects: list[_ObjectOutline] = []
    coco_id: int | None = None
    prelabel: _PrelabelOutline | None = None
    by_sample: bool = False
    split: str | None = None
    attributes: dict[str, Any] = {}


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
    accuracy: tuple[float, str] | None = None  # the worst, and its kind, if all are rated or drawn
    shapes: int = 0  # how many are shapes
    prelabelled: bool = False  # as ``Document.is_prelabelled``
    by_sample: bool = False
    split: str | None = None
    # Each distinct plain value: whether it is the photo's or an object's, its name, and itself.
    attributes: tuple[tuple[bool, str, PlainValue], ...] = ()

    @property
    def masks(self) -> int:
        """Shapes and a scene's segments count too."""
        return len(self.labels) - self.poses - self.others

    @classmethod
    def of(cls, document: Document | _DocumentOutline) -> Self:
        objects: Any = document.objects
        kinds = Counter([item.kind for item in objects])
        scene = next(item for item in objects if item.kind == "scene") if kinds["scene"] else None
        answered = [item for item in objects if item.risk is not None]
        is_pending = "pending" in [item.state for item in objects]
        rated = [(a, item.kind) for item in answered if (a := rated_accuracy(item)) is not None]
        drawn = sum(o.kind == "shape" and o.source == "person" and o.risk is None for o in objects)
        entropies = (item.entropy for item in answered if item.entropy is not None)
        risk, accuracy = max(map(_doubt, answered), default=None), min(rated, default=None)
        is_prelabelled = holds_only_guesses(document)
        if is_prelabelled and document.prelabel:
            risk, accuracy = document.prelabel.risk, (1 - document.prelabel.risk, "mask")
        labels = [item.label for item in objects]
        if scene:
            labels = [label for item in objects for label in labels_of(item)]
        return cls(
            document.status,
            risk,
            tuple(labels),
            is_pending,
            document.coco_id,
            poses=kinds["pose"],
            others=len(objects) - sum(kinds[kind] for kind in ("mask", "shape", "pose", "scene")),
            unrated=bool(kinds["pose"])
            and any(o.kind == "pose" and o.state == "fixed" and o.risk is None for o in objects),
            scene=scene.state if scene else None,
            entropy=max(entropies, default=None),
            accuracy=accuracy if len(rated) + drawn == len(objects) and not is_pending else None,
            shapes=kinds["shape"],
            prelabelled=is_prelabelled,
            by_sample=document.by_sample,
            split=document.split,
            attributes=_plain_attributes(document),
        )

    @classmethod
    def parse(cls, data: bytes, path: Path) -> Self:
        return cls.of(parse_stored(_DocumentOutline, data, path))


def _doubt(item: Any) -> float:
    accuracy = rated_accuracy(item)
    return float(item.risk if accuracy is None else 1 - accuracy)


def labels_of(item: Any) -> list[str]:
    """An object's class, or that of each of a scene's segments."""
    parts = [*item.pasted, *item.pinned] if item.kind == "scene" else [item]
    return [part.label for part in parts]


def _plain_attributes(document: Any) -> tuple[tuple[bool, str, PlainValue], ...]:
    # The type is in the key because True equals 1.
    found = {
        (owner is document, name, value, type(value)): None
        for owner in (document, *document.objects)
        if (attributes := owner.__dict__.get("attributes"))  # a scene has none
        for name, value in attributes.items()
        if isinstance(value, PlainValue)
    }
    return tuple(key[:3] for key in found)
