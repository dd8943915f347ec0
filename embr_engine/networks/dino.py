"""DINOv2's features of each patch of a photo (Oquab et al., 2023)."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from embr_engine.base.cache import Arrays, cache_key, cached
from embr_engine.base.errors import EmbrError
from embr_engine.base.interruption import interruption_point
from embr_engine.networks.dino_encoder import PATCH, layer_sizes
from embr_engine.networks.loading import fingerprint, load_network
from embr_engine.networks.transformer import resized
from embr_engine.networks.weights import fetch_weights


def patch_grid(shape: tuple[int, ...], longer_side: int) -> tuple[int, int]:
    scale = longer_side / PATCH / max(shape[:2])
    return max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1)


def patch_features(image: np.ndarray, name: str, longer_side: int = 448) -> np.ndarray:
    """h×w×C float32 of the last layer, on a grid that covers the photo exactly. Cached on disk."""
    return encode_patches(image, name, patch_grid(image.shape, longer_side))["patches"].astype(
        np.float32
    )


def encode_patches(image: np.ndarray, name: str, grid: tuple[int, int]) -> Arrays:
    """``patches`` (h×w×C) and the class token ``whole`` (C), as float16. Cached on disk."""

    def compute() -> Arrays:
        pixels = resized(image, grid[0] * PATCH, grid[1] * PATCH)
        tokens = load_network(name, "DINOv2")(pixels, interruption_point).astype(np.float16)
        # The class token, and any registers, come before the patches.
        return {"patches": tokens[-grid[0] * grid[1] :].reshape(*grid, -1), "whole": tokens[0]}

    return cached(cache_key("dino", fingerprint(name), grid, image), compute)


def class_token(image: np.ndarray, name: str, longer_side: int) -> np.ndarray:
    """Not cached: it is asked of every photo in a folder, and would push all else out."""
    rows, columns = patch_grid(image.shape, longer_side)
    pixels = resized(image, rows * PATCH, columns * PATCH)
    return load_network(name, "DINOv2")(pixels, interruption_point)[0]


def check_backbone(name: str, expected: Sequence[float] | np.ndarray, task: str) -> None:
    found = signature(name)
    if found[0] != expected[0]:
        cause = f"has {found[0]:.0f} channels, and the {task} model needs {expected[0]:.0f}"
    elif len(found) != len(expected) or not np.allclose(found, expected, rtol=1e-4):
        cause = f"has other weights than those that the {task} model was trained on"
    else:
        return
    raise EmbrError(
        f"{name} {cause}. Use the model's own backbone, or train a model for this one "
        f"with `embr train {task} --dino`."
    )


def signature(name: str) -> np.ndarray:
    """The width, then the size of each layer's weights. It survives renaming and saving again."""
    return _signature(name, fingerprint(name))


@lru_cache(maxsize=4)
def _signature(name: str, version: object) -> np.ndarray:
    return layer_sizes(fetch_weights(name))
