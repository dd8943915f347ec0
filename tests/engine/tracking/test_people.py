from dataclasses import replace

import numpy as np
import pytest

from embr_engine.folder.track_journal import JournalledFollower, TrackJournal
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.pose_measures import pose_size
from embr_engine.tracking import following
from embr_engine.tracking.following import Follower
from embr_engine.tracking.frame import FrameCandidates
from embr_engine.tracking.motion import Motion
from embr_engine.tracking.people import People
from embr_engine.tracking.track import Track, spliced
from tests.engine.tracking.toy_sam import BLUE, RED, ToySam, frame

BODY = np.random.default_rng(0).uniform(2, 21, (14, 2)).astype(np.float32)
PLACES = [(30 + 8 * at, 110 - 8 * at) for at in range(11)]  # blue hides red on frame 5
IMAGES = [frame((RED, red, 30), (BLUE, blue, 30))[0] for red, blue in PLACES]
BOXES = {1: (28, 28, 56, 56), 2: (108, 28, 136, 56)}


@pytest.fixture(autouse=True)
def no_flow(monkeypatch):
    """Plain squares have none to find."""
    still = np.zeros((2, 2, 2))
    monkeypatch.setattr(following, "find_motion", lambda a, b, region: Motion(region, still))


def finder(at):
    """Offers whoever is in view near the box, and likes the one in front better."""

    def find(image, box):
        red, blue = PLACES[at]
        left, right = box[::2] if box else (0, 160)
        near = [x for x in dict.fromkeys((blue, red)) if left - 24 < x < right] or [blue]
        costs = np.float32([0, 0.4][: len(near)])
        return FrameCandidates(
            np.array([BODY + np.float32((x, 30)) for x in near]), costs, costs, box, False, 1
        )

    return find


def follow(sam, prepare=lambda people: people):
    tracks = {number: Track() for number in BOXES}
    found, people = People.boxed(IMAGES[0], finder(0), BOXES, sam)
    people = prepare(people)
    for at, image in enumerate(IMAGES):
        if at:
            found, people = people.step(image, finder(at))
        for number, track in tracks.items():
            track.append(str(at), *found[number])
    return tracks


def lefts(track):
    solution = track.solve(0.1)
    return np.where(solution.present, (solution.chosen - BODY)[:, 0, 0], np.nan)


@pytest.mark.parametrize("sam", [None, ToySam()], ids=["by speed and colour", "by masks"])
def test_people_who_cross_keep_their_identities(sam):
    tracks, (red, blue) = follow(sam), np.array(PLACES, float).T
    red[5] = np.nan
    assert lefts(tracks[1]) == pytest.approx(red, abs=0.01, nan_ok=True)
    assert lefts(tracks[2]) == pytest.approx(blue, abs=0.01)


@pytest.mark.parametrize("sam", [None, ToySam()], ids=["by place", "by masks"])
def test_without_a_box_the_first_person_is_kept_when_a_more_striking_one_comes(sam):
    def find(image, box):
        has_blue = (image == BLUE).all(axis=2).any()
        x = 110 if has_blue and (box is None or box[2] > 110) else 30
        presence = 1 if (image == RED).all(axis=2).any() or x == 110 else -5
        pose, cost = (BODY + np.float32((x, 30)))[None], np.zeros(1, np.float32)
        return FrameCandidates(pose, cost, cost, box, False, presence)

    red, blue = (RED, 30, 30), (BLUE, 110, 30)
    images = [frame(*there)[0] for there in ((), (red,), (red, blue), (blue,), (red, blue))]
    track, (found, people) = Track(), People.boxed(images[0], find, {1: None}, sam)
    for at, image in enumerate(images):
        found, people = people.step(image, find) if at else (found, people)
        track.append(str(at), *found[1])
    assert lefts(track) == pytest.approx([np.nan, 30, 30, np.nan, 30], abs=0.01, nan_ok=True)
    assert (people.masks is None) == (sam is None)


@pytest.mark.parametrize(("in_box", "taken"), [(0.1, 0.1), (0.25, 0.3)], ids=["own", "the same"])
def test_the_frames_best_pose_is_not_taken_for_that_of_a_close_neighbour(in_box, taken):
    def moved(share, box=None):
        pose, cost = BODY + np.float32((30 + share * pose_size(BODY), 30)), np.zeros(1, np.float32)
        return FrameCandidates(pose[None], cost, cost, box, False, 1)

    follower = Follower.at(IMAGES[0], moved(0))
    found = follower.step(IMAGES[0], lambda _, box: moved(in_box if box else 0.3, box)).frame
    assert found.pick == pytest.approx(moved(taken).pick)


def test_a_mask_that_settles_on_a_stranger_after_an_absence_gives_no_pose():
    pose, cost = (BODY + np.float32((30, 30)))[None], np.zeros(1, np.float32)
    sure = FrameCandidates(pose, cost, cost, BOXES[1], False, 1)
    follower = replace(Follower.at(IMAGES[0], sure), is_waiting=True)
    mask = PixelMask.from_array(np.ones((24, 24), bool), 30, 30)
    for colour in (BLUE, BLUE, RED):
        found, _, follower = follower.step_within(frame((colour, 30, 30))[0], lambda *_: sure, mask)
        assert (found.presence >= 0) == (colour == RED)


def test_joints_off_their_persons_mask_count_as_risk():
    pose, cost = (BODY + np.float32((30, 30)))[None], np.zeros(1, np.float32)
    sure = FrameCandidates(pose, cost, cost, BOXES[1], False, 1)
    follower = Follower.at(IMAGES[0], sure)
    whole, top = (PixelMask.from_array(np.ones((rows, 24), bool), 30, 30) for rows in (24, 12))
    risks = [follower.step_within(IMAGES[0], lambda *_: sure, m).frame.risks for m in (whole, top)]
    assert risks[0] == 0 and risks[1] == pytest.approx(np.mean(BODY[:, 1] > 13), abs=0.1)


def test_a_second_run_takes_the_masks_from_the_journal(tmp_path):
    def journalled(people):
        return replace(people, masks=JournalledFollower(people.masks, TrackJournal(tmp_path)))

    first, sam = lefts(follow(ToySam(), journalled)[1]), ToySam()
    assert np.array_equal(lefts(follow(sam, journalled)[1]), first, equal_nan=True)
    assert sam.encodings == 4  # of the first frame alone


def test_a_track_is_spliced_from_two_and_cut_at_the_seam():
    one, other = follow(None).values()
    joined = spliced(one.names, [(one, one.names[:3]), (other, other.names[:-1])])
    assert lefts(joined)[:5] == pytest.approx([30, 38, 46, 86, 78], abs=0.01) and len(joined) == 10
    assert [link is None for link in joined.links[:4]] == [False, False, True, False]


def test_a_box_does_not_run_on_past_someone_who_stopped_beside_another():
    image = np.random.default_rng(0).integers(0, 255, (200, 600, 3), np.uint8)
    pose = np.random.default_rng(1).uniform(60, 140, (14, 2))

    def find(image, box):
        return FrameCandidates(pose[None], np.zeros(1), np.zeros(1), box, False)

    runner = replace(
        Follower.at(image, find(image, (50, 50, 150, 150))), velocity=np.array([10, 0])
    )
    neighbour = replace(runner, pose=pose + np.array([0, 55]), velocity=np.zeros(2))
    for _ in range(20):
        runner = runner.step(image, find, others=[neighbour]).follower
    assert abs(np.mean(runner.box[::2]) - 100) < 15
