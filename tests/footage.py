"""Small sequences and videos, for the tests of tracking."""

from fractions import Fraction

import av
import numpy as np
from PIL import Image

from embr_engine.tasks.samples import pose_sample

STEP = 5  # pixels to the right, a frame
WALKER, FOLLOWER = (10, 11, 63, 92), (75, 8, 119, 92)  # in the first frame


def walkers(count):
    """Two people side by side, who drift right."""
    photo = np.asarray(Image.open(pose_sample().path).convert("RGB").reduce(5))
    margins = (((0, 0), (STEP * at, STEP * (count - at)), (0, 0)) for at in range(count))
    return [np.pad(photo, margin, "edge") for margin in margins]


def write_frames(folder, frames):
    """Numbered from 8, so that the names' own order is the wrong one."""
    folder.mkdir()
    for number, frame in enumerate(frames, 8):
        Image.fromarray(frame).save(folder / f"f{number}.png")
    return folder


def write_video(path, frames, milliseconds=None, turn=0, is_mirrored=False):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", 25, options={"qmax": "2"})
        stream.height, stream.width = frames[0].shape[:2]
        stream.codec_context.time_base = Fraction(1, 1000)
        stream.set_display_rotation(turn, is_mirrored)
        for at, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts, frame.time_base = (
                milliseconds[at] if milliseconds else 40 * at,
                Fraction(1, 1000),
            )
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def on_a_stage(*places):
    """The left walker at each of these x on a wide grey frame. None leaves the frame empty."""
    person = np.asarray(Image.open(pose_sample().path).convert("RGB").reduce(3))[:, :112]
    frames = [np.full((len(person), 320, 3), 128, np.uint8) for _ in places]
    for frame, x in zip(frames, places, strict=True):
        if x is not None:
            frame[:, x : x + person.shape[1]] = person
    return frames
