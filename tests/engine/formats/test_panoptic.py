import numpy as np

from tests.engine.formats.round_trips import Trip, square
from tests.engine.formats.samples import panoptic

JSON, MAP = "panoptic_val.json", "panoptic_val/a.png"


def test_segments_come_back_whole(tmp_path):
    trip, files = Trip(tmp_path), panoptic()
    assert not trip.bring(files).problems
    assert trip.found() == [("grass", 64), ("ball", 64)] and trip.document().objects[0].crowd
    trip.export("coco-panoptic")
    assert trip.json(JSON) == files[JSON] and np.array_equal(trip.pixels(MAP), files[MAP])


def test_a_new_object_takes_pixels_from_the_one_behind(tmp_path):
    trip, files = Trip(tmp_path), panoptic()
    trip.bring(files)
    trip.add("bee", square(0, 8))
    trip.export("coco-panoptic")
    grass, ball, bee = trip.json(JSON)["annotations"][0]["segments_info"]
    assert [grass, ball | {"area": 64}] == files[JSON]["annotations"][0]["segments_info"]
    assert (ball["area"], bee["area"], bee["category_id"]) == (48, 16, 10)
    assert trip.pixels(MAP)[8, 0] @ np.array([1, 256, 65536]) == bee["id"]


def test_a_segment_without_pixels_costs_only_itself(tmp_path):
    trip, files = Trip(tmp_path), panoptic()
    files[MAP][:, :8] = 0
    assert "has the id 5" in trip.bring(files).remarks[0]
    assert trip.found() == [("grass", 64)]


def test_a_missing_map_is_named(tmp_path):
    assert "a.png was not found" in Trip(tmp_path).bring({JSON: panoptic()[JSON]}).problems[0]
