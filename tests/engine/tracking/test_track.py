from dataclasses import replace
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pytest
from skimage import data

from benchmarks.accuracy.tracking import jitter
from embr_engine.base.errors import EmbrError
from embr_engine.imaging.pose_measures import pose_size
from embr_engine.imaging.skeleton import BODY, Skeleton
from embr_engine.tracking.appearance import is_cut, scene_of
from embr_engine.tracking.frame import FrameCandidates
from embr_engine.tracking.motion import KEPT_SIDE, Motion, find_motion
from embr_engine.tracking.track import Track
from embr_engine.tracking.track_file import Person, load_track, save_track

POSE = np.random.default_rng(0).uniform(0, 100, (14, 2))
PERSON = Person(label="dancer", colour="#112233", skeleton=BODY, smoothness=3)
FROZEN = Path(__file__).with_name("version1") / "track-1.npz"


def drift(x, y=0):
    shifts = np.array([x, y], np.float16)[:, None, None] * np.ones((KEPT_SIDE,) * 2, np.float16)
    return Motion(np.array([(0, 0), (200, 200)], np.float32), shifts)


def chain(poses, costs, motion):
    track = Track()
    for number, columns in enumerate(zip(poses, costs, costs, strict=True)):
        track.append(
            f"{number}.png", FrameCandidates(*map(np.float32, columns), None, False), motion
        )
    return track


def noisy(seed, frames=5, count=3):
    random = np.random.default_rng(seed)
    poses = POSE + random.normal(0, 9, (frames, count, 14, 2))
    return chain(poses, random.uniform(0, 0.2, (frames, count)), drift(3, -2))


@pytest.mark.parametrize("seed", range(6))
def test_the_chosen_poses_are_the_cheapest_of_all_that_pass_through_the_keyframes(seed):
    track, keyframes = noisy(seed), {2: POSE + 5} if seed % 2 else {}
    states = [
        [(keyframes[at], 0)]
        if at in keyframes
        else list(zip(frame.poses, frame.costs, strict=True))
        for at, frame in enumerate(track.frames)
    ]
    sizes = [np.median([pose_size(pose) for pose, _ in each]) for each in states]

    def cost(path):
        steps = zip(pairwise(pose for pose, _ in path), pairwise(sizes), strict=True)
        far = [np.linalg.norm(b - a - (3, -2), axis=1).mean() / np.mean(s) for (a, b), s in steps]
        return sum(own for _, own in path) + 4 * sum(far)

    best = [pose for pose, _ in min(product(*states), key=cost)]
    assert track.solve(4, keyframes).chosen == pytest.approx(np.array(best))


def test_without_smoothness_each_frame_has_its_own_pick():
    track = noisy(0)
    picks = [frame.poses[frame.costs.argmin()] for frame in track.frames]
    assert np.array_equal(track.solve(0).poses, picks)


def test_motion_that_the_picture_shows_is_free():
    moving = POSE + np.arange(8)[:, None, None] * (20, 0)
    track = chain([(POSE, pose) for pose in moving], [(0.1, 0.1)] * 8, drift(20))
    assert track.solve(20).poses == pytest.approx(moving, abs=1e-3)


def test_a_limb_that_the_flow_misses_is_not_held_back():
    truth = np.repeat(POSE[None], 8, axis=0)
    truth[4:, 6] += 60
    poses = chain(truth[:, None], [(0,)] * 8, drift(0)).solve(2).poses
    assert np.abs(poses - truth).max() < 0.05 * pose_size(POSE)


def test_steadying_takes_out_shake_but_moves_no_keyframe_and_invents_no_joint():
    truth = POSE + np.arange(30)[:, None, None] * (4, 0)
    shaky = truth + np.random.default_rng(1).normal(0, 2, truth.shape)
    shaky[:, 0] = np.nan
    keyframe = truth[9].copy()
    keyframe[[0, 5]] = np.nan
    poses = chain(shaky[:, None], [(0,)] * 30, drift(4)).solve(2, {9: keyframe}).poses
    assert jitter(poses[:, 1:], truth[:, 1:]) < jitter(shaky[:, 1:], truth[:, 1:]) / 3
    assert np.array_equal(poses[9, 6:], keyframe[6:]) and poses[9, 5] == pytest.approx(shaky[9, 5])
    assert np.isnan(poses[:, 0]).all() and not np.isnan(poses[:, 1:]).any()


def test_jitter_ignores_true_motion_and_charges_a_frozen_pose_for_it():
    truth = POSE + np.arange(5)[:, None, None] * (3, 4)
    assert jitter(truth + 7, truth) == pytest.approx(0)
    assert jitter(np.repeat(POSE[None], 5, axis=0), truth) == pytest.approx(5 / pose_size(POSE))


