import numpy as np
import pytest
import tifffile
from PySide6.QtCore import QPoint, Qt

from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.skeleton import BODY
from embr_engine.networks.sam_video import SamVideo
from embr_engine.project.document import Document
from embr_engine.project.objects import MaskObject, PoseObject, ShapeObject
from embr_engine.project.scan import ANNOTATIONS_FOLDER, find_photos
from embr_engine.project.shapes import as_shape_object
from embr_engine.project.store import Store
from embr_engine.tasks.masks.task import MaskTask
from embr_engine.tracking.mask_following import MaskFollower
from embr_engine.tracking.mask_frame import Candidate, MaskCandidates
from embr_engine.tracking.mask_track import MaskTrack, TrackedObject
from embr_engine.tracking.members import members_of
from embr_gui.jobs import encoding
from embr_gui.tracking import dialogs as questions
from embr_gui.tracking.lane import Cell, Lane
from embr_gui.tracking.loading import load_tracks
from embr_gui.tracking.mask_state import MaskState
from embr_gui.tracking.sequence import FrameSequence
from embr_gui.tracking.timeline import lane_pixels
from embr_gui.tracking.track_set import TrackSet
from embr_gui.widgets.theme import LIGHT
from tests.engine.tracking.toy_sam import BLUE, RED, ToySam, frame
from tests.footage import write_video

# Red drifts right all along. Blue, below it, is away on frames 4 and 5.
SCENES = [
    frame((RED, 10 + 6 * at, 10), *[(BLUE, 100 - 4 * at, 60)] * (at not in (4, 5)))
    for at in range(8)
]
IMAGES, TRUTHS = zip(*SCENES, strict=True)
START = 2
SHIFT, CONTROL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier


@pytest.fixture(autouse=True)
def toy_networks(monkeypatch):
    monkeypatch.setattr(encoding, "fetch_weights", lambda name, report: None)
    monkeypatch.setattr(encoding, "load_network", lambda name, family: None)
    monkeypatch.setattr(MaskTask, "encode", lambda self, image, model, focus, prepared: prepared())
    monkeypatch.setattr(MaskTask, "wants_zoom", lambda *_: False)
    monkeypatch.setattr(SamVideo, "load", lambda name: ToySam())
    monkeypatch.setattr(questions, "ask", lambda *_: True)


@pytest.fixture
def stack(tmp_path):
    """Both squares are labelled on one frame."""
    tifffile.imwrite(path := tmp_path / "cells.tif", np.array(IMAGES))
    label(tmp_path, START, 1, 2)
    return path


@pytest.fixture
def user(launch, stack):
    return opened(launch, stack)


@pytest.fixture
def tracked(user):
    go_to(user, START)
    user.press("T")
    rest(user)
    return user


def label(folder, place, *numbers):
    file = Store(folder).open(find_photos(folder)[place])
    document = file.document.model_copy(update={"status": "draft"})
    for number in numbers:
        mask = PixelMask.from_array(TRUTHS[place] == number)
        looks = {"label": ("red", "blue")[number - 1], "colour": "#00aa88"}
        item = MaskObject(id=document.next_id(), start=mask, mask=mask, state="fixed", **looks)
        document = document.with_object(item)
    file.save(document)


def opened(launch, path):
    user = launch(path, "mask")
    user.window.cues.choose("deep")
    rest(user)
    return user


def rest(user):
    user.settle()
    while user.window.tracks.is_busy:
        user.wait_until(lambda: not user.window.tracks.is_busy)
        user.settle()
    user.activate()  # a progress sheet may have had the keys


def at(user, place, number=None):
    timeline, tracks = user.window.track_panel.timeline, user.window.tracks
    y = timeline.y_of(tracks.all.tracks[number]) + 8 if number else 8
    return user.within(timeline, QPoint(round(timeline.x_of(place + 0.5)), y))


def go_to(user, place, number=None):
    user.click(at(user, place, number))
    rest(user)


def documents(user):
    return [user.on_disk(key) for key in user.app.workspace.keys]


def stored(user, number):
    return [members_of(document).get(number) for document in documents(user)]


