import numpy as np
import pytest

from embr_engine.folder.importing import import_annotations
from embr_engine.project.store import Store
from tests.engine.formats.round_trips import Trip, blocks, square


@pytest.mark.parametrize(
    ("name", "dtype", "ids"),
    [
        ("a.png", np.uint16, (1, 255, 300, 65535)),
        ("a.png", np.uint16, (300,)),
        ("a.png", np.uint8, (1, 2, 3, 255)),
        ("a.png", np.uint8, (1, 2, 200, 255)),
        ("a.png", np.uint16, (1, 2, 60_000, 65535)),
        ("a.tif", np.uint8, (4, 9)),
        ("a.tif", np.uint16, (1, 2)),
        ("a.tif", np.uint32, (7, 70_000, 4_000_000_000)),
        ("a.tif", np.int32, (1, 2**31 - 1)),
        ("a.tif", np.float32, (1, 1000)),
    ],
)
def test_ids_are_objects_and_come_back(tmp_path, name, dtype, ids):
    trip = Trip(tmp_path)
    assert not trip.bring({name: blocks(*ids, dtype=dtype)}).problems
    assert trip.found() == [("object", 64)] * len(ids)
    trip.export("instance-png" if name == "a.png" else "instance-tiff")
    assert trip.pixels(name).dtype == dtype
    assert np.array_equal(trip.pixels(name), blocks(*ids, dtype=dtype))


def test_edits_leave_other_ids_alone_and_widen_the_file(tmp_path):
    trip = Trip(tmp_path)
    trip.bring({"a.tif": blocks(5, 9, 65535, dtype=np.uint16)})
    trip.change(lambda document: document.without_object(1))
    trip.add("object", square(8, 8))
    report = trip.export("instance-tiff")
    assert report.notes["Objects that lost pixels to an overlapping one in front"] == 1
    assert np.unique(trip.pixels("a.tif")).tolist() == [0, 9, 65535, 65536]
    assert any("Ids changed" in line for line in trip.export("instance-png").lines())
    assert np.unique(trip.pixels("a.png")).tolist() == [0, 1, 9, 65535]


def test_own_objects_get_16_bits_and_keep_their_classes(tmp_path):
    trip, again = Trip(tmp_path), Trip(tmp_path / "again")
    trip.add("=cell", square(0, 0))
    trip.add("dust, fine", square(9, 9, 2))
    trip.export("instance-png")
    assert trip.pixels("a.png").dtype == np.uint16 and "'=cell" in trip.text("instance-classes.csv")
    import_annotations(Store(again.folder), trip.out)
    assert again.found() == [("=cell", 16), ("dust, fine", 4)]


def test_values_that_recur_in_pieces_are_classes(tmp_path):
    trip, values = Trip(tmp_path), blocks(1, 2, 3, 4)
    trip.bring({"a.png": values + np.roll(values, 12, axis=0)})
    assert trip.found() == [(f"class {number}", 128) for number in (1, 2, 3, 4)]
