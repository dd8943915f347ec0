"""The selected object's mask and strokes as PNG files."""

from pathlib import Path

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.formats import masks
from embr_engine.imaging.hints import BACKGROUND, OBJECT
from embr_engine.imaging.image import load_image
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.document import Document
from embr_engine.project.marks import Ink, Patch
from embr_engine.project.shapes import shape_mask
from embr_engine.tasks.masks.task import hints_for


def write_mask(object_id: int, path: Path, photo: Path, document: Document) -> None:
    masks.save_mask(path, _finished_mask(document, object_id))


def write_cutout(object_id: int, path: Path, photo: Path, document: Document) -> None:
    masks.save_cutout(path, load_image(photo), _finished_mask(document, object_id))


def write_strokes(object_id: int, path: Path, photo: Path, document: Document) -> None:
    if any(item.id == object_id for item in document.shapes):
        raise EmbrError("A shape has no strokes to save.")
    if all(item.id != object_id for item in document.masks):
        raise EmbrError("This object was deleted before it could be saved.")
    masks.save_scribbles(path, hints_for(document, object_id).marks)


def _finished_mask(document: Document, object_id: int) -> np.ndarray:
    for shape in document.shapes:
        if shape.id == object_id and not (mask := shape_mask(shape, document.shape)).is_empty:
            return mask.to_array(document.shape)
    for item in document.masks:
        if item.id == object_id and item.mask is not None and item.state != "pending":
            return item.mask.to_array(document.shape)
    raise EmbrError("This object has no mask to save yet. Draw on it first.")


def read_strokes(path: Path, shape: tuple[int, int]) -> list[Patch]:
    scribbles = masks.load_scribbles(path, shape)
    values: dict[Ink, int] = {"object": OBJECT, "background": BACKGROUND}
    patches = [
        Patch(ink=ink, pixels=pixels)
        for ink, value in values.items()
        if not (pixels := PixelMask.from_array(scribbles == value)).is_empty
    ]
    if not patches:
        raise EmbrError(f"{path} holds no strokes: 1 marks the object, and 2 the background.")
    return patches


def read_mask(path: Path, shape: tuple[int, int]) -> PixelMask:
    mask = PixelMask.from_array(masks.load_mask(path, shape))
    if mask.is_empty:
        raise EmbrError(f"{path} is an empty mask.")
    return mask
