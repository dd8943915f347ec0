"""SAM 2's masks for points and boxes (Ravi et al., 2024)."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from embr_engine.base.cache import Arrays, cache_key, cached
from embr_engine.networks.loading import (
    as_batch,
    device,
    fingerprint,
    load_network,
    precision,
    short_floats,
)

FULL_SIDE = 1024  # as it was trained; half of this encodes five times as fast

# What a point of a prompt is.
OUTSIDE, INSIDE, TOP_LEFT, BOTTOM_RIGHT = 0, 1, 2, 3


@dataclass(frozen=True, eq=False)
class SamImage:
    """A photo, stretched to a square and encoded."""

    network: Any
    cells: Any  # the coarsest level, a row for each cell
    positions: Any
    details: list[Any]  # the finer levels

    def all_masks(
        self, points: np.ndarray, kinds: np.ndarray, previous: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The log-odds of SAM's single mask and its three alternatives, and the IoU that it expects
        of each.

        ``points`` are P×2 (x, y) from 0 to 1; a box's corners come first. Each mask is a square
        that covers the photo, a quarter of the encoded side wide. ``previous`` is such a mask, for
        the points to correct.
        """
        import torch

        from embr_engine.networks.sam_layers import decode

        prompts = self.network.prompt_encoder
        places = np.asarray(points, np.float32) * prompts.input_image_size - 0.5
        with torch.inference_mode():
            sparse, _ = prompts(
                input_points=torch.as_tensor(places, device=device())[None, None],
                input_labels=torch.as_tensor(kinds, device=device())[None, None],
                input_boxes=None,
                input_masks=None,
            )
            if previous is None:
                dense = prompts.no_mask_embed.weight
            else:
                logits = torch.as_tensor(previous, dtype=torch.float32, device=device())
                dense = prompts.mask_embed(logits[None, None])[0].flatten(1).T
            cells = self.cells + dense.to(self.cells.dtype)
            with short_floats():
                masks, qualities = decode(
                    self.network.mask_decoder, cells, self.positions, self.details, sparse[0, 0]
                )
        return masks.float().cpu().numpy(), qualities.float().cpu().numpy()

    def masks(self, points: np.ndarray, kinds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Only the three alternatives of ``all_masks``."""
        masks, qualities = self.all_masks(points, kinds)
        return masks[1:], qualities[1:]


def stability(masks: np.ndarray, margin: float) -> np.ndarray:
    """For each of K×h×w log-odds: the IoU of its masks at thresholds of ±``margin``."""
    return np.array(
        [(np.count_nonzero(m > margin) + 1) / (np.count_nonzero(m > -margin) + 1) for m in masks]
    )


def encode_for_sam(image: np.ndarray, name: str, side: int = FULL_SIDE) -> SamImage:
    """Cached on disk. ``side`` is a multiple of 128."""
    import torch

    from embr_engine.networks.sam_layers import attend_within_windows, in_blocks

    network = load_network(name, "SAM 2")

    def compute() -> Arrays:
        for block in network.vision_encoder.backbone.blocks:
            block.attn.forward = partial(attend_within_windows, block.attn)
        with torch.inference_mode(), short_floats():
            maps = network.get_image_features(as_batch(image, (side, side))).fpn_hidden_states
        # Each is (h·w)×1×C, for square levels of a 4th, an 8th and a 16th of the side.
        return {str(index): level[:, 0].half().cpu().numpy() for index, level in enumerate(maps)}

    arrays, width = cached(cache_key("sam", fingerprint(name), side, image), compute), side // 16
    *details, cells = (
        in_blocks(torch.from_numpy(arrays[str(index)]), width).to(device(), precision())
        for index in range(len(arrays))
    )
    centres = (torch.arange(width, device=device()) + 0.5) / width
    grid = torch.stack(torch.meshgrid(centres, centres, indexing="xy"), dim=-1)
    positions = network.shared_image_embedding(grid).flatten(0, 1).to(precision())
    cells = (cells + network.no_memory_embedding.flatten()).to(precision()).contiguous()
    return SamImage(network, cells, positions, details)