def shows(user, number):
    """On each frame, which square the track's mask is of: 0 for none."""

    def square(item, truth):
        ious = [item.mask.iou(PixelMask.from_array(truth == each)) for each in (1, 2)]
        return 1 + int(np.argmax(ious)) if max(ious) > 0.7 else None

    pairs = zip(stored(user, number), TRUTHS, strict=True)
    return [square(item, truth) if item else 0 for item, truth in pairs]


def cells(user, number):
    return "".join("?.x-AY"[cell] for cell in user.window.tracks.all.tracks[number].lane.cells)


REDS, BLUES = [1] * 8, [2, 2, 2, 2, 0, 0, 2, 2]


def test_all_objects_follow_both_ways_and_a_persons_frames_stay(launch, stack):
    label(stack.parent, 6, 1)
    user = opened(launch, stack)
    before = documents(user)
    go_to(user, START)
    assert user.window.track_panel.button.text() == "Track 2 objects"
    user.press("T")
    rest(user)
    assert (shows(user, 1), shows(user, 2)) == (REDS, BLUES)
    assert (cells(user, 1), cells(user, 2)) == ("--Y---Y-", "--Y-..--")
    for place in (START, 6):
        red = stored(user, 1)[place]
        assert red.model_copy(update={"track": None}) == before[place].objects[0]
    assert not user.window.track_actions.track.isEnabled()


def test_a_box_follows_as_a_box_once_deep_cues_are_on(launch, tmp_path):
    user = launch(write_video(tmp_path / "clip.mp4", IMAGES), "mask")
    rest(user)
    user.press("Shift+R")
    user.draw((10, 10), (34, 34))
    user.press("T")
    rest(user)
    user.take_offer("Switch to deep cues")
    rest(user)
    boxes = stored(user, 1)
    assert all(isinstance(box, ShapeObject) for box in boxes)
    assert [box.parts[0][0][0] for box in boxes] == pytest.approx(range(10, 58, 6), abs=3)
    go_to(user, 3, 1)
    user.press("Z", "Down")
    rest(user)
    assert cells(user, 1) == "Y--Y----"
    user.press("Shift+G")
    rest(user)
    assert cells(user, 1) == "Y-------"


def test_a_card_is_a_correction_that_flows_and_can_be_undone(tracked, monkeypatch):
    followed, step = [], MaskFollower.step
    monkeypatch.setattr(MaskFollower, "step", lambda *given: followed.append(1) or step(*given))
    go_to(tracked, 0)
    tracked.press("Return")
    rest(tracked)
    accepted = documents(tracked)[0]
    assert not followed and cells(tracked, 1) == "A-Y-----"
    go_to(tracked, 5, 1)
    whole = tracked.editor.item.mask
    tracked.press("2")
    rest(tracked)
    assert followed and cells(tracked, 1) == "A-Y--Y--" and documents(tracked)[0] == accepted
    assert stored(tracked, 1)[5].mask.area < 0.7 * whole.area
    assert tracked.window.tracks.state.track.frames["cells_0006.png"].distance == 3
    assert tracked.window.tracks.state.track.frames["cells_0007.png"].distance == 1
    tracked.press("End", "Ctrl+Z")
    rest(tracked)
    assert cells(tracked, 1) == "A-Y-----" and shows(tracked, 1) == REDS
    tracked.press("2", "Shift+G")
    rest(tracked)
    assert cells(tracked, 1) == "A-Y-----" and shows(tracked, 1) == REDS


@pytest.mark.parametrize("cues, distance", [("deep", 1), ("classic", len(IMAGES))])
def test_the_first_keyframe_is_given_back_between_accepted_frames(tracked, cues, distance):
    for place in (START - 1, START + 1):
        go_to(tracked, place)
        tracked.press("Return")
    go_to(tracked, START, 1)
    tracked.window.cues.choose(cues)
    tracked.press("Shift+G")
    rest(tracked)
    assert cells(tracked, 1) == "-A-A----" and shows(tracked, 1) == REDS
    assert tracked.window.tracks.state.track.frames["cells_0003.png"].distance == distance


