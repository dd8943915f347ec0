import numpy as np
import pytest
from scipy import ndimage

from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.polygons import fill_rings, join_rings, simplified_polygons


def disc(radius, size=400):
    rows, columns = np.indices((size, size)) - size // 2
    return np.hypot(rows, columns) < radius


def test_a_rectangle_is_its_four_corners():
    (ring,), iou = simplified_polygons(PixelMask.from_array(np.ones((20, 300), bool), 4, 1))
    assert sorted(ring.tolist()) == [[4, 1], [4, 21], [304, 1], [304, 21]]
    assert iou == 1


def test_a_disc_needs_few_vertices():
    (ring,), iou = simplified_polygons(PixelMask.from_array(disc(180)))
    assert len(ring) <= 40
    assert iou >= 0.99


def test_small_holes_and_pieces_stay_and_specks_go():
    mask = disc(180)
    mask[100:104, 200:204], mask[2:6, 2:6], mask[390, 390] = False, True, True
    parts, _ = simplified_polygons(PixelMask.from_array(mask))
    drawn = fill_rings(parts, mask.shape).to_array(mask.shape)
    assert len(parts) == 2
    assert not drawn[100:104, 200:204].all()
    assert drawn[2:6, 2:6].any()


@pytest.mark.parametrize("seed", range(24))
def test_any_mask_reaches_the_iou_that_is_reported(seed):
    rng = np.random.default_rng(seed)
    noise = ndimage.gaussian_filter(rng.normal(size=rng.integers(1, 50, 2)), seed % 4)
    mask = PixelMask.from_array(noise >= np.median(noise), 3, 5)
    parts, iou = simplified_polygons(mask)
    assert iou >= 0.99
    assert fill_rings(parts, (60, 60)).iou(mask) == pytest.approx(iou)
    assert fill_rings([join_rings(parts)], (60, 60)).iou(mask) == pytest.approx(iou)


def test_no_pixels_give_no_polygon():
    assert simplified_polygons(PixelMask()) == ([], 1.0)
