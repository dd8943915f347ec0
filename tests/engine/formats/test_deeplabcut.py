import os
from pathlib import Path

import numpy as np
import pytest
import yaml

from embr_engine.base.errors import EmbrError
from embr_engine.folder.importing import import_annotations
from embr_engine.project.store import Store
from tests.engine.formats.round_trips import Trip, write
from tests.footage import write_video

TABLE = "labeled-data/v1/CollectedData_Ann.csv"
KEYS = [f"labeled-data/v1/img00{number}.png" for number in range(3)]
SINGLE = """\
scorer,Ann,Ann,Ann,Ann,Ann,Ann
bodyparts,snout,snout,leftear,leftear,rightear,rightear
coords,x,y,x,y,x,y
labeled-data/v1/img001.png,1.50,2.25,3,4,,
labeled-data/v1/img002.png,,,,,,
labeled-data/v1/img000.png,0,0,20.125,11,25,12
"""
CONFIG = """\
# Project definitions
scorer: Ann
bodyparts: [snout, leftear, rightear]
skeleton: [[snout, leftear]]
video_sets: {videos/v1.avi: {crop: '0, 40, 0, 30'}}
"""
MULTI = """\
scorer,,,Ann,Ann,Ann,Ann,Ann,Ann,Ann,Ann,Ann,Ann
individuals,,,mum,mum,mum,mum,pup,pup,pup,pup,single,single
bodyparts,,,snout,snout,tail,tail,snout,snout,tail,tail,feeder,feeder
coords,,,x,y,x,y,x,y,x,y,x,y
labeled-data,v1,img000.png,1,2,3,4,5,6,7,8,30,20
labeled-data,v1,img001.png,,,,,9,10,,,,
"""
MULTI_CONFIG = """\
scorer: Ann
multianimalproject: true
identity: true
individuals: [mum, pup]
uniquebodyparts: [feeder]
multianimalbodyparts: [snout, tail]
bodyparts: MULTI!
skeleton: [[snout, tail], [bodypart1, bodypart2]]
"""
PREDICTED = "clipDLC_resnet50_miceJan1shuffle1_500.csv"
PREDICTIONS = """\
scorer,DLC_x,DLC_x,DLC_x,DLC_x,DLC_x,DLC_x
bodyparts,snout,snout,snout,tail,tail,tail
coords,x,y,likelihood,x,y,likelihood
0,1.5,2.5,0.9,3.5,4.5,0.7
1,,,,,,
2,5.5,6.5,1.0,700.5,8.5,0.1
"""


def joints(trip, key=None):
    return [(pose.label, pose.track, pose.labelled) for pose in trip.document(key).poses]


def move(trip, number, joint, point, key=None):
    trip.change(lambda d: d.with_object(d.find(number).with_pins({joint: point})), key)


def test_a_project_comes_back_and_an_edit_changes_only_itself(tmp_path):
    trip, files = Trip(tmp_path, *KEYS), {TABLE: SINGLE, "config.yaml": CONFIG}
    assert not trip.bring(files).problems
    assert joints(trip, KEYS[1]) == [("animal", None, {"snout": (1.5, 2.25), "leftear": (3, 4)})]
    assert joints(trip)[0][2]["snout"] == (0, 0)
    assert trip.document(KEYS[2]).status == "new"
    skeleton = Store(trip.folder).classes().skeleton_of("animal")
    assert (skeleton.limbs, skeleton.mirror_order) == (((0, 1),), [0, 2, 1])
    trip.export("deeplabcut")
    assert {name: trip.text(name) for name in files} == files
    assert all((trip.out / key).is_file() for key in KEYS)
    move(trip, 1, 2, (7.5, 8), KEYS[1])
    trip.export("deeplabcut")
    assert trip.text(TABLE) == SINGLE.replace("3,4,,", "3,4,7.5,8.0")


def test_several_animals_and_unique_parts_come_back(tmp_path):
    trip, files = Trip(tmp_path, *KEYS), {TABLE: MULTI, "config.yaml": MULTI_CONFIG}
    assert not trip.bring(files, "config.yaml").problems
    assert joints(trip) == [
        ("animal", 1, {"snout": (1, 2), "tail": (3, 4)}),
        ("animal", 2, {"snout": (5, 6), "tail": (7, 8)}),
        ("landmarks", None, {"feeder": (30, 20)}),
    ]
    trip.export("deeplabcut")
    assert {name: trip.text(name) for name in files} == files
    trip.edit(1, KEYS[1], track=1)
    trip.export("deeplabcut")
    assert trip.text(TABLE) == MULTI.replace(",,,,,9,10,,,,", ",9,10,,,,,,,,")


def test_animals_that_the_labeller_cannot_tell_apart_have_no_track(tmp_path):
    trip = Trip(tmp_path, *KEYS)
    trip.bring({TABLE: MULTI, "config.yaml": MULTI_CONFIG.replace("identity: true", "identity:")})
    assert [track for _, track, _ in joints(trip)] == [None] * 3
    trip.export("deeplabcut")
    assert trip.text(TABLE) == MULTI


