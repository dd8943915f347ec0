import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis.extra.numpy import arrays

from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.polygons import fill_rings, join_rings, trace_rings

ROW = "1 0 0 0.5 0 0.5 0.5 0 0.5"


@given(arrays(bool, (9, 11)))
def test_one_ring_keeps_every_hole_and_piece(mask):
    assume(mask.any())
    stored = PixelMask.from_array(mask)
    assert fill_rings([join_rings(trace_rings(stored))], mask.shape) == stored


@pytest.mark.parametrize(
    "names",
    [
        {"data.yaml": "names: [yes, no]"},
        {"data.yaml": "\ufeffnames:\r\n  1: no\r\n  0: 7\r\n"},
        {"labels/classes.txt": "\ufeffyes\r\nno\r\n\r\n", "README.txt": "hello"},
    ],
)
def test_a_data_set_as_people_keep_it(make_photos, bring, areas, tmp_path, names):
    folder = make_photos("images/train/a.jpg", "images/val/a.jpg")
    files = {
        "labels/train/a.txt": f"\ufeff{ROW} \r\n\r\n1.0\t.5 .5 .5 2e-1",
        "labels/val/a.txt": "",
    }
    assert not bring(folder, files | names).problems
    assert areas(folder, "images/train/a.jpg") == [("no", 300), ("no", (10, 12, 30, 18))]
    assert areas(folder, "images/val/a.jpg") == []


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1 0 0 20 0 20 15", "coordinate 20"),
        ("1 0 0 nan 0 1 1", "coordinate nan"),
        (f"{ROW} 1.93", "1.93, which is no confidence"),
        ("1 0.5 0.5 0.5", "3 numbers"),
        (ROW.replace(".", ","), "not all numbers"),
        (f"-{ROW}", "not a class number"),
        (f"1{ROW}", "class 11 is not among the 2"),
    ],
)
def test_a_bad_row_is_named_and_costs_only_itself(make_photos, bring, row, message):
    report = bring(make_photos("a.png"), {"a.txt": f"{ROW}\n{row}", "classes.txt": "a\nb"})
    assert "a.txt, line 2" in report.problems[0] and message in report.problems[0]
    assert report.objects == 1


def test_the_ring_passes_between_pixels():
    (ring,) = trace_rings(PixelMask.from_array(np.ones((2, 3), bool), left=4, top=1))
    assert (ring.min(axis=0).tolist(), ring.max(axis=0).tolist()) == ([4, 1], [7, 3])
