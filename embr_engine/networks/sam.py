"""SAM 2's masks for points and boxes (Ravi et al., 2024)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from embr_engine.base.cache import Arrays, cache_key, cached
from embr_engine.networks.interruption import before_layer
from embr_engine.networks.loading import fingerprint, load_network
from embr_engine.networks.sam_decoder import Embedding, SamDecoder, SamPrompt
from embr_engine.networks.transformer import resized

FULL_SIDE = 1024  # as it was trained; half of this encodes four times as fast

# What a point of a prompt is.
OUTSIDE, INSIDE, TOP_LEFT, BOTTOM_RIGHT = 0, 1, 2, 3


@dataclass(frozen=True, eq=False)
class SamImage:
    """A photo, stretched to a square and encoded."""

    decoder: SamDecoder
    embedding: Embedding

    def decode(self, prompts: Sequence[SamPrompt]) -> tuple[np.ndarray, np.ndarray]:
        """``all_masks`` of each prompt, stacked. The prompts share the cores."""
        return self.decoder(self.embedding, prompts, before_layer)

    def all_masks(
        self, points: np.ndarray, kinds: np.ndarray, previous: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The log-odds of SAM's single mask and its three alternatives, and the IoU that it expects
        of each.

        ``points`` are P×2 (x, y) from 0 to 1; a box's corners come first. Each mask is a square
        that covers the photo, a quarter of the encoded side wide. ``previous`` is such a mask, for
        the points to correct.
        """
        masks, qualities = self.decode([SamPrompt(points, kinds, previous)])
        return masks[0], qualities[0]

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
    """Cached on disk. ``side`` is a multiple of 32."""
    sam = load_network(name, "SAM 2")

    def compute() -> Arrays:
        levels = sam.encoder(resized(image, side, side), before_layer)
        return {str(index): level.astype(np.float16) for index, level in enumerate(levels)}

    arrays = cached(cache_key("sam", fingerprint(name), side, image), compute)
    levels = [arrays[str(index)] for index in range(len(arrays))]
    return SamImage(sam.decoder, sam.decoder.embed(levels))
