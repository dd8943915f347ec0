"""Fitting the network to random patches."""

import numpy as np

from embr_engine.base.compiled import exact_kernel
from embr_engine.base.progress import Progress, in_stage
from embr_engine.fewshot.pixels.network import NETWORK, layer_shapes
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
from embr_engine.training.muon import descend
from embr_engine.training.unet import Weights, initial_weights
from embr_engine.training.unet_pass import Pass, fold, unfold

BATCH = 4
DECAY = 0.02


def output_count(classes: int) -> int:
    return CLASSES + (classes if classes > 1 else 0)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def train(
    patches: Patches, classes: int, steps: int, rng: np.random.Generator, progress: Progress
) -> Weights:
    weights = initial_weights(layer_shapes(output_count(classes)), rng)
    weights["head"][-1].reshape(4, -1)[:, :DOWN] = -2, -2.5, -4  # most of a photo is ground

    def gradients() -> Weights:
        pixels, targets = patches.batch(BATCH)
        run = Pass(NETWORK, weights, learns=True)
        return run.gradients(fold(_slope(unfold(run(fold(pixels))), targets)))

    descend(weights, gradients, steps, DECAY, in_stage(progress, "Learning the pixels"))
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
