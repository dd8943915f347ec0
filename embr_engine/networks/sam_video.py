"""One object's masks on a frame of a video, from SAM 2's memory of it on other frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from embr_engine.base.interruption import interruption_point
from embr_engine.imaging.resample import stretched
from embr_engine.networks.loading import load_network
from embr_engine.networks.sam import BOTTOM_RIGHT, TOP_LEFT
from embr_engine.networks.sam_decoder import SamDecoder, SamPrompt
from embr_engine.networks.sam_encoder import SamEncoder
from embr_engine.networks.sam_memory import CELL, Memory, SamMemory

Levels = Sequence[np.ndarray]
"""The encoder's three grids, the finest first."""

_NO_POINTS = np.zeros((0, 2)), np.zeros(0, int)


class Prediction(NamedTuple):
    masks: np.ndarray  # log-odds, at a quarter of the encoded size: one mask, then 3 alternatives
    qualities: np.ndarray  # the IoU expected of each
    pointers: np.ndarray  # of each
    presence: float  # the log-odds that the object is there

    @property
    def best(self) -> int:
        """The network learned to track with its alternatives."""
        return 1 + int(self.qualities[1:].argmax())


@dataclass(frozen=True)
class SamVideo:
    encoder: SamEncoder
    decoder: SamDecoder
    memory: SamMemory

    @classmethod
    def load(cls, name: str) -> Self:
        memory, sam = load_network(name, "SAM 2 memory"), load_network(name, "SAM 2")
        return cls(sam.encoder, sam.decoder, memory)

    def encode(self, image: np.ndarray) -> Levels:
        """Its sides are multiples of 32."""
        return self.encoder(image, interruption_point)

    def predict(
        self,
        levels: Levels,
        origin: np.ndarray,
        memories: Sequence[tuple[int, Memory]],
        pointers: Sequence[tuple[int, np.ndarray]],
    ) -> Prediction:
        """See ``SamMemory.read``."""
        cells = self.memory.read(levels[2], origin, memories, pointers, interruption_point)
        return self._decode(levels, cells, SamPrompt(*_NO_POINTS))

    def in_box(self, levels: Levels, corners: np.ndarray) -> Prediction:
        """With no memory. The two corners' x and y are from 0 to 1."""
        return self._decode(levels, None, SamPrompt(corners, np.array([TOP_LEFT, BOTTOM_RIGHT])))

    def memorise(self, levels: Levels, log_odds: np.ndarray) -> np.ndarray:
        """A Memory's cells, for one of a prediction's masks."""
        pixels = stretched(log_odds, tuple(CELL * count for count in levels[2].shape[:2]))
        return self.memory.write(levels[2], 0.5 + 0.5 * np.tanh(pixels / 2))

    def memorise_given(self, levels: Levels, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A Memory's cells and a pointer, for a binary mask of the encoded size."""
        chances = mask.astype(np.float32)
        prompt = SamPrompt(*_NO_POINTS, self.memory.as_prompt(chances))
        found = self._decode(levels, levels[2], prompt)
        return self.memory.write(levels[2], chances), found.pointers[found.best]

    def _decode(self, levels: Levels, cells: np.ndarray | None, prompt: SamPrompt) -> Prediction:
        embedding = self.decoder.embed(levels, cells)
        masks, qualities, tokens = self.decoder.decode(embedding, prompt, len(levels[2]))
        presence, pointers = self.memory.interpret(tokens)
        return Prediction(masks, qualities, pointers, presence)


def cells_of(levels: Levels, rows: slice, columns: slice) -> Levels:
    """A part of the grids, as if only that had been encoded."""
    return [
        level[step * rows.start : step * rows.stop, step * columns.start : step * columns.stop]
        for level, step in zip(levels, (4, 2, 1), strict=True)
    ]
