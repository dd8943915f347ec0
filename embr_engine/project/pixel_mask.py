"""A binary mask in its stored form: cropped to its pixels, so its cost follows the object."""

from typing import Self

import numpy as np
from pycocotools import mask as coco_mask
from pydantic import NonNegativeInt

from embr_engine.project.record import Record


class PixelMask(Record):
    left: NonNegativeInt = 0
    top: NonNegativeInt = 0
    width: NonNegativeInt = 0
    height: NonNegativeInt = 0
    counts: str = ""  # COCO's compressed run lengths, of the crop

    @classmethod
    def from_array(cls, mask: np.ndarray, left: int = 0, top: int = 0) -> Self:
        """Encode a mask whose first pixel lies at (left, top) of the photo."""
        rows = np.flatnonzero(mask.any(axis=1))
        if not len(rows):
            return cls()
        band = mask[rows[0] : rows[-1] + 1]
        columns = np.flatnonzero(band.any(axis=0))
        crop = band[:, columns[0] : columns[-1] + 1]
        counts = coco_mask.encode(np.asfortranarray(crop, dtype=bool).view(np.uint8))["counts"]
        return cls(
            left=left + int(columns[0]),
            top=top + int(rows[0]),
            width=crop.shape[1],
            height=crop.shape[0],
            counts=counts.decode("ascii"),
        )

    @property
    def is_empty(self) -> bool:
        return self.width == 0 or self.height == 0

    @property
    def window(self) -> tuple[slice, slice]:
        """The rows and columns of the photo that ``crop`` covers."""
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    def crop(self) -> np.ndarray:
        if self.is_empty:
            return np.zeros((self.height, self.width), bool)
        encoded = {"size": [self.height, self.width], "counts": self.counts.encode("ascii")}
        return coco_mask.decode(encoded).view(bool)

    def to_array(self, shape: tuple[int, int]) -> np.ndarray:
        """The mask on a photo of (height, width)."""
        mask = np.zeros(shape, bool)
        mask[self.window] = self.crop()
        return mask
