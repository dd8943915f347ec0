"""Fitting the network to random patches."""

import numpy as np
from scipy.special import softmax

from embr_engine.base.progress import Progress
from embr_engine.fewshot.pixels.network import Pass, Weights, initial_weights
from embr_engine.fewshot.pixels.patches import (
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
    slope, inside = np.empty_like(outputs), targets[..., INSIDE, None]
    slope[..., :DOWN] = sigmoid(outputs[..., :DOWN]) - targets[..., :DOWN]
    slope[..., DEPTH] *= 2
    slope[..., CONTACT] *= 1 + 2 * targets[..., CONTACT]
    slope[..., DOWN:CLASSES] = inside * (outputs[..., DOWN:CLASSES] - targets[..., DOWN:CLASSES])
    if count := outputs.shape[-1] - CLASSES:
        kinds = targets[..., CLASSES, None]
        errors = softmax(outputs[..., CLASSES:], axis=-1) - (kinds == np.arange(count))
        slope[..., CLASSES:] = inside * (kinds >= 0) * errors
    return slope * (targets[..., WEIGHT, None] / inside.size)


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
                matrix[:-1] -= rate * (_orthogonal(ahead) + DECAY * matrix[:-1])


def _orthogonal(matrix: np.ndarray) -> np.ndarray:
    if matrix.shape[0] < matrix.shape[1]:
        return _orthogonal(matrix.T).T
    values, vectors = np.linalg.eigh(matrix.T @ matrix)
    lengths = np.sqrt(np.maximum(values, 0) + 1e-5 * values[-1] + 1e-30)
    return matrix @ ((vectors / lengths) @ vectors.T)
