"""Subjects for the guide's pictures, made here so that nobody else's terms apply."""

from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter
from skimage import data

from benchmarks.window.driver import Point

SLIDE, FIELD = (256, 320), (360, 480)


def _grain(random: np.random.Generator, shape: tuple[int, int], size: float) -> np.ndarray:
    noise = gaussian_filter(random.normal(size=shape), size)
    return noise / noise.std()


def _save(grey: np.ndarray, path: Path) -> None:
    Image.fromarray(grey.clip(0, 255).astype(np.uint8)).save(path)


def write_slide(path: Path, seed: int) -> list[Point]:
    """Nuclei on a dark ground. Returns their centres."""
    random, centres = np.random.default_rng(seed), list[complex]()
    rows, columns = np.indices(SLIDE)
    light = np.zeros(SLIDE)
    for x, y in random.uniform(14, np.array(SLIDE[::-1]) - 14, (60, 2)):
        if all(abs(complex(x, y) - other) > 30 for other in centres):
            centres.append(complex(x, y))
            own = (columns + 1j * rows - centres[-1]) * np.exp(1j * random.uniform(0, np.pi))
            reach = np.hypot(own.real / random.uniform(10, 14), own.imag / random.uniform(8, 10))
            light[reach < 1] = random.uniform(100, 170)
    light = gaussian_filter(light * (1 + 0.15 * _grain(random, SLIDE, 1.3)), 1)
    _save(14 + light + random.normal(0, 2, SLIDE), path)
    return [(centre.real, centre.imag) for centre in centres]


def write_mouse(path: Path, seed: int) -> list[Point]:
    """Seen from above. Returns its snout, left ear, right ear and tail base."""
    random = np.random.default_rng(seed)
    centre = complex(*random.uniform((200, 150), (280, 210)))
    heading = np.exp(2j * np.pi * random.random())

    def at(own: complex) -> Point:
        return (centre + own * heading).real, (centre + own * heading).imag

    picture = Image.new("L", FIELD[::-1], 205)
    pen = ImageDraw.Draw(picture)
    for along in range(-190, -62):
        pen.circle(at(along + 14j * np.sin((along + 62) / 35)), 4.5 + (along + 62) / 40, 120)
    joints = [at(92), at(46 - 24j), at(46 + 24j), at(-66)]
    for ear in joints[1:3]:
        pen.circle(ear, 12, 105)
    for along in range(-35, 90):
        pen.circle(at(along), np.interp(along, (-35, -15, 35, 55, 89), (31, 34, 22, 20, 4)), 45)
    _save(gaussian_filter(np.array(picture), 1) + 3 * _grain(random, FIELD, 0.8), path)
    return joints


def write_pan(path: Path, frames: int) -> Path:
    """The camera slides across scikit-image's "coffee", from its left edge."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25, {"crf": "16"}, width=480, height=400)
        for left in np.linspace(0, 120, frames).astype(int):
            pixels = data.coffee()[:, left : left + 480].copy()
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    return path
