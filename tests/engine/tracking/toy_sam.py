"""A stand-in for SAM 2's video network, which knows an object by its colour. It is instant."""

import numpy as np
from PIL import Image

from embr_engine.networks.sam_video import Prediction

RED, BLUE, GREEN = (220, 30, 30), (30, 30, 220), (30, 200, 30)
SHAPE = 96, 160


def frame(*squares, ground=128):
    """Each square is a colour, x and y; later ones are in front. Gives a frame and its truth."""
    image, truth = np.full((*SHAPE, 3), ground, np.uint8), np.zeros(SHAPE, np.uint8)
    for colour, x, y in squares:
        window = np.s_[y : y + 24, max(x, 0) : max(x + 24, 0)]
        image[window], truth[window] = colour, (RED, BLUE, GREEN).index(colour) + 1
    return image, truth


class ToySam:
    def __init__(self):
        self.encodings = 0

    def encode(self, image):
        self.encodings += 1
        picture = Image.fromarray(image)
        return [np.asarray(picture.reduce(step), np.float32) - 127 for step in (4, 8, 16)]

    def predict(self, levels, origin, memories, pointers):
        return self._of_colour(levels, pointers[0][1])

    def in_box(self, levels, corners):
        x, y = (corners.mean(axis=0) * levels[0].shape[1::-1]).astype(int)
        return self._of_colour(levels, levels[0][y, x])

    def memorise(self, levels, log_odds):
        return levels[2]

    def memorise_given(self, levels, mask):
        rows, columns = np.nonzero(mask)
        return levels[2], np.median(levels[0][rows // 4, columns // 4], axis=0)

    def _of_colour(self, levels, colour):
        mask = (70 - np.linalg.norm(levels[0] - colour, axis=2)) / 7
        half = np.where(
            np.cumsum((mask > 0).ravel()).reshape(mask.shape) < (mask > 0).sum() / 2, mask, -10
        )
        presence = 9.0 if (mask > 0).sum() > 20 else -9.0
        qualities = np.array([0.9, 0.95, 0.7, 0.9])
        return Prediction(
            np.array([mask, mask, half, mask]), qualities, np.tile(colour, (4, 1)), presence
        )
