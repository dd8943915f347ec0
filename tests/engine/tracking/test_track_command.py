import json
import shutil
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from typer.testing import CliRunner

from embr_engine.api.tracking import track
from embr_engine.base.errors import EmbrError
from embr_engine.cli.main import app
from embr_engine.folder import frame_search
from embr_engine.imaging.video import stream_video
from embr_engine.tracking import defaults
from tests import beetles
from tests.footage import FOLLOWER, STEP, WALKER, on_a_stage, walkers, write_frames, write_video


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_frames(tmp_path / "frames", walkers(3))
    flags = "-o", "out", "--candidates", "4", "--jobs", "1"
    return lambda name, *arguments: CliRunner().invoke(app, [name, *flags, *arguments])


def report():
    return json.loads(Path("out/report.json").read_text())


def joints():
    return np.array([entry["joints"] for entry in report()["images"]])


@pytest.mark.parametrize("box", [WALKER, FOLLOWER])
def test_a_box_follows_its_own_person_in_natural_order(run, box):
    assert run("track", "frames", "--box", ",".join(map(str, box))).exit_code == 0
    coco = COCO("out/keypoints.json")
    assert [image["file_name"] for image in coco.imgs.values()] == ["f8.png", "f9.png", "f10.png"]
    assert [each["track_id"] for each in coco.anns.values()] == [1, 1, 1]
    middles = np.array([np.mean(each["keypoints"][::3]) for each in coco.anns.values()])
    assert middles - STEP * np.arange(3) == pytest.approx([(box[0] + box[2]) / 2] * 3, abs=12)


def test_smoothness_0_is_embr_pose_and_another_smoothness_searches_nothing(run, monkeypatch):
    shutil.rmtree("frames")
    write_frames(Path("frames"), on_a_stage(10, 15, 20))
    assert run("pose", "frames", "--pick", "embr").exit_code == 0
    alone = joints()[[1, 2, 0]]
    shutil.rmtree("out")
    assert run("track", "frames", "--smoothness", "0").exit_code == 0
    assert joints() == pytest.approx(alone, abs=0.011)
    monkeypatch.setattr(frame_search, "search_frame", None)
    assert run("track", "frames").exit_code == 0
    assert np.abs(joints() - alone).max() > 0.1
    assert (report()["task"], report()["settings"]["smoothness"]) == ("track", 2)


def test_a_bad_frame_is_named_and_the_rest_are_tracked(run):
    Path("frames/f9.png").write_bytes(b"broken")
    result = run("track", "frames")
    assert result.exit_code == 1 and "f9.png is damaged" in result.stderr
    assert [entry["file"] for entry in report()["images"]] == ["f8.png", "f10.png"]


def test_a_video_leaves_the_frames_that_its_keypoints_name(run):
    write_video(Path("clip.mp4"), walkers(2), [0, 70])
    assert run("track", "clip.mp4").exit_code == 0
    entries = report()["images"]
    assert [entry["time"] for entry in entries] == [0, 0.07]
    assert all(Path("out/clip.mp4.frames", entry["file"]).is_file() for entry in entries)
    write_video(Path("other.mp4"), walkers(3))
    Path("out/clip.mp4.frames").rename("out/other.mp4.frames")
    for name in ("keypoints.json", "report.json"):
        Path("out", name).unlink()
    assert "is in the way" in str(run("track", "other.mp4").exception)
    assert run("track", "clip.mp4", "--no-frames").exit_code == 0
    assert report()["images"] == entries and not Path("out/clip.mp4.frames").exists()


def test_a_video_that_breaks_off_keeps_its_frames_so_far(run, monkeypatch):
    def breaking(*given):
        yield from islice(stream_video(*given), 2)
        raise EmbrError("It is damaged.")

    write_video(Path("clip.mp4"), walkers(3))
    monkeypatch.setattr("embr_engine.folder.frames.stream_video", breaking)
    result = run("track", "clip.mp4")
    assert result.exit_code == 1 and "The 2 frames before that are done" in result.stderr
    saved = sorted(path.name for path in Path("out").rglob("*.jpg"))
    assert saved == [each["file"] for each in report()["images"]] and len(saved) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("frames", "--box", "1,2,3"), "--box takes"),
        (("frames", "--box", "900,0,990,50"), "must lie on the first frame"),
        (("frames", "--smoothness", "nan"), "smoothness must be"),
        (("frames", "--candidates", "201"), "limit of 200"),
        (("frames/f8.png",), "is one photo"),
        (("absent.mp4",), "Cannot read absent.mp4"),
    ],
)
def test_refusals_write_nothing(run, arguments, message):
    assert message in str(run("track", *arguments).exception)
    assert not Path("out").exists()


def test_too_many_frames_are_refused(run, monkeypatch):
    monkeypatch.setattr(defaults, "MAX_FRAMES", 2)
    assert "3 frames are past" in str(run("track", "frames").exception)


def middles():
    """The mean x of each frame's pose, or None."""
    coco = COCO("out/keypoints.json")
    poses = [coco.imgToAnns[image] for image in coco.imgs]
    return [np.mean(each[0]["keypoints"][::3]) if each else None for each in poses]


def test_frames_before_the_person_comes_and_after_they_leave_have_no_pose(run):
    write_frames(Path("stage"), on_a_stage(None, 10, None, 200, None))
    result = run("track", "stage")
    assert result.exit_code == 0 and "nobody on 3 frames" in result.stderr
    assert middles() == pytest.approx([None, 70, None, 260, None], abs=15)
    assert [each["person_found"] for each in report()["images"]] == [0, 1, 0, 1, 0]


