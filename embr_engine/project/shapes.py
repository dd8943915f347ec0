"""What a shape covers, and turning a shape into a mask object and back."""

from functools import lru_cache
from typing import Any, TypeGuard

import numpy as np

from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.polygons import DEFAULT_IOU, fill_rings, ring_area, simplified_polygons
from embr_engine.project.document import Document
from embr_engine.project.objects import (
    Box,
    MaskObject,
    NamedObject,
    Point,
    ShapeForm,
    ShapeObject,
)

MASKS_KEPT = 4096
AREA_FORMS: tuple[ShapeForm, ...] = ("box", "oriented_box", "polygon")
# These speak of one answer, and do not pass to an object of another kind.
_ANSWER_FIELDS = {"state", "risk", "cues", "entropy", "accuracy", "outline_accuracy", "checked"}


def is_plain_box(item: NamedObject) -> TypeGuard[ShapeObject]:
    return isinstance(item, ShapeObject) and item.form == "box"


def shape_rings(item: ShapeObject) -> list[np.ndarray]:
    """The N×2 vertices of each part. A box has its four corners, clockwise from the top left."""
    if item.form == "box":
        left, top, right, bottom = shape_box(item)
        return [np.array([(left, top), (right, top), (right, bottom), (left, bottom)], float)]
    return [np.array(part, float) for part in item.parts]


def shape_box(item: ShapeObject) -> Box:
    """Left, top, right and bottom, which may lie outside the photo."""
    xs, ys = zip(*(point for part in item.parts for point in part), strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def shape_area(item: ShapeObject) -> float:
    """By geometry, so parts that overlap count twice. A line or a point has none."""
    if item.form not in AREA_FORMS:
        return 0.0
    return sum(abs(ring_area(ring)) for ring in shape_rings(item))


def shape_mask(item: ShapeObject, shape: tuple[int, int]) -> PixelMask:
    """Its pixels on a photo of (height, width). A line or a point has none.

    Raises ValueError for an outline that reaches very far outside the photo.
    """
    if item.form not in AREA_FORMS:
        return PixelMask()
    return _filled(item.parts if item.form != "box" else (as_points(*shape_rings(item)),), shape)


@lru_cache(maxsize=MASKS_KEPT)  # a scene asks for every polygon's mask at each edit
def _filled(parts: tuple[tuple[Point, ...], ...], shape: tuple[int, int]) -> PixelMask:
    return fill_rings([np.array(part, float) for part in parts], shape)


def outlined_masks(document: Document) -> list[MaskObject]:
    """The masks, with each polygon as the mask that it outlines, from back to front.

    This is what training and evaluation take for true. A box says nothing of its object's outline.
    """
    return [
        item if isinstance(item, MaskObject) else as_mask_object(item, document.shape)
        for item in document.objects
        if isinstance(item, MaskObject)
        or (isinstance(item, ShapeObject) and item.form == "polygon")
    ]


def with_polygons_as_masks(document: Document) -> Document:
    """For reading only: it must not be stored."""
    masks = {item.id: item for item in outlined_masks(document)}
    objects = tuple(masks.get(item.id, item) for item in document.objects)
    return document.model_copy(update={"objects": objects, "by_sample": document.by_sample})


def shared_fields(item: NamedObject) -> dict[str, Any]:
    """Its id, class, attributes and all else that it keeps when it becomes another kind."""
    return {name: getattr(item, name) for name in NamedObject.model_fields.keys() - _ANSWER_FIELDS}


def as_mask_object(item: ShapeObject, shape: tuple[int, int]) -> MaskObject:
    """The pixels that the shape covers, as a mask that strokes can refine."""
    mask = shape_mask(item, shape)
    return MaskObject(**shared_fields(item), start=mask, mask=mask, state="fixed")


def as_shape_object(item: NamedObject, form: ShapeForm, parts: Any) -> ShapeObject:
    """``parts`` are N×2 arrays, or sequences of points."""
    return ShapeObject(**shared_fields(item), form=form, parts=tuple(map(as_points, parts)))


def as_polygon_object(item: MaskObject, min_iou: float = DEFAULT_IOU) -> ShapeObject | None:
    """The mask's simplified outline, unless it has no pixels."""
    parts, _ = simplified_polygons(item.mask or PixelMask(), min_iou)
    return as_shape_object(item, "polygon", parts) if parts else None


def as_points(points: Any) -> tuple[Point, ...]:
    return tuple((x, y) for x, y in np.asarray(points, float).tolist())
