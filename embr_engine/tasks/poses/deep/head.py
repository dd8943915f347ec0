"""The small network that turns DINOv2's patches into scores of parts and of their relations.

It is a function of named matrices, so that a model file holds only plain arrays.
"""

from collections.abc import Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import ndtr, softmax

from embr_engine.base.threads import single_threaded_blas
from embr_engine.networks.dino_encoder import normalised
from embr_engine.tasks.poses.deep.relations import TYPES
from embr_engine.tasks.poses.model import FULL_BODY_PARENTS

CELLS_A_PATCH = 2  # across, and down
PARTS = len(FULL_BODY_PARENTS)

_WIDTH, _NARROW, _WIDE = 112, 64, 192
HEADS = 4
BLOCKS = ("near", "far", "near", "far", "near")  # convolutions, and attention
ROTATION_RATES = 0.7 / 3.0 ** np.arange(_NARROW // HEADS // 4, dtype=np.float32)  # a patch


def weight_shapes(channels: int) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {"input": (_WIDTH, channels), "place": (_WIDTH, 2)}
    for index, kind in enumerate(BLOCKS):
        is_near = kind == "near"
        shapes[f"{index}_in"] = (_NARROW, _WIDTH, 3, 3) if is_near else (3 * _NARROW, _WIDTH)
        shapes[f"{index}_out"] = (_WIDTH, _NARROW)
    shapes["summary"] = (_WIDE, _WIDTH)
    shapes["parts"] = (PARTS * CELLS_A_PATCH**2, _WIDE)
    shapes["relations"] = (2 * PARTS * TYPES, _WIDE)
    return shapes | {f"{name}_bias": shape[:1] for name, shape in shapes.items()}


def apply_head(weights: Mapping[str, np.ndarray], features: np.ndarray) -> tuple[np.ndarray, ...]:
    """From N × rows × columns × channels, with CELLS_A_PATCH times the rows and columns:

    - N × P × rows × columns: the log odds that a part is at a cell, against not being in view.
    - N × 2 × P × T × rows × columns: the logits of each part's relation to its parent, as seen
      from the part at that cell, and from the parent at that cell.
    """
    weights = {name: np.asarray(value, np.float32) for name, value in weights.items()}
    with single_threaded_blas():
        summary = np.array([_summarise(weights, view.astype(np.float32)) for view in features])
        parts, relations = (_layer(weights, name, summary) for name in ("parts", "relations"))
    count, rows, columns, _ = summary.shape
    shape = CELLS_A_PATCH * rows, CELLS_A_PATCH * columns
    parts = parts.reshape(count, rows, columns, PARTS, CELLS_A_PATCH, CELLS_A_PATCH)
    relations = _at_cells(_at_cells(relations, 1), 2).transpose(0, 3, 1, 2)
    return (
        parts.transpose(0, 3, 1, 4, 2, 5).reshape(count, PARTS, *shape),
        np.ascontiguousarray(relations).reshape(count, 2, PARTS, TYPES, *shape),
    )


def _summarise(weights: Mapping[str, np.ndarray], patches: np.ndarray) -> np.ndarray:
    """A vector for each patch."""
    rows, columns, _ = patches.shape
    grid = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1) + 0.5
    places = (2 * grid / (columns, rows) - 1).astype(np.float32)
    state = _layer(weights, "input", patches) + _layer(weights, "place", places)
    for index, kind in enumerate(BLOCKS):
        if kind == "near":
            padded = np.pad(normalised(state), ((1, 1), (1, 1), (0, 0)))
            around = sliding_window_view(padded, (3, 3), (0, 1)).reshape(rows, columns, -1)
            found = _gelu(_layer(weights, f"{index}_in", around))
        else:
            found = _attend(_layer(weights, f"{index}_in", normalised(state)), grid)
        state = state + _layer(weights, f"{index}_out", found)
    return _gelu(_layer(weights, "summary", normalised(state)))


def _layer(weights: Mapping[str, np.ndarray], name: str, state: np.ndarray) -> np.ndarray:
    matrix = weights[name].reshape(len(weights[name]), -1)
    return np.tensordot(state, matrix.T, 1) + weights[f"{name}_bias"]


def _gelu(state: np.ndarray) -> np.ndarray:
    return state * ndtr(state)


def _attend(projected: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Queries and keys are rotated by their place, so that attention can go by relative place."""
    query, key, value = projected.reshape(-1, 3, HEADS, _NARROW // HEADS).transpose(1, 2, 0, 3)
    angles = (grid[..., None] * ROTATION_RATES).reshape(query.shape[1], -1).astype(np.float32)
    cosine, sine = np.cos(angles), np.sin(angles)

    def rotated(vectors: np.ndarray) -> np.ndarray:
        first, second = np.split(vectors, 2, axis=-1)
        return np.dstack([first * cosine - second * sine, first * sine + second * cosine])

    shares = softmax(rotated(query * query.shape[-1] ** -0.5) @ rotated(key).mT, axis=-1)
    return (shares @ value).transpose(1, 0, 2).reshape(*grid.shape[:2], -1)


def _at_cells(patches: np.ndarray, axis: int) -> np.ndarray:
    """Linear interpolation along one axis, from the middles of patches to those of cells."""
    count = patches.shape[axis]
    places = ((np.arange(CELLS_A_PATCH * count) + 0.5) / CELLS_A_PATCH - 0.5).clip(0, count - 1)
    before, after = (patches.take(end(places).astype(int), axis) for end in (np.floor, np.ceil))
    shares = (places % 1).astype(np.float32).reshape(-1, *[1] * (patches.ndim - axis - 1))
    return before + shares * (after - before)
