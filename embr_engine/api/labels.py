"""One photo's labels as arrays."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from embr_engine.formats.exchange import blaming, has_pixels, mask_object, pixels_of
from embr_engine.imaging.image import load_image
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.audit import box_of
from embr_engine.project.classes import IGNORE
from embr_engine.project.document import Document
from embr_engine.project.objects import Box, MaskObject, NamedObject, PoseObject, ShapeObject
from embr_engine.project.scenes import shown_segments
from embr_engine.project.shapes import shape_box, shape_rings
from embr_engine.project.summary import Summary, rated_accuracy


@dataclass(frozen=True, kw_only=True, eq=False)
class Annotation:
    """An object. Its mask is drawn when asked for, so that a crowded photo takes little memory."""

    id: int
    label: str
    kind: str  # "mask", "pose", or the form of a shape
    box: Box | None
    source: str
    reviewed: bool
    score: float | None
    risk: float | None
    track: int | None
    crowd: bool = field(repr=False)
    attributes: dict[str, Any] = field(repr=False)
    parts: list[np.ndarray] = field(repr=False)
    joints: tuple[str, ...] = field(repr=False)
    keypoints: np.ndarray | None = field(repr=False)
    _pixels: PixelMask | None = field(repr=False)
    _shape: tuple[int, int] = field(repr=False)

    @property
    def mask(self) -> np.ndarray | None:
        return None if self._pixels is None else self._pixels.to_array(self._shape)


@dataclass(frozen=True, kw_only=True, eq=False)
class LabelledPhoto:
    name: str
    path: Path = field(repr=False)
    shape: tuple[int, int]
    status: str
    risk: float | None
    split: str | None
    attributes: dict[str, Any] = field(repr=False)
    objects: list[Annotation]

    @classmethod
    def of(cls, name: str, path: Path, document: Document) -> Self:
        with blaming(name):
            objects = _annotations(document)
        accuracy = Summary.of(document).accuracy
        return cls(
            name=name,
            path=path,
            shape=document.shape,
            status=document.status,
            risk=None if accuracy is None else 1 - accuracy[0],
            split=document.split,
            attributes=dict(document.attributes),
            objects=objects,
        )

    def image(self) -> np.ndarray:
        return load_image(self.path)

    def instances(self) -> np.ndarray:
        """H×W int32, in which n is ``objects[n - 1]``. A later object covers an earlier one."""
        numbers = np.zeros(self.shape, np.int32)
        for number, item in enumerate(self.objects, 1):
            if (pixels := item._pixels) and item.label != IGNORE:
                numbers[pixels.window][pixels.crop()] = number
        return numbers


def _annotations(document: Document) -> list[Annotation]:
    if any(item.state == "pending" and _is_drawn_on(item) for item in document.objects):
        raise ValueError("its last edit was never solved. Open it in the window once")
    unreviewed = {item.id for item in document.unreviewed}
    items = [item for item in document.objects if isinstance(item, NamedObject)]
    if scene := document.scene:
        segments = (
            mask_object(
                part.label,
                mask,
                score=part.score,
                source="person" if part in scene.pinned else scene.source,
            ).model_copy(update={"id": scene.id})
            for part, mask in shown_segments(document)
        )
        items = [*segments, *items]
    return [_annotation(item, document.shape, item.id not in unreviewed) for item in items]


def _is_drawn_on(item: object) -> bool:
    return isinstance(item, MaskObject) and bool(item.marks)


def _annotation(item: NamedObject, shape: tuple[int, int], is_reviewed: bool) -> Annotation:
    pixels = pixels_of(item, shape) if has_pixels(item) else None
    pose = item if isinstance(item, PoseObject) else None
    accuracy = rated_accuracy(item)
    return Annotation(
        id=item.id,
        label=item.label,
        kind=item.form if isinstance(item, ShapeObject) else item.kind,
        box=_box(item, shape),
        source=item.source,
        reviewed=is_reviewed or item.source != "model",
        score=item.score,
        risk=None if accuracy is None else 1 - accuracy,
        track=item.track,
        crowd=item.crowd,
        attributes=dict(item.attributes),
        parts=shape_rings(item) if isinstance(item, ShapeObject) else [],
        joints=pose.skeleton.joints if pose else (),
        keypoints=pose.keypoints() if pose else None,
        _pixels=pose.outline if pose else pixels,
        _shape=shape,
    )


def _box(item: NamedObject, shape: tuple[int, int]) -> Box | None:
    if isinstance(item, ShapeObject):
        return shape_box(item)
    if isinstance(item, PoseObject):
        return item.extent(shape) if item.labelled else item.box
    if isinstance(item, MaskObject):
        return box_of(item.mask) if item.mask and not item.mask.is_empty else item.box
    return None
