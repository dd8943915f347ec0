"""Finding a person with the deep model: a wide look, and then close ones at what it found."""

import math
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from PIL import Image

from embr_engine.networks.dino import PATCH
from embr_engine.tasks.poses.deep.framing import Crop, close_frame
from embr_engine.tasks.poses.deep.levels import DeepLevel, take_look
from embr_engine.tasks.poses.model import DEEP_CELL, DeepModel
from embr_engine.tasks.poses.prepared import PreparedPerson

_WIDE_PATCHES = 300
_LONGEST_WIDE, _LONGEST_AROUND_BOX, _LONGEST_DISTANT = 34, 19, 11  # patches
_WIDE_SCALES = (0.4, 0.7, 1.2)  # of a person in a wide look, against one in a close look
_WIDE_FIRMNESS = 5  # or a pose would take one side from each of two people
_LEG_CELLS = 16
_MARGIN = 26  # pixels around the joints in a close look
_TILE_SIDE = 0.6  # of the photo's
_SCORE = attrgetter("best_score")


def prepare_deep(
    image: np.ndarray, model: DeepModel, region: np.ndarray | None = None
) -> PreparedPerson:
    """``region`` is 2×2: the corners of the part of the photo to start from."""
    photo = Image.fromarray(image)
    wide = first_sight(photo, model, region)
    return replace(close_in(photo, wide).person, surroundings=wide)


def first_sight(
    photo: Image.Image, model: DeepModel, region: np.ndarray | None = None
) -> PreparedPerson:
    """The best of the wide looks. If the first shows nobody, the person may be too large for it,
    as in a portrait, or too small."""
    if region is None:
        (region, *tiles), longest = regions_of(photo), _LONGEST_WIDE
    else:
        tiles, longest = [], _LONGEST_AROUND_BOX
    best = wide_look(photo, model, region, longest)
    if best.best_score >= model.threshold:
        return best
    distant = wide_look(photo, model, region, _LONGEST_DISTANT)
    return max(best, distant, *(wide_look(photo, model, tile) for tile in tiles), key=_SCORE)


def regions_of(photo: Image.Image) -> list[np.ndarray]:
    """The whole photo, and then four tiles that overlap."""
    size = np.array(photo.size, float)
    starts = [(1 - _TILE_SIDE) * size * corner for corner in np.ndindex(2, 2)]
    return [np.array([(0, 0), size]), *(np.array([at, at + _TILE_SIDE * size]) for at in starts)]


def wide_look(
    photo: Image.Image, model: DeepModel, region: np.ndarray, longest: int = _LONGEST_WIDE
) -> PreparedPerson:
    """One look, prepared for the size of person that fits it best."""
    extent = region[1] - region[0]
    zoom = PATCH * min(math.sqrt(_WIDE_PATCHES / extent.prod()), longest / extent.max())
    start, end = zoom * region
    look = take_look(photo, Crop.over(zoom * np.eye(2), start, end, photo.size), model)
    sizes = (
        look.prepared(scale, round(scale * _LEG_CELLS), _WIDE_FIRMNESS) for scale in _WIDE_SCALES
    )
    return max(sizes, key=_SCORE)


class Localisation(NamedTuple):
    look: DeepLevel
    below: int  # cells of room for legs that the photo cuts off
    person: PreparedPerson

    @property
    def score(self) -> float:
        return self.person.best_score

    @property
    def joints(self) -> np.ndarray:
        return best_joints(self.person)


def close_in(photo: Image.Image, wide: PreparedPerson, mirror_too: bool = True) -> Localisation:
    """Look again if the first close look shows that its frame did not suit the person."""
    first = _close_look(photo, wide, best_joints(wide), mirror_too)
    if _is_alike(first.look.frame, _frame_for(photo, wide, first.joints)):
        return first
    return _close_look(photo, wide, first.joints, mirror_too)


def _close_look(
    photo: Image.Image, wide: PreparedPerson, joints: np.ndarray, mirror_too: bool
) -> Localisation:
    assert isinstance(wide.model, DeepModel)
    frame = _frame_for(photo, wide, joints)
    look = take_look(photo, frame, wide.model, mirror_too)
    overhang = frame.from_photo(joints)[:, 1].max() + _MARGIN - frame.size[1]
    below = int(np.clip(overhang / DEEP_CELL, 0, 2 * _LEG_CELLS))
    return Localisation(look, below, look.prepared(below=below))


def best_joints(person: PreparedPerson) -> np.ndarray:
    return person.joints(np.insert(person.levels[0].best(), 0, 0, axis=1))


def _frame_for(photo: Image.Image, wide: PreparedPerson, joints: np.ndarray) -> Crop:
    # A pose that has collapsed to a point must not make the zoom endless.
    most_zoom = 6 * DEEP_CELL / wide.cell_sizes[0, 0]
    return close_frame(joints + 0.5, photo.size, _MARGIN, most_zoom)


def _is_alike(taken: Crop, wanted: Crop) -> bool:
    """Of about the same size and turn, and with little missing."""
    change = wanted.linear @ np.linalg.inv(taken.linear) - np.eye(2)
    edges = np.array([(0, 0.5), (1, 0.5), (0.5, 0), (0.5, 1)]) * wanted.size
    seen = taken.from_photo(wanted.to_photo(edges))
    missing = np.maximum(-seen, seen - taken.size).max()
    return bool(math.hypot(*change[0]) < 0.3 and missing < _MARGIN)
