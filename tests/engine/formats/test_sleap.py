"""sleap-io 0.9.5 wrote the two samples: three images, of which the second is only suggested.

The checks by sleap-io itself are skipped without it. It is no test dependency, because its wheel
installs a package ``tests`` that would hide this one.
"""

import json
import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

from embr_engine.formats.sleap_file import read_content
from embr_engine.imaging.image import load_image
from embr_engine.project.objects import ShapeObject
from embr_engine.project.store import Store
from tests.engine.formats.round_trips import Trip, write
from tests.engine.formats.test_deeplabcut import MULTI, TABLE, joints, move
from tests.footage import write_video

LISTED, PACKED = (Path(__file__).with_name(name) for name in ("mice.slp", "mice.pkg.slp"))
KEYS = ["0.png", "1.png", "2.png"]
FIRST = [
    ("mouse", 1, {"nose": (1.5, 2), "pawL2": (5, 6)}),
    ("mouse", 2, {"nose": (11, 12), "pawR2": (13, 14), "pawL2": (15, 16)}),
]


def bring(trip, sample, change=lambda file: None):
    write(trip.source, {"a.slp": sample.read_bytes()})
    with h5py.File(trip.source / "a.slp", "r+") as file:
        change(file)
    return trip.bring({})


def on_video(name):
    def change(file):
        del file["videos_json"]
        file["videos_json"] = [json.dumps({"backend": {"filename": name, "bgr": True}}).encode()]

    return change


def assert_same(one, other):
    one, other = read_content(one), read_content(other)
    for name, table in one.tables.items():
        for field in table.dtype.names:
            np.testing.assert_array_equal(
                table[field], other.tables[name][field], f"{name} {field}"
            )
    assert one.metadata == other.metadata
    assert all(one.lists[name] == other.lists[name] for name in ("tracks_json", "suggestions_json"))


def test_labels_and_predictions_come_back(tmp_path):
    trip = Trip(tmp_path, *KEYS)
    assert not bring(trip, LISTED).problems
    assert joints(trip) == FIRST
    assert [pose.score for pose in trip.document().poses] == [None, 0.75]
    assert [trip.document(key).status for key in KEYS] == ["draft", "new", "draft"]
    skeleton = Store(trip.folder).classes().skeleton_of("mouse")
    assert (skeleton.limbs, skeleton.sides) == (((0, 2),), ["middle", "right", "left"])
    trip.export("sleap")
    assert_same(LISTED, trip.out / "labels.slp")


def test_sleap_reads_a_correction_as_a_persons_and_a_changed_skeleton(tmp_path):
    sleap_io = pytest.importorskip("sleap_io")
    trip = Trip(tmp_path, *KEYS)
    bring(trip, LISTED)
    move(trip, 2, 0, (20, 21))
    skeleton = trip.document().poses[0].skeleton.model_copy(update={"limbs": ((0, 1), (0, 2))})
    Store(trip.folder).update_classes(lambda classes: classes.changed("mouse", skeleton=skeleton))
    trip.export("sleap")
    labels = sleap_io.load_slp(str(trip.out / "labels.slp"))
    _, pup = labels[0].user_instances
    assert (pup.track.name, pup.numpy()[0].tolist()) == ("pup", [20, 21])
    assert pup.from_predicted.numpy()[0].tolist() == [11, 12]
    assert labels.skeleton.edge_inds == [(0, 1), (0, 2)]
    assert [set(pair) for pair in labels.skeleton.symmetry_names] == [{"pawL2", "pawR2"}]
    assert labels[1].is_negative and labels[1].image.shape[:2] == (30, 40)


def test_embedded_frames_are_unpacked_and_embedded_again(tmp_path):
    trip, key = Trip(tmp_path), "frames/img00000.png"
    assert not bring(trip, PACKED).problems
    assert joints(trip, key) == FIRST
    assert load_image(trip.folder / "frames/img00001.png")[0, 0].tolist() == [200, 0, 20]
    trip.export("sleap")
    again = Trip(tmp_path / "again")
    assert not bring(again, trip.out / "labels.slp").problems
    assert joints(again, key) == FIRST
    assert load_image(again.folder / "frames/img00002.png")[0, 0].tolist() == [200, 0, 40]
    labels = pytest.importorskip("sleap_io").load_slp(str(trip.out / "labels.slp"))
    assert (labels[1].frame_idx, labels[1].image[0, 0].tolist()) == (2, [200, 0, 40])