@pytest.mark.parametrize("then, strokes", [("Ctrl+Z", 1), ("stroke", 2)])
def test_a_command_that_waits_for_an_answer_takes_no_later_edit(tracked, hold, then, strokes):
    go_to(tracked, 5, 1)
    tracked.press("2", "B")
    rest(tracked)
    gate = hold("make_problem")
    tracked.draw((50, 20), (55, 25))
    tracked.press("Shift+G")
    tracked.draw((45, 28), (50, 30)) if then == "stroke" else tracked.press(then)
    gate.opened.set()
    rest(tracked)
    assert "left as it is" in tracked.notices
    tracked.press("Ctrl+Y")
    assert len(tracked.editor.item.marks) == strokes


@pytest.mark.parametrize("is_loading", [False, True])
def test_a_track_hears_of_boxes_that_become_masks_on_frames_never_opened(
    launch, tmp_path, hold, is_loading
):
    tifffile.imwrite(path := tmp_path / "cells.tif", np.array(IMAGES))
    for place in (3, 6):
        file, left = Store(tmp_path).open(find_photos(tmp_path)[place]), 5 + 6 * place
        fields = {"form": "box", "parts": (((left, 5), (left + 34, 39)),), "state": "fixed"}
        box = ShapeObject(id=1, label="red", colour="#00aa88", track=1, **fields)
        file.save(file.document.with_object(box).model_copy(update={"status": "draft"}))
    user = launch(path, "mask")
    rest(user)
    tracks = user.window.tracks
    if is_loading:
        gate = hold("take_reviews", TrackSet)  # the documents have been read by then
        tracks._load()
        user.wait_until(gate.reached.is_set)
    user.menu("Turn all boxes into masks")
    user.wait_until(lambda: "Turned the boxes on 2 photos" in user.notices)
    if is_loading:
        gate.opened.set()
    rest(user)
    masks = [stored(user, 1)[place].mask for place in (3, 6)]
    fresh = load_tracks(tracks.sequence, user.editor.settings["pose"].model, lambda: None)
    for each in (fresh, tracks.all):
        placings = each.tracks[1].track.placings
        assert [placings[tracks.sequence.names[place]].mask for place in (3, 6)] == masks


def test_a_t_that_has_to_wait_tracks_nothing_in_another_mode(user, hold):
    go_to(user, START)
    before, gate = documents(user), hold("file_states", FrameSequence)
    user.window.tracks._load()
    user.wait_until(gate.reached.is_set)
    user.press("T")
    user.press("Ctrl+2")
    gate.opened.set()
    rest(user)
    assert not user.window.tracks.all.tracks and documents(user) == before


@pytest.mark.parametrize("meanwhile", ["another mode", "a reload"])
def test_an_outdated_offer_of_deep_cues_only_switches_them_on(launch, stack, meanwhile):
    user = launch(stack, "mask")
    rest(user)
    go_to(user, START)
    user.press("T")
    rest(user)
    if meanwhile == "another mode":
        user.press("Ctrl+2")
    else:
        user.window.tracks.all = None
        user.window.tracks._load()
    rest(user)
    before = documents(user)
    user.take_offer("Switch to deep cues")
    rest(user)
    assert user.editor.depths.cues
    assert not user.window.tracks.all.tracks and documents(user) == before


def test_tracks_that_arrive_late_leave_the_selection_to_whoever_is_at_work(tracked, hold):
    gate = hold("file_states", FrameSequence)
    tracked.press("Shift+A")
    tracked.wait_until(gate.reached.is_set)
    tracked.activate()
    tracked.press("N")
    new = tracked.editor.item
    gate.opened.set()
    rest(tracked)
    assert tracked.editor.item == new and new.track is None


def test_tracks_that_arrive_while_a_class_is_typed_leave_it_its_object(tracked, hold):
    go_to(tracked, 5, 1)
    gate = hold("file_states", FrameSequence)
    tracked.menu("Split the track here")
    tracked.wait_until(gate.reached.is_set)
    tracked.activate()
    tracked.press("F2")
    tracked.type("cat")
    gate.opened.set()
    tracked.wait_until(lambda: not tracked.window.tracks.is_loading)
    tracked.press("Return")
    rest(tracked)
    assert stored(tracked, 3)[5].label == "cat" and tracked.window.tracks.state.number == 3


