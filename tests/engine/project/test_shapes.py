import pytest
from PIL import Image

from embr_engine.base.progress import no_progress
from embr_engine.project.document import Document
from embr_engine.project.objects import ShapeObject
from embr_engine.project.shapes import (
    as_mask_object,
    as_polygon_object,
    outlined_masks,
    shape_area,
    shape_box,
    shape_mask,
)
from embr_engine.project.store import Store
from embr_engine.tasks.masks.task import MASKS
from embr_engine.tasks.scenes.examples import accepted_examples

SQUARE = ((2, 3), (12, 3), (12, 8), (2, 8))


def shape(form, points, object_id=1, **fields):
    return ShapeObject(
        id=object_id, label="cat", colour="#112233", form=form, parts=(points,), **fields
    )


@pytest.mark.parametrize(
    ("form", "points", "area"),
    [
        ("box", ((12, 8), (2, 3)), 50),
        ("oriented_box", SQUARE, 50),
        ("polygon", SQUARE[::-1], 50),
        ("polyline", SQUARE, 0),
    ],
)
def test_what_a_shape_covers(form, points, area):
    item = shape(form, points)
    assert shape_box(item) == (2, 3, 12, 8)
    assert shape_area(item) == shape_mask(item, (20, 20)).area == area


def test_a_polygon_keeps_its_fields_as_a_mask_and_back():
    item = shape("polygon", SQUARE, 7, score=0.5, track=3, attributes={"a": 1}, source="import")
    back = as_polygon_object(as_mask_object(item, (20, 20)))
    assert set(back.parts[0]) == set(SQUARE)
    assert back.model_copy(update={"parts": item.parts}) == item


def test_only_a_polygon_counts_as_a_mask():
    objects = shape("box", SQUARE[::2], 1), shape("polygon", SQUARE, 2), shape("point", [(1, 1)], 3)
    (found,) = outlined_masks(Document(width=20, height=20, objects=objects))
    assert (found.id, found.mask.area) == (2, 50)


def test_accepted_polygons_are_learned_from_and_boxes_are_left_unjudged(tmp_path):
    box = shape("box", ((14, 14), (18, 18)), 2)
    for name, objects in ("a.png", (shape("polygon", SQUARE), box)), ("b.png", (box,)):
        Image.new("RGB", (20, 20)).save(tmp_path / name)
        file = Store(tmp_path).open(name)
        file.save(file.document.model_copy(update={"objects": objects, "status": "accepted"}))
    cases, _ = MASKS.accepted_cases(Store(tmp_path), None, ("accepted",), no_progress)
    assert [case.name for case in cases] == ["a.png #1"]
    (example,) = accepted_examples(Store(tmp_path)).examples
    classes = example.class_map(["cat"])
    assert ((classes == 1).sum(), (classes == 255).sum()) == (50, 16)
