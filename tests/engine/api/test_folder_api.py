import json
import re
from pathlib import Path

import numpy as np
import pytest

import embr_engine as embr
from embr_engine.fewshot import choice
from embr_engine.imaging.skeleton import BODY
from embr_engine.project.marks import Stroke
from embr_engine.project.objects import MaskObject, PoseObject, ShapeObject
from embr_engine.project.store import Store
from tests.dots import ThresholdLearner, accept_dots, write_dots

SHAPE = 48, 96


@pytest.fixture
def truth(tmp_path, monkeypatch):
    """The masks of photos/0.png to 5.png, of which the first three are accepted."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(choice, "PIXELS", learner := ThresholdLearner())
    monkeypatch.setitem(choice.LEARNERS, learner.name, learner)
    monkeypatch.setenv("EMBR_CACHE", str(tmp_path / "cache"))
    truth = write_dots(tmp_path / "photos", 6)
    for key in list(truth)[:3]:
        accept_dots(Store("photos"), key, truth[key])
    return truth


def store_objects(key, *objects):
    file = Store("photos").open(key)
    file.save(file.document.model_copy(update={"status": "draft", "objects": objects}))


def test_masks_are_arrays_of_the_photos_size(truth):
    folder = embr.open_folder("photos")
    assert folder.photos == list(truth) and len(folder) == 6
    photo = folder.read("1.png")
    assert (photo.status, photo.image().shape) == ("accepted", (*SHAPE, 3))
    for number, (item, mask) in enumerate(zip(photo.objects, truth["1.png"], strict=True), 1):
        assert np.array_equal(item.mask, mask.to_array(SHAPE))
        assert np.array_equal(photo.instances() == number, item.mask)
        left, top, right, bottom = item.box
        assert item.mask[top:bottom, left:right].sum() == mask.area
    assert [len(each.objects) for each in folder] == [4, 4, 4, 0, 0, 0]


def test_shapes_and_poses_keep_their_geometry(truth):
    named = {"label": "thing", "colour": "#000000"}
    store_objects(
        "4.png",
        ShapeObject(id=1, form="box", parts=[[(2, 3), (12.5, 9)]], **named),
        ShapeObject(
            id=2, form="polygon", parts=[[(20, 10), (30, 10), (30, 20), (20, 20)]], **named
        ),
        PoseObject.blank(3, "person", "#000000", BODY).with_pins({2: (5, 6)}),
    )
    box, polygon, pose = embr.open_folder("photos").read(Path("photos/4.png").resolve()).objects
    assert (box.kind, box.box, box.mask) == ("box", (2, 3, 12.5, 9), None)
    assert polygon.parts[0].shape == (4, 2) and polygon.mask.sum() == 100
    assert pose.joints == BODY.joints and pose.keypoints[2].tolist() == [5, 6, 2]
    assert pose.keypoints.sum() == 13


def test_an_answer_that_lacks_the_last_edit_is_not_passed_off(truth):
    stroke = Stroke(ink="object", points=((5, 5),), radius=2)
    mask = truth["4.png"][0]
    store_objects("4.png", MaskObject(id=1, label="a", colour="#000000", marks=[stroke], mask=mask))
    with pytest.raises(embr.EmbrError, match=r"4\.png: its last edit"):
        embr.open_folder("photos").read("4.png")


@pytest.mark.parametrize("name", ["none.png", "../photos/../0.png", "/elsewhere/0.png"])
def test_an_unknown_photo_is_named(truth, name):
    with pytest.raises(embr.EmbrError, match="has no photo called"):
        embr.open_folder("photos").read(name)


@pytest.mark.parametrize(("path", "cause"), [("none", "does not exist"), ("photos/0.png", "file")])
def test_only_a_folder_opens(truth, path, cause):
    with pytest.raises(embr.EmbrError, match=cause):
        embr.open_folder(path)


def test_prelabels_are_unreviewed_and_held_back_from_an_export(truth):
    folder = embr.open_folder("photos")
    assert set(folder.prelabel(cues="classic").risks) == {"3.png", "4.png", "5.png"}
    found = folder.read("5.png")
    assert found.risk == pytest.approx(0.1)
    assert [(item.source, item.reviewed) for item in found.objects] == [("model", False)] * 4
    assert "12 objects on 3 photos" in repr(folder.export("out"))
    assert "24 objects on 6 photos" in repr(folder.export("all", "COCO", include_unreviewed=True))


def test_the_audit_names_a_missing_object(truth):
    accept_dots(Store("photos"), "3.png", truth["3.png"][1:])
    audited = embr.open_folder("photos").audit(cues="classic")
    assert [(each.photo, each.fault) for each in audited.suspects] == [("3.png", "missing object")]
    assert len(audited.ranked) == 16


def test_a_photo_that_fails_shows_in_the_outcome(truth):
    folder = embr.open_folder("photos")
    folder.export("out")
    accept_dots(Store("photos"), "0.png", truth["1.png"])
    outcome = folder.import_labels(next(Path("out").glob("*.json")))
    assert len(outcome.problems) == 1 and "1 problem:\n  0.png was skipped" in repr(outcome)


def test_the_manuals_example_runs(truth, monkeypatch):
    monkeypatch.setenv("EMBR_CUES", "classic")
    embr.open_folder("photos").export("given")
    next(Path("given").glob("*.json")).rename("instances.json")
    manual = (Path(__file__).parents[3] / "docs" / "python.md").read_text("utf-8")
    exec(re.search(r"## A folder\n.*?```python\n(.*?)```", manual, re.S)[1], {})
    assert len(json.loads(next(Path("dataset").glob("*.json")).read_text())["annotations"]) == 24
