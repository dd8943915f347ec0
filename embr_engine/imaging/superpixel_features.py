"""Colour and texture of superpixels, and what tells whether an outline runs between two."""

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


def colour_contrast(superpixels: Superpixels) -> np.ndarray:
    """‖colour difference‖² / 2σ² for each edge, where σ² is the photo's mean."""
    squares = superpixels.regions.gaps(superpixels.colours) ** 2
    return squares / (2 * squares.sum() / max(len(squares), 1) + 1e-3)


def boundary_measurements(superpixels: Superpixels, memberships: np.ndarray) -> np.ndarray:
    """E×D inputs of the boundary network. Each is the same from both ends of its edge."""
    regions, colours = superpixels.regions, superpixels.colours
    textures = superpixels.textures[:, [4, 6, 7]]
    lightness, chroma = colours[:, :1], colours[:, 1:]
    steps = [_soft_log(regions.gaps(lightness)), _soft_log(regions.gaps(chroma))]
    slopes = _soft_log(3 * superpixels.edge_slopes).T
    columns = [
        *steps,
        *slopes,
        _soft_log(regions.gaps(50 * chroma / (lightness + 16))),  # a shadow leaves this alone
        lightness[regions.edges].mean(axis=(1, 2)) / 50,
        _soft_log(np.linalg.norm(chroma[regions.edges].sum(axis=1), axis=1)),
        *textures[regions.edges].min(axis=1).T,
        *textures[regions.edges].max(axis=1).T,
        *_familiarity(superpixels, memberships),
        *_wider_differences(superpixels, np.hstack([colours, textures]), memberships),
    ]
    for step in (*steps, slopes[2]):
        columns += _surroundings(superpixels, step)
    return np.stack(columns, axis=1)


def _familiarity(superpixels: Superpixels, memberships: np.ndarray) -> list[np.ndarray]:
    """Looks that often lie side by side belong to one surface (Isola et al., ECCV 2014)."""
    regions = superpixels.regions
    together = memberships.T @ (regions.adjacency(regions.lengths) @ memberships)
    together /= together.sum() + 1e-9
    alone = together.sum(axis=1) + 1e-9
    expected = memberships @ (together / np.outer(alone, alone))
    first, second = regions.edges.T
    across = (expected[first] * memberships[second]).sum(axis=1)
    within = (expected * memberships).sum(axis=1)
    return [np.log(across + 0.02), np.log(np.sqrt(within[first] * within[second]) + 0.02)]


def _wider_differences(
    superpixels: Superpixels, looks: np.ndarray, memberships: np.ndarray
) -> list[np.ndarray]:
    """The differences that remain as each side is averaged with neighbours that it resembles."""
    regions = superpixels.regions
    steps = regions.gaps(superpixels.colours)
    typical_step = np.median(steps) if len(steps) else 0
    likeness = regions.adjacency(regions.lengths / (1 + (steps / (typical_step + 1)) ** 2))
    averaging = (likeness / (likeness.sum(axis=1)[:, None] + 1e-9)).tocsr().astype(np.float32)
    values = np.hstack([looks, memberships], dtype=np.float32)
    columns = []
    for rounds in (2, 6):
        for _ in range(rounds):
            values = averaging @ (0.7 * values) + 0.3 * values
        parts = values[:, :1], values[:, 1:3], 10 * values[:, 3:6], 10 * np.sqrt(values[:, 6:])
        columns += [_soft_log(regions.gaps(part)) for part in parts]
    return columns


def _surroundings(superpixels: Superpixels, step: np.ndarray) -> list[np.ndarray]:
    """How large a step usually is near each end of an edge, and in the whole photo."""
    regions = superpixels.regions
    neighbours = regions.adjacency(np.ones(len(step)))
    counts = np.maximum(neighbours.sum(axis=1), 1)
    nearby = (neighbours @ (regions.adjacency(step).sum(axis=1) / counts) / counts)[regions.edges]
    return [
        nearby.min(axis=1),
        nearby.max(axis=1),
        np.full(len(step), step.sum() / max(len(step), 1)),
    ]


def _soft_log(values: np.ndarray) -> np.ndarray:
    return np.log(values + 0.3)
