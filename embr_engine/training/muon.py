"""The Muon optimiser: momentum with its singular values set to 1. It needs few steps."""

from collections.abc import Callable

import numpy as np

from embr_engine.base.progress import Progress
from embr_engine.training.unet import Weights

RATE, MOMENTUM = 0.02, 0.9
_WARM_UP = 20  # steps
_ADAM_SHARE = 0.25  # of the rate


def descend(
    weights: Weights, gradients: Callable[[], Weights], steps: int, decay: float, progress: Progress
) -> None:
    """Changes the weights in place. ``gradients`` gives theirs, on a fresh batch each time."""
    optimiser = _Muon(weights, decay)
    for step in range(steps):
        progress(step, steps)
        optimiser.step(gradients(), RATE * min((step + 1) / _WARM_UP, 1, 1.4 * (1 - step / steps)))


class _Muon:
    """Biases, and layers named "head…", take Adam's steps."""

    def __init__(self, weights: Weights, decay: float) -> None:
        self._weights, self._decay, self._count = weights, decay, 0
        self._moments = {name: np.zeros((2, *w.shape), w.dtype) for name, w in weights.items()}

    def step(self, gradients: Weights, rate: float) -> None:
        self._count += 1
        memory = max(0.01, 1 / self._count)
        for name, gradient in gradients.items():
            matrix, (mean, square) = self._weights[name], self._moments[name]
            mean += (1 - MOMENTUM) * (gradient - mean)
            first = 0 if name.startswith("head") else -1
            square[first:] += memory * (np.square(gradient[first:]) - square[first:])
            matrix[first:] -= _ADAM_SHARE * rate * mean[first:] / (np.sqrt(square[first:]) + 1e-10)
            if first:
                matrix[:-1] *= 1 - rate * self._decay
                ahead = mean[:-1] + (1 - MOMENTUM) / MOMENTUM * gradient[:-1]
                matrix[:-1] -= _orthogonalised(ahead, rate)


def _orthogonalised(matrix: np.ndarray, length: float) -> np.ndarray:
    """By Newton–Schulz steps on the smaller Gram matrix, which come near enough."""
    is_tall = matrix.shape[0] >= matrix.shape[1]
    gram = matrix.T @ matrix if is_tall else matrix @ matrix.T
    size = float(np.linalg.norm(gram)) + 1e-20
    unit = np.eye(len(gram), dtype=gram.dtype)
    gram, whitening = gram / size, unit * (length / size**0.5)
    for _ in range(4):
        factor = 3.4445 * unit + gram @ (2.0315 * gram - 4.775 * unit)
        whitening, gram = whitening @ factor, factor @ gram @ factor
    return matrix @ whitening if is_tall else whitening @ matrix
