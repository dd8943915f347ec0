"""Rough strokes along the cracks of CrackForest, drawn by several simulated hands."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from benchmarks.public_data import DATA
from embr_engine.imaging.hints import BACKGROUND, OBJECT
from embr_engine.imaging.strokes import find_curves, smooth_curve

TOLERANCE = 2  # pixels
MIN_CRACK_LENGTH = 20  # nobody strokes a shorter spur


@dataclass(frozen=True)
class Hand:
    """Lengths are in pixels."""

    title: str
    width: int
    smoothing: float  # the hand leaves out bends smaller than this
    wobble: float  # the standard deviation of its slow drift
    offset: float = 0.0  # to one side, throughout
    corners: int = 1  # it moves straight between points this far apart
    flanks: float | None = None  # how far away it draws background strokes, on both sides
    branches: bool = True  # or only the longest way through each crack


HANDS = (
    Hand("1 px wide, careful", 1, 2, 1),
    Hand("3 px, 4 px to one side", 3, 5, 1.5, offset=4),
    Hand("7 px, straight pieces", 7, 3, 2, corners=35),
    Hand("15 px, wobbling", 15, 10, 3.5),
    Hand("5 px, no side branches", 5, 6, 2, branches=False),
    Hand("3 px, background 15 px away", 3, 5, 2, flanks=15),
    Hand("11 px, background 35 px away", 11, 8, 3, flanks=35),
)


@dataclass(frozen=True, eq=False)
class Crack:
    photo: Path
    truth: np.ndarray
    ignored: np.ndarray

    def f1(self, mask: np.ndarray) -> float:
        """Of pixels, each of which counts as found within the tolerance of the other mask."""
        mask = mask & ~self.ignored
        if not mask.any():
            return 0.0
        precision = (ndimage.distance_transform_edt(~self.truth)[mask] <= TOLERANCE).mean()
        recall = (ndimage.distance_transform_edt(~mask)[self.truth] <= TOLERANCE).mean()
        return float(2 * precision * recall / max(precision + recall, 1e-9))

    def strokes(self, hand: Hand) -> np.ndarray:
        random = np.random.default_rng(zlib.crc32(f"{self.photo.name} {hand.title}".encode()))
        along, beside = (Image.new("1", self.truth.shape[::-1]) for _ in range(2))
        for curve in self._curves(hand):
            points, normals = smooth_curve(curve, 1, hand.smoothing)
            drift = ndimage.gaussian_filter1d(random.normal(size=len(points) + 200), 15)
            shifts = hand.wobble * (drift / drift.std())[100:-100] + hand.offset
            drawn = points + shifts[:, None] * normals
            draw_stroke(along, np.vstack([drawn[:: hand.corners], drawn[-1]]), hand.width)
            if hand.flanks:
                points, normals = smooth_curve(curve, 1, 20)
                for side in (-1, 1):
                    draw_stroke(beside, points + side * hand.flanks * normals, hand.width)
        is_clear = ndimage.distance_transform_edt(~self.truth) > 6
        marks = np.where(np.asarray(beside) & is_clear, BACKGROUND, 0)
        return np.where(np.asarray(along), OBJECT, marks).astype(np.uint8)

    def _curves(self, hand: Hand) -> Iterator[np.ndarray]:
        pieces, count = ndimage.label(self.truth, np.ones((3, 3)))
        for number in range(1, count + 1):
            curves = sorted(find_curves(pieces == number).curves, key=len, reverse=True)
            chosen = curves if hand.branches else curves[:1]
            yield from (curve for curve in chosen if len(curve) >= MIN_CRACK_LENGTH)


def read_cracks(half: str) -> list[Crack]:
    """Every second photo is for "tuning", and the rest are "held-out"."""
    cracks = []
    for photo in sorted((DATA / "cracks" / "images").iterdir())[half == "held-out" :: 2]:
        levels = np.asarray(Image.open(DATA / "cracks" / "masks" / f"{photo.stem}.png"))
        cracks.append(Crack(photo, levels == 255, levels == 128))
    return cracks


def draw_stroke(sheet: Image.Image, points: np.ndarray, width: int) -> None:
    pen, places = ImageDraw.Draw(sheet), [(round(x), round(y)) for y, x in points]
    pen.line(places, 1, width)
    for place in places if width > 1 else ():
        pen.circle(place, width // 2, 1)
