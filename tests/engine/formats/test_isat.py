from embr_engine.formats.exchange import pixels_of
from tests.engine.formats.round_trips import Trip, square
from tests.engine.formats.samples import isat


def test_groups_join_and_the_background_cuts_holes(tmp_path):
    trip = Trip(tmp_path)
    assert not trip.bring(isat()).problems
    document = trip.document()
    found = [(item.label, pixels_of(item, document.shape).area) for item in document.objects]
    assert found == [("fence", 32), ("leaf", 96), ("leaf", 9), ("leaf", 9)]
    assert document.attributes == {"note": "dusk"} and document.objects[0].colour == "#2454c8"


def test_it_comes_back_whole_and_an_edit_changes_only_itself(tmp_path):
    trip, files = Trip(tmp_path), isat()
    trip.bring(files)
    trip.export("isat")
    assert trip.json("a.json") == files["a.json"] and trip.text("isat.yaml") == files["isat.yaml"]
    first, _ = trip.document().objects[0].parts
    trip.edit(1, parts=(first, ((30, 0), (34, 0), (34, 2))))
    trip.add("moss", square(30, 20))
    trip.export("isat")
    *old, new = trip.json("a.json")["objects"]
    changes = {"segmentation": [[30, 0], [34, 0], [34, 2]], "area": 4, "bbox": [30, 0, 34, 2]}
    files["a.json"]["objects"][2] |= changes
    assert old == files["a.json"]["objects"] and "moss" in trip.text("isat.yaml")
    assert (new["category"], new["area"]) == ("moss", 16) and new["group"] > 3 and new["layer"] > 6


def test_a_polygon_of_two_points_costs_only_itself(tmp_path):
    trip, files = Trip(tmp_path), isat()
    del files["a.json"]["objects"][4]["segmentation"][2:]
    report = trip.bring(files)
    assert not report.problems and "object 5" in report.remarks[0] and len(trip.found()) == 3
