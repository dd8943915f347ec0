"""What both encoders are made of: pixels in, and transformer blocks that normalise first."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from embr_engine.networks.global_attention import GlobalAttention
from embr_engine.networks.graph import Graph, Value
from embr_engine.networks.layers import Attention, Linear, Norm
from embr_engine.networks.runtime import OnStep, run_all

TOKENS_A_RUN = 224  # enough to pay for reading the weights, and their scores fit in the cache
MAX_EXACT_KEYS = 2048  # where keys may be sampled; with fewer, that would save little
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def resized(image: np.ndarray, height: int, width: int) -> np.ndarray:
    picture = Image.fromarray(image)
    return np.asarray(picture.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=3))


def standardised(image: np.ndarray) -> np.ndarray:
    """H×W×3 uint8 -> 3×H×W float32, as the networks were trained."""
    planes = image.transpose(2, 0, 1).astype(np.float32, order="C")
    planes -= 255 * _IMAGENET_MEAN[:, None, None]
    planes /= 255 * _IMAGENET_DEVIATION[:, None, None]
    return planes


@dataclass(frozen=True, eq=False)
class Block:
    attention_norm: Norm
    attention: Attention
    mlp_norm: Norm
    widen: Linear
    narrow: Linear
    int8: bool = False
    is_gated: bool = False  # SwiGLU in place of GELU

    def project(self, normalised: Value) -> list[Value]:
        """Queries, keys and values."""
        layers = self.attention.query, self.attention.key, self.attention.value
        return Linear.stack(*layers)(normalised, self.int8).split(3)

    def finish(self, skipped: Value, attended: Value) -> Value:
        tokens = skipped + self.attention.output(attended, self.int8)
        wide = self.widen(self.mlp_norm(tokens), self.int8)
        if self.is_gated:
            gate, signal = wide.split(2)
            wide = gate * gate.op("Sigmoid") * signal
        else:
            wide = wide.op("Gelu")
        return tokens + self.narrow(wide, self.int8)


class GlobalBlock:
    """Every token attends to every other."""

    def __init__(self, block: Block, samples_keys: bool = False) -> None:
        attention, width = block.attention, len(block.attention_norm.scale)
        graph = Graph()
        projected = block.project(block.attention_norm(graph.input("tokens", None, width)))
        self._project = graph.compile(*map(attention.by_head, projected))

        self._attention, self._samples_keys = GlobalAttention(), samples_keys

        graph = Graph()
        attended = attention.joined(graph.input("attended", attention.heads, None, None))
        self._finish = graph.compile(block.finish(graph.input("tokens", None, width), attended))

    def __call__(self, tokens: np.ndarray, on_step: OnStep) -> np.ndarray:
        """The last axis holds the channels."""
        rows = tokens.reshape(-1, tokens.shape[-1])
        # The same parts on any number of cores, because int8's scales go by the part.
        size = math.ceil(len(rows) / (2 * math.ceil(len(rows) / TOKENS_A_RUN / 2)))
        parts = [slice(start, start + size) for start in range(0, len(rows), size)]
        pieces = run_all(lambda part: self._project(tokens=rows[part]), parts, on_step)
        projected = [np.concatenate(one, axis=1) for one in zip(*pieces, strict=True)]
        del pieces
        if self._samples_keys and len(rows) > MAX_EXACT_KEYS:
            attended = self._attention.sampled(projected, tokens.shape[-2], on_step)
        else:
            attended = self._attention.exact(projected, parts, on_step)

        def finish(part: slice) -> np.ndarray:
            return self._finish(tokens=rows[part], attended=attended[:, part])[0]

        return np.concatenate(run_all(finish, parts, on_step)).reshape(tokens.shape)
