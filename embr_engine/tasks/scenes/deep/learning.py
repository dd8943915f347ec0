"""A deep scorer: multinomial logistic regression on DINOv2's patches.

The model is linear, so a segment's pooled descriptor scores the mean of its patches' scores. Each
object then gives dozens of rows where it would give one, which is what makes five examples enough.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from embr_engine.imaging.resample import cells_at_centres
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.dino import patch_features, signature
from embr_engine.tasks.scenes.scorer import Scorer
from embr_engine.tasks.scenes.training_set import TrainingSample, TrainingSet

MAX_ROWS, MAX_ROWS_A_PHOTO = 150_000, 250
PENALTY = 0.04  # of the squared weights, against the mean loss
BALANCE = 0.3  # from 0, where every pixel counts the same, to 1, where every class does
ROUNDS = 50
THRESHOLD, RISE = 0.5, 0.002
_NEVER = -1e3  # the bias of a class without examples
_SAMPLES = 4  # of the labels, along each side of a patch


def learn_deep(training_set: TrainingSet, cues: DeepCues) -> Scorer:
    rng, rows = np.random.default_rng(0), min(MAX_ROWS_A_PHOTO, MAX_ROWS / len(training_set))
    drawn = [
        draw_patches(sample, cues, len(training_set.classes), rows, rng)
        for sample in training_set.samples()
    ]
    counts = list(training_set.counts.values())
    weights = fit_patches(drawn, counts, lambda done: training_set.report("Learning", done, ROUNDS))
    training_set.report("Learning", ROUNDS, ROUNDS)
    backbone = tuple(signature(cues.dino).tolist())
    return replace(
        training_set.scorer(weights, THRESHOLD, RISE), cues=cues, backbone_signature=backbone
    )


def fit_patches(
    drawn: list[tuple[np.ndarray, np.ndarray]],
    counts: Sequence[int],
    on_round: Callable[[int], None],
) -> np.ndarray:
    """From each photo's drawn patches, and each class's objects. Empties ``drawn``, for room."""
    features, shares = map(np.vstack, zip(*drawn, strict=True))
    drawn.clear()
    weights = fit_softmax(features, shares, on_round)
    weights[-1, 1:][np.array(counts) == 0] = _NEVER
    return weights


def draw_patches(
    sample: TrainingSample, cues: DeepCues, classes: int, rows: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Small objects' patches are drawn more often, and count for less to make up for it."""
    patches = patch_features(sample.image, cues.dino)
    height, width, channels = patches.shape
    labels = sample.class_map
    centres = [
        cells_at_centres(_SAMPLES * cells, length)
        for cells, length in zip((height, width), labels.shape, strict=True)
    ]
    samples = labels[np.ix_(*centres)].reshape(height, _SAMPLES, width, _SAMPLES, 1)
    shares = (samples == np.arange(classes + 1)).mean(axis=(1, 3)).reshape(height * width, -1)
    chances = (shares / (shares.sum(axis=0) + 1e-6) ** 0.7).sum(axis=1)
    chances = np.minimum(rows * chances / (chances.sum() + 1e-9), 1)
    kept = rng.random(len(chances)) < chances
    return patches.reshape(-1, channels)[kept], (shares[kept] / chances[kept, None]).astype(
        np.float32
    )


def fit_softmax(
    features: np.ndarray, shares: np.ndarray, on_round: Callable[[int], None]
) -> np.ndarray:
    """(D + 1)×C weights from N×D features, which are used up, and each row's amount of each class.

    scikit-learn's takes one class a row, and a patch on an outline has two.
    """
    shares = shares * (shares.sum(axis=0) + 1) ** -BALANCE
    shares /= shares.sum() + 1e-9
    totals, mean = shares.sum(axis=1, keepdims=True), features.mean(axis=0)
    features -= mean
    # L-BFGS needs far fewer rounds in whitened coordinates.
    values, vectors = np.linalg.eigh(features.T @ features / len(features))
    whitening = vectors / np.sqrt(values + 300 * PENALTY)
    shape, rounds = (len(mean) + 1, shares.shape[1]), iter(range(ROUNDS + 1))

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        point = flat.reshape(shape).astype(np.float32)
        weights = whitening @ point[:-1]
        logs = log_softmax(features @ weights + point[-1], axis=1)
        errors = totals * np.exp(logs) - shares
        slopes = whitening.T @ (features.T @ errors + PENALTY * weights), errors.sum(axis=0)
        value = PENALTY / 2 * np.square(weights).sum() - (shares * logs).sum(dtype=float)
        return value, np.vstack(slopes, dtype=float).ravel()

    best = minimize(
        loss,
        np.zeros(np.prod(shape)),
        method="L-BFGS-B",
        jac=True,
        callback=lambda point: on_round(next(rounds)),
        options={"maxiter": ROUNDS},
    ).x.reshape(shape)
    weights = whitening @ best[:-1]
    return np.vstack([weights, best[-1] - mean @ weights])
