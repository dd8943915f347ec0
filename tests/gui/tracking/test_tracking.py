import json

import numpy as np
import pytest
from PySide6.QtCore import QPoint

from embr_engine.folder.skeleton_edits import change_skeleton
from embr_engine.project.scan import ANNOTATIONS_FOLDER
from embr_engine.project.store import Store
from embr_engine.tracking.following import Follower
from embr_engine.tracking.track_file import load_track, save_track
from embr_gui.tracking import dialogs as questions
from embr_gui.tracking import pose_search
from tests.footage import FOLLOWER, STEP, WALKER, walkers, write_frames, write_video

NAMES = ["f8.png", "f9.png", "f10.png", "f11.png"]
WRIST = 11


@pytest.fixture
def frames(tmp_path):
    return write_frames(tmp_path / "frames", walkers(len(NAMES)))


@pytest.fixture
def user(launch, frames, answer):
    answer("confirm_tracking", True)
    user = launch(frames, "pose")
    user.set_number("candidates", "5")
    return user


@pytest.fixture
def tracked(user):
    """From the second frame, so that the search goes both ways."""
    user.press("D")
    track(user, np.add(WALKER, (STEP, 0, STEP, 0)))
    return user


def track(user, box):
    user.settle()
    user.draw(box[2:], box[:2])
    user.press("T")
    rest(user)


def rest(user):
    user.settle()
    user.wait_until(lambda: not user.window.tracks.is_busy)
    user.settle()


def stored(user, number=1):
    poses = (user.on_disk(name).poses for name in NAMES)
    return [next((item for item in each if item.track == number), None) for each in poses]


def points(user, number=1):
    return np.array([item.points for item in stored(user, number)])


def keyframe_wrist(user):
    user.click(start := user.handle("left_wrist"), start + QPoint(25, -20))
    rest(user)


def on_timeline(user, place):
    timeline = user.window.track_panel.timeline
    return user.within(timeline, QPoint(round(timeline.x_of(place + 0.5)), 8))


def test_a_keyframe_moves_its_neighbours_and_undo_reaches_it_from_another_frame(tracked):
    before = points(tracked)
    assert np.diff(before[..., 0].mean(axis=1)) == pytest.approx([STEP] * 3, abs=2)
    keyframe_wrist(tracked)
    moved = points(tracked) - before
    assert np.flatnonzero(moved[1].any(axis=1)).tolist() == [WRIST]
    assert (moved[[0, 2], WRIST] @ moved[1, WRIST] > 0).all()
    tracked.press("End")
    rest(tracked)
    tracked.press("Ctrl+Z")
    rest(tracked)
    assert tracked.app.navigator.key == NAMES[1] and np.array_equal(points(tracked), before)

    tracked.click(tracked.card(len(tracked.cards) - 1))
    rest(tracked)
    assert tracked.window.tracks.state.marks == {NAMES[1]: "corrected"}
    assert not np.array_equal(points(tracked)[2], before[2])
    tracked.press("Shift+G", "X")
    rest(tracked)
    assert [item.swapped for item in stored(tracked)] == [False, True, True, True]


