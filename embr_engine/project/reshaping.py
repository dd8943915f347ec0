"""Edits of whole masks and shapes: split, merge, move, copy, and from a box to a mask's hints."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from embr_engine.base.errors import EmbrError
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.polygons import fill_rings, polygons_through, simplified_polygons
from embr_engine.imaging.resample import cells_at_centres
from embr_engine.project.document import Document
from embr_engine.project.marks import Polygon, Stroke
from embr_engine.project.objects import Box, MaskObject, Point, ShapeObject
from embr_engine.project.shapes import (
    AREA_FORMS,
    as_mask_object,
    as_points,
    as_shape_object,
    shape_box,
    shape_mask,
    shape_rings,
    shared_fields,
)

Region = MaskObject | ShapeObject
Shape = tuple[int, int]

KEPT_IOU = 0.95
MIN_PIECE = 0.005  # of an object: a stroke that shaves off less does not split it
MAX_SHORTFALL = 0.25  # of a stroke's length: it may end this far short of the object's edge
SKETCH_PIXELS = 100_000
EDITING_IOU = 0.995  # of an outline that is traced again after an edit
PROMPT_RADIUS = 1.5  # of the stroke that a point or a line becomes


def region_box(item: Region) -> Box | None:
    if isinstance(item, ShapeObject):
        return shape_box(item)
    if (mask := item.mask) is None or mask.is_empty:
        return None
    return mask.left, mask.top, mask.left + mask.width, mask.top + mask.height


def region_mask(item: Region, shape: Shape) -> PixelMask:
    return shape_mask(item, shape) if isinstance(item, ShapeObject) else item.mask or PixelMask()


def with_fixed_mask(item: Region, mask: PixelMask) -> MaskObject:
    """With these pixels in place of its hints and cards. Strokes go on from them."""
    return MaskObject(**shared_fields(item), start=mask, mask=mask, state="fixed")


def as_hinted_mask(item: ShapeObject, shape: Shape) -> MaskObject | None:
    """A polygon's own pixels. Any other shape becomes a hint, from which a mask is to be solved.

    None for a shape that is not on the photo.
    """
    left, top, right, bottom = shape_box(item)
    height, width = shape
    if right < 0 or bottom < 0 or left >= width or top >= height:
        return None
    if item.form == "polygon":
        filled = as_mask_object(item, shape)
        return filled if filled.mask and not filled.mask.is_empty else None
    fields = shared_fields(item)
    points = as_points(shape_rings(item)[0].clip(-1e6, 1e6))
    if item.form not in AREA_FORMS:
        stroke = Stroke(ink="object", points=points, radius=PROMPT_RADIUS)
        return MaskObject(**fields, marks=(stroke,))
    left, top = max(math.floor(left), 0), max(math.floor(top), 0)
    right, bottom = min(math.ceil(right), width), min(math.ceil(bottom), height)
    if left >= right or top >= bottom:
        return None
    if item.form == "box":
        return MaskObject(**fields, box=(left, top, right, bottom))
    # All between the photo's rim and the oriented box is out.
    rim = (-2, -2), (width + 2, -2), (width + 2, height + 2), (-2, height + 2), (-2, -2)
    around = Polygon(ink="exact_out", points=(*rim, *points, points[0]))
    return MaskObject(**fields, box=(left, top, right, bottom), marks=(around,))


def as_box_object(item: Region) -> ShapeObject | None:
    box = region_box(item)
    is_box = box and box[0] < box[2] and box[1] < box[3]
    return as_shape_object(item, "box", [np.reshape(box, (2, 2))]) if box and is_box else None


def with_replaced(document: Document, changes: Mapping[int, Sequence[Any]]) -> Document:
    """Each of these objects gives its place to any number of others."""
    objects = tuple(new for item in document.objects for new in changes.get(item.id, (item,)))
    return document.model_copy(update={"objects": objects})


def as_new_object(item: Region, object_id: int) -> Region:
    """A person's, with this one's class and attributes, but not its place in a file or a track."""
    return item.model_copy(
        update={"id": object_id, "imported": {}, "track": None, "source": "person"}
    )


def as_pieces(item: Region, masks: Sequence[PixelMask], next_id: int) -> list[Region]:
    """An object of the same sort for each mask. The largest stays the object that it was."""
    pieces = [_like(item, mask) for mask in sorted(masks, key=lambda mask: -mask.area)]
    return pieces[:1] + [as_new_object(each, n) for n, each in enumerate(pieces[1:], next_id)]


def split_mask(mask: PixelMask, stroke: Sequence[Point]) -> list[PixelMask]:
    """The pieces that a stroke cuts it into, which share out all its pixels. Empty if uncut."""
    from scipy import ndimage

    if mask.is_empty or len(set(stroke)) < 2:
        return []
    crop, line = mask.crop(), np.subtract(stroke, (mask.left, mask.top))
    least = max(MIN_PIECE * mask.area, 1)

    def seeds_among(labels: np.ndarray, numbers: np.ndarray) -> np.ndarray | None:
        sizes = np.bincount(labels[crop], minlength=labels.max() + 1)
        numbers = numbers[(numbers > 0) & (sizes[numbers] >= least)]
        return np.where(np.isin(labels, numbers) & crop, labels, 0) if len(numbers) > 1 else None

    cut = _drawn(line, crop.shape)
    labels, _ = ndimage.label(crop & ~cut)
    seeds = seeds_among(labels, np.unique(labels[ndimage.binary_dilation(cut & crop)]))
    if seeds is None and cut.any():  # it stops a little short, or passes between separate pieces
        longer = _drawn(_lengthened(line, sum(crop.shape)), crop.shape)
        if np.count_nonzero(longer & crop & ~cut) <= MAX_SHORTFALL * np.count_nonzero(cut):
            labels, count = ndimage.label(~longer)
            seeds = seeds_among(labels, np.arange(count + 1))
    if seeds is None:
        return []
    # The cut's own pixels, and pieces that it never met, go to the nearest: roughly will do.
    step = math.ceil(math.sqrt(mask.area / SKETCH_PIXELS))
    sketch, (rows, columns) = seeds[::step, ::step], np.nonzero(crop & (seeds == 0))
    nearest = ndimage.distance_transform_edt(sketch == 0, None, False, return_indices=True)
    seeds[rows, columns] = sketch[tuple(nearest[:, rows // step, columns // step])]
    numbers = np.flatnonzero(np.bincount(seeds[crop])[1:]) + 1
    return [PixelMask.from_array(seeds == number, mask.left, mask.top) for number in numbers]


def merged(first: Region, others: Sequence[Region], shape: Shape) -> Region:
    """``first``, grown to hold the others: a mask if any is one, and a box if all are."""
    items = [first, *others]
    shapes = [item for item in items if isinstance(item, ShapeObject)]
    forms = {item.form if isinstance(item, ShapeObject) else "mask" for item in items}
    if forms == {"polyline"}:
        return as_shape_object(first, "polyline", [_chained([shape_rings(s)[0] for s in shapes])])
    if forms & {"polyline", "point"}:
        raise EmbrError("A point cannot be merged, and a line only with other lines.")
    if forms == {"box"}:
        corners = np.reshape([shape_box(item) for item in shapes], (-1, 2))
        return as_shape_object(first, "box", [[corners.min(axis=0), corners.max(axis=0)]])
    union = union_of([region_mask(item, shape) for item in items])
    if "mask" in forms:
        return with_fixed_mask(first, union)
    own = [ring for item in shapes for ring in shape_rings(item)]
    traced = _outlines(union, own)
    # Polygons that lie apart keep their vertices.
    return as_shape_object(first, "polygon", traced if 0 < len(traced) < len(own) else own)


def union_of(masks: Sequence[PixelMask]) -> PixelMask:
    if not (masks := [mask for mask in masks if not mask.is_empty]):
        return PixelMask()
    left, top = min(mask.left for mask in masks), min(mask.top for mask in masks)
    right = max(mask.left + mask.width for mask in masks)
    sheet = np.zeros((max(mask.top + mask.height for mask in masks) - top, right - left), bool, "F")
    for mask in masks:
        sheet[mask.top - top :, mask.left - left :][: mask.height, : mask.width] |= mask.crop()
    return PixelMask.from_array(sheet, left, top)


def shift_within(items: Sequence[Region], shift: Point, shape: Shape) -> Point:
    """As much of it as takes none of them farther off the photo. Masks move by whole pixels."""
    if not (boxes := [box for item in items if (box := region_box(item))]):
        return 0, 0
    corners = np.reshape(boxes, (-1, 2))
    least, most = np.minimum(-corners.min(axis=0), 0), np.maximum(shape[::-1] - corners.max(0), 0)
    allowed = np.clip(np.round(shift, 2), least, most)
    has_mask = any(isinstance(item, MaskObject) for item in items)
    x, y = (np.trunc(allowed) if has_mask else allowed).tolist()
    return x, y


def shifted(item: Region, shift: Point) -> Region:
    """By what ``shift_within`` gave."""
    if isinstance(item, ShapeObject):
        x, y = shift
        parts = tuple(
            tuple((round(a + x, 9), round(b + y, 9)) for a, b in part) for part in item.parts
        )
        return item.model_copy(update={"parts": parts})
    if (mask := item.mask) is None or mask.is_empty:
        return item
    corner = {"left": mask.left + int(shift[0]), "top": mask.top + int(shift[1])}
    return with_fixed_mask(item, mask.model_copy(update=corner))


def copy_for(item: Region, shape: Shape, other: Shape, object_id: int) -> Region:
    """A person's copy, at the same place on a photo of another size."""
    if isinstance(item, ShapeObject):
        scale = np.divide(other, shape)[::-1]
        item = as_shape_object(item, item.form, [np.multiply(part, scale) for part in item.parts])
    else:
        mask = item.mask or PixelMask()
        if other != shape:
            rows, columns = map(cells_at_centres, other, shape)
            mask = PixelMask.from_array(mask.to_array(shape)[rows].take(columns, axis=1))
        item = with_fixed_mask(item, mask)
    return as_new_object(item, object_id).model_copy(update={"score": None})