def test_the_selection_goes_along_to_the_next_frame_while_the_tracks_are_read(tracked, hold):
    go_to(tracked, 6, 1)
    gate = hold("file_states", FrameSequence)
    tracked.window.tracks._load()
    tracked.wait_until(gate.reached.is_set)
    tracked.press("D")
    tracked.wait_until(lambda: tracked.window.tracks.name == "cells_0008.png")
    assert tracked.editor.item.track == 1
    gate.opened.set()
    rest(tracked)
    assert tracked.editor.item.track == 1


def test_tracks_that_are_first_read_leave_the_selection_alone(tracked, launch, stack):
    label(stack.parent, 0, 2)
    user = opened(launch, stack)
    assert user.window.tracks.listed and user.editor.item == documents(user)[0].objects[-1]
    assert user.editor.item.track is None


@pytest.mark.parametrize("verb", ["Swap", "Join"])
def test_no_track_changes_if_another_folder_opens_behind_the_question(
    tracked, folder, monkeypatch, verb
):
    def open_another(*_):
        tracked.open(folder)
        return True

    monkeypatch.setattr(questions, "ask", open_another)
    next(each for each in tracked.window.track_actions.on_lane if verb in each.text()).trigger()
    assert "left as it is" in tracked.notices and not tracked.app.jobs.modal


def test_a_correction_while_the_tracks_load_leaves_no_rival_to_rewrite_the_frame(tracked):
    go_to(tracked, 5, 1)
    tracks, workspace = tracked.window.tracks, tracked.app.workspace
    file = workspace.store.open(workspace.keys[7])
    file.save(file.document.without_object(file.document.objects[0].id))
    tracks._load()
    tracked.app.search.stored.choose(1)
    rest(tracked)
    assert tracks.writer.sets == [tracks.all]


def test_a_track_that_a_load_has_dropped_comes_back_with_its_object(user):
    go_to(user, START)
    tracks, item = user.window.tracks, user.editor.document.objects[0]
    user.editor.edit(
        "Number", user.editor.document.with_object(item.model_copy(update={"track": 7}))
    )
    rest(user)
    assert 7 in tracks.all.tracks
    user.press("Ctrl+Z")
    rest(user)
    file = user.app.workspace.store.open(user.app.workspace.keys[7])  # as an import would
    file.save(file.document.with_object(item.model_copy(update={"track": 8})))
    tracks._load()
    rest(user)
    assert tracks.all.tracks.keys() == {8}
    user.press("Ctrl+Y")
    rest(user)
    assert 7 in tracks.all.tracks


def test_a_track_that_comes_during_a_load_is_read_though_its_frame_is_left(user, hold):
    go_to(user, START)
    tracks, item = user.window.tracks, user.editor.document.objects[0]
    gate = hold("take_reviews", type(tracks.all))  # the documents have been read by then
    tracks._load()
    user.wait_until(gate.reached.is_set)
    numbered = item.model_copy(update={"track": 7})
    user.editor.edit("Number", user.editor.document.with_object(numbered))
    user.press("D")
    gate.opened.set()
    rest(user)
    assert 7 in tracks.all.tracks


def test_a_pose_that_shares_a_mask_tracks_number_stays_as_it_is(launch, stack):
    """One imported file may give both the same id."""
    store, keys = Store(stack.parent), find_photos(stack.parent)
    points = tuple((20.0 + 3 * at, 20.0 + 4 * at) for at in range(len(BODY.joints)))
    pose = PoseObject.blank(9, "person", "#00aa88", BODY)
    pose = pose.model_copy(update={"track": 1, "state": "fixed", "points": points})
    first, later = store.open(keys[START]), store.open(keys[START + 1])
    red = first.document.objects[0].model_copy(update={"track": 1})
    first.save(first.document.with_object(red).without_object(2))
    later.save(later.document.with_object(pose).model_copy(update={"status": "draft"}))
    user = opened(launch, stack)
    go_to(user, START, 1)
    user.press("T")
    rest(user)
    kept, tracked = documents(user)[START + 1].objects
    assert kept == pose
    assert (tracked.track, tracked.mask) == (1, PixelMask.from_array(TRUTHS[START + 1] == 1))


