import numpy as np
import pytest

from embr_engine.base.errors import EmbrError
from embr_engine.imaging.hints import EXACT_OUT
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.marks import rasterise
from embr_engine.project.objects import ShapeObject
from embr_engine.project.reshaping import (
    as_hinted_mask,
    as_pieces,
    copy_for,
    merged,
    region_mask,
    split_mask,
)

SIZE = 100, 100


def shape(form, *points, **fields):
    return ShapeObject(id=1, label="a", colour="#112233", form=form, parts=(points,), **fields)


def square(left, side=20):
    return shape("polygon", (left, 0), (left + side, 0), (left + side, side), (left, side))


def areas(mask, *stroke):
    return sorted(piece.area for piece in split_mask(PixelMask.from_array(mask), stroke))


def test_a_stroke_splits_only_the_limb_that_it_crosses():
    u = np.ones((40, 40), bool)
    u[:30, 10:30] = False
    small, large = areas(u, (-5, 10), (15, 10))
    assert 100 <= small <= 110 and small + large == u.sum()


def test_a_stroke_may_stop_just_short_but_not_halfway():
    block = np.ones((40, 40), bool)
    assert len(areas(block, (20, -5), (20, 36))) == 2
    assert areas(block, (20, -5), (20, 20)) == []


def test_a_stroke_between_separate_pieces_parts_them():
    pair = np.ones((10, 30), bool)
    pair[:, 10:25] = False
    assert areas(pair, (15, -2), (15, 12)) == [50, 100]


def test_only_the_largest_piece_stays_the_imported_object():
    item = square(0).model_copy(update={"imported": {"coco": "{}"}, "track": 2})
    masks = [PixelMask.from_array(np.ones((5, n), bool)) for n in (3, 9)]
    found = [(each.id, each.form, each.imported, each.track) for each in as_pieces(item, masks, 7)]
    assert found == [(1, "polygon", {"coco": "{}"}, 2), (7, "polygon", {}, None)]


def test_merging_keeps_the_sort_of_object():
    boxes = shape("box", (1, 2), (5, 5)), shape("box", (9, 0), (12, 4))
    assert merged(boxes[0], boxes[1:], SIZE).parts == (((1, 0), (12, 5)),)
    assert merged(square(0), [square(40)], SIZE).parts == square(0).parts + square(40).parts
    assert set(*merged(square(0), [square(10)], SIZE).parts) == {(0, 0), (30, 0), (30, 20), (0, 20)}
    lines = shape("polyline", (5, 0), (9, 0)), shape("polyline", (0, 0), (4, 0))
    assert merged(lines[0], lines[1:], SIZE).parts == (((0, 0), (4, 0), (5, 0), (9, 0)),)
    with pytest.raises(EmbrError, match="line only with other lines"):
        merged(square(0), lines, SIZE)


def test_an_oriented_boxs_mask_cannot_leave_it():
    item = as_hinted_mask(shape("oriented_box", (50, 10), (90, 50), (50, 90), (10, 50)), SIZE)
    is_out = rasterise(item.marks, SIZE) == EXACT_OUT
    assert item.box == (10, 10, 90, 90)
    assert is_out[15, 15] and is_out[85, 85] and not is_out[35:65, 35:65].any()


def test_a_shape_off_the_photo_gives_no_mask():
    assert as_hinted_mask(shape("box", (100, 0), (120, 20)), SIZE) is None


def test_a_copy_lies_at_the_same_place_on_a_larger_photo():
    copy = copy_for(shape("box", (10, 10), (20, 30), score=0.4), SIZE, (200, 300), 5)
    assert (copy.id, copy.parts, copy.score) == (5, (((30, 20), (60, 60)),), None)
    mask = copy_for(as_hinted_mask(square(10), SIZE), SIZE, (200, 300), 5).mask
    assert (mask.left, mask.width, mask.height) == (30, 60, 40)


@pytest.mark.parametrize("seed", range(5))
def test_a_polygon_keeps_its_vertices_when_it_is_split_and_merged_again(seed):
    rng = np.random.default_rng(seed)
    turns = np.exp(2j * np.pi * (np.arange(6) + rng.uniform(0.3, 0.7, 6)) / 6)
    points = 50 + 50j + rng.uniform(35, 45, 6) * turns
    whole = shape("polygon", *zip(points.real.tolist(), points.imag.tolist(), strict=True))
    pieces = as_pieces(whole, split_mask(region_mask(whole, SIZE), [(0, 47), (100, 53)]), 2)
    vertices = [point for piece in pieces for part in piece.parts for point in part]
    assert len(pieces) == 2 and set(whole.parts[0]) <= set(vertices) and len(vertices) <= 12
    again = merged(pieces[0], pieces[1:], SIZE)
    assert region_mask(again, SIZE).iou(region_mask(whole, SIZE)) > 0.97
    assert len(again.parts) == 1 and set(whole.parts[0]) <= set(again.parts[0])