def _like(item: Region, mask: PixelMask) -> Region:
    piece = with_fixed_mask(item, mask)
    if isinstance(item, MaskObject):
        return piece
    if item.form == "box":
        return as_box_object(piece) or piece
    return as_shape_object(item, "polygon", _outlines(mask, shape_rings(item)))


def _outlines(mask: PixelMask, rings: Sequence[np.ndarray]) -> list[np.ndarray]:
    """With the vertices of the rings that it came from, unless it is too fine for that."""
    parts = polygons_through(mask, np.concatenate(rings))
    if fill_rings(parts, (mask.top + mask.height, mask.left + mask.width)).iou(mask) >= KEPT_IOU:
        return parts
    return simplified_polygons(mask, EDITING_IOU)[0]


def _drawn(line: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    sheet = Image.new("1", (shape[1], shape[0]))
    ImageDraw.Draw(sheet).line(np.floor(line).ravel().tolist(), fill=1)
    return np.array(sheet)


def _lengthened(line: np.ndarray, length: float) -> np.ndarray:
    way = line[-1] - line[0]
    way = way * length / max(float(np.linalg.norm(way)), 1e-9)
    return np.vstack([line[0] - way, line, line[-1] + way])


def _chained(lines: list[np.ndarray]) -> np.ndarray:
    """One line, made by joining the nearest ends in turn."""
    chain, *rest = lines
    while rest:
        _, index, mine, theirs = min(
            (math.dist(chain[::a][-1], line[::b][0]), index, a, b)
            for index, line in enumerate(rest)
            for a in (1, -1)
            for b in (1, -1)
        )
        chain = np.vstack([chain[::mine], rest.pop(index)[::theirs]])[::mine]
    return chain