def test_undo_keeps_what_the_tracker_brought_and_a_deletion_lasts(user, launch, stack):
    go_to(user, 3)
    user.press("F")
    go_to(user, START)
    user.press("T")
    rest(user)
    go_to(user, 3, 1)
    user.press("Ctrl+Z")
    rest(user)
    assert shows(user, 1) == REDS and documents(user)[3].status == "draft"
    go_to(user, 6, 1)
    user.press("Del")
    rest(user)
    again = opened(launch, stack)
    assert cells(again, 1) == "--Y---x-" and shows(again, 1) == [1] * 6 + [0, 1]


def test_an_object_that_another_covers_is_absent_but_not_deleted(launch, stack):
    file = Store(stack.parent).open(find_photos(stack.parent)[START])
    file.save(file.document.without_object(2))
    user = opened(launch, stack)
    go_to(user, START)
    user.press("T")
    rest(user)
    go_to(user, 7)
    everything = PixelMask.from_array(np.ones_like(TRUTHS[0]))
    cover = MaskObject(id=9, label="a", colour="#000000", mask=everything, state="fixed", track=2)
    user.editor.edit("Cover", user.editor.document.with_object(cover))
    rest(user)
    assert cells(user, 1) == "--Y----." and stored(user, 1)[7] is None
    user.press("Ctrl+Z")
    rest(user)
    assert shows(user, 1) == REDS


@pytest.mark.parametrize("side, status", [(160, "accepted"), (9, "draft")])
def test_undo_brings_an_acceptance_back_unless_a_track_has_added_to_it(user, side, status):
    go_to(user, 7)
    mask = PixelMask.from_array(np.ones((min(side, 96), side), bool))
    cover = MaskObject(id=9, label="a", colour="#000000", mask=mask, state="fixed", track=9)
    user.editor.edit("Cover", user.editor.document.with_object(cover))
    rest(user)
    user.press("Return", "Del")
    go_to(user, START)
    user.press("T")
    rest(user)
    go_to(user, 7)
    assert len(user.editor.objects) == 2
    user.press("Ctrl+Z")
    rest(user)
    assert documents(user)[7].status == status
    assert len(documents(user)[7].objects) == (1 if status == "accepted" else 3)


@pytest.mark.parametrize("cover", ["polygon", "twin"])
def test_a_covered_object_is_not_read_as_deleted(tracked, launch, stack, cover):
    go_to(tracked, 7, 2)
    red, blue = (stored(tracked, number)[7] for number in (1, 2))
    item = blue.model_copy(update={"mask": red.mask, "state": "fixed", "cards": ()})
    if cover == "polygon":
        corners = (0, 0), (160, 0), (160, 96), (0, 96)
        item = as_shape_object(item, "polygon", [corners])
    tracked.editor.edit("Cover", tracked.editor.document.with_object(item))
    tracked.window.tracks.search.stop()
    rest(tracked)
    assert cells(tracked, 1)[7] == cells(opened(launch, stack), 1)[7] == "."


@pytest.mark.parametrize("form", ["", "polygon", "box"])
def test_an_accepted_frame_stays_so_if_a_persons_object_joins_and_leaves_no_room(tmp_path, form):
    mine, inner = (PixelMask.from_array(np.ones((side, side), bool)) for side in (20, 16))
    looks = {"label": "red", "colour": "#00aa88"}
    item = MaskObject(id=1, mask=mine, state="fixed", **looks)
    if form:
        corners = ((0, 0), (20, 0), (20, 20), (0, 20))[:: 1 + (form == "box")]
        item = ShapeObject(id=1, form=form, parts=(corners,), state="fixed", **looks)
    document = Document(width=40, height=40, status="accepted", objects=(item,))
    tracks = TrackSet(FrameSequence(Store(tmp_path), ["a.png"], ""))
    for number, risk in (1, 0.3), (2, 0.1):  # the second is the safer, and would take the pixels
        found = MaskCandidates(candidates=(Candidate(mask=inner, chance=1, risk=risk),), presence=9)
        track = MaskTrack(TrackedObject(**looks), frames={"a.png": found})
        tracks.add(state := MaskState(tracks.sequence, number, track))
        tracks.solve({state: None})
    joined = document.with_object(item.model_copy(update={"track": 1}))
    assert tracks.updated("a.png", document) == joined


