"""A video of 10,000 frames in the window, with 50 tracks.

The tracks are handed to the window solved, with documents only for the frames that are opened.
"""

import argparse
import io
import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import av
import numpy as np
from PIL import Image
from PySide6.QtCore import QPoint, Qt
from skimage import data

from benchmarks.stopwatch import seconds_of
from benchmarks.table import MS, Goal, at_most, beside, print_table
from benchmarks.window.driver import Driver
from benchmarks.window.timing import STALL, Row, running_window, time_to_screen
from embr_engine.imaging.image import load_image
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.classes import palette_colour
from embr_engine.tracking.mask_frame import Candidate, MaskCandidates, MaskPlacing
from embr_engine.tracking.mask_track import MaskTrack, TrackedObject
from embr_gui.tracking.lane import Cell
from embr_gui.tracking.mask_state import MaskState

FRAMES, TRACKS = 10_000, 50
WIDTH, HEIGHT, GROUP = 1280, 720, 100  # a keyframe begins each group of frames
SMOOTH = at_most(16)


def write_video(path: Path) -> Path:
    """H.264 of a photo that pans. One group is encoded, and its packets are repeated."""
    photo = np.asarray(Image.fromarray(data.coffee()).resize((WIDTH + 2 * GROUP, HEIGHT)))
    with av.open(group := io.BytesIO(), "w", "mp4") as container:
        options = {"preset": "veryfast", "g": str(GROUP)}
        stream = container.add_stream("libx264", 25, options, width=WIDTH, height=HEIGHT)
        for at in range(GROUP):
            pixels = photo[:, 2 * at : 2 * at + WIDTH].copy()
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    with av.open(str(path), "w") as container:
        for turn in range(FRAMES // GROUP):
            with av.open(io.BytesIO(group.getvalue()), "r") as source:
                own = source.streams.video[0]
                stream = stream if turn else container.add_stream_from_template(own)
                for packet in source.demux(own):
                    if packet.pts is not None and packet.dts is not None and own.duration:
                        packet.pts += turn * own.duration
                        packet.dts += turn * own.duration
                        packet.stream = stream
                        container.mux(packet)
    return path


def add_tracks(driver: Driver) -> None:
    """Each object stands still, and has a lane of random risks. A frame gets them when it opens."""
    tracks, draw = driver.window.tracks, np.random.default_rng(0)
    assert tracks.all is not None
    sequence, disc = tracks.all.sequence, np.hypot(*np.ogrid[-60:60, -60:60])
    for at in range(TRACKS):
        masks = (
            PixelMask.from_array(disc < r, at % 10 * 125, at // 10 * 140) for r in (60, 50, 40)
        )
        options = (Candidate(mask=mask, chance=0.3, risk=n / 10) for n, mask in enumerate(masks))
        frame = MaskCandidates(candidates=tuple(options), presence=9)
        track = MaskTrack(TrackedObject(label="cell", colour=palette_colour(at)))
        track.frames = dict.fromkeys(sequence.names, frame)
        track.placings = dict.fromkeys(sequence.names, MaskPlacing.of(frame, 0))
        tracks.all.add(state := MaskState(sequence, at + 1, track))
        state.lane.cells[:] = Cell.TRACKED
        state.lane.risks[:] = draw.beta(1, 30, FRAMES)
    tracks.all.unwritten.update(sequence.names)
    tracks.changed.emit()


def median(seconds: list[float], target: Goal | None = None) -> tuple[str, str]:
    return beside(1000 * float(np.median(seconds)), MS, target)


def measure_video(driver: Driver, video: Path) -> Iterator[Row]:
    driver.open(None, "mask")  # so that starting up does not count
    sample, start = driver.canvas.pyramid, time.perf_counter()
    driver.window.commands.opener.open([video])
    driver.wait_until(lambda: driver.canvas.pyramid not in (None, sample))
    yield "opening the video, until its first frame shows", *median([time.perf_counter() - start])
    driver.settle()
    paths = [driver.app.workspace.folder / key for key in driver.app.workspace.keys]
    orders = {
        "forwards": paths[1000:1200],
        "backwards": paths[2200:2000:-1],
        "at random": random.Random(0).sample(paths, 10),
    }
    for name, order in orders.items():
        seconds = [seconds_of(partial(load_image, path)) for path in order]
        yield f"reading a frame, {name} (mean)", *median([float(np.mean(seconds))])


def measure_timeline(driver: Driver) -> Iterator[Row]:
    timeline, tracks = driver.window.track_panel.timeline, driver.window.tracks
    driver.activate()
    driver.paint()
    middle, held = driver.within(timeline, QPoint(400, 40)), Qt.KeyboardModifier

    def repeated(do: Callable[[], object]) -> list[float]:
        return [time_to_screen(driver, do) for _ in range(11)]

    yield "scrolling the lanes", *median(repeated(partial(driver.wheel, middle, 1)), SMOOTH)
    assert timeline.scroll_bar.value() < timeline.scroll_bar.maximum()
    for name, modifier in (("zooming", held.ControlModifier), ("panning", held.ShiftModifier)):
        yield name, *median(repeated(partial(driver.wheel, middle, 1, modifier)), SMOOTH)
    jumps = []
    for _ in range(2):  # the first round writes those frames' documents
        driver.press("Home")
        for _ in range(5):
            driver.settle()
            jumps.append(time_to_screen(driver, partial(driver.press, "M")))
    yield "the key M, until the next event", *median(jumps[5:], STALL)
    assert driver.window.player.place > 0
    state, every = tracks.listed[0], tracks.all
    assert isinstance(state, MaskState) and every is not None
    name = every.sequence.names[5000]
    yield (
        "solving a track after a new frame",
        *median(repeated(partial(state.solve, [name])), SMOOTH),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", help="also save the window as this PNG")
    picture = parser.parse_args().picture
    with running_window() as (driver, scratch):
        rows = list(measure_video(driver, write_video(scratch / "long.mp4")))
        add_tracks(driver)
        if picture:
            driver.settle()
            driver.window.grab().save(picture)
        rows += measure_timeline(driver)
    print_table(
        rows, (f"{FRAMES:,} frames of {WIDTH}×{HEIGHT}, {TRACKS} tracks", "median", "target")
    )


if __name__ == "__main__":
    main()
