"""The part of a photo that the network looks at: moved, resized and turned to suit a person.

Coordinates here have (0, 0) at the top left corner of the top left pixel.
"""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from embr_engine.networks.dino_encoder import PATCH
from embr_engine.tasks.poses.model import body_size

CLOSE_SIZE = 1.8  # the body size of a person in a close look, who then stands 225 pixels tall
MAX_LEAN = 30  # degrees; a person who leans further is turned upright

OFF_THE_PHOTO = (124, 116, 104)  # the colour that the network sees as zero
_MIN_PATCHES, _MAX_PATCHES = 4, 36
_UPPER_TORSO, _LOWER_TORSO = [8, 9, 12], [2, 3]


@dataclass(frozen=True, eq=False)
class Crop:
    """A point p of the photo lies at ``linear @ p + shift`` in the frame."""

    linear: np.ndarray
    shift: np.ndarray
    patches: tuple[int, int]  # across and down

    @classmethod
    def over(
        cls, linear: np.ndarray, start: np.ndarray, end: np.ndarray, photo_size: tuple[int, ...]
    ) -> "Crop":
        """From ``start`` to ``end``, both after ``linear``, as far as the photo reaches."""
        corners = corners_of(photo_size) @ linear.T
        start, end = np.clip([start, end], corners.min(axis=0), corners.max(axis=0))
        patches = np.ceil((end - start) / PATCH - 0.25).clip(_MIN_PATCHES, _MAX_PATCHES)
        return cls(linear, (patches * PATCH - start - end) / 2, (int(patches[0]), int(patches[1])))

    @property
    def size(self) -> tuple[int, int]:
        return self.patches[0] * PATCH, self.patches[1] * PATCH

    @property
    def zoom(self) -> float:
        return math.hypot(*self.linear[0])

    def from_photo(self, points: np.ndarray) -> np.ndarray:
        return points @ self.linear.T + self.shift

    def to_photo(self, points: np.ndarray) -> np.ndarray:
        return (points - self.shift) @ np.linalg.inv(self.linear).T

    def render(self, photo: Image.Image) -> np.ndarray:
        back = np.column_stack([np.linalg.inv(self.linear), self.to_photo(np.zeros(2))])
        if self.zoom < 1:  # an affine transform only samples, so the photo is shrunk first
            corners = self.to_photo(corners_of(self.size))
            start = corners.min(axis=0).clip(0, np.subtract(photo.size, 1))
            end = corners.max(axis=0).clip(start + 1, photo.size)
            size = np.ceil((end - start) * self.zoom).astype(int)
            photo = photo.resize(size.tolist(), Image.Resampling.BICUBIC, (*start, *end), 3)
            back[:, 2] -= start
            back *= (size / (end - start))[:, None]
        return np.asarray(
            photo.transform(
                self.size,
                Image.Transform.AFFINE,
                tuple(back.ravel()),
                Image.Resampling.BICUBIC,
                fillcolor=OFF_THE_PHOTO,
            )
        )


def corners_of(size: tuple[int, ...]) -> np.ndarray:
    return np.array([(0, 0), (1, 0), (0, 1), (1, 1)], float) * size


def turn(zoom: float, degrees: float = 0, mirrored: bool = False) -> np.ndarray:
    cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return zoom * np.array([[cosine, -sine], [sine, cosine]]) * (-1 if mirrored else 1, 1)


def lean(joints: np.ndarray) -> float:
    """The degrees by which ``turn`` makes the torso upright; 0 if that is not known."""
    upper, lower = joints[_UPPER_TORSO], joints[_LOWER_TORSO]
    if np.isnan(upper).all() or np.isnan(lower).all():
        return 0.0
    return math.degrees(math.atan2(*(np.nanmean(lower, axis=0) - np.nanmean(upper, axis=0))))


def close_frame(
    joints: np.ndarray, photo_size: tuple[int, ...], margin: float, most_zoom: float
) -> Crop:
    """Around a person, who is about upright in it and has CLOSE_SIZE."""
    degrees = lean(joints)
    zoom = CLOSE_SIZE / max(body_size(joints), CLOSE_SIZE / most_zoom)
    linear = turn(zoom, degrees if abs(degrees) > MAX_LEAN else 0)
    points = joints @ linear.T
    return Crop.over(linear, points.min(axis=0) - margin, points.max(axis=0) + margin, photo_size)
