import json
import random
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
import tifffile
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.folder.exporting import export_annotations
from embr_engine.folder.frames import open_frames
from embr_engine.formats.masks import load_mask
from embr_engine.formats.pairing import images_in, pair_by_stem
from embr_engine.imaging import video_decoding
from embr_engine.imaging.clips import photos_of
from embr_engine.imaging.image import image_size, load_image
from embr_engine.imaging.video import (
    FrameRange,
    frame_times,
    open_video,
    read_manifest,
    sample_frames,
    stream_video,
    unpack_video,
)
from embr_engine.project.objects import ShapeObject
from embr_engine.project.opening import open_folder
from embr_engine.project.scan import find_photos
from embr_engine.project.store import Store
from tests.footage import write_video

RANDOM = np.random.default_rng(0)
PLANES = RANDOM.integers(0, 256, (6, 40, 48), np.uint8)
COLOURS = RANDOM.integers(0, 256, (3, 40, 48, 3), np.uint8)
LUMA = 0.299, 0.587, 0.114
MOVIE = [np.roll(COLOURS[0].repeat(2, 0).repeat(2, 1), 2 * at, 1) for at in range(30)]


def greys(path):
    return np.array([load_image(photo)[..., 0] for photo in photos_of(path)])


def label(store, key):
    file = store.open(key)
    box = ShapeObject(id=1, label="cell", colour="#ff0000", form="box", parts=(((1, 1), (9, 9)),))
    file.save(file.document.with_object(box).model_copy(update={"status": "accepted"}))


def by_pillow(path, planes, mode="L"):
    first, *others = (Image.fromarray(plane).convert(mode) for plane in planes)
    first.save(path, save_all=True, append_images=others)


def page_by_page(path, pages, **options):
    with tifffile.TiffWriter(path) as tiff:
        for page, own in pages:
            tiff.write(page, **options, **own)


