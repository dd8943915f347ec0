"""What a file list or a review queue needs of a document, read without touching its masks."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field

from embr_engine.project.document import FORMAT_VERSION, Document, Status
from embr_engine.project.header import expected_error
from embr_engine.project.record import parse_stored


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
    risk: float | None = None  # of the riskiest object: 1 − its accuracy, where that is known
    labels: tuple[str, ...] = ()  # one for each object, and each segment of a scene
    pending: bool = False  # some object still waits for its mask
    coco_id: int | None = None
    problem: str | None = None  # why the document cannot be read
    poses: int = 0  # how many of the objects are poses
    unrated: bool = False  # some fixed pose has not been compared with the candidates
    partly_estimated: bool = False  # some object has no risk, so ``risk`` does not speak for all
    scene: str | None = None  # the state of the scene, if there is one
    entropy: float | None = None  # the highest of any object
    accuracy: tuple[float, str] | None = None  # of the riskiest object, with its kind

    @classmethod
    def of(cls, document: Document | _DocumentOutline) -> Self:
        objects = document.objects
        poses = [item for item in objects if item.kind == "pose"]
        rated: list[Any] = [item for item in objects if item.risk is not None]
        errors = [expected_error(item.risk, item.accuracy) or 0.0 for item in rated]
        riskiest = rated[errors.index(max(errors))] if rated else None
        is_calibrated = riskiest and riskiest.accuracy is not None
        return cls(
            document.status,
            max(errors, default=None),
            tuple(label for item in objects for label in _labels(item)),
            any(item.state == "pending" for item in objects),
            document.coco_id,
            poses=len(poses),
            unrated=any(item.state == "fixed" and item.risk is None for item in poses),
            partly_estimated=any(item.risk is None for item in objects),
            scene=next((item.state for item in objects if item.kind == "scene"), None),
            entropy=max((item.entropy for item in rated if item.entropy is not None), default=None),
            accuracy=(riskiest.accuracy, riskiest.kind) if riskiest and is_calibrated else None,
        )

    @classmethod
    def parse(cls, data: bytes, path: Path) -> Self:
        return cls.of(parse_stored(_DocumentOutline, data, path))


def _labels(item: Any) -> list[str]:
    parts = [*item.pasted, *item.pinned] if item.kind == "scene" else [item]
    return [part.label for part in parts]
