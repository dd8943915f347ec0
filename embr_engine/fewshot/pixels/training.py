"""Fitting the network to random patches."""

import numpy as np

from embr_engine.base.compiled import exact_kernel
from embr_engine.base.progress import Progress
from embr_engine.fewshot.pixels.network import Pass, Weights, initial_weights
from embr_engine.fewshot.pixels.patches import (
    ACROSS,
    CLASSES,
    CONTACT,
    DEPTH,
    DOWN,
    INSIDE,
    WEIGHT,
    Patches,
)

BATCH = 4
RATE = 0.02
MOMENTUM = 0.9
DECAY = 0.02
WARM_UP = 20


def output_count(classes: int) -> int:
    return CLASSES + (classes if classes > 1 else 0)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def train(
    patches: Patches, classes: int, steps: int, rng: np.random.Generator, progress: Progress
) -> Weights:
    weights = initial_weights(output_count(classes), rng)
    weights["head"][-1].reshape(4, -1)[:, :DOWN] = -2, -2.5, -4  # most of a photo is ground
    optimiser = _Muon(weights)
    for step in range(steps):
        progress(step, steps, "Learning the pixels")
        pixels, targets = patches.batch(BATCH)
        run = Pass(weights, learns=True)
        gradients = run.gradients(_slope(run(pixels), targets))
        optimiser.step(gradients, RATE * min((step + 1) / WARM_UP, 1, 1.3 * (1 - step / steps)))
    return weights


def _slope(outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Of cross-entropies, and of the squared error of the way to the centre."""
    slope = sigmoid(outputs)
    rows = (array.reshape(-1, array.shape[-1]) for array in (slope, outputs, targets))
    _subtract_targets(*rows)
    return slope


@exact_kernel
def _subtract_targets(slope: np.ndarray, outputs: np.ndarray, targets: np.ndarray) -> None:
    for n in range(len(slope)):
        weight = targets[n, WEIGHT] / len(slope)
        inner = weight * targets[n, INSIDE]
        slope[n, INSIDE] = weight * (slope[n, INSIDE] - targets[n, INSIDE])
        slope[n, DEPTH] = 2 * weight * (slope[n, DEPTH] - targets[n, DEPTH])
        contact = targets[n, CONTACT]
        slope[n, CONTACT] = (1 + 2 * contact) * weight * (slope[n, CONTACT] - contact)
        for way in (DOWN, ACROSS):
            slope[n, way] = inner * (outputs[n, way] - targets[n, way])
        kind, top, total = CLASSES + targets[n, CLASSES], -np.inf, 0.0
        for k in range(CLASSES, slope.shape[1]):
            top, slope[n, k] = max(top, outputs[n, k]), 0
        if kind >= CLASSES:
            for k in range(CLASSES, slope.shape[1]):
                slope[n, k] = np.exp(outputs[n, k] - top)
                total += slope[n, k]
            for k in range(CLASSES, slope.shape[1]):
                slope[n, k] = inner * (slope[n, k] / total - (k == kind))


class _Muon:
    """Momentum whose singular values are all set to 1, which needs fewer steps than Adam.

    The biases and the head take steps of a fixed length each.
    """

    def __init__(self, weights: Weights) -> None:
        self._weights, self._steps = weights, 0
        self._means = {name: np.zeros_like(matrix) for name, matrix in weights.items()}
        self._squares = {name: np.zeros_like(matrix) for name, matrix in weights.items()}

    def step(self, gradients: Weights, rate: float) -> None:
        self._steps += 1
        for name, gradient in gradients.items():
            matrix, mean, square = self._weights[name], self._means[name], self._squares[name]
            mean += (1 - MOMENTUM) * (gradient - mean)
            plain = slice(None) if name == "head" else slice(-1, None)
            square[plain] += max(0.01, 1 / self._steps) * (gradient[plain] ** 2 - square[plain])
            matrix[plain] -= 0.25 * rate * mean[plain] / (np.sqrt(square[plain]) + 1e-10)
            if name != "head":
                ahead = MOMENTUM * mean[:-1] + (1 - MOMENTUM) * gradient[:-1]
                matrix[:-1] *= 1 - rate * DECAY
                matrix[:-1] -= rate * _orthogonal(ahead)


def _orthogonal(matrix: np.ndarray) -> np.ndarray:
    """By Newton–Schulz steps on the smaller Gram matrix."""
    if matrix.shape[0] < matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / (np.linalg.norm(matrix) + 1e-20)
    gram, unit = matrix.T @ matrix, np.eye(matrix.shape[1], dtype=np.float32)
    whitening = unit
    for _ in range(4):
        factor = 3.4445 * unit + (2.0315 * gram - 4.775 * unit) @ gram
        whitening, gram = whitening @ factor, factor @ gram @ factor
    return matrix @ whitening
