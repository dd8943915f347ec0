"""SAM 2's masks for points and boxes (Ravi et al., 2024)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from embr_engine.base.cache import Arrays, cache_key, cached
from embr_engine.base.interruption import interruption_point
from embr_engine.base.progress import no_progress
from embr_engine.networks.loading import fingerprint, load_network
from embr_engine.networks.runtime import run_all
from embr_engine.networks.sam_decoder import MASKS, Embedding, SamDecoder, SamPrompt
from embr_engine.networks.transformer import resized

FULL_SIDE = 1024  # as it was trained; half of this encodes four times as fast

# What a point of a prompt is.
OUTSIDE, INSIDE, TOP_LEFT, BOTTOM_RIGHT = 0, 1, 2, 3

# The side of a quick decode's window: over the extent that it holds, and as a share of the photo.
WINDOW_SLACK = 1.6
MIN_WINDOW, MAX_WINDOW = 0.3, 0.6
UNSEEN = -32.0  # the log-odds outside it


@dataclass(frozen=True, eq=False)
class SamImage:
    """A photo, stretched to a square and encoded."""

    decoder: SamDecoder
    embedding: Embedding

    def decode(self, prompts: Sequence[SamPrompt]) -> tuple[np.ndarray, np.ndarray]:
        """``all_masks`` of each prompt, stacked. The prompts share the cores."""
        return self.decoder(self.embedding, prompts, interruption_point)

    def decode_quickly(
        self, prompts: Sequence[SamPrompt], extents: Sequence[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """As ``decode``, in a quarter of the time, for masks that lie about these boxes.

        A small box is decoded in a window around it, and a large one at half the resolution. A mask
        that runs out of its window has a quality of 0.
        """
        cells = math.isqrt(len(self.embedding["cells"]))
        masks = np.full((len(prompts), MASKS, 4 * cells, 4 * cells), UNSEEN, np.float32)
        qualities = np.empty((len(prompts), MASKS), np.float32)

        def decode(index: int) -> None:
            prompt, extent = [prompts[index]], extents[index]
            share = max(WINDOW_SLACK * np.ptp(extent, axis=0).max(), MIN_WINDOW)
            if share > MAX_WINDOW:
                (found,), qualities[index] = self.decoder(self._halved, prompt, no_progress)
                masks[index] = _doubled(found)
                return
            side = math.ceil(share * cells)
            left, top = (cells * extent.mean(axis=0) - side / 2).clip(0, cells - side).astype(int)
            window = self.decoder.narrowed(self.embedding, top, left, side)
            (found,), qualities[index] = self.decoder(window, prompt, no_progress)
            masks[index, :, 4 * top : 4 * (top + side), 4 * left : 4 * (left + side)] = found
            borders = np.array([found[:, 0], found[:, -1], found[..., 0], found[..., -1]])
            is_inner = [top > 0, top + side < cells, left > 0, left + side < cells]
            qualities[index] *= (borders[is_inner] > 0).sum(axis=(0, 2)) < side / 4

        run_all(decode, range(len(prompts)), interruption_point)
        return masks, qualities

    @cached_property
    def _halved(self) -> Embedding:
        return self.decoder.halved(self.embedding)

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


def _doubled(masks: np.ndarray) -> np.ndarray:
    """K×h×w -> K×2h×2w, as ``stretched`` would make each, in a third of the time."""
    for axis in (2, 1):
        shape = list(masks.shape)
        shape[axis] *= 2
        larger = np.empty(shape, np.float32)
        source, target = masks.swapaxes(0, axis), larger.swapaxes(0, axis)
        quarter_steps = (source[1:] - source[:-1]) * np.float32(0.25)
        np.add(source[:-1], quarter_steps, out=target[1:-1:2])
        np.subtract(source[1:], quarter_steps, out=target[2::2])
        target[0], target[-1], masks = source[0], source[-1], larger
    return masks


def stability(masks: np.ndarray, margin: float) -> np.ndarray:
    """For each of K×h×w log-odds: the IoU of its masks at thresholds of ±``margin``."""
    return np.array(
        [(np.count_nonzero(m > margin) + 1) / (np.count_nonzero(m > -margin) + 1) for m in masks]
    )


def encode_for_sam(image: np.ndarray, name: str, side: int = FULL_SIDE) -> SamImage:
    """Cached on disk. ``side`` is a multiple of 32."""
    sam = load_network(name, "SAM 2")

    def compute() -> Arrays:
        levels = sam.encoder(resized(image, side, side), interruption_point)
        return {str(index): level.astype(np.float16) for index, level in enumerate(levels)}

    arrays = cached(cache_key("sam", fingerprint(name), side, image), compute)
    levels = [arrays[str(index)] for index in range(len(arrays))]
    return SamImage(sam.decoder, sam.decoder.embed(levels))
