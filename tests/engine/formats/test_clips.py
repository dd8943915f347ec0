import numpy as np
import pytest

from embr_engine.formats.label_maps import PALETTE
from embr_engine.formats.mot import frame_numbers
from tests.engine.formats.round_trips import Trip, blocks, square
from tests.engine.formats.samples import MOT_TRUTH


def tracks(trip, key):
    return [item.track for item in trip.document(key).objects]


def test_davis_indices_are_tracks_and_come_back(tmp_path):
    keys = [f"JPEGImages/480p/{clip}/00000.jpg" for clip in ("bear", "swan")]
    trip = Trip(tmp_path, *keys)
    maps = {
        "Annotations/480p/bear/00000.png": blocks(3, 255, 1, palette=PALETTE),
        "Annotations/480p/swan/00000.png": blocks(255),
    }
    assert not trip.bring(maps | {"ImageSets/2017/val.txt": "swan\n"}).problems
    assert [tracks(trip, key) for key in keys] == [[1, 3], [1]]
    assert [trip.document(key).split for key in keys] == [None, "val"]
    trip.add("object", square(0, 20))
    assert trip.export("davis").notes["Objects left out, as they belong to no track"] == 1
    assert all(np.array_equal(trip.pixels(name), maps[name]) for name in maps)
    assert trip.text("ImageSets/2017/val.txt") == "swan\n"


def test_mot_truth_comes_back_and_an_edit_changes_only_itself(tmp_path):
    keys = ["one/img1/000001.jpg", "one/img1/000002.jpg"]
    trip = Trip(tmp_path, *keys, "two/img1/000001.jpg")
    files = {"one/gt/gt.txt": MOT_TRUTH, "one/gt/labels.txt": "cat\ndog\n"}
    assert not trip.bring(files).problems
    assert trip.found() == [("dog", ((2, 4), (12, 16.5))), ("cat", ((20, 4), (25, 9)))]
    assert [tracks(trip, key) for key in keys] == [[3, 7], [3]]
    assert trip.document(keys[1]).objects[0].attributes == {"ignored": True}
    trip.export("mot")
    assert {name: trip.text(name) for name in files} == files
    trip.edit(2, track=8)
    trip.add("fox", square(1, 2), keys[1], track=9)
    trip.export("mot")
    assert trip.text("one/gt/gt.txt") == MOT_TRUTH.replace("1,7", "1,8") + "2,9,1,2,4,4,1,3,1\n"


def test_an_added_track_goes_on_from_its_own_frames_and_joins_no_other(tmp_path):
    keys = [f"00000{frame}.jpg" for frame in (1, 2, 3)]
    trip = Trip(tmp_path, *keys)

    def add(left, frames):
        rows = "".join(f"{frame},1,{left},4,5,5,1,1,1\n" for frame in frames)
        assert not trip.bring({"gt.txt": rows}, existing="add").problems
        return [tracks(trip, key) for key in keys]

    assert add(2, [1]) == [[1], [], []]
    assert add(2, [1, 2]) == [[1], [1], []]
    assert add(20, [1, 2, 3]) == add(20, [1, 2, 3]) == [[1, 2], [1, 2], [2]]


def test_detections_have_scores_and_bad_rows_cost_only_themselves(tmp_path):
    trip, row = Trip(tmp_path, "frame00000.jpg"), "1,-1,2,4,10,12,0.93,-1,-1,-1\n"
    bad, missing = trip.bring({"det.txt": f"{row}1,-1,2,four\n{row.replace('1', '5', 1)}"}).problems
    assert "left out: 2" in bad and "1 frame not found" in missing
    (item,) = trip.document().objects
    assert (item.label, item.score, item.track) == ("object", 0.93, None)
    trip.export("mot")
    assert trip.text("det/det.txt") == row


@pytest.mark.parametrize(
    ("stems", "numbers"),
    [
        (["000001", "000004"], [1, 4]),
        (["00000", "00001"], [1, 2]),
        (["frame_000010", "frame_000020"], [11, 21]),
        (["IMG_9", "IMG_10"], [1, 2]),
    ],
)
def test_frames_count_from_one(stems, numbers):
    assert list(frame_numbers([f"{stem}.jpg" for stem in stems]).values()) == numbers


def test_a_spreadsheets_decimal_commas_and_an_absurd_class(tmp_path):
    trip = Trip(tmp_path)
    assert "past the limit" in trip.bring({"gt.txt": "1,1,2,4,10,12,1,1e30,1"}).problems[0]
    trip.bring({"gt.txt": "1;3;2;4;10;12,5;1;3;0,25"})
    assert trip.found() == [("car", ((2, 4), (12, 16.5)))]