def test_a_second_object_with_a_tracks_number_does_not_hold_the_first(tracked):
    go_to(tracked, 5, 1)
    placed, document = tracked.editor.item, tracked.editor.document
    second = placed.model_copy(update={"id": 9, "source": "import", "state": "fixed"})
    strayed = placed.model_copy(update={"mask": PixelMask.from_array(np.ones((9, 9), bool))})
    edited = document.with_object(strayed).with_object(second)
    assert (
        tracked.window.tracks.all.updated(tracked.window.tracks.name, edited).find(placed.id)
        == placed
    )


def test_the_user_works_on_meanwhile_and_stopping_holds(user, hold):
    gate = hold("step", MaskFollower)
    go_to(user, START)
    user.press("T")
    user.wait_until(gate.reached.is_set)
    user.press("End", "F")
    user.wait_until(lambda: user.on_disk().status == "flagged")
    user.press("T")
    gate.opened.set()
    rest(user)
    assert cells(user, 1) == "??Y?????"
    assert user.window.track_panel.button.text() == "Go on tracking"
    user.press("T")
    rest(user)
    assert shows(user, 1) == REDS and documents(user)[7].status == "flagged"


def tracking_towards_the_open_frame(user, hold):
    """Returns what lets the tracker arrive."""
    gate = hold("step", MaskFollower)
    go_to(user, START)
    user.press("T")
    user.wait_until(gate.reached.is_set)
    user.press("End")
    user.wait_until(lambda: user.canvas.pyramid and not user.editor.document.objects)

    def arrive():
        gate.opened.set()
        user.wait_until(lambda: len(user.editor.document.objects) == 2)

    return arrive


def own_objects(user):
    rest(user)
    return [item for item in user.on_disk().objects if item.track is None]


@pytest.mark.parametrize("tool", ["B", "X", "R", "Shift+R"])
def test_a_drag_outlasts_the_trackers_arrival_on_its_frame(user, hold, tool):
    arrive = tracking_towards_the_open_frame(user, hold)
    user.press(tool)
    with user.holding([user.at((5, 45)), user.at((25, 75))]):
        arrive()
    assert own_objects(user) == [user.editor.item]


@pytest.mark.parametrize("tool", ["P", "Shift+P"])
def test_a_polygon_outlasts_the_trackers_arrival_between_its_corners(user, hold, tool):
    arrive = tracking_towards_the_open_frame(user, hold)
    user.press(tool)
    user.draw((5, 45))
    user.draw((25, 45))
    arrive()
    user.draw((25, 75))
    user.press("Return")
    assert own_objects(user) == [user.editor.item]


def test_with_nothing_half_drawn_what_the_tracker_brings_is_selected(user, hold):
    tracking_towards_the_open_frame(user, hold)()
    assert user.editor.item.track


def test_frames_that_tracking_again_did_not_reach_keep_their_place(tracked, hold, launch, stack):
    go_to(tracked, 3, 1)
    before, gate = documents(tracked), hold("step", MaskFollower)
    tracked.press("Shift+T")
    tracked.wait_until(gate.reached.is_set)
    assert cells(tracked, 1) == "--Y-????"
    tracked.press("T")
    gate.opened.set()
    rest(tracked)
    assert documents(tracked) == before
    assert tracked.window.track_panel.button.text() == "Go on tracking"
    assert cells(tracked, 1) == cells(opened(launch, stack), 1) == "--Y-----"


def test_tracking_resumes_after_a_kill_that_left_only_documents(tracked, launch, stack):
    before, place = documents(tracked), stack.with_name("cells.tif.frames") / ANNOTATIONS_FOLDER
    for path in (*place.glob("*.masks"), *place.glob("cells_000[478].png.json")):
        path.unlink()
    (place / "track-1.masks").write_bytes(b"broken")
    again = opened(launch, stack)
    assert "track-1.masks is damaged" in again.notices
    assert cells(again, 1) == "--Y?--??"
    for one, other in zip(stored(again, 1), (members_of(each)[1] for each in before), strict=True):
        assert one is None or one.mask == other.mask
    again.press("T")
    rest(again)
    assert (shows(again, 1), shows(again, 2)) == (REDS, BLUES)


def test_the_tracker_meets_no_conflict_on_a_frame_that_changed_out_of_sight(user):
    go_to(user, 5)
    user.press("F")
    go_to(user, START)
    file = user.app.workspace.store.open(user.app.workspace.keys[5])
    file.save(file.document.model_copy(update={"split": "val"}))
    user.press("T")
    rest(user)
    assert shows(user, 1) == REDS and documents(user)[5].split == "val"
    assert "changed elsewhere" not in user.notices


