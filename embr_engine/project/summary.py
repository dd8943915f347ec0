"""What a file list or a review queue needs of a document, read without touching its masks."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from embr_engine.project.document import Document, Status
from embr_engine.project.record import parse_stored


class _ObjectOutline(BaseModel):
    kind: str = "mask"
    label: str
    risk: float | None = None
    state: str = "pending"


class _DocumentOutline(BaseModel):
    version: Literal[1] = 1
    status: Status = "new"
    objects: list[_ObjectOutline] = []
    coco_id: int | None = None


@dataclass(frozen=True, slots=True)
class Summary:
    """The defaults describe a photo that has no document yet."""

    status: Status = "new"
    risk: float | None = None  # of the riskiest object
    labels: tuple[str, ...] = ()  # one for each object
    pending: bool = False  # some object still waits for its mask
    coco_id: int | None = None
    problem: str | None = None  # why the document cannot be read
    poses: int = 0  # how many of the objects are poses
    unrated: bool = False  # some fixed pose has not been compared with the candidates
    partly_estimated: bool = False  # some object has no risk, so ``risk`` does not speak for all

    @classmethod
    def of(cls, document: Document | _DocumentOutline) -> Self:
        objects = document.objects
        poses = [item for item in objects if item.kind == "pose"]
        return cls(
            document.status,
            max((item.risk for item in objects if item.risk is not None), default=None),
            tuple(item.label for item in objects),
            any(item.state == "pending" for item in objects),
            document.coco_id,
            poses=len(poses),
            unrated=any(item.state == "fixed" and item.risk is None for item in poses),
            partly_estimated=any(item.risk is None for item in objects),
        )

    @classmethod
    def parse(cls, data: bytes, path: Path) -> Self:
        return cls.of(parse_stored(_DocumentOutline, data, path))
