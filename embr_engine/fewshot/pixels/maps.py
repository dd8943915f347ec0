"""The network's answers for a whole photo, tile by tile."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from embr_engine.base.compiled import exact_kernel
from embr_engine.base.progress import Checkpoint
from embr_engine.fewshot.pixels.network import NETWORK, REACH, STRIDE
from embr_engine.fewshot.pixels.patches import ACROSS, CLASSES, CONTACT, DEPTH, DOWN, INSIDE
from embr_engine.fewshot.pixels.training import sigmoid
from embr_engine.fewshot.pixels.views import (
    Shape,
    Window,
    compressed,
    grown,
    shape_of,
    window_at,
    within,
)
from embr_engine.training.unet import Weights
from embr_engine.training.unet_pass import Pass, fold, unfold

TILE = 832
MAX_TILE_OUTPUTS = 8 * TILE**2
SPREAD = CLASSES  # how much the turned copies disagree
TURNS = ((False, 1, 1), (True, -1, -1), (False, -1, 1), (True, 1, -1))  # transposed; steps


@dataclass(frozen=True, eq=False)
class Maps:
    planes: np.ndarray  # 6×H×W float16: the network's first outputs, then SPREAD
    classes: np.ndarray  # 2×H×W: the likeliest class, and the next; empty if there is only one
    shares: np.ndarray  # H×W float16: the chance of the likeliest

    @property
    def shape(self) -> Shape:
        return self.planes.shape[1], self.planes.shape[2]


def predict(
    weights: Weights,
    read: Callable[[Window], np.ndarray],
    shape: Shape,
    turns: int,
    checkpoint: Checkpoint,
) -> Maps:
    """The mean over turned copies. Tiles overlap by the network's reach, so no seam shows."""
    outputs = weights["head"].shape[1] // 4
    planes = np.empty((SPREAD + 1, *shape), np.float16)
    voting = shape if outputs > CLASSES else (0, 0)
    classes, shares = np.empty((2, *voting), np.uint16), np.empty(voting, np.float16)
    side = min(TILE, max(int((MAX_TILE_OUTPUTS / outputs) ** 0.5) // STRIDE, 16) * STRIDE)
    for corner in itertools.product(*(range(0, length, side) for length in shape)):
        core = grown(window_at((corner[0], corner[1]), (side, side)), 0, shape)
        window = grown(core, REACH, shape)
        pixels = read(window)
        margins = [(2 * STRIDE, 3 * STRIDE)] * 2
        padded = compressed(np.pad(pixels, [*margins, (0, 0)]))
        sums = np.zeros((outputs + 1, *shape_of(core)), np.float32)
        for number in range(turns):
            checkpoint()
            answer = _run_turned(weights, padded, pixels.shape, number)[within(core, window)]
            _add_answer(sums, answer, *TURNS[number])
        mean = sums / turns
        spread = np.sqrt((mean[-1] - (mean[:DOWN] ** 2).sum(axis=0)).clip(0))
        for plane, values in zip(planes, (*mean[:CLASSES], spread), strict=True):
            plane[core] = np.rint(4096 * values) / 4096  # what underflows converts slowly
        mean = mean[:-1]
        if outputs > CLASSES:
            classes[:, *core] = np.argsort(-mean[CLASSES:], axis=0)[:2]
            shares[core] = mean[CLASSES:].max(axis=0)
    return Maps(planes, classes, shares)


def _run_turned(
    weights: Weights, padded: np.ndarray, shape: tuple[int, ...], number: int
) -> np.ndarray:
    """Each copy also lies differently on the network's coarse grid."""
    is_transposed, down, across = TURNS[number]
    before = STRIDE + (0, 3, 5, 6)[number]
    size = [length + before + STRIDE + -(before + length) % STRIDE for length in shape[:2]]
    turned = padded[window_at((2 * STRIDE - before,) * 2, tuple(size))][::down, ::across]
    # Whole pixels are copied several times faster than their channels.
    turned = (turned.swapaxes(0, 1) if is_transposed else turned).view("V16").copy()
    outputs = unfold(Pass(NETWORK, weights)(fold(turned.view(np.float32)[None])))[0]
    chances = sigmoid(outputs)
    chances[..., DOWN], chances[..., ACROSS] = outputs[..., DOWN], outputs[..., ACROSS]
    if outputs.shape[-1] > CLASSES:
        chances[..., CLASSES:] = softmax(outputs[..., CLASSES:], axis=-1)
    chances = chances.swapaxes(0, 1) if is_transposed else chances
    return chances[::down, ::across][window_at((before, before), shape)]


@exact_kernel
def _add_answer(
    sums: np.ndarray, answer: np.ndarray, is_transposed: bool, down: int, across: int
) -> None:
    """The last plane takes the squares of the three chances."""
    for y in range(answer.shape[0]):
        for x in range(answer.shape[1]):
            for plane in (INSIDE, DEPTH, CONTACT):
                sums[plane, y, x] += answer[y, x, plane]
                sums[-1, y, x] += answer[y, x, plane] ** 2
            sums[DOWN, y, x] += down * answer[y, x, ACROSS if is_transposed else DOWN]
            sums[ACROSS, y, x] += across * answer[y, x, DOWN if is_transposed else ACROSS]
            for plane in range(CLASSES, answer.shape[2]):
                sums[plane, y, x] += answer[y, x, plane]
