"""Colour and texture features, and two ways to compare them through a photo's own prototypes."""

import numpy as np
from scipy.special import softmax

from embr_engine.imaging.superpixels import Superpixels

PROTOTYPES = 48
KERNEL_WIDTH = 6  # in mean squared distances to the nearest prototype


def appearance(superpixels: Superpixels, colour: float = 1, texture: float = 1) -> np.ndarray:
    """N×8 features, scaled so that a unit is about equally visible in each."""
    energy = superpixels.textures.T
    strength, upright, slanted = energy[:4].mean(0), energy[0] - energy[1], energy[2] - energy[3]
    textures = np.stack([strength, upright, slanted, 0.7 * energy[4], 0.7 * energy[6]], axis=1)
    return np.hstack([colour * superpixels.colours * (0.1, 0.2, 0.2), texture * textures])


def find_prototypes(points: np.ndarray, count: int) -> np.ndarray:
    """A few rounds of k-means. Half of the starts are the outliers, so a small object gets one."""
    prototypes = points[np.linspace(0, len(points) - 1, count // 2).astype(int)]
    distances = squared_distances(points, prototypes).min(axis=1)
    outliers, by_feature = [], np.ascontiguousarray(points.T)
    for _ in range(count - len(prototypes)):
        outliers.append(points[distances.argmax()])
        distances = np.minimum(distances, np.square(by_feature - outliers[-1][:, None]).sum(axis=0))
    prototypes = np.vstack([prototypes, outliers])
    for _ in range(4):
        nearest = squared_distances(points, prototypes).argmin(axis=1)
        members = np.bincount(nearest, minlength=count)[:, None]
        sums = np.stack([np.bincount(nearest, values, count) for values in by_feature], axis=1)
        prototypes = np.where(members > 0, sums / np.maximum(members, 1), prototypes)
    return prototypes


def squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    squares = points @ (-2 * others.T)
    squares += np.einsum("nc,nc->n", points, points)[:, None]
    squares += np.einsum("nc,nc->n", others, others)
    return np.maximum(squares, 0, out=squares)


def memberships(features: np.ndarray, prototypes: np.ndarray | None = None) -> np.ndarray:
    """N×PROTOTYPES soft assignments, each row summing to 1: the bins of a histogram."""
    if prototypes is None:
        prototypes = find_prototypes(features, PROTOTYPES)
    distances = squared_distances(features, prototypes)
    shares = softmax(-distances / _spread(distances), axis=1)
    return _without_denormals(shares)


def kernel_features(features: np.ndarray, prototypes: np.ndarray) -> np.ndarray:
    """Nyström features and a constant: a linear SVM on them is an SVM with a Gaussian kernel."""
    distances = squared_distances(features, prototypes)
    width = KERNEL_WIDTH * _spread(distances)
    values, vectors = np.linalg.eigh(np.exp(-squared_distances(prototypes, prototypes) / width))
    mapped = np.exp(-distances / width) @ (vectors / np.sqrt(np.maximum(values, 1e-3)))
    return _without_denormals(np.hstack([mapped, np.ones((len(features), 1))]))


def _spread(distances: np.ndarray) -> float:
    return distances.min(axis=1).mean() + 0.05


def _without_denormals(values: np.ndarray) -> np.ndarray:
    """As float32. Products of tiny values would take the processor's slow path."""
    return np.where(np.abs(values) < 1e-6, 0, values).astype(np.float32)
