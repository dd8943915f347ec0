"""The window invents no pose, on a photo or in a track."""

import pytest
from PIL import Image

from embr_engine.tasks.poses.task import PoseTask
from tests.footage import on_a_stage, write_frames
from tests.gui.tracking.test_tracking import NAMES, rest, stored, track

BOX = (26, 16, 116, 154)


@pytest.fixture
def empty(people):
    Image.new("RGB", (330, 250), "grey").save(people / "a.png")
    return people


def test_an_empty_photo_has_no_pose_until_a_box_forces_one(launch, empty):
    user = launch(empty, "pose")
    assert not user.editor.objects and not user.cards
    assert "Nobody was found" in user.window.modes.current.hint()
    user.press("P")
    user.settle()
    assert "Found nobody" in user.notices and not user.editor.objects

    user.draw((20, 10), (170, 245))
    user.settle()
    (pose,) = user.on_disk().objects
    assert (len(pose.labelled), pose.source, pose.accuracy) == (14, "person", None)
    user.press("D")
    user.settle()
    assert user.editor.is_suggesting and user.pose.source == "model"


def test_accepting_before_the_search_has_ended_stores_no_pose(launch, empty, hold):
    Image.new("RGB", (330, 250), "black").save(empty / "c.png")
    user = launch(empty, "pose")
    user.press("D")
    user.settle()
    gate = hold("make_problem", PoseTask)
    user.press("D")
    user.wait_until(lambda: user.editor.session and user.editor.session.path.name == "c.png")
    assert user.editor.is_suggesting
    user.press("Return")
    gate.opened.set()
    user.settle()
    document = user.on_disk("c.png")
    assert document.status == "accepted" and not document.objects


def test_found_people_are_the_models_until_they_are_edited(launch, people):
    user = launch(people, "pose")
    user.press("P")
    user.settle()
    assert {item.source for item in user.on_disk().objects} == {"model"}
    user.press("X")
    user.settle()
    assert user.on_disk().find(user.pose.id).source == "person"


def test_a_track_skips_empty_frames_and_goes_on_from_a_box_on_one(launch, tmp_path, answer):
    answer("confirm_tracking", True)
    user = launch(write_frames(tmp_path / "frames", on_a_stage(10, None, 200, None)), "pose")
    user.set_number("candidates", "5")
    track(user, BOX)
    assert [item and item.source for item in stored(user)] == ["model", None, "model", None]
    assert user.on_disk(NAMES[1]).status == "new"

    user.press("End")
    rest(user)
    user.draw(BOX[:2], BOX[2:])
    user.settle()
    user.press("Shift+T")
    rest(user)
    assert user.window.tracks.state.marks[NAMES[3]] == "corrected" and stored(user)[3]
