"""A small copy of the photo around a person, from which colours are read."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

LONGEST_SIDE = 384
PERSON_PIXELS = 48  # colours are read from a person of this length, which blurs away texture
_MARGIN = 0.1  # of a box's longer side


@dataclass(frozen=True, eq=False)
class ColourCrop:
    pixels: np.ndarray  # h×w×3 uint8
    corners: np.ndarray  # 2×2: the photo points of its outer top left and bottom right

    @classmethod
    def of(cls, image: np.ndarray, box: tuple[float, ...] | None) -> Self:
        limits = image.shape[1::-1]
        corners = np.sort(np.reshape((0, 0, *limits) if box is None else box, (2, 2)), axis=0).clip(
            0, limits
        )
        corners = corners + _MARGIN * np.ptp(corners, axis=0).max() * np.array([[-1], [1]])
        (left, top), (right, bottom) = corners = corners.round().clip(0, limits).astype(int)
        step = max(np.ptp(corners, axis=0).max() // (2 * LONGEST_SIDE), 1)
        picture = Image.fromarray(image[top:bottom:step, left:right:step])
        picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.BOX)
        return cls(np.asarray(picture), corners - 0.5)

    def blurred_for(self, person_size: float) -> Self:
        """Shrunk until a person of that many photo pixels has PERSON_PIXELS."""
        wanted = np.ceil(np.ptp(self.corners, axis=0) * PERSON_PIXELS / person_size)
        width, height = np.minimum(wanted, self.pixels.shape[1::-1]).astype(int).tolist()
        small = Image.fromarray(self.pixels).resize((width, height), Image.Resampling.BILINEAR)
        return type(self)(np.asarray(small), self.corners)

    def colours(self, points: np.ndarray) -> np.ndarray:
        """…×3 at …×2 photo points."""
        size = np.array(self.pixels.shape[1::-1])
        places = (points - self.corners[0]) / np.ptp(self.corners, axis=0) * size
        x, y = np.moveaxis(places.clip(0, size - 1).astype(int), -1, 0)
        return _opponent(self.pixels[y, x])

    def rim_colours(self) -> np.ndarray:
        """N×3, from along the edge, where there is mostly background."""
        rim = np.concatenate([*self.pixels[[0, -1]], *self.pixels.swapaxes(0, 1)[[0, -1]]])
        return _opponent(rim[:: len(rim) // 64 + 1])


def _opponent(rgb: np.ndarray) -> np.ndarray:
    """Lightness, red − green and yellow − blue, in about Lab's units. Shade counts half."""
    return rgb @ np.array([[0.06, 0.35, 0.15], [0.11, -0.45, 0.3], [0.03, 0.1, -0.45]], np.float32)
