"""The pose head in PyTorch, for training: with gradients, on batches that are padded."""

from collections.abc import Mapping
from typing import Any

import torch
from torch.nn.functional import (
    conv2d,
    gelu,
    layer_norm,
    linear,
    pixel_shuffle,
    scaled_dot_product_attention,
)

from embr_engine.networks.runtime import asked_device
from embr_engine.tasks.poses.deep.head import BLOCKS, CELLS_A_PATCH, HEADS, ROTATION_RATES


def device() -> Any:
    if asked_device() == "cpu":
        return torch.device("cpu")
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def short_floats() -> Any:
    """A context in which products are bfloat16, on a processor where that is twice as fast."""
    abilities = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    is_faster = device().type == "cpu" and bool(abilities.get("avx512_bf16"))
    return torch.autocast("cpu", torch.bfloat16, enabled=is_faster)


def summarise(weights: Mapping[str, Any], patches: Any, is_real: Any) -> Any:
    """A vector for each patch. ``is_real`` is False for padding, to the right and below."""

    def normalised(state: Any) -> Any:
        return layer_norm(state, state.shape[-1:])

    down, across = (torch.arange(side, device=patches.device) for side in is_real.shape[1:])
    grid = torch.stack(torch.meshgrid(across, down, indexing="xy"), dim=-1) + 0.5
    extent = torch.stack([is_real[:, 0].sum(1), is_real[:, :, 0].sum(1)], dim=1)[:, None, None]
    state = layer(weights, "input", patches) + layer(weights, "place", 2 * grid / extent - 1)
    for index, kind in enumerate(BLOCKS):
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
    return pixel_shuffle(layer(weights, "parts", summary).permute(0, 3, 1, 2), CELLS_A_PATCH)


def layer(weights: Mapping[str, Any], name: str, state: Any) -> Any:
    return linear(state, weights[name], weights[f"{name}_bias"])


def _attend(projected: Any, grid: Any, is_real: Any) -> Any:
    """Queries and keys are rotated by their place, so that attention can go by relative place."""
    projected = projected.float().flatten(1, 2).unflatten(2, (3, HEADS, -1))
    query, key, value = projected.permute(2, 0, 3, 1, 4)
    rates = torch.as_tensor(ROTATION_RATES, device=grid.device)
    angles = (grid[..., None] * rates).flatten(2).flatten(0, 1)
    cosine, sine = angles.cos(), angles.sin()

    def rotated(vectors: Any) -> Any:
        first, second = vectors.chunk(2, dim=-1)
        return torch.cat([first * cosine - second * sine, first * sine + second * cosine], dim=-1)

    mask = is_real.flatten(1)[:, None, None]
    with torch.autocast("cpu", enabled=False):  # heads this narrow are slower in bfloat16
        found = scaled_dot_product_attention(rotated(query), rotated(key), value, mask)
    return found.transpose(1, 2).reshape(*is_real.shape, -1)
