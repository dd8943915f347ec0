"""What tells whether an object's outline runs between two superpixels."""

import numpy as np

from embr_engine.imaging.superpixels import Superpixels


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
