"""Where an animal is, which way it faces and how large it is. Points are complex: x + iy.

In the animal's own frame, its mean shape is centred on 0 and has a diameter of 1.
"""

from typing import NamedTuple

import numpy as np

_MIN_SPREAD = 0.08  # of the joints in the own frame: less says nothing of heading or size


class Placement(NamedTuple):
    """A point z of the own frame lies at centre + axis · z on the photo."""

    centre: complex
    axis: complex

    @property
    def size(self) -> float:
        return abs(self.axis)

    def to_photo(self, points: np.ndarray) -> np.ndarray:
        return self.centre + self.axis * points

    def from_photo(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) / self.axis

    def changed(self, factor: complex, shift: complex = 0) -> "Placement":
        """Turned and resized by a factor, and moved within its own frame."""
        return Placement(self.centre + self.axis * shift, self.axis * factor)

    def gap(self, other: "Placement") -> float:
        """About how far a joint of the one lies from that of the other, in sizes."""
        return (abs(self.centre - other.centre) + abs(self.axis - other.axis) / 2) / self.size


class Window(NamedTuple):
    """The part of the own frame that a close look shows."""

    corner: complex  # the outer top left
    pitch: float  # a pixel's side
    rows: int
    columns: int

    def grid(self, step: int = 1) -> np.ndarray:
        """The centres of its blocks of so many pixels a side."""
        x, y = (np.arange(step / 2, count, step) for count in (self.columns, self.rows))
        return (self.corner + self.pitch * (x + 1j * y[:, None])).astype(np.complex64)

    def in_blocks(self, points: np.ndarray, step: int = 1) -> np.ndarray:
        """The reverse of ``grid``: column + i · row."""
        return (points - self.corner) / (step * self.pitch) - (0.5 + 0.5j)


def as_complex(points: np.ndarray) -> np.ndarray:
    return points[..., 0] + 1j * points[..., 1]


def as_pairs(points: np.ndarray | complex) -> np.ndarray:
    return np.stack([np.real(points), np.imag(points)], axis=-1)


def moved(shape: np.ndarray, weights: np.ndarray, points: np.ndarray, axis: complex) -> Placement:
    """The best fit to the points that are not NaN, with that heading and size."""
    known = ~np.isnan(points)
    centre = np.average((points - axis * shape)[known], weights=weights[known] + 1e-9)
    return Placement(complex(centre), axis)


def fitted(shape: np.ndarray, weights: np.ndarray, points: np.ndarray) -> Placement | None:
    """Weighted Procrustes over the points that are not NaN. None if they do not settle it."""
    known = ~np.isnan(points) & (weights > 0)
    if known.sum() < 2:
        return None
    shape, points, shares = shape[known], points[known], weights[known] / weights[known].sum()
    middle, centre = shares @ shape, shares @ points
    spread = shares @ np.abs(shape - middle) ** 2
    if spread < _MIN_SPREAD**2:
        return None
    axis = shares @ ((points - centre) * np.conj(shape - middle)) / spread
    return Placement(complex(centre - axis * middle), complex(axis)) if abs(axis) > 1e-3 else None
