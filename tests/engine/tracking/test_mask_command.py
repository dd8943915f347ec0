import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data
from typer.testing import CliRunner

from embr_engine.api import tracking
from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Cancelled
from embr_engine.cli.main import app
from embr_engine.folder import mask_tracking
from embr_engine.folder.mask_tracking import plan_mask_track, track_masks
from embr_engine.folder.track_journal import JOURNAL_NAME
from embr_engine.formats.object_map import load_object_map
from embr_engine.formats.voc import PALETTE
from embr_engine.networks.sam_video import SamVideo
from embr_engine.tracking.mask_following import MaskFollower
from tests.engine.tracking.toy_sam import BLUE, RED, ToySam, frame
from tests.footage import write_frames, write_video

IMAGES, TRUTHS = zip(
    *(frame((RED, 10 + 6 * at, 10), *[(BLUE, 120, 60)] * (at != 2)) for at in range(5)), strict=True
)


@pytest.fixture
def sam(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toy = ToySam()
    monkeypatch.setattr(SamVideo, "load", lambda name: toy)
    monkeypatch.setattr(mask_tracking, "fingerprint", str)
    monkeypatch.setattr(tracking, "fetch_weights", lambda name, on_bytes: None)
    write_frames(Path("frames"), IMAGES)
    Image.fromarray(TRUTHS[0]).save("first.png")
    return toy


def track(source="frames", *flags):
    return CliRunner().invoke(app, ["track", source, "--mask", "first.png", "-o", "out", *flags])


def entries():
    return json.loads(Path("out/report.json").read_text())["images"]


def agreement(stem, truth):
    return (np.asarray(Image.open(f"out/masks/{stem}.png")) == truth).mean()


def test_every_frame_gets_an_indexed_mask_and_a_risk(sam):
    assert track().exit_code == 0
    assert [entry["file"] for entry in entries()] == [f"f{at}.png" for at in range(8, 13)]
    assert agreement("f8", TRUTHS[0]) == 1 and entries()[0]["risk"] == 0
    assert min(agreement(f"f{at}", truth) for at, truth in enumerate(TRUTHS, 8)) > 0.99
    assert all(0 < entry["risk"] < 0.5 for entry in entries()[1:])
    assert [each["area"] > 0 for each in entries()[2]["objects"]] == [True, False]


def test_the_python_call_takes_an_array_and_gives_the_masks_back(sam):
    result = tracking.track("frames", "out", mask=TRUTHS[0], last=3)
    assert result.frames == ["f8.png", "f9.png", "f10.png"] and not result.problems
    assert result.risks.tolist() == [entry["risk"] for entry in entries()]
    assert (result.masks(-1) == TRUTHS[2]).mean() > 0.99
    assert np.array_equal(result.masks("f8.png"), TRUTHS[0])
    for binary in (TRUTHS[0] == 2, np.uint8(255) * (TRUTHS[0] == 2)):
        alone = tracking.track("frames", "out", mask=binary, last=1)
        assert np.array_equal(alone.masks(0), TRUTHS[0] == 2)
    wrong = TRUTHS[0].T, TRUTHS[0] / 4, 0 * TRUTHS[0]
    for mask, message in zip(wrong, ("has the shape", "must be bool", "no object"), strict=True):
        with pytest.raises(EmbrError, match=message):
            tracking.track("frames", "out", mask=mask)
    with pytest.raises(EmbrError, match="no frame 3"):
        result.masks(3)


def test_a_video_is_sampled_without_writing_its_frames(sam):
    write_video(Path("clip.mp4"), IMAGES)
    assert track("clip.mp4").exit_code == 0
    Image.fromarray(TRUTHS[1]).save("first.png")
    assert track("clip.mp4", "--first", "2", "--last", "4", "--every", "2").exit_code == 0
    written = sorted(path.name for path in Path("out").rglob("[!.]*.*"))
    assert written == ["frame00002.png", "frame00004.png", "report.json"]
    assert [entry["time"] for entry in entries()] == [0.04, 0.12]
    assert agreement("frame00004", TRUTHS[3]) > 0.99


@pytest.mark.parametrize("source", ["frames", "clip.mp4"])
def test_a_stopped_run_goes_on_to_the_same_result(sam, source):
    def stop_at_three(done=0, total=0, stage=""):
        if done == 3:
            raise Cancelled

    def run(out, **progress):
        track_masks(
            plan_mask_track(Path(source), Path("first.png"), Path(out)), "sam", 2, **progress
        )
        return {path.name: path.read_bytes() for path in Path(out).rglob("[!.]*.*")}

    write_video(Path("clip.mp4"), IMAGES)
    whole, encodings = run("whole"), sam.encodings
    with pytest.raises(Cancelled):
        run("out", progress=stop_at_three)
    assert len(list(Path("out/masks").iterdir())) == 3
    with Path("out", JOURNAL_NAME).open("ab") as journal:
        journal.write(b'{"name": "cut sho')
    assert run("out") == whole == run("out") and sam.encodings == 2 * encodings
    Path("out", JOURNAL_NAME).write_bytes(b"damaged\n")
    assert run("out") == whole


def test_damage_is_named_and_the_other_frames_are_done(sam):
    Path("frames/f9.png").write_bytes(b"broken")
    result = track()
    assert result.exit_code == 1 and "f9.png is damaged" in result.stderr and len(entries()) == 4


def test_a_video_that_breaks_off_keeps_the_frames_before(sam):
    content = write_video(Path("clip.mkv"), IMAGES * 4).read_bytes()
    Path("clip.mkv").write_bytes(content[: int(0.7 * len(content))])
    result = track("clip.mkv")
    assert result.exit_code == 1 and "cut short" in result.stderr and 0 < len(entries()) < 20


@pytest.mark.parametrize(
    ("first", "arguments", "message"),
    [
        (TRUTHS[0][:50], ["frames"], "first.png is 160×50, but"),
        (0 * TRUTHS[0], ["frames"], "marks no object"),
        (IMAGES[0], ["frames"], "is in colour"),
        (TRUTHS[0] * np.uint16(200), ["frames"], "numbers an object 400"),
        (TRUTHS[0], ["bad.mp4"], "bad.mp4 is damaged"),
        (TRUTHS[0], ["frames", "--first", "6"], "no frames from frame 6 on"),
        (TRUTHS[0], ["frames", "--every", "0"], "every must be 1 or more"),
        (TRUTHS[0], ["frames", "--box", "1,1,50,50"], "are for poses"),
        (TRUTHS[0], ["frames", "--cues", "classic"], "leave out --cues"),
    ],
)
def test_refusals_write_nothing(sam, first, arguments, message):
    Image.fromarray(first).save("first.png")
    Path("bad.mp4").write_bytes(b"no video")
    assert message in str(track(*arguments).exception) and not Path("out").exists()


@pytest.mark.parametrize(
    ("values", "has_palette", "numbers"),
    [
        ((0, 255, 255), False, [1]),
        ((0, 128, 255), False, [1]),
        ((0, 7, 7), False, [7]),
        ((0, 3, 9), False, [3, 9]),
        ((0, 2, 255), True, [2]),
        ((0, 1, 2), True, [1, 2]),
    ],
)
def test_a_first_mask_is_binary_or_indexed(tmp_path, values, has_palette, numbers):
    picture = Image.fromarray(np.array([values], np.uint8))
    if has_palette:
        picture.putpalette(PALETTE.ravel().tolist())
    picture.save(tmp_path / "first.png", **{"transparency": 0} if has_palette else {})
    assert list(load_object_map(tmp_path / "first.png", (1, 3))) == numbers


def test_the_real_network_follows_a_face_and_is_not_fooled_by_a_cut(
    deep_cues, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(mask_tracking, "MaskFollower", partial(MaskFollower, cells=256))
    face = np.hypot(*(np.indices((60, 60)) - 29.5)) < 28
    images = [np.array(Image.fromarray(data.coffee()).reduce(3)) for _ in range(3)]
    truths = np.zeros((3, *images[0].shape[:2]), np.uint8)
    for image, truth, x in zip(images, truths, (10, 25, 120), strict=True):
        image[30:90, x : x + 60][face] = data.astronaut()[60:180:2, 165:285:2][face]
        truth[30:90, x : x + 60] = face
    elsewhere = np.asarray(Image.fromarray(data.rocket()).resize(truths[0].shape[::-1]))
    write_frames(Path("frames"), [*images[:2], elsewhere, images[2]])
    Image.fromarray(255 * truths[0]).save("first.png")
    assert track().exit_code == 0
    assert min(agreement("f9", truths[1]), agreement("f11", truths[2])) > 0.98
    assert agreement("f10", 0) == 1
