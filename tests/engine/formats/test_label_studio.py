import numpy as np
import pytest

from embr_engine.formats import brush_rle
from embr_engine.imaging.pixel_mask import PixelMask
from tests.engine.formats.round_trips import Trip, square
from tests.engine.formats.samples import label_studio, studio_result

FOUND = [
    ("door", ((4, 6), (14, 21))),
    ("ship", ((20, 0), (20, 10), (14, 10), (14, 0))),
    ("roof", ((0, 0), (20, 0), (20, 30))),
    ("eye", ((2, 3),)),
    ("x", 16),
]


def test_the_last_annotation_is_read_and_everything_comes_back(tmp_path):
    trip = Trip(tmp_path)
    assert not trip.bring({"export.json": label_studio()}).problems
    assert trip.found() == FOUND
    document = trip.document()
    assert (document.attributes, document.objects[0].attributes) == (
        {"sky": "clear"},
        {"state": "open"},
    )
    trip.export("label-studio")
    assert trip.json("tasks.json") == label_studio()


def test_an_edit_changes_only_itself(tmp_path):
    trip, tasks = Trip(tmp_path), label_studio()
    trip.bring({"export.json": tasks})
    trip.edit(1, parts=(((8, 6), (18, 21)),), attributes={"state": "shut"})
    trip.edit(2, label="barge")
    trip.change(lambda document: document.without_object(3))
    trip.export("label-studio")
    results = tasks[0]["annotations"][1]["result"]
    results[0] = results[0] | {"value": results[0]["value"] | {"x": 20}}
    results[3]["value"] |= {"x": 20, "choices": ["shut"]}
    results[2]["value"]["labels"] = ["barge"]
    del results[8], results[4]  # the polygon, and its relation
    assert trip.json("tasks.json") == tasks


def test_own_objects_are_read_again_from_both_layouts(tmp_path):
    trip = Trip(tmp_path)
    trip.bring({"export.json": label_studio()})
    for number in range(1, 6):
        trip.edit(number, imported={})
    trip.add("moss", square(30, 20, 3))
    for name in ("label-studio", "label-studio-min"):
        trip.export(name)
        again = Trip(tmp_path / name)
        assert not again.bring({"tasks.json": trip.text("tasks.json")}).problems
        assert sorted(again.found(), key=str) == sorted([*FOUND, ("moss", 9)], key=str)


def test_json_min_comes_back(tmp_path):
    trip, size = Trip(tmp_path, "my cat.jpg"), {"original_width": 80, "original_height": 60}
    box = {"x": 10, "y": 20, "width": 25, "height": 50, "rectanglelabels": ["door"]} | size
    row = {"image": "/data/local-files/?d=pets/my%20cat.jpg", "id": 4, "label": [box, box]}
    rows = [row | {"mood": "calm", "annotator": 1, "annotation_id": 9, "lead_time": 2.5}]
    assert not trip.bring({"min.json": rows}).problems
    assert trip.found() == [FOUND[0]] * 2 and trip.document().attributes == {"mood": "calm"}
    trip.export("label-studio-min")
    assert trip.json("tasks.json") == rows


def test_a_prediction_has_its_score_and_a_stray_click_costs_only_itself(tmp_path):
    trip = Trip(tmp_path)
    ellipse = {"x": 50, "y": 50, "radiusX": 25, "radiusY": 20, "ellipselabels": ["egg"]}
    stray = {"x": 5, "y": 5, "width": 0, "height": 0, "rectanglelabels": ["egg"]}
    results = [studio_result("e", "ellipselabels", ellipse), studio_result("s", "", stray)]
    task = {"data": {"image": "s3://b/a.jpg"}, "predictions": [{"score": 0.7, "result": results}]}
    assert "result 2" in trip.bring({"1.json": task}).remarks[0]
    (egg,) = trip.document().objects
    assert egg.score == 0.7 and egg.mask.area == pytest.approx(np.pi * 60, rel=0.03)


def test_a_brush_stream_with_literal_runs_and_a_soft_edge():
    head = f"{12:032b}{7:05b}" + "0010" + "0011" + "0111" + "1111"
    literals = "".join(f"{value:08b}" for value in (9, 9, 9, 200, 9, 9, 9, 20))
    bits = head + "0" + "00" + "111" + literals + "1" + "00" + "011" + f"{200:08b}"
    bits += "0" * (-len(bits) % 8)
    data = list(int(bits, 2).to_bytes(len(bits) // 8))
    assert brush_rle.decode(data, (1, 3)).to_array((1, 3)).tolist() == [[True, False, True]]
    with pytest.raises(ValueError, match="cut short"):
        brush_rle.decode(data[:-2], (1, 3))


def test_long_and_short_runs_survive_the_brush_code():
    pixels = np.zeros((200, 300), bool)
    pixels[:3] = np.random.default_rng(0).random((3, 300)) < 0.7
    mask = PixelMask.from_array(pixels)
    assert brush_rle.decode(brush_rle.encode(mask, pixels.shape), pixels.shape) == mask


def test_a_task_that_nobody_did_leaves_its_photo_new(tmp_path):
    trip = Trip(tmp_path, "a.jpg", "b.jpg")
    undone = {"id": 13, "data": {"img": "b.jpg"}, "annotations": []}
    assert trip.bring({"export.json": [undone, *label_studio()]}).photos == 1
    assert trip.document("b.jpg").status == "new"
