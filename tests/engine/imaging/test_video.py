import shutil
from pathlib import Path

import av
import numpy as np
import pytest

from embr_engine.base.errors import EmbrError
from embr_engine.imaging import video
from embr_engine.imaging.image import load_image
from embr_engine.imaging.video import frame_times, unpack_video
from tests.footage import write_video

PICTURE = np.zeros((32, 48, 3), np.uint8)
PICTURE[:16, :16] = 255


@pytest.fixture
def clip(tmp_path):
    return write_video(tmp_path / "clip.mp4", [PICTURE] * 4, [0, 20, 100, 500])


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("turn", [0, 90, 180, -90])
def test_frames_come_out_as_a_player_shows_them(tmp_path, turn, is_mirrored):
    clip = write_video(tmp_path / "clip.mov", [PICTURE], turn=turn, is_mirrored=is_mirrored)
    (name,) = unpack_video(clip, tmp_path / "frames").times
    upright = np.rot90(PICTURE, turn // 90)[:, :: -1 if is_mirrored else 1]
    assert np.array_equal(load_image(tmp_path / "frames" / name) > 128, upright > 128)


def test_a_varying_rate_gives_each_frame_once_with_its_time(clip, tmp_path):
    manifest = unpack_video(clip, tmp_path / "frames")
    assert list(manifest.times.values()) == [0, 0.02, 0.1, 0.5]
    assert sorted(path.name for path in tmp_path.glob("frames/*.jpg")) == list(manifest.times)


def test_a_manifest_of_version_1_is_read(tmp_path):
    shutil.copy(Path(__file__).with_name("video_v1.json"), tmp_path / "video.json")
    assert frame_times(tmp_path) == {"frame00001.jpg": 0, "frame00002.jpg": 0.02}
    (tmp_path / "video.json").write_text('{"camera": "another tool’s file"}', "utf-8")
    assert frame_times(tmp_path) == {}


def test_frames_are_reused_and_never_replaced(clip, tmp_path, monkeypatch):
    manifest = unpack_video(clip, tmp_path / "frames")
    with monkeypatch.context() as patch:
        patch.delattr(video, "_decode")
        assert unpack_video(clip, tmp_path / "frames") == manifest
    write_video(clip, [PICTURE] * 2)
    with pytest.raises(EmbrError, match="is in the way"):
        unpack_video(clip, tmp_path / "frames")
    assert frame_times(tmp_path / "frames") == manifest.times


@pytest.mark.parametrize("content", [b"", b"no video", b"ffconcat version 1.0\nfile clip.mp4\n"])
def test_what_is_no_video_or_only_names_one_is_refused(clip, tmp_path, content, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("other.mp4").write_bytes(content)
    with pytest.raises(EmbrError, match=r"other\.mp4 is damaged[^()]*$"):
        unpack_video(Path("other.mp4"), tmp_path / "frames")
    assert {path.name for path in tmp_path.iterdir()} == {"clip.mp4", "other.mp4"}


@pytest.mark.parametrize("suffix", [".mkv", ".avi"])
def test_a_broken_download_is_not_taken_for_a_short_video(tmp_path, suffix):
    noise = np.random.default_rng(0).integers(0, 255, (20, 32, 48, 3), np.uint8)
    clip = write_video(tmp_path / f"clip{suffix}", noise)
    assert len(unpack_video(clip, tmp_path / "whole").times) == 20
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    with pytest.raises(EmbrError, match="cut short"):
        unpack_video(clip, tmp_path / "half")


def test_a_long_video_is_refused_before_any_frame_is_written(clip, tmp_path, monkeypatch):
    monkeypatch.setattr(video, "MAX_FRAMES", 3)
    with pytest.raises(EmbrError, match="limit of 3 frames"):
        unpack_video(clip, tmp_path / "frames", lambda *_: pytest.fail("a frame was written"))


def test_an_interruption_leaves_nothing(clip, tmp_path):
    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        unpack_video(clip, tmp_path / "frames", interrupt)
    assert list(tmp_path.iterdir()) == [clip]


def test_two_runs_at_once_share_the_frames(clip, tmp_path):
    folder, other = tmp_path / "frames", []

    def overtake(done, total):
        if done == 2:
            other.append(unpack_video(clip, folder))

    assert [unpack_video(clip, folder, overtake)] == other
    assert {path.name for path in folder.iterdir()} == {*other[0].times, "video.json"}
    assert set(tmp_path.iterdir()) == {clip, folder}


def test_what_a_killed_run_left_is_removed_but_nothing_else(clip, tmp_path):
    for name in ("1/frames/frame00001.jpg", "2/frames/frame00001.jpg", "2/frames/notes.txt"):
        (path := tmp_path / f".frames.unfinished-{name}").parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    unpack_video(clip, tmp_path / "frames")
    assert [path.name for path in tmp_path.glob(".*/*/*")] == ["notes.txt"]
    assert not (tmp_path / ".frames.unfinished-1").exists()


@pytest.mark.parametrize("is_full_range", [False, True])
@pytest.mark.parametrize(
    ("matrix", "red", "blue"), [(6, 0.299, 0.114), (1, 0.2126, 0.0722), (9, 0.2627, 0.0593)]
)
def test_colours_follow_the_matrix_and_the_range(tmp_path, matrix, red, blue, is_full_range):
    colour = np.array([30, 200, 60])
    luma = colour @ (red, 1 - red - blue, blue)
    planes = np.array([luma, (60 - luma) / (2 - 2 * blue), (30 - luma) / (2 - 2 * red)])
    if not is_full_range:
        planes = planes * (219, 224, 224) / 255 + (16, 0, 0)
    frame = av.VideoFrame(48, 32, "yuv420p")
    for plane, level in zip(frame.planes, np.add(planes, (0, 128, 128)), strict=True):
        plane.update(bytes([round(level)]) * plane.buffer_size)
    with av.open(str(tmp_path / "clip.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 25, width=48, height=32)
        for tagged in (frame, stream.codec_context):
            tagged.colorspace, tagged.color_range = matrix, 1 + is_full_range
        container.mux([*stream.encode(frame), *stream.encode()])
    (name,) = unpack_video(tmp_path / "clip.mkv", tmp_path / "frames").times
    assert np.allclose(load_image(tmp_path / "frames" / name), colour, atol=5)