def test_a_second_animal_makes_it_a_project_of_several(tmp_path):
    trip = Trip(tmp_path, *KEYS)
    trip.bring({TABLE: SINGLE, "config.yaml": CONFIG})
    other = {"id": 2, "imported": {}, "visibility": ("visible", "hidden", "unlabelled")}
    trip.change(lambda d: d.with_object(d.find(1).model_copy(update=other)))
    assert any("Hidden joints" in line for line in trip.export("deeplabcut").lines())
    config = yaml.safe_load(trip.text("config.yaml"))
    assert config["multianimalproject"] and config["individuals"] == ["individual1", "individual2"]
    assert list(config["video_sets"]) == ["videos/v1.avi"]
    again = Trip(tmp_path / "again", *KEYS)
    import_annotations(Store(again.folder), trip.out)
    assert [joints(again, key) for key in KEYS] == [joints(trip, key) for key in KEYS]


@pytest.mark.parametrize(
    "keys",
    [KEYS, ["img000.png", "img001.png", "img002.png"], [k.replace(".png", ".jpg") for k in KEYS]],
)
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n").replace("/", "\\"),
        lambda text: text.replace(",", ";").replace(".", ",").replace(",png", ".png"),
        lambda text: "Mice, day 1\n\n" + text.replace("coords,x,y", "Coords,X, Y") + ",,,,,,\n",
        lambda text: text.replace("snout,snout", "snout,").replace("4,,", "4,NaN,nan"),
    ],
)
def test_a_table_alone_as_people_save_it(tmp_path, keys, saved):
    trip = Trip(tmp_path, *keys)
    assert not trip.bring({"CollectedData.csv": saved(SINGLE)}, "CollectedData.csv").problems
    assert joints(trip, keys[1]) == [("animal", None, {"snout": (1.5, 2.25), "leftear": (3, 4)})]
    assert joints(trip)[0][2]["leftear"] == (20.125, 11)


def test_labels_never_land_on_another_videos_frames(tmp_path):
    trip = Trip(tmp_path, "labeled-data/v2/img000.png")
    write(trip.source, {TABLE: SINGLE})
    store = Store(trip.folder / "labeled-data/v2")
    report = import_annotations(store, trip.source / TABLE)
    assert report.objects == 0 and "another video" in report.problems[0]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("1.50,", ",", "line 4: snout has only one of x and y"),
        ("1.50", "one", "x of snout is not a plain number"),
        ("1.50", "15000", "far outside the photo"),
        ("3,4,,", "3,4,,,9", "line 4 has more cells"),
        ("coords,x,y", "coords,x,z", "3D"),
        ("leftear,leftear", "snout,snout", "repeats another"),
        ("coords", "axes", "begins with the rows"),
        ("img002.png,,", "img001.png,1,1", "line 4 is for"),
    ],
)
def test_faults_are_named(tmp_path, old, new, cause):
    report = Trip(tmp_path, *KEYS).bring({TABLE: SINGLE.replace(old, new)}, TABLE)
    assert cause in " ".join(report.problems)


def test_predictions_land_on_their_video_and_corrections_become_labels(tmp_path):
    trip, keys = Trip(tmp_path), [f"clip.mp4.frames/frame0000{n}.jpg" for n in (1, 2, 3)]
    write_video(
        trip.folder / "clip.mp4", [np.full((32, 48, 3), 60 * n, np.uint8) for n in range(3)]
    )
    assert not trip.bring({PREDICTED: PREDICTIONS}).problems
    assert joints(trip, keys[2]) == [("animal", 1, {"snout": (5.5, 6.5)})]
    assert trip.document(keys[0]).poses[0].score == 0.8
    trip.export("deeplabcut")
    assert trip.text(f"videos/{PREDICTED}") == PREDICTIONS
    assert not (trip.out / "labeled-data").exists()
    move(trip, 1, 0, (9, 9), keys[2])
    trip.export("deeplabcut")
    assert trip.text(f"videos/{PREDICTED}") == PREDICTIONS.replace("5.5,6.5", "9.0,9.0")
    table = trip.text("labeled-data/clip/CollectedData_EMBR.csv")
    assert table.splitlines()[3:] == ["labeled-data,clip,img00002.jpg,9.0,9.0,,"]
    assert abs(trip.pixels("labeled-data/clip/img00002.jpg").mean() - 120) < 4
    assert not list(trip.folder.glob("*.frames/*.jpg"))
    assert import_annotations(Store(trip.folder), trip.out).notes[
        "Photos that had these objects already"
    ]


def test_predictions_without_their_video_and_hdf_files_are_explained(tmp_path):
    trip = Trip(tmp_path)
    assert "Neither the video clip" in trip.bring({PREDICTED: PREDICTIONS}).problems[0]
    with pytest.raises(EmbrError, match="CSV file of the same name"):
        trip.bring({"CollectedData_Ann.h5": b"x"}, "CollectedData_Ann.h5")


@pytest.mark.skipif("EMBR_DATA" not in os.environ, reason="EMBR_DATA is not set")
def test_deeplabcuts_own_example_comes_back(tmp_path):
    trip = Trip(tmp_path)
    source = Path(os.environ["EMBR_DATA"], "animals/reaching")
    for path in source.rglob("*.*"):
        write(trip.folder, {str(path.relative_to(source)): path.read_bytes()})
    assert not import_annotations(Store(trip.folder), trip.folder).problems
    trip.export("deeplabcut")
    for path in (*source.rglob("*.csv"), source / "config.yaml"):
        assert trip.text(path.relative_to(source)) == path.read_text()
