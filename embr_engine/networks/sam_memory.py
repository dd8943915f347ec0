"""SAM 2's video memory (Ravi et al., 2024): writing a frame's mask to it, and reading from it.

Grids may have any size, and differ from frame to frame. Attention sees only how far apart two cells
are, so each grid counts its cells from an origin of the caller's choice.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from embr_engine.networks.checkpoint import Weights, open_weights
from embr_engine.networks.graph import Graph, Value
from embr_engine.networks.layers import Linear
from embr_engine.networks.runtime import GraphSession, OnStep, run_all
from embr_engine.networks.sam_config import FAMILY, MemoryConfig, read_memory_config
from embr_engine.networks.sam_decoder import FIRST_MASK_TOKEN, MASKS, OBJECT_TOKEN, perceptron

CELL = 16  # pixels
QUERIES_A_RUN = 128  # their scores against all keys stay in the cache
_TOKEN_EPSILON, _PIXEL_EPSILON = 1e-5, 1e-6
_POSITION_SHARE = 0.1
_WAVE_BASE = 10_000


@dataclass(frozen=True, eq=False)
class Memory:
    """One object on one frame."""

    cells: np.ndarray  # rows × columns × channels
    origin: np.ndarray  # x and y, in cells


class SamMemory:
    """``fast`` approximates, with the widest products in int8."""

    def __init__(self, folder: Path, fast: bool) -> None:
        self._config = config = read_memory_config(folder)
        with open_weights(folder, FAMILY) as weights:
            attention = weights / "memory_attention"
            self._ages = weights["memory_temporal_positional_encoding"][:, 0, 0]
            self._pointer_ages = None
            if config.enable_temporal_pos_encoding_for_object_pointers:
                self._pointer_ages = weights.linear("temporal_positional_encoding_projection_layer")
            self._no_pointer = weights["no_object_pointer"]
            self._shrink = weights.linear("mask_downsample")
            self._layers = [
                _Layer(attention / "layers" / index, fast)
                for index in range(config.memory_attention_num_layers)
            ]
            self._finish = _compile_norm(attention)
            self._write = _compile_encoder(weights / "memory_encoder", config, fast)
            self._heads = _compile_heads(weights)

    def write(self, cells: np.ndarray, chances: np.ndarray) -> np.ndarray:
        """A Memory's cells, from the encoder's and each pixel's chance of being the object."""
        scale, bias = self._config.sigmoid_scale_for_mem_enc, self._config.sigmoid_bias_for_mem_enc
        pixels = (scale * chances + bias).astype(np.float32)
        return self._write(cells=cells[None], pixels=pixels[None, None])[0][0]

    def read(
        self,
        cells: np.ndarray,
        origin: np.ndarray,
        memories: Sequence[tuple[int, Memory]],
        pointers: Sequence[tuple[int, np.ndarray]],
        on_step: OnStep,
    ) -> np.ndarray:
        """The encoder's cells, with the object marked in them for the decoder.

        A memory or a pointer comes with its age in frames. A memory of age 0 is a keyframe's.
        """
        rows, columns, width = cells.shape
        values, placed, angles = [], [], []
        for age, memory in memories:
            values.append(memory.cells.reshape(-1, memory.cells.shape[2]))
            placed.append(values[-1] + _positions(*memory.cells.shape) + self._ages[age - 1])
            angles.append(self._angles(memory.cells.shape[:2], memory.origin, width))
        for age, pointer in pointers:
            values.append(pointer.reshape(-1, self._ages.shape[1]))
            placed.append(values[-1] + self._pointer_age(age, width))
            angles.append(np.zeros((len(values[-1]), width // 2), np.float32))
        remembered = {"placed": np.vstack(placed, dtype=np.float32), **_turns(np.vstack(angles))}
        all_values = np.vstack(values, dtype=np.float32)
        turns = _turns(self._angles((rows, columns), origin, width))
        tokens = cells.reshape(-1, width) + _POSITION_SHARE * _positions(rows, columns, width)
        for layer in self._layers:
            tokens = layer(tokens, turns, remembered, all_values, on_step)
        return self._finish(tokens=tokens)[0].reshape(cells.shape)

    def interpret(self, tokens: np.ndarray) -> tuple[float, np.ndarray]:
        """From the decoder's tokens: the log-odds that the object is there, and each mask's
        pointer, a summary of it that later frames attend to."""
        presence, pointers = self._heads(tokens=tokens)
        return presence.item(), np.where(presence > 0, pointers, self._no_pointer)

    def as_prompt(self, chances: np.ndarray) -> np.ndarray:
        """A given mask, in the form from which the decoder makes its pointer."""
        blocks = chances.reshape(len(chances) // 4, 4, -1, 4)
        kernel = self._shrink.weight.reshape(4, 4)
        return np.einsum("yaxb,ab->yx", blocks, kernel) + self._shrink.bias

    def _angles(self, shape: tuple[int, ...], origin: np.ndarray, width: int) -> np.ndarray:
        """By which rotary embedding turns each pair of channels: half for x, and half for y."""
        rates = self._config.memory_attention_rope_theta ** -np.arange(0, 1, 4 / width)
        places = np.indices(shape)[::-1].reshape(2, -1).T - origin
        return (places[:, :, None] * rates).reshape(len(places), -1).astype(np.float32)

    def _pointer_age(self, age: int, width: int) -> np.ndarray | float:
        if self._pointer_ages is None:
            return 0
        share = age / (self._config.max_object_pointers_in_encoder - 1)
        angles = share * _rates(width // 4).repeat(2)
        waves = np.concatenate([np.sin(angles), np.cos(angles)])
        return self._pointer_ages.weight @ waves + self._pointer_ages.bias


class _Layer:
    """Attention among the frame's cells, attention to the memory, and a perceptron."""

    def __init__(self, weights: Weights, fast: bool) -> None:
        norms = [weights.norm(f"layer_norm{number}", _TOKEN_EPSILON) for number in (1, 2, 3)]
        own, across = (
            [weights.linear(f"{name}.{letter}_proj") for letter in "qkvo"]
            for name in ("self_attn", "cross_attn_image")
        )
        width = len(own[0].bias)

        graph = Graph()
        tokens, turn = norms[0](graph.input("tokens", None, width)), _rotation(graph, width)
        self._project = graph.compile(turn(own[1], tokens), own[2].then(own[3])(tokens))

        graph = Graph()
        placed = graph.input("placed", None, across[1].weight.shape[1])
        self._project_memory = graph.compile(_rotation(graph, width)(across[1], placed))

        graph = Graph()
        tokens, turn = graph.input("tokens", None, width), _rotation(graph, width)

        def attend(query: Linear, rows: Value, name: str) -> Value:
            keys, values = (graph.input(f"{name}_{part}", None, None) for part in ("k", "v"))
            scores = turn(query.scaled(width**-0.5), rows).op("Gemm", keys, transB=1)
            return scores.op("Softmax") @ values

        tokens = tokens + attend(own[0], norms[0](tokens), "own")
        # The memory's values are narrow, so they are widened after they are mixed.
        tokens = tokens + across[2].then(across[3])(attend(across[0], norms[1](tokens), "memory"))
        wide = weights.linear("linear1")(norms[2](tokens), fast).op("Relu")
        self._mix = graph.compile(tokens + weights.linear("linear2")(wide, fast))

    def __call__(
        self,
        tokens: np.ndarray,
        turns: dict[str, np.ndarray],
        remembered: dict[str, np.ndarray],
        memory_values: np.ndarray,
        on_step: OnStep,
    ) -> np.ndarray:
        own_keys, own_values = self._project(tokens=tokens, **turns)
        (memory_keys,) = self._project_memory(**remembered)
        mix = partial(
            self._mix,
            own_k=own_keys,
            own_v=own_values,
            memory_k=memory_keys,
            memory_v=memory_values,
        )

        def run(part: slice) -> np.ndarray:
            return mix(tokens=tokens[part], **{name: each[part] for name, each in turns.items()})[0]

        size = math.ceil(len(tokens) / math.ceil(len(tokens) / QUERIES_A_RUN))
        parts = [slice(start, start + size) for start in range(0, len(tokens), size)]
        return np.vstack(run_all(run, parts, on_step))


def _rotation(graph: Graph, width: int) -> Callable[[Linear, Value], Value]:
    """A projection, then rotary embedding. Its channels come out in another order, which is the
    same for queries and keys."""
    cosines, sines = (graph.input(name, None, width // 2) for name in ("cosines", "sines"))
    order = np.arange(width).reshape(-1, 2).T.ravel()

    def turn(layer: Linear, rows: Value) -> Value:
        even, odd = Linear(layer.weight[order], layer.bias[order])(rows).split(2)
        return graph.op(
            "Concat", even * cosines - odd * sines, odd * cosines + even * sines, axis=1
        )

    return turn


def _turns(angles: np.ndarray) -> dict[str, np.ndarray]:
    return {"cosines": np.cos(angles), "sines": np.sin(angles)}


def _rates(count: int) -> np.ndarray:
    return _WAVE_BASE ** -(np.arange(count) / count)


@lru_cache(maxsize=16)
def _positions(rows: int, columns: int, width: int) -> np.ndarray:
    """Sine waves down the grid in the first half of the channels, and across it in the second."""
    waves = np.empty((rows, columns, 2, width // 2), np.float32)
    for axis, count in enumerate((rows, columns)):
        angles = 2 * np.pi * np.arange(1, count + 1)[:, None] / count * _rates(width // 4)
        line = np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(count, -1)
        waves[:, :, axis] = line if axis else line[:, None]
    return waves.reshape(-1, width)


def _compile_norm(attention: Weights) -> GraphSession:
    norm, graph = attention.norm("layer_norm", _TOKEN_EPSILON), Graph()
    return graph.compile(norm(graph.input("tokens", None, len(norm.scale))))


def _compile_encoder(weights: Weights, config: MemoryConfig, fast: bool) -> GraphSession:
    def convolved(grid: Value, layer: Weights, name: str, **settings: Any) -> Value:
        """And normalised. Channels come first in ``grid``, and last in the result."""
        kernel = layer[f"{name}.weight"]
        pads = [kernel.shape[2] // 2] * 4
        grid = grid.op("Conv", kernel, layer[f"{name}.bias"], pads=pads, **settings)
        return layer.norm("layer_norm", _PIXEL_EPSILON)(grid.transpose(0, 2, 3, 1))

    graph, projection = Graph(), weights.linear("feature_projection")
    mask, width = graph.input("pixels", 1, 1, None, None), len(projection.bias)
    for index in range(CELL.bit_length() - 1):
        layer, planes = weights / "mask_downsampler.layers" / index, mask
        if index:
            planes = mask.transpose(0, 3, 1, 2)
        mask = convolved(planes, layer, "conv", strides=[2, 2]).op("Gelu")
    cells = projection(graph.input("cells", 1, None, None, width))
    cells = cells + weights.linear("mask_downsampler.final_conv")(mask)
    for index in range(config.memory_fuser_num_layers):
        layer = weights / "memory_fuser.layers" / index
        mixed = convolved(cells.transpose(0, 3, 1, 2), layer, "depthwise_conv", group=width)
        wide = layer.linear("pointwise_conv1")(mixed, fast).op("Gelu")
        cells = cells + layer.linear("pointwise_conv2").scaled(layer["scale"])(wide, fast)
    return graph.compile(weights.linear("projection")(cells))


def _compile_heads(weights: Weights) -> GraphSession:
    graph = Graph()
    tokens = graph.input("tokens", None, None)
    of_masks = tokens.op("Gather", list(range(FIRST_MASK_TOKEN, FIRST_MASK_TOKEN + MASKS)))
    return graph.compile(
        perceptron(
            weights / "mask_decoder.pred_obj_score_head", tokens.op("Gather", [OBJECT_TOKEN])
        ),
        perceptron(weights / "object_pointer_proj", of_masks),
    )