def test_a_box_forces_the_first_frame_only_and_finds_its_person_again_elsewhere(run):
    frames = on_a_stage(None, None, 10, 10, None, 200, 200)
    write_frames(Path("stage"), frames[:3])
    assert run("track", "stage", "--box", "26,16,116,154").exit_code == 0
    assert [x is not None for x in middles()] == [True, False, True]

    write_frames(Path("return"), [*frames[2:], 255 - frames[2]])  # lastly, someone else
    shutil.rmtree("out")
    assert run("track", "return", "--box", "26,16,116,154").exit_code == 0
    assert middles() == pytest.approx([70, 70, None, 260, 260, None], abs=15)


def test_a_track_without_a_box_takes_no_stranger_after_a_cut_and_finds_its_person_again(run):
    own, back = on_a_stage(10, 200)
    stranger = (own * [1, 0.3, 0.1]).astype(np.uint8)
    write_frames(Path("stage"), [own, stranger, stranger, back])
    assert run("track", "stage").exit_code == 0
    assert middles() == pytest.approx([70, None, None, 260], abs=15)
    write_frames(Path("alone"), [stranger])
    assert track("alone", "other", cues="classic").risks[0] >= 0


def test_other_results_are_not_replaced(run):
    write_frames(Path("other"), walkers(2))
    for first, second in (("pose", "frames"), ("track", "other")):
        shutil.rmtree("out", ignore_errors=True)
        assert run(first, second).exit_code == 0
        before = Path("out/keypoints.json").read_bytes()
        assert "keypoints.json is a result of" in str(run("track", "frames").exception)
        assert Path("out/keypoints.json").read_bytes() == before


def test_two_boxes_give_two_tracks_of_a_sampled_video(run):
    write_video(Path("clip.mp4"), walkers(3))
    boxes = (f"--box={','.join(map(str, box))}" for box in (WALKER, FOLLOWER))
    assert run("track", "clip.mp4", "--every", "2", *boxes).exit_code == 0
    written = sorted(path.name for path in Path("out").rglob("*.jpg"))
    assert (
        written
        == [each["file"] for each in report()["images"]]
        == ["frame00001.jpg", "frame00003.jpg"]
    )
    poses = COCO("out/keypoints.json").anns.values()
    assert [each["track_id"] for each in poses] == [1, 2, 1, 2]
    found = [np.mean(each["keypoints"][::3]) for each in poses]
    assert found == pytest.approx([36, 97, 46, 107], abs=12)


def test_the_python_call_gives_each_frames_poses_and_nan_for_nobody(run):
    write_frames(Path("stage"), on_a_stage(10, None))
    result = track("stage", "out", boxes=[(26, 16, 116, 154)], cues="classic")
    assert result.poses(0).shape == (1, len(result.joints), 2)
    assert result.poses(0)[0, :, 0].mean() == pytest.approx(70, abs=15)
    assert np.isnan(result.poses(1)).all() and np.isnan(result.risks).tolist() == [False, True]
    with pytest.raises(EmbrError, match="Each of boxes is"):
        track("stage", "out", boxes=(26, 16, 116, 154))


def test_a_learned_model_follows_each_of_its_animals_as_they_pass_in_a_stack(run):
    image, poses = beetles.beetles(3)
    halves, truths, pages = (image[:, :100], image[:, 100:]), [], []
    for at in range(9):
        places = np.array([(20 * at, 0), (160 - 20 * at, 60)])
        page = np.full((180, 260, 3), 180, np.uint8)
        for half, (x, y) in zip(halves, places, strict=True):
            np.copyto(page[y : y + 120, x : x + 100], half, where=(half < 160) | (half > 200))
        pages.append(Image.fromarray(page))
        truths.append(poses + (places - [(0, 0), (100, 0)])[:, None])
    pages[0].save("stack.tif", save_all=True, append_images=pages[1:])
    result = track("stack.tif", "out", model=beetles.MODEL)
    found = np.array([result.poses(frame) for frame in result.frames])
    errors = np.nanmean(np.linalg.norm(found - truths, axis=3), axis=2)
    assert errors.max() < 30 and np.median(errors) < 6  # they pass 60 pixels apart
    coco = COCO("out/keypoints.json")
    assert [(c["name"], len(c["keypoints"])) for c in coco.cats.values()] == [("beetle", 5)]
    assert [each["track_id"] for each in coco.anns.values()] == [1, 2] * 9


def test_each_learned_class_is_followed_and_so_is_an_animal_that_comes_later(run):
    image, poses = beetles.beetles(3)
    alone = image.copy()
    alone[:, :100] = 180
    write_frames(Path("arena"), [alone, image, image])
    result = track("arena", "out", model=beetles.two_classes(Path("model.npz")))
    assert result.labels == ["beetle", "beetle"] and result.joints[0] == "head"
    found = np.array([result.poses(frame) for frame in result.frames])
    assert np.isnan(found[0, 1]).all() and np.isnan(found[:, :, :5]).all()
    assert np.nanmax(np.abs(found[1:, :, 5:] - poses[::-1])) < 8
    box = (*np.nanmin(poses[1], axis=0) - 8, *np.nanmax(poses[1], axis=0) + 8)
    assert track("arena", "boxed", model="model.npz", boxes=[box]).labels == ["beetle"]