WRITERS = {
    "Pillow": lambda path: by_pillow(path, PLANES),
    "palettes": lambda path: by_pillow(path, PLANES, "P"),
    "an array": lambda path: tifffile.imwrite(path, PLANES, compression="zlib"),
    "page by page": lambda path: page_by_page(path, [(plane, {}) for plane in PLANES]),
    "a volume": lambda path: tifffile.imwrite(path, PLANES, volumetric=True, tile=(16, 16)),
    "ImageJ, past 4 GB": lambda path: tifffile.imwrite(
        path, PLANES, imagej=True, truncate=True, metadata={"axes": "ZYX"}
    ),
    "ImageJ": lambda path: tifffile.imwrite(
        path, PLANES.reshape(2, 3, 40, 48), imagej=True, metadata={"axes": "TZYX"}
    ),
    "OME": lambda path: tifffile.imwrite(
        path, PLANES.reshape(3, 2, 40, 48), ome=True, metadata={"axes": "TZYX"}
    ),
    "with thumbnails": lambda path: page_by_page(
        path,
        [(each, {}) for plane in PLANES for each in (plane[::5, ::5], plane)],
        metadata=None,
    ),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_every_plane_of_a_stack_is_a_frame(tmp_path, writer):
    WRITERS[writer](path := tmp_path / "cells.tif")
    assert np.array_equal(greys(path), PLANES)
    keys = find_photos(tmp_path)
    assert [tmp_path / key for key in keys] == photos_of(path) == images_in(tmp_path)
    assert image_size(tmp_path / keys[-1]) == (48, 40)
    sampled = open_frames(path, FrameRange(2, None, 3)).read()
    assert np.array_equal([frame.image[..., 0] for frame in sampled], PLANES[1::3])


def test_pages_of_other_sizes_are_frames_in_their_order(tmp_path):
    pages = [PLANES[0], PLANES[1, :20], PLANES[2]]
    by_pillow(path := tmp_path / "scan.tif", pages)
    assert [load_image(photo)[..., 0].tolist() for photo in photos_of(path)] == [
        page.tolist() for page in pages
    ]


@pytest.mark.parametrize(
    "smaller", [{"subfiletype": 1}, {}, {"subfiletype": 1, "metadata": None}, {"metadata": None}]
)
def test_a_pyramid_is_one_photo(tmp_path, smaller):
    first = {"metadata": None} if "metadata" in smaller else {}
    levels = [(COLOURS[0], first), (COLOURS[0, ::2, ::2], smaller), (COLOURS[0, ::4, ::4], smaller)]
    page_by_page(tmp_path / "map.tif", levels)
    assert find_photos(tmp_path) == ["map.tif"]
    assert np.array_equal(load_image(tmp_path / "map.tif"), COLOURS[0])


@pytest.mark.parametrize("axes", ["TCYX", "CTYX", "TYXC"])
def test_channels_are_mixed_on_each_frame_with_one_contrast(tmp_path, axes):
    ramp = np.linspace(0, 1, 48) * np.ones((40, 1))
    stack = np.array([[1100 + gain * ramp, 1900 - gain * ramp] for gain in (200, 400, 800)], "u2")
    stack = stack.transpose(["TCYX".index(axis) for axis in axes])
    tifffile.imwrite(tmp_path / "a.tif", stack, photometric="minisblack", metadata={"axes": axes})
    greens = [int(load_image(photo)[0, -1, 1]) for photo in photos_of(tmp_path / "a.tif")]
    assert greens == pytest.approx([64, 128, 255], abs=4)


def test_a_fading_stack_fades(tmp_path):
    ramp = np.linspace(0, 1, 48) * np.ones((40, 1))
    stack = np.array([1000 + gain * ramp for gain in (800, 400, 200, 100, 0)], "u2")
    tifffile.imwrite(tmp_path / "a.tif", stack)
    assert greys(tmp_path / "a.tif")[:, 0, -1] == pytest.approx([255, 128, 64, 32, 0], abs=4)


def test_no_plane_is_dropped_in_silence(tmp_path, caplog):
    by_pillow(path := tmp_path / "a.tif", PLANES > 128)
    load_image(path)
    assert "a stack of 6 planes" in caplog.text
    with pytest.raises(EmbrError, match="stack of 6 planes"):
        load_mask(path)
    with pytest.raises(EmbrError, match=r"a_0001\.png"):
        pair_by_stem(path, path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    assert "a.tif is cut short after plane" in open_folder(Store(tmp_path)).problems[0]


def test_labels_stay_on_a_stack_that_was_one_photo_and_follow_a_renamed_one(tmp_path):
    by_pillow(tmp_path / "a.tif", PLANES[:2])
    by_pillow(tmp_path / "b.tif", PLANES[2:4])
    label(store := Store(tmp_path), "a.tif")
    label(store, "b.tif.frames/b_0002.png")
    (tmp_path / "b.tif").rename(tmp_path / "c.tif")
    keys = open_folder(store).keys
    assert len(keys) == 5
    labelled = [key for key in keys if store.open(key).document.objects]
    assert labelled == ["a.tif", "c.tif.frames/c_0002.png"]


def encode(path, codec, options):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, options=options, width=96, height=80)
        stream.pix_fmt = {"mjpeg": "yuvj420p", "gif": "rgb8"}.get(codec, "yuv420p")
        for pixels in MOVIE:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    return path


OPEN_GOP = {"x264-params": "keyint=7:bframes=3:b-adapt=0:open-gop=1:scenecut=0"}


@pytest.mark.parametrize(
    ("name", "codec", "options", "is_indexed"),
    [
        ("a.mp4", "libx264", OPEN_GOP, True),
        ("a.mkv", "libx264", OPEN_GOP, True),
        ("a.ts", "libx264", OPEN_GOP, True),
        ("a.mov", "mpeg2video", {"g": "6", "bf": "2"}, True),
        ("a.webm", "libvpx", {"g": "8"}, True),
        ("a.avi", "mjpeg", {}, True),
        ("a.avi", "libx264", {"g": "7", "bf": "0"}, True),
        ("a.gif", "gif", {}, True),
        ("a.avi", "libx264", OPEN_GOP, False),
    ],
)
def test_any_frame_of_a_video_is_the_one_that_playing_gives(
    tmp_path, monkeypatch, name, codec, options, is_indexed
):
    monkeypatch.setattr(video_decoding, "MAX_KEPT_BYTES", 30_000)
    video, folder = encode(tmp_path / name, codec, options), tmp_path / f"{name}.frames"
    played = list(stream_video(video))
    open_video(video, folder)
    photos = [tmp_path / key for key in find_photos(tmp_path)]
    assert len(photos) == len(played) == len(MOVIE)
    assert (len(list(folder.iterdir())) == 1) == is_indexed
    if is_indexed:
        assert list(frame_times(folder).values()) == [frame.second for frame in played]
        for at in [*range(29, 14, -1), *random.Random(0).sample(range(30), 10), *range(30)]:
            assert np.array_equal(load_image(photos[at]), played[at].picture), at


@pytest.fixture
def folder(tmp_path):
    video = write_video(tmp_path / "a.mov", MOVIE, turn=90)
    open_video(video, tmp_path / "a.mov.frames")
    return tmp_path / "a.mov.frames"


def test_a_sample_lists_its_frames_and_any_that_have_labels(folder):
    label(Store(folder), "frame00004.jpg")
    sample_frames(folder, FrameRange(3, 20, 8))
    assert [int(key[5:10]) for key in find_photos(folder)] == [3, 4, 11, 19]
    assert load_image(folder / "frame00011.jpg").shape == (96, 80, 3)
    with pytest.raises(EmbrError, match="no frames from frame 31 on"):
        sample_frames(folder, FrameRange(31))


@pytest.mark.parametrize("format_name", ["coco", "yolo"])
def test_an_export_has_real_images(folder, tmp_path_factory, format_name):
    by_pillow(folder.with_name("b.tif"), COLOURS, "RGB")
    store, out = Store(folder.parent), tmp_path_factory.mktemp("out")
    keys = "a.mov.frames/frame00007.jpg", "b.tif.frames/b_0002.png"
    for key in keys:
        label(store, key)
    shown = [load_image(store.photo_path(key)) for key in keys]
    assert not export_annotations(store, format_name, out).problems
    place = out if format_name == "yolo" else store.folder
    frame, plane = (Image.open(*place.rglob(pattern)) for pattern in ("*.jpg", "*.png"))
    assert np.abs((frame - shown[0].astype(int)) @ LUMA).mean() < 4 and np.array_equal(
        plane, shown[1]
    )
    assert len(find_photos(store.folder)) == 33 and store.open(keys[0]).document.objects


def test_a_video_that_is_gone_changed_or_damaged_says_so(folder):
    video, photo = folder.with_name("a.mov"), folder / "frame00030.jpg"
    content = video.read_bytes()
    video.unlink()
    with pytest.raises(EmbrError, match=r"a\.mov, which is gone"):
        load_image(photo)
    write_video(video, MOVIE[::-1])
    with pytest.raises(EmbrError, match="has changed since"):
        load_image(photo)
    video.write_bytes(content[: len(content) // 2])
    with pytest.raises(EmbrError, match="damaged or cut short"):
        open_video(video, folder.with_name("other.frames"))
    assert not folder.with_name("other.frames").exists()


def test_frames_that_were_unpacked_stay_in_use(tmp_path):
    video = write_video(tmp_path / "a.mp4", MOVIE[:2])
    manifest = unpack_video(video, folder := tmp_path / "a.mp4.frames")
    assert open_video(video, folder) == manifest and find_photos(folder) == list(manifest.times)


def test_a_manifest_of_version_2_is_read(tmp_path):
    (folder := tmp_path / "clip.mp4.frames").mkdir()
    shutil.copy(Path(__file__).with_name("video_v2.json"), folder / "video.json")
    index = read_manifest(folder)
    assert index.video_of(folder) == tmp_path / "clip.mp4"
    assert find_photos(folder) == ["frame00002.jpg", "frame00004.jpg"]
    assert list(frame_times(folder).values()) == [0, 0.02, 0.1, 0.5]
    (folder / "video.json").write_text(json.dumps(index.model_dump() | {"version": 3}))
    with pytest.raises(EmbrError, match="newer EMBR"):
        read_manifest(folder)
