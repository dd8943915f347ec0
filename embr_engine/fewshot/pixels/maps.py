"""The network's answers for a whole photo, tile by tile."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from embr_engine.base.progress import Checkpoint
from embr_engine.fewshot.pixels.network import REACH, STRIDE, Pass, Weights
from embr_engine.fewshot.pixels.patches import ACROSS, CLASSES, CONTACT, DEPTH, DOWN, INSIDE
from embr_engine.fewshot.pixels.training import sigmoid
from embr_engine.fewshot.pixels.views import Shape, Window, compressed, grown, window_at, within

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
        total, squares = np.float32(0), np.float32(0)
        for number in range(turns):
            checkpoint()
            answer = _run_turned(weights, pixels, number)[:, *within(core, window)]
            total = total + answer
            squares = squares + _cues(answer) ** 2
        mean = np.asarray(total / turns)
        planes[:SPREAD, *core] = mean[:CLASSES]
        planes[SPREAD, *core] = np.sqrt((squares / turns - _cues(mean) ** 2).sum(axis=0).clip(0))
        if outputs > CLASSES:
            classes[:, *core] = np.argsort(-mean[CLASSES:], axis=0)[:2]
            shares[core] = mean[CLASSES:].max(axis=0)
    return Maps(planes, classes, shares)


def _cues(answer: np.ndarray) -> np.ndarray:
    return answer[[INSIDE, DEPTH, CONTACT]]


def _run_turned(weights: Weights, pixels: np.ndarray, number: int) -> np.ndarray:
    """C×H×W. Each copy also lies differently on the network's coarse grid."""
    is_transposed, down, across = TURNS[number]
    before = STRIDE + (0, 3, 5, 6)[number]
    height, width, _ = pixels.shape
    margins = [(before, STRIDE + -(before + length) % STRIDE) for length in (height, width)]
    padded = compressed(np.pad(pixels, [*margins, (0, 0)]))[::down, ::across]
    padded = padded.swapaxes(0, 1) if is_transposed else padded
    outputs = Pass(weights)(np.ascontiguousarray(padded[None]))[0]
    outputs = outputs.swapaxes(0, 1) if is_transposed else outputs
    outputs = outputs[::down, ::across][window_at((before, before), pixels.shape)]
    answer = np.ascontiguousarray(outputs.transpose(2, 0, 1))
    if is_transposed:
        answer[[DOWN, ACROSS]] = answer[[ACROSS, DOWN]]
    answer[DOWN] *= down
    answer[ACROSS] *= across
    answer[:DOWN] = sigmoid(answer[:DOWN])
    if len(answer) > CLASSES:
        answer[CLASSES:] = softmax(answer[CLASSES:], axis=0)
    return answer