@pytest.mark.parametrize("gain", [0.7, 1.3])
def test_a_jump_in_exposure_is_no_cut_but_other_colours_are(gain):
    wall = np.full((60, 80, 3), (170, 150, 110), np.uint8)
    wall[20:, 30:45] = 40, 60, 120
    assert not is_cut(scene_of(wall), scene_of((wall * gain).astype(np.uint8)))
    assert is_cut(scene_of(wall), scene_of((wall[..., ::-1] * gain).astype(np.uint8)))


def test_a_cut_breaks_the_chain():
    track = chain([(POSE,), (POSE, POSE + 50)], [(0,), (0.2, 0.1)], None)
    assert track.solve(100).poses == pytest.approx(np.array([POSE, POSE + 50]))


def test_the_flow_follows_two_parts_that_move_apart_under_changing_light():
    earlier = data.astronaut()[:240, 100:340]
    halves = np.roll(earlier, 7, axis=1)[:120], np.roll(earlier, -6, axis=0)[120:]
    later = (0.8 * np.vstack(halves)).astype(np.uint8)
    points = np.array([(120.0, 60), (120, 175)])
    carried = find_motion(earlier, later, np.array([(20.0, 10), (220, 230)])).carry(points)
    assert carried - points == pytest.approx(np.array([(7, 0), (0, -6)]), abs=1)


def test_a_saved_track_and_one_of_version_1_solve_as_before(tmp_path):
    track = noisy(3)
    last = FrameCandidates(np.float32([POSE]), np.float32([0]), np.float32([0]), (1, 2, 3, 4), True)
    track.append("caf\udce9.png", last, None)
    save_track(tmp_path / "track-1.npz", track, PERSON)
    for path in (tmp_path / "track-1.npz", FROZEN):
        loaded, person = load_track(path)
        assert (person, loaded.names, loaded.frames[-1].box) == (PERSON, track.names, (1, 2, 3, 4))
        assert loaded.solve(3).poses == pytest.approx(track.solve(3).poses)


def test_a_damaged_or_newer_file_is_named(tmp_path):
    path, arrays = tmp_path / "track-1.npz", dict(np.load(FROZEN))
    newer = np.frombuffer(b'{"version": 3}', np.uint8)
    changes = {"header": newer}, {"costs": arrays["costs"][1:]}, {"risks": np.nan * arrays["risks"]}
    for change, message in zip(changes, ("newer EMBR", "damaged", "damaged"), strict=True):
        np.savez(path, **arrays | change)
        with pytest.raises(EmbrError, match=message):
            load_track(path)


def with_presences(presences):
    plain, track = noisy(0, len(presences)), Track()
    motions = [None, *(link.motion for link in plain.links)]
    for name, frame, motion, presence in zip(
        plain.names, plain.frames, motions, presences, strict=True
    ):
        track.append(name, replace(frame, presence=presence), motion)
    return track


@pytest.mark.parametrize(
    ("presences", "present"),
    [
        ([-0.5, 1, -0.5, -0.5, 1, -0.5], [0, 1, 1, 1, 1, 0]),
        ([1, -0.5, -3, 1], [1, 0, 0, 1]),
        ([1, *[-0.5] * 6, 1], [1, *[0] * 6, 1]),
        ([-3, -3], [0, 0]),
    ],
)
def test_only_a_short_doubt_between_two_sightings_keeps_its_poses(presences, present):
    assert with_presences(presences).solve(2).present.tolist() == present


def test_an_empty_frame_pulls_no_neighbour_and_a_keyframe_fills_it():
    track = with_presences([1, 1, -3, 1])
    alone = track.part(*track.names[:2]).solve(5).poses
    assert track.solve(5).poses[:2] == pytest.approx(alone)
    assert track.solve(5, {2: POSE}).present.all()


def test_version_2_keeps_the_empty_frames_and_version_1_has_none(tmp_path):
    save_track(tmp_path / "track-1.npz", with_presences([1, -3, 1]), PERSON)
    for path in (tmp_path / "track-1.npz", FROZEN.parents[1] / "version2" / "track-1.npz"):
        assert load_track(path)[0].solve(2).present.tolist() == [True, False, True]
    assert load_track(FROZEN)[0].solve(2).present.all()


def test_a_track_keeps_its_models_skeleton_and_takes_no_frame_of_another(tmp_path):
    fly, track, human = Skeleton(joints=("head", "thorax", "tail")), Track(), noisy(0)
    for name, frame in zip(human.names, human.frames, strict=True):
        motion = human.links[0].motion
        track.append(name, replace(frame, poses=frame.poses[:, :3], skeleton=fly), motion)
    save_track(tmp_path / "track-1.npz", track, PERSON)
    loaded = load_track(tmp_path / "track-1.npz")[0]
    assert loaded.skeleton == fly and loaded.solve(2).poses == pytest.approx(track.solve(2).poses)
    with pytest.raises(EmbrError, match="a pose model with other joints"):
        loaded.append("next.png", human.frames[0], None)
