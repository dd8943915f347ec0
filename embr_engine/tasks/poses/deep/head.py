"""The small network that turns DINOv2's patches into scores of parts and of their relations.

It is a function of named matrices, so that a model file holds only plain arrays.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from embr_engine.networks.loading import device
from embr_engine.tasks.poses.deep.relations import TYPES
from embr_engine.tasks.poses.model import FULL_BODY_PARENTS

CELLS_A_PATCH = 2  # across, and down
PARTS = len(FULL_BODY_PARENTS)

_WIDTH, _NARROW, _WIDE = 112, 64, 192
_HEADS = 4
_BLOCKS = ("near", "far", "near", "far", "near")  # convolutions, and attention


def weight_shapes(channels: int) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {"input": (_WIDTH, channels), "place": (_WIDTH, 2)}
    for index, kind in enumerate(_BLOCKS):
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
    import torch
    from torch.nn.functional import interpolate

    with torch.inference_mode():
        tensors = {name: torch.tensor(value, device=device()) for name, value in weights.items()}
        patches = torch.tensor(features, dtype=torch.float32, device=device())
        summary = summarise(tensors, patches, torch.ones_like(patches[..., 0], dtype=torch.bool))
        relations = layer(tensors, "relations", summary).permute(0, 3, 1, 2)
        relations = interpolate(relations, scale_factor=CELLS_A_PATCH, mode="bilinear")
        return (
            part_scores(tensors, summary).contiguous().cpu().numpy(),
            relations.unflatten(1, (2, PARTS, TYPES)).contiguous().cpu().numpy(),
        )


def summarise(weights: Mapping[str, Any], patches: Any, is_real: Any) -> Any:
    """A vector for each patch. ``is_real`` is False for padding, to the right and below."""
    import torch
    from torch.nn.functional import conv2d, gelu, layer_norm

    def normalised(state: Any) -> Any:
        return layer_norm(state, state.shape[-1:])

    down, across = (torch.arange(side, device=patches.device) for side in is_real.shape[1:])
    grid = torch.stack(torch.meshgrid(across, down, indexing="xy"), dim=-1) + 0.5
    extent = torch.stack([is_real[:, 0].sum(1), is_real[:, :, 0].sum(1)], dim=1)[:, None, None]
    state = layer(weights, "input", patches) + layer(weights, "place", 2 * grid / extent - 1)
    for index, kind in enumerate(_BLOCKS):
        name = f"{index}_in"
        if kind == "near":
            image = (normalised(state) * is_real[..., None]).permute(0, 3, 1, 2)
            image = conv2d(image, weights[name], weights[f"{name}_bias"], padding=1)
            found = gelu(image.permute(0, 2, 3, 1))
        else:
            found = _attend(layer(weights, name, normalised(state)), grid, is_real)
        state = state + layer(weights, f"{index}_out", found)
    return gelu(layer(weights, "summary", normalised(state)))


def part_scores(weights: Mapping[str, Any], summary: Any) -> Any:
    from torch.nn.functional import pixel_shuffle

    return pixel_shuffle(layer(weights, "parts", summary).permute(0, 3, 1, 2), CELLS_A_PATCH)


def layer(weights: Mapping[str, Any], name: str, state: Any) -> Any:
    from torch.nn.functional import linear

    return linear(state, weights[name], weights[f"{name}_bias"])


def _attend(projected: Any, grid: Any, is_real: Any) -> Any:
    """Queries and keys are rotated by their place, so that attention can go by relative place."""
    import torch
    from torch.nn.functional import scaled_dot_product_attention

    projected = projected.float().flatten(1, 2).unflatten(2, (3, _HEADS, -1))
    query, key, value = projected.permute(2, 0, 3, 1, 4)
    rates = 0.7 / 3.0 ** torch.arange(query.shape[-1] // 4, device=grid.device)
    angles = (grid[..., None] * rates).flatten(2).flatten(0, 1)
    cosine, sine = angles.cos(), angles.sin()

    def rotated(vectors: Any) -> Any:
        first, second = vectors.chunk(2, dim=-1)
        return torch.cat([first * cosine - second * sine, first * sine + second * cosine], dim=-1)

    mask = is_real.flatten(1)[:, None, None]
    with torch.autocast("cpu", enabled=False):  # heads this narrow are slower in bfloat16
        found = scaled_dot_product_attention(rotated(query), rotated(key), value, mask)
    return found.transpose(1, 2).reshape(*is_real.shape, -1)
