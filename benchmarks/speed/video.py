"""The cost of following masks.

speed: frames a second with one object and with five, beside SAM 2.1-tiny's own predictor, which
needs torch and transformers.
memory: the peak of ``embr track --mask`` against the video's length.
"""

import argparse
import tempfile
import time
from pathlib import Path

import av
import numpy as np
from PIL import Image

from benchmarks.accuracy.video_clips import Clip, clip_names, crowded, plain
from benchmarks.accuracy.video_peer import run_peer
from benchmarks.stopwatch import run_embr
from benchmarks.table import at_least, at_most, beside, figure, print_table
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.sam_video import SamVideo
from embr_engine.tracking.mask_following import MaskFollower
from embr_engine.tracking.target import RECENT_FRAMES

FRAMES = 10
TIMED = 3  # the last ones, when the memory is full as it is for the rest of a video
SMALL = 96, 54  # pixels, at which a frame costs least


def seconds_a_frame(clip: Clip, numbers: list[int]) -> float:
    first = {number: PixelMask.from_array(clip.truths[0] == number) for number in numbers}
    follower, times = MaskFollower(SamVideo.load(DeepCues.sam)).shown(clip.images[0], first), []
    for image in clip.images[1 : RECENT_FRAMES + TIMED + 1]:
        _, follower = follower.step(image)
        times.append(time.perf_counter())
    return float(np.diff(times)[-TIMED:].mean())


def speed() -> None:
    """An object's time grows with its size, so each of the five is also followed alone."""
    names, numbers = clip_names(held_out=True)[2::3], [1, 2, 3, 4, 5]
    clip = crowded(names, FRAMES, 1)
    alone = [seconds_a_frame(clip, [number]) for number in numbers]
    one, five = float(np.mean(alone)), seconds_a_frame(clip, numbers)
    times = run_peer(plain(names[0], FRAMES, 1))["seconds"]
    peer = float(times[-TIMED:].mean())
    rows = [
        ("seconds a frame: SAM 2.1-tiny at 1,024 px", figure(peer, "{:.2f}"), ""),
        ("EMBR, one object", f"{one:.2f} ({min(alone):.2f} to {max(alone):.2f})", ""),
        ("EMBR, all five", figure(five, "{:.2f}"), ""),
        ("times as fast as SAM, with one object", *beside(peer / one, "{:.1f}", at_least(4))),
        ("five objects' time over one's mean", *beside(five / one, "{:.1f}", at_most(3))),
    ]
    print_table(rows, ("five objects in 854×480", "measured", "target"))


def memory(lengths: list[int]) -> None:
    """One clip plays forwards and backwards, at a small size."""
    clip, rows = plain(clip_names(held_out=True)[4], 50, 1), []
    pictures = [Image.fromarray(image).resize(SMALL) for image in clip.images]
    pictures += pictures[-2:0:-1]
    with tempfile.TemporaryDirectory() as name:
        first, path = Path(name, "first.png"), Path(name, "clip.mp4")
        Image.fromarray(clip.truths[0]).resize(SMALL, Image.Resampling.NEAREST).save(first)
        with av.open(path, "w") as video:
            stream = video.add_stream("mpeg4", 25, options={"qmax": "2"})
            stream.width, stream.height = SMALL
            for index in range(max(lengths)):
                video.mux(stream.encode(av.VideoFrame.from_image(pictures[index % len(pictures)])))
            video.mux(stream.encode())
        for length in lengths:
            out = Path(name, str(length))
            cost = run_embr("track", path, "--mask", first, "--last", length, "-o", out)
            rows.append((f"{length:,}", figure(1000 * cost.gigabytes, "{:.0f} MB")))
    print_table(rows, (f"frames of {SMALL[0]}×{SMALL[1]}", "peak memory of `embr track --mask`"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=("speed", "memory"))
    parser.add_argument("--lengths", type=int, nargs="+", default=[300, 3000], metavar="FRAMES")
    options = parser.parse_args()
    if options.part == "speed":
        speed()
    else:
        memory(options.lengths)
