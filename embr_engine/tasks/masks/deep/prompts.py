"""Hints as prompts for SAM, which takes a few points and a box, and no strokes."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from embr_engine.imaging.hints import BACKGROUND, OBJECT, Hints
from embr_engine.networks.sam import BOTTOM_RIGHT, INSIDE, OUTSIDE, TOP_LEFT

MAX_PIXELS = 2000  # of a stroke, to choose points among
MIN_GAP = 0.03  # between points: several on one dot would tell SAM that the object is tiny


@dataclass(frozen=True, eq=False)
class Prompt:
    points: np.ndarray  # P×2 (x, y) from 0 to 1
    kinds: np.ndarray


@dataclass(frozen=True, eq=False)
class Marks:
    """Hints as places (x, y) from 0 to 1."""

    inside: np.ndarray  # P×2, never empty
    strokes: np.ndarray  # P: the stroke that each of those lies on, from 0
    outside: np.ndarray
    box: np.ndarray | None  # two corners
    is_guessed: bool  # no stroke or mask says where the object is


def read_marks(hints: Hints, seeded: np.ndarray) -> Marks:
    """``seeded`` flags the pixels of the object's seeds, which stand in for missing strokes."""
    pixels = hints.marks == OBJECT
    is_guessed = hints.start is None and not pixels.any()
    inside = places_of(seeded if is_guessed else pixels)
    if hints.start is not None:
        # A correction is small beside its mask, and needs as many places to be heard.
        kept = places_of(seeded & hints.start)
        inside = np.vstack([inside, kept[:: len(kept) // max(len(inside), 100) + 1]])
        inside = inside if len(inside) else places_of(seeded)
    strokes = np.zeros(len(inside), int)
    if hints.start is None and not is_guessed:
        columns, rows = (inside * pixels.shape[::-1]).astype(int).T
        numbers = ndimage.label(pixels, np.ones((3, 3)))[0][rows, columns]
        strokes = np.unique(numbers, return_inverse=True)[1]
    box = None if hints.box is None else np.reshape(hints.box, (2, 2)) / pixels.shape[::-1]
    return Marks(inside, strokes, places_of(hints.marks == BACKGROUND), box, is_guessed)


def make_prompt(inside: np.ndarray, outside: np.ndarray, box: np.ndarray | None = None) -> Prompt:
    corners = np.empty((0, 2)) if box is None else box
    kinds = [TOP_LEFT, BOTTOM_RIGHT][: len(corners)]
    kinds += [INSIDE] * len(inside) + [OUTSIDE] * len(outside)
    return Prompt(np.vstack([corners, inside, outside]), np.array(kinds))


def places_of(pixels: np.ndarray) -> np.ndarray:
    """The (x, y), from 0 to 1, of an even sample of the flagged pixels."""
    flagged = np.flatnonzero(pixels)
    rows, columns = np.divmod(flagged[:: len(flagged) // MAX_PIXELS + 1], pixels.shape[1])
    return (np.stack([columns, rows], axis=1) + 0.5) / pixels.shape[::-1]


def spread_points(places: np.ndarray, count: int) -> np.ndarray:
    """Up to ``count`` of the places, each in the middle of its own stretch of the strokes."""
    if not len(places) or not count:
        return places[:0]
    centres = places[[_squares(places, places.mean(axis=0, keepdims=True)).argmax()]]
    while len(centres) < count:
        gaps = _squares(places, centres).min(axis=1)
        if gaps.max() < MIN_GAP**2:
            break
        centres = np.vstack([centres, places[gaps.argmax()]])
    for _ in range(4):
        members = _squares(places, centres).argmin(axis=1) == np.arange(len(centres))[:, None]
        centres = members @ places / np.maximum(members.sum(axis=1, keepdims=True), 1)
    return places[np.unique(_squares(places, centres).argmin(axis=0))]


def nearest_of(places: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each place, the index of about the nearest of the others."""
    step = len(others) // 200 + 1
    return step * KDTree(others[::step]).query(places)[1]


def _squares(places: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return (places[:, :1] - centres[:, 0]) ** 2 + (places[:, 1:] - centres[:, 1]) ** 2