def test_a_range_is_accepted_as_one_step(tracked):
    opened_tracks = tracked.window.tracks.all
    tracked.click(at(tracked, 1), at(tracked, 4), modifier=SHIFT)
    tracked.paint()
    tracked.click(tracked.within(tracked.window.track_panel.accept))
    rest(tracked)
    assert (cells(tracked, 1), cells(tracked, 2)) == ("-AAAA---", "-AAAx.--")
    tracked.press("End", "Shift+A")
    rest(tracked)
    assert [each.status for each in documents(tracked)] == ["draft"] + ["accepted"] * 7
    assert tracked.window.tracks.all is opened_tracks  # accepting does not read them all again
    tracked.press("Ctrl+Z")
    rest(tracked)
    tracked.press("Ctrl+Z")
    rest(tracked)
    assert (cells(tracked, 1), cells(tracked, 2)) == ("--Y-----", "--Y-..--")


def test_tracks_are_split_joined_and_swapped_with_undo(tracked, launch, stack):
    before = documents(tracked)
    go_to(tracked, 5, 1)
    tracked.menu("Split the track here")
    rest(tracked)
    assert (shows(tracked, 1), shows(tracked, 3)) == ([1] * 5 + [0] * 3, [0] * 5 + [1] * 3)
    assert tracked.editor.item.track == 3
    go_to(tracked, 4, 1)
    assert not tracked.window.track_actions.track.isEnabled()
    go_to(tracked, 4, 3)
    tracked.menu("Join with a track…")
    rest(tracked)
    assert documents(tracked) == before and list(tracked.window.tracks.all.tracks) == [1, 2]

    go_to(tracked, 3, 1)
    tracked.menu("Swap with a track from here…")
    rest(tracked)
    for user in (tracked, opened(launch, stack)):
        assert (shows(user, 1), cells(user, 1)) == (REDS[:3] + BLUES[3:], "--Y-..--")
        assert {item.label for item in stored(user, 2)} == {"blue"}
    tracked.activate()
    for _ in range(3):
        tracked.press("Ctrl+Z")
        rest(tracked)
    assert documents(tracked) == before and cells(tracked, 2) == "--Y-..--"


def test_undoing_a_split_leaves_one_object_a_frame_where_the_track_went_on(tracked):
    go_to(tracked, 5, 1)
    tracked.menu("Split the track here")
    rest(tracked)
    tracked.press("End")
    rest(tracked)
    mask = PixelMask.from_array(np.ones((9, 9), bool), 100, 0)
    later = MaskObject(id=9, label="red", colour="#00aa88", mask=mask, track=1, state="fixed")
    tracked.editor.edit("Go on", tracked.editor.document.with_object(later))
    rest(tracked)
    tracked.window.commands.folder_edits.undo()
    rest(tracked)
    for document in documents(tracked):
        assert [item.track for item in document.objects].count(1) == 1
    assert stored(tracked, 1)[7].mask == mask


def test_a_box_and_a_mask_of_one_track_are_read_alike_by_the_loader_and_the_editor(launch, stack):
    file = Store(stack.parent).open(find_photos(stack.parent)[START])
    box = ShapeObject(id=9, form="box", parts=(((1, 2), (9, 8)),), label="red", colour="#00aa88")
    objects = [item.model_copy(update={"track": 1}) for item in (box, file.document.objects[0])]
    file.save(file.document.model_copy(update={"objects": tuple(objects)}))
    user = opened(launch, stack)
    keyframes = dict(user.window.tracks.state.track.keyframes)
    go_to(user, START)
    assert user.window.tracks.state.track.keyframes == keyframes