def test_a_turned_photo_is_embedded_upright(tmp_path):
    trip, exif = Trip(tmp_path, *KEYS), Image.Exif()
    exif[274] = 6
    Image.new("RGB", (30, 40)).save(trip.folder / "0.png", exif=exif)
    bring(trip, LISTED)
    assert trip.export("sleap").notes["Photos embedded in the file"] == 1


@pytest.mark.parametrize("name", ["D:\\data\\clip.mp4", "https://example.invalid/clip.avi"])
def test_a_video_is_sought_by_its_name_in_the_folder_alone(tmp_path, name):
    trip = Trip(tmp_path)
    assert "Put the video there" in bring(trip, LISTED, on_video(name)).problems[0]
    write_video(trip.folder / "clip.mp4", [np.zeros((32, 48, 3), np.uint8)] * 3)
    assert not bring(trip, LISTED, on_video(name)).problems
    assert joints(trip, "clip.mp4.frames/frame00001.jpg") == FIRST
    trip.export("sleap")
    assert_same(LISTED, trip.out / "labels.slp")
    (video,) = read_content(trip.out / "labels.slp").lists["videos_json"]
    assert Path(video["backend"]["filename"]) == trip.folder / "clip.mp4"


def test_the_first_version_counted_from_the_pixels_corner(tmp_path):
    trip = Trip(tmp_path, *KEYS)
    bring(trip, LISTED, lambda file: file["metadata"].attrs.modify("format_id", 1.0))
    assert joints(trip)[0][2]["nose"] == (1, 1.5)


@pytest.mark.parametrize("kind", ["link", "storage", "size"])
def test_nothing_but_the_files_own_bytes_is_read(tmp_path, kind):
    def change(file):
        dtype = file["points"].dtype
        del file["points"]
        if kind == "link":
            file["points"] = h5py.ExternalLink(shutil.copy(LISTED, tmp_path), "points")
        elif kind == "storage":
            file.create_dataset(
                "points", (3,), dtype, external=[(shutil.copy(LISTED, tmp_path), 0, 54)]
            )
        else:
            file.create_dataset("points", (10**10,), dtype, chunks=(10,))

    (problem,) = bring(Trip(tmp_path, *KEYS), LISTED, change).problems
    assert {"link": "is a link", "storage": "another file", "size": "limit"}[kind] in problem


def test_names_of_tracks_pass_between_the_formats(tmp_path):
    trip = Trip(tmp_path, "img000.png", "img001.png")
    trip.bring({TABLE: MULTI})
    trip.export("sleap")
    again = Trip(tmp_path / "again", "img000.png", "img001.png")
    bring(again, trip.out / "labels.slp")
    assert joints(again) == joints(trip)
    again.export("deeplabcut")
    headings = again.text("labeled-data/photos/CollectedData_EMBR.csv").splitlines()[1:3]
    assert headings == MULTI.splitlines()[1:3]


@pytest.mark.parametrize("taken, numbers", [([1], [2, 3]), ([2], [1, 3]), ([3], [1, 2])])
def test_a_track_of_poses_gets_no_number_that_a_track_of_boxes_has(tmp_path, taken, numbers):
    trip = Trip(tmp_path, *KEYS)
    file, looks = Store(trip.folder).open(KEYS[1]), {"label": "cage", "colour": "#000000"}
    boxes = (
        ShapeObject(id=n, form="box", parts=(((1, 1), (9, 9)),), track=n, **looks) for n in taken
    )
    file.save(file.document.model_copy(update={"objects": tuple(boxes), "status": "draft"}))
    bring(trip, LISTED)
    assert [pose.track for pose in trip.document(KEYS[0]).poses] == numbers
    trip.export("sleap")
    ours, theirs = (
        read_content(path).lists["tracks_json"] for path in (trip.out / "labels.slp", LISTED)
    )
    assert sorted(map(str, ours)) == sorted(map(str, theirs))


@pytest.mark.skipif("EMBR_DATA" not in os.environ, reason="EMBR_DATA is not set")
def test_the_flies_keep_their_identities_on_their_clip(tmp_path):
    trip, source = Trip(tmp_path), Path(os.environ["EMBR_DATA"], "animals/flies")
    shutil.copy(source / "clip.mp4", trip.folder)

    def shorten(file):
        frames = file["frames"][::100]
        del file["frames"]
        file["frames"] = frames

    report = bring(trip, source / "clip.slp", shorten)
    assert (report.problems, report.objects) == ([], 30)
    poses = trip.document("clip.mp4.frames/frame00001.jpg").poses
    assert [pose.track for pose in poses] == [2, 1]
    assert poses[0].labelled["head"] == (335.25, 444.75)
