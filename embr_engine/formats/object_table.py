"""A CSV table with a row of measurements for each object, in pixels from the top left corner."""

import codecs
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from embr_engine.base.files import save_file
from embr_engine.base.tables import as_text, csv_bytes
from embr_engine.formats.boxes import box_of
from embr_engine.formats.exchange import Labelled, pixels_of, plain_numbers
from embr_engine.formats.instance_masks import ids_of
from embr_engine.formats.target import SHAPES, Target, Writer
from embr_engine.imaging.polygons import ring_area
from embr_engine.project.objects import NamedObject, ShapeObject
from embr_engine.project.shapes import AREA_FORMS, shape_rings

_FILE = "objects.csv"
_HEADING = (
    *("photo", "id", "class", "kind", "area", "left", "top", "width", "height"),
    *("centroid_x", "centroid_y", "score", "track", "crowd", "source", "split", "attributes"),
)


def _area_and_centroid(item: NamedObject, shape: tuple[int, int]) -> tuple[float, np.ndarray]:
    """A mask or a polygon is measured by its pixels, of which the first has its centre at 0.5."""
    if not isinstance(item, ShapeObject) or item.form == "polygon":
        mask = pixels_of(item, shape)
        if mask.area:
            pixels = mask.crop()
            means = [np.average(np.arange(len(n)), weights=n) for n in map(pixels.sum, (0, 1))]
            return mask.area, np.add(means, (mask.left + 0.5, mask.top + 0.5))
    if not isinstance(item, ShapeObject):
        return 0, np.zeros(2)
    ring = shape_rings(item)[0]
    if item.form == "polyline" and (lengths := np.hypot(*np.diff(ring, axis=0).T)).any():
        return 0, np.average((ring[1:] + ring[:-1]) / 2, axis=0, weights=lengths)
    return abs(ring_area(ring)) if item.form in AREA_FORMS else 0, ring.mean(axis=0)


def _rows(target: Target, photo: Labelled) -> Iterator[tuple[object, ...]]:
    """The ids are those of an export as instance-id masks."""
    drawn = [item for item, _ in photo.masks()]
    with_pixels = set(map(id, drawn))
    items = [*drawn, *(item for item in photo.objects if id(item) not in with_pixels)]
    numbers = dict(zip(map(id, items), ids_of(items), strict=True))
    for item in photo.objects:
        area, centroid = _area_and_centroid(item, photo.shape)
        left, top, right, bottom = box_of(item)
        measures = np.round([area, left, top, right - left, bottom - top, *centroid], 3)
        yield (
            *(as_text(photo.key), numbers[id(item)], as_text(item.label)),
            item.form if isinstance(item, ShapeObject) else "mask",
            *plain_numbers(measures),
            *(item.score, item.track, int(item.crowd), item.source),
            as_text(target.splits.get(photo.key, "")),
            json.dumps(item.attributes, ensure_ascii=False) if item.attributes else "",
        )


@contextmanager
def _open_writer(target: Target) -> Iterator[Callable[[Labelled], None]]:
    rows: list[tuple[object, ...]] = []
    yield lambda photo: rows.extend(_rows(target, photo))
    table = csv_bytes(_HEADING, rows)
    # Excel reads UTF-8 only after this mark, which would trouble other readers for nothing.
    save_file(target.prepare(_FILE), codecs.BOM_UTF8 * (not table.isascii()) + table)


WRITERS = {
    "csv": Writer(
        "CSV",
        lambda target: [_FILE],
        _open_writer,
        summary="a table of each object's class, area, box and centroid",
        holds=SHAPES,
        keeps=frozenset({"crowd", "score", "track", "attributes", "split"}),
        is_one_file=True,
    )
}
