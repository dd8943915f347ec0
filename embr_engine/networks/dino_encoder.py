"""DINOv2 (Oquab et al., 2023), of any size, with or without registers (Darcet et al., 2024)."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, PositiveFloat, PositiveInt

from embr_engine.networks.checkpoint import Weights, open_weights, read_config
from embr_engine.networks.graph import Graph
from embr_engine.networks.layers import Attention, Linear, cubic_weights
from embr_engine.networks.runtime import OnStep
from embr_engine.networks.transformer import Block, GlobalBlock, standardised

FAMILY = "DINOv2"
PATCH = 14
_WITH_REGISTERS = "dinov2_with_registers"


class DinoConfig(BaseModel):
    """A file may leave out what has transformers' default."""

    model_type: str
    hidden_size: PositiveInt = 768
    num_hidden_layers: PositiveInt = 12
    num_attention_heads: PositiveInt = 12
    layer_norm_eps: PositiveFloat = 1e-6
    qkv_bias: bool = True
    use_swiglu_ffn: bool = False
    hidden_act: Literal["gelu"] = "gelu"
    patch_size: Literal[14] = 14


class DinoEncoder:
    """Always in float32: int8 changes its features by a sixth, and saves a quarter of the time."""

    def __init__(self, folder: Path) -> None:
        with _open(folder) as (config, weights):
            self._antialias = config.model_type == _WITH_REGISTERS
            self._build_embedding(weights / "embeddings", config.hidden_size)
            self._blocks = []
            for index in range(config.num_hidden_layers):
                layer = weights / "encoder.layer" / index
                self._blocks.append(GlobalBlock(_read_block(layer, config)))
            self._norm = weights.norm("layernorm", config.layer_norm_eps)

    @property
    def depth(self) -> int:
        return len(self._blocks)

    def states(self, image: np.ndarray, on_step: OnStep) -> Iterator[np.ndarray]:
        """Tokens × channels, before the first layer and after each, computed as they are taken.

        ``image`` is H×W×3 uint8, in whole patches. The class token and any registers come first.
        """
        rows, columns = image.shape[0] // PATCH, image.shape[1] // PATCH
        planes = standardised(image).reshape(3, rows, PATCH, columns, PATCH)
        (patches,) = self._embed(
            patches=planes.transpose(1, 3, 0, 2, 4).reshape(rows, columns, -1),
            down=cubic_weights(self._trained_side, rows, self._antialias),
            across=cubic_weights(self._trained_side, columns, self._antialias),
        )
        yield (tokens := np.concatenate([self._leading, patches]))
        for block in self._blocks:
            yield (tokens := block(tokens, on_step))

    def __call__(self, image: np.ndarray, on_step: OnStep) -> np.ndarray:
        """The last of ``states``, normalised."""
        tokens = next(islice(self.states(image, on_step), self.depth, None))
        return normalised(tokens, self._norm.epsilon) * self._norm.scale + self._norm.shift

    def _build_embedding(self, weights: Weights, width: int) -> None:
        positions = weights["position_embeddings"][0]
        self._leading = weights["cls_token"][0] + positions[:1]
        if self._antialias:
            self._leading = np.concatenate([self._leading, weights["register_tokens"][0]])
        side = self._trained_side = math.isqrt(len(positions) - 1)
        graph = Graph()
        placed = graph.input("down", None, side) @ positions[1:].reshape(side, side * width)
        placed = graph.input("across", None, side) @ placed.reshape(0, side, width)
        patches = graph.input("patches", None, None, 3 * PATCH**2)
        embedded = weights.linear("patch_embeddings.projection")(patches) + placed
        self._embed = graph.compile(embedded.reshape(-1, width))


def normalised(tokens: np.ndarray, epsilon: float = 1e-5) -> np.ndarray:
    """Layer normalisation with no scale or shift."""
    centred = tokens - tokens.mean(axis=-1, keepdims=True)
    return centred / np.sqrt(np.square(centred).mean(axis=-1, keepdims=True) + epsilon)


def layer_sizes(folder: Path) -> np.ndarray:
    """The width, then the norm of each layer's matrices. No graph is built."""
    with _open(folder) as (config, weights):
        sizes = [float(config.hidden_size)]
        for index in range(config.num_hidden_layers):
            layer = weights / "encoder.layer" / index
            tensors = (layer[name] for name in layer)
            sizes.append(math.sqrt(sum(np.square(one).sum() for one in tensors if one.ndim > 1)))
        return np.array(sizes)


@contextmanager
def _open(folder: Path) -> Iterator[tuple[DinoConfig, Weights]]:
    config = read_config(folder, FAMILY, ("dinov2", _WITH_REGISTERS), DinoConfig)
    with open_weights(folder, FAMILY) as weights:
        inner = weights / config.model_type  # where a file with a classifier has the backbone
        yield config, inner if "layernorm.weight" in inner else weights


def _read_block(layer: Weights, config: DinoConfig) -> Block:
    def projection(name: str) -> Linear:
        return layer.linear(f"attention.attention.{name}", config.qkv_bias)

    output = layer.linear("attention.output.dense").scaled(layer["layer_scale1.lambda1"])
    widen, narrow = ("weights_in", "weights_out") if config.use_swiglu_ffn else ("fc1", "fc2")
    query, key, value = map(projection, ("query", "key", "value"))
    return Block(
        layer.norm("norm1", config.layer_norm_eps),
        Attention.of(query, key, value, output, config.num_attention_heads),
        layer.norm("norm2", config.layer_norm_eps),
        layer.linear(f"mlp.{widen}"),
        layer.linear(f"mlp.{narrow}").scaled(layer["layer_scale2.lambda1"]),
        is_gated=config.use_swiglu_ffn,
    )