def test_one_key_leads_to_the_riskiest_frames_and_a_missing_object_is_offered(tracked):
    tracks = tracked.window.tracks
    red, blue = tracks.listed
    for state, place, presence, risk in ((red, 7, 9, 0.9), (blue, 4, -0.9, 0.2)):
        name, mask = tracks.sequence.names[place], state.track.frames["cells_0008.png"].mask(0)
        only = Candidate(mask=mask, chance=1, risk=risk)
        state.track.frames[name] = MaskCandidates(candidates=(only,), presence=presence)
        tracks.writer.solve(tracks.all, {state: [name]})
    tracked.press("M")
    assert (tracked.window.player.place, tracked.editor.item.track) == (7, 1)
    tracked.press("M")
    assert (tracked.window.player.place, tracks.state, tracked.editor.item) == (4, blue, None)
    tracked.take_offer("Add it")
    rest(tracked)
    assert cells(tracked, 2)[4] == "Y"


def test_the_timeline_zooms_and_frames_are_sampled_and_suggested(launch, tmp_path, monkeypatch):
    user = launch(write_video(tmp_path / "clip.mp4", IMAGES * 20), "mask")
    rest(user)
    before = at(user, 81).x() - at(user, 80).x()
    user.wheel(middle := at(user, 80), 2, CONTROL)
    assert at(user, 81).x() - at(user, 80).x() > before
    user.click(middle)
    assert user.window.player.place == pytest.approx(80, abs=1)

    def every_tenth(parent, title, verb, parts):
        parts[1].findChildren(questions.QSpinBox)[2].setValue(10)
        return True

    monkeypatch.setattr(questions, "ask", every_tenth)
    user.menu("Sample the frames…")
    rest(user)
    assert user.window.tracks.sequence.names == [f"frame{n:05}.jpg" for n in range(1, 160, 10)]
    user.menu("Suggest frames to label")
    rest(user)
    suggested = user.app.listing.keys
    assert user.app.listing.filter == "suggested" and user.app.navigator.key == suggested[0]
    # The clip repeats itself, and the sample has four different pictures.
    assert len({int(key[5:10]) % 8 for key in suggested[:4]}) == 4


def test_one_frame_in_ten_thousand_shows_on_its_lane():
    def picture(cell, risk):
        lane = Lane(10_000)
        lane.cells[:] = Cell.TRACKED
        lane.put(7777, cell, risk)
        return lane_pixels(lane, range(10_000), (500, 19), 1, LIGHT, "#ff0000")

    for cell, risk in ((Cell.TRACKED, 0.5), (Cell.CORRECTED, 0), (Cell.ABSENT, 0)):
        differs = (picture(cell, risk) != picture(Cell.TRACKED, 0)).any(axis=0)
        assert differs[388] and differs.sum() <= 3


def test_solving_around_a_change_gives_the_path_of_solving_everything(tmp_path):
    random, names = np.random.default_rng(0), [f"{at}.png" for at in range(300)]

    def candidates():
        masks = [PixelMask.from_array(np.ones((side, side), bool)) for side in (10, 14, 20)]
        options = [Candidate(mask=mask, chance=0.3, risk=random.uniform(0, 0.2)) for mask in masks]
        return MaskCandidates(candidates=options, presence=random.uniform(-2, 6))

    subject, sequence = (
        TrackedObject(label="a", colour="#ff0000"),
        FrameSequence(Store(tmp_path), names, ""),
    )
    state = MaskState(sequence, 1, MaskTrack(subject, frames={n: candidates() for n in names}))
    state.solve()
    for name in random.choice(names, 25):
        state.track.set_keyframe(name, candidates().mask(random.integers(3)))
        state.solve([name])
        whole = state.track.copy().solve(names)
        assert [state.track.placings[n].choice for n in names] == [whole[n].choice for n in names]


def test_an_imported_box_that_becomes_a_mask_is_followed_as_one(launch, stack):
    file = Store(stack.parent).open(find_photos(stack.parent)[START])
    rows, columns = PixelMask.from_array(TRUTHS[START] == 1).window
    corners = (columns.start - 2, rows.start - 2), (columns.stop + 2, rows.stop + 2)
    box = ShapeObject(id=1, form="box", parts=(corners,), label="red", colour="#00aa88", track=1)
    file.save(file.document.model_copy(update={"objects": (box,)}))
    user = opened(launch, stack)
    go_to(user, START)
    assert user.window.tracks.state.subject.is_box
    user.press("Y")
    rest(user)
    user.press("T")
    rest(user)
    later = user.on_disk(find_photos(stack.parent)[START + 1])
    assert [item.kind for item in later.objects] == ["mask"]