def test_the_slider_spares_the_users_frames_and_all_survives_closing(tracked, launch, frames):
    keyframe_wrist(tracked)
    tracked.press(".", "Return", "Del", "Home")
    rest(tracked)
    before, slider = stored(tracked), tracked.window.track_panel.slider
    tracked.click(tracked.within(slider, QPoint(0, slider.height() // 2)))
    shown = tracked.pose.points
    assert shown != before[0].points and tracked.window.tracks.state.subject.smoothness == 0
    tracked.window.close()
    tracked.wait_until(tracked.window.isHidden)

    again = launch(frames)
    rest(again)
    state = again.window.tracks.state
    assert stored(again)[0].points == shown and stored(again)[1:] == before[1:]
    assert state.marks == dict(zip(NAMES[1:], ("corrected", "accepted", "absent"), strict=True))
    again.window.tracks.set_smoothness(2)
    again.window.commands.exchange.export_to(frames.with_name("out"), "coco-keypoints", False, True)
    rest(again)
    exported = json.loads((frames.with_name("out") / "keypoints.json").read_text())["annotations"]
    assert [each["keypoints"][:2] for each in exported] == [[*p.points[0]] for p in before[:3]]


def test_a_second_person_has_a_track_of_their_own_which_can_be_removed(tracked):
    first = points(tracked)
    tracked.press("Home")
    track(tracked, FOLLOWER)
    assert (points(tracked, 2)[..., 0].mean(axis=1) > first[..., 0].mean(axis=1) + 30).all()
    tracked.press("End")
    rest(tracked)
    assert tracked.editor.item.track == 2
    keyframe_wrist(tracked)
    second = points(tracked, 2)
    tracked.menu("Remove this track")
    rest(tracked)
    assert [len(tracked.on_disk(name).poses) for name in NAMES] == [1, 1, 1, 2]
    assert np.array_equal(points(tracked), first)
    assert [track.number for track in tracked.window.tracks.listed] == [1]
    tracked.activate()
    tracked.press("Ctrl+Z")
    rest(tracked)
    assert np.array_equal(points(tracked, 2), second)


def test_two_people_are_tracked_at_once_and_can_be_swapped_and_renamed(user, monkeypatch):
    user.draw(WALKER[2:], WALKER[:2])
    track(user, FOLLOWER)
    before = points(user, 1), points(user, 2)
    assert (before[1][..., 0].mean(axis=1) > before[0][..., 0].mean(axis=1) + 30).all()
    monkeypatch.setattr(questions, "ask", lambda *_: True)
    user.press(".", ".")
    user.menu("Swap with a track from here…")
    rest(user)
    middles = np.mean([*before[0][:2], *before[1][2:]], axis=1)
    assert np.allclose(points(user, 1).mean(axis=1), middles, atol=6)
    user.activate()
    user.press("Ctrl+Z")
    rest(user)
    assert np.allclose(np.mean((points(user, 1), points(user, 2)), 2), np.mean(before, 2), atol=6)

    user.window.commands.classes.rename(user.pose.label, "walker")
    rest(user)
    user.activate()
    user.press("Home", "Shift+T")
    rest(user)
    assert {item.label for name in NAMES for item in user.on_disk(name).poses} == {"walker"}


def test_stopping_keeps_what_was_found_and_a_bad_frame_is_passed_over(user, frames, hold, answer):
    answer("confirm_tracking", False)
    user.press("T")
    assert not user.window.tracks.is_busy
    answer("confirm_tracking", True)
    (frames / NAMES[2]).write_bytes(b"broken")
    gate = hold("step", Follower)
    user.draw(WALKER[2:], WALKER[:2])
    user.settle()
    user.press("T")
    user.wait_until(gate.reached.is_set)
    user.click(user.within(user.window.track_panel.button))
    gate.opened.set()
    rest(user)
    summaries = [Store(frames).summary(name) for name in NAMES]
    assert [each.poses for each in summaries] == [1, 0, 0, 0]
    user.press("T")
    rest(user)
    assert [Store(frames).summary(name).poses for name in NAMES] == [1, 1, 0, 1]
    assert "1 frame could not be tracked" in user.notices


def test_a_keyframe_far_ahead_leaves_no_gap_when_the_search_goes_on(tracked, launch, frames):
    tracked.press("End")
    rest(tracked)
    keyframe_wrist(tracked)
    corrected = stored(tracked)[3]
    searched, person = load_track(path := frames / ANNOTATIONS_FOLDER / "track-1.npz")
    save_track(path, searched.part(NAMES[0], NAMES[1]), person)  # as if it had been stopped there
    Store(frames).document_path(NAMES[2]).unlink()
    again = launch(frames, "pose")
    again.set_number("candidates", "5")
    rest(again)
    again.press("T")
    rest(again)
    assert all(stored(again)) and stored(again)[3] == corrected


@pytest.mark.parametrize("source", ["model", "import"])
def test_a_pose_given_back_on_an_unsearched_frame_is_as_after_reopening(
    tracked, launch, frames, source
):
    file = Store(frames).open(NAMES[3])
    fields = {"state": "fixed", "source": source, "track": 2}
    file.save(file.document.with_object(stored(tracked)[3].model_copy(update=fields)))
    user = launch(frames, "pose")
    rest(user)
    user.press("End")
    rest(user)
    user.press("Shift+G")
    rest(user)
    assert stored(user, 2)[3].follows_track
    again = launch(frames, "pose")
    rest(again)
    lanes = [each.window.tracks.all.tracks[2].lane.cells.tolist() for each in (user, again)]
    assert lanes[0] == lanes[1] and any(lanes[0]) == (source == "model")


def test_renaming_a_joint_drops_the_open_candidates_of_accepted_frames_too(tracked):
    tracked.press("End", "Shift+A")
    rest(tracked)
    old = stored(tracked)[0]
    skeleton = old.skeleton.model_copy(update={"joints": ("paw", *old.skeleton.joints[1:])})
    changes = {old.skeleton.joints[0]: "paw"}
    assert all(item.state == "fixed" for item in stored(tracked))
    tracked.window.commands.folder_edits.run_job(
        "Edit skeleton",
        lambda store, _: change_skeleton(store, old.label, skeleton, changes),
        lambda _: "",
    )
    rest(tracked)
    assert stored(tracked)[0].points == old.points and not tracked.window.tracks.state.track


def test_a_new_box_leads_the_later_frames_and_outlives_a_damaged_file(tracked, launch, frames):
    box = np.add(FOLLOWER, (STEP, 0, STEP, 0))
    tracked.press("R")
    tracked.draw(box[2:], box[:2])
    rest(tracked)
    tracked.press("Shift+T")
    rest(tracked)
    assert (points(tracked)[..., 0].mean(axis=1) > box[0]).tolist() == [False, True, True, True]

    corrected = stored(tracked)[1]
    (frames / ANNOTATIONS_FOLDER / "track-1.npz").write_bytes(b"broken")
    again = launch(frames)
    rest(again)
    assert "track-1.npz is damaged" in again.notices
    again.set_number("candidates", "5")
    again.press("Home", "Shift+T")
    rest(again)
    assert stored(again)[1] == corrected and again.window.tracks.state.marks == {
        NAMES[1]: "corrected"
    }
    assert [len(again.on_disk(name).poses) for name in NAMES] == [1] * 4


def frames_of_the_track(user):
    state = user.window.tracks.state
    return list(state.placings), state.track.names, load_track(state.path)[0].names


def test_tracking_again_that_is_stopped_at_once_shows_what_it_has_stored(tracked, hold):
    before, gate = points(tracked), hold("step", Follower)
    tracked.press("Shift+T")
    tracked.wait_until(gate.reached.is_set)
    tracked.press("T")
    gate.opened.set()
    rest(tracked)
    assert frames_of_the_track(tracked) == (NAMES[:2],) * 3
    assert np.array_equal(points(tracked)[2:], before[2:])


def test_tracking_again_from_a_class_without_a_model_drops_no_frame(tracked, monkeypatch):
    solved = pose_search.solved_skeleton
    monkeypatch.setattr(
        pose_search, "solved_skeleton", lambda p, m: None if p.label == "dog" else solved(p, m)
    )
    fields = {"id": 9, "label": "dog", "track": None, "source": "person", "state": "fixed"}
    dog = tracked.pose.model_copy(update=fields)
    document = tracked.editor.document.without_object(tracked.pose.id)
    tracked.editor.edit("Replace", document.with_object(dog), select=dog.id)
    tracked.press("Shift+T")
    rest(tracked)
    assert "Nothing can track “dog”" in tracked.notices
    assert frames_of_the_track(tracked) == (NAMES,) * 3


def test_a_video_opens_as_frames_that_scrub_and_play(launch, tmp_path):
    user = launch(write_video(tmp_path / "clip.MP4", walkers(4), [0, 30, 60_000, 60_030]))
    user.activate()  # the progress sheet had the keys
    navigator, player = user.app.navigator, user.window.player
    assert user.window.track_panel.isVisible()
    user.press("K")
    user.wait_until(lambda: player.place == 1, 10)
    user.press("F")  # is meant for the frame on screen
    assert not player.is_playing and navigator.key == "frame00002.jpg"
    assert user.editor.document.status == "flagged"
    with user.holding([on_timeline(user, 0), on_timeline(user, 2)]):
        assert (player.place, navigator.key) == (2, "frame00002.jpg")
    assert navigator.key == "frame00003.jpg"
    user.press("K")
    user.wait_until(lambda: navigator.key == "frame00004.jpg")
    assert user.canvas.overlay is user.window.mode.overlay


def test_a_drag_outlives_the_search_of_its_frame(tracked):
    tracked.press("D")
    rest(tracked)
    tracks, start = tracked.window.tracks, tracked.handle("left_wrist")
    state, before = tracks.state, tracked.pose
    with tracked.holding([start, start + QPoint(25, -20)]):
        state.track = state.track.part(NAMES[0], NAMES[1])
        tracks.search.poses.follow(tracks.all, {state: (NAMES[1], None)})
        tracked.wait_until(lambda: not tracks.is_busy)
        assert tracked.editor.item.box != before.box
    rest(tracked)
    assert (stored(tracked)[2].pins, stored(tracked)[2].id) == ((WRIST,), before.id)
