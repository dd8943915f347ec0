"""DINOv2's features of each patch of a photo (Oquab et al., 2023)."""

import numpy as np

from embr_engine.base.cache import Arrays, cache_key, cached
from embr_engine.networks.loading import as_batch, fingerprint, load_network

PATCH = 14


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
        import torch

        batch = as_batch(image, (grid[0] * PATCH, grid[1] * PATCH))
        with torch.inference_mode():
            tokens = load_network(name, "DINOv2")(batch).last_hidden_state[0].half().cpu().numpy()
        # The class token, and any registers, come before the patches.
        return {"patches": tokens[-grid[0] * grid[1] :].reshape(*grid, -1), "whole": tokens[0]}

    return cached(cache_key("dino", fingerprint(name), grid, image), compute)
