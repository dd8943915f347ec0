"""Tracking against length: ``python -m benchmarks.speed.tracking memory|speed``.

A few frames are repeated, so that only those need a search.
"""

import secrets
import sys
import tempfile
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from PIL import Image

from benchmarks.accuracy.tracking import TEST, find, follow, sequences
from benchmarks.stopwatch import run_embr, seconds_of
from benchmarks.table import figure, print_table, timings
from embr_engine.imaging.video import MAX_FRAMES
from embr_engine.tasks.poses.model_file import load_pose_model
from embr_engine.tracking.defaults import DEFAULT_SMOOTHNESS
from embr_engine.tracking.track import Track

DEFAULT, DISTINCT = 100, 4
FRAME_SIZE = 1280, 720


def memory() -> None:
    images, _ = next(sequences(TEST[0]))
    rows = []
    with tempfile.TemporaryDirectory() as name:
        sources = [Path(name, f"{number}.jpg") for number in range(DISTINCT)]
        for path, image in zip(sources, images, strict=False):
            Image.fromarray(image).resize(FRAME_SIZE).save(path)
        for count in (DEFAULT, 10 * DEFAULT):
            (frames := Path(name, f"{count}-frames")).mkdir()
            for number, source in enumerate(islice(cycle(sources), count)):
                (frames / f"{number}.jpg").hardlink_to(source)
            # DivMBest ignores the seed, but a new one keeps the disk cache from answering.
            flags = "--cues", "classic", "--jobs", 1, "--seed", secrets.randbelow(10**9)
            cost = run_embr("track", frames, "-o", Path(name, f"{count}-out"), *flags)
            rows.append((f"{count:,}", figure(1000 * cost.gigabytes, "{:.0f} MB")))
    print_table(rows, ("frames of 1280×720", "peak memory of `embr track`"))


def speed() -> None:
    images, truth = next(sequences(TEST[0]))
    short = follow(images[:DISTINCT], partial(find, load_pose_model()), None)
    rows, track, link = [], Track(), short.links[0]
    assert link is not None
    for count in (DEFAULT, 10 * DEFAULT, MAX_FRAMES):
        for frame in islice(cycle(short.frames), count - len(track)):
            track.append("", frame, link.motion)
        solves = (partial(track.solve, DEFAULT_SMOOTHNESS, {at: truth[at]}) for at in range(7))
        rows.append((f"{count:,}", timings([seconds_of(solve) for solve in solves])[0]))
    print_table(rows, ("frames", "solving again after a mend"))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["memory"]:
            memory()
        case ["speed"]:
            speed()
        case _:
            sys.exit(__doc__)
