"""SAM 2's prompt encoder and mask decoder (Ravi et al., 2024).

Tokens are few and cells are many, so attention applies the cells' projections to the tokens
instead. The first layer's cells are the same for every prompt, and are projected once a photo.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from embr_engine.networks.checkpoint import Weights, open_weights
from embr_engine.networks.graph import Graph, Value
from embr_engine.networks.layers import Attention, Linear, attend
from embr_engine.networks.runtime import GraphSession, OnStep, run_all, thread_count
from embr_engine.networks.sam_config import FAMILY, DecoderConfig, read_sam_config

MASKS = 4  # the single mask, then three alternatives
MAX_THREADS_A_PROMPT = 4
OBJECT_TOKEN, _IOU_TOKEN, FIRST_MASK_TOKEN = 0, 1, 2
_TOKEN_EPSILON, _PIXEL_EPSILON = 1e-5, 1e-6
_PROJECTIONS = "first_keys", "first_values", "first_queries"

Embedding = dict[str, np.ndarray]
"""A photo's share of the decoder's inputs."""


@dataclass(frozen=True, eq=False)
class SamPrompt:
    points: np.ndarray  # P×2 (x, y) from 0 to 1; a box's corners come first
    kinds: np.ndarray  # 0 outside, 1 inside, 2 and 3 a box's top left and bottom right
    previous: np.ndarray | None = None  # the log-odds of a mask, for the points to correct


class SamDecoder:
    def __init__(self, folder: Path) -> None:
        config = read_sam_config(folder)
        with open_weights(folder, FAMILY) as weights:
            prompts, decoder = weights / "prompt_encoder", weights / "mask_decoder"
            self._cell_waves = weights["shared_image_embedding.positional_embedding"]
            self._point_waves = prompts["shared_embedding.positional_embedding"]
            self._kinds = prompts["point_embed.weight"]
            self._end = prompts["not_a_point_embed.weight"]
            outputs = "obj_score_token", "iou_token", "mask_tokens"
            self._outputs = np.vstack([decoder[f"{name}.weight"] for name in outputs])
            self._no_mask = prompts["no_mask_embed.weight"]
            self._unprompted = weights["no_memory_embedding"][0] + self._no_mask
            self._biases = decoder["upscale_conv2.bias"], decoder["upscale_conv1.bias"]
            self._embed_mask = _compile_mask_embedding(
                prompts, config.prompt_encoder_config.layer_norm_eps
            )
            self._project = _compile_first_projections(decoder, config.mask_decoder_config)
            self._decode = _compile_decoder(decoder, config.mask_decoder_config)
        self._positions = lru_cache(maxsize=3)(self._cell_positions)

    def embed(self, levels: Sequence[np.ndarray], cells: np.ndarray | None = None) -> Embedding:
        """From the encoder's three levels. In a video, ``cells`` take the place of the coarsest."""
        rows, columns, width = levels[2].shape
        details = {}
        for name, level, bias in zip(("finest", "fine"), levels, self._biases, strict=False):
            order = _block_order(rows, columns, len(level) // rows)
            details[name] = level.reshape(-1, len(bias))[order].astype(np.float32) + bias
        if cells is None:
            cells = levels[2].reshape(-1, width) + self._unprompted
        else:
            cells = cells.reshape(-1, width) + self._no_mask
        return self._with_cells(details | {"positions": self._positions(rows, columns)}, cells)

    def narrowed(self, embedding: Embedding, top: int, left: int, side: int) -> Embedding:
        """A square of its cells. Their masks cover that square, for points of the whole photo."""
        whole = math.isqrt(len(embedding["cells"]))
        rows, columns = slice(top, top + side), slice(left, left + side)

        def cut(name: str, values: np.ndarray) -> np.ndarray:
            if name in _PROJECTIONS:
                square = values.reshape(*values.shape[:2], whole, whole)[..., rows, columns]
                return square.reshape(*values.shape[:2], -1)
            return values.reshape(whole, whole, -1)[rows, columns].reshape(-1, values.shape[1])

        return {name: cut(name, values) for name, values in embedding.items()}

    def halved(self, embedding: Embedding) -> Embedding:
        """Of half the side: each 2×2 cells, and each 2×2 pixels of the finer levels, averaged."""
        half = math.isqrt(len(embedding["cells"])) // 2

        def averaged(name: str, depth: int) -> np.ndarray:
            # Rows are in block order: a cell's quarters follow each other, and so do theirs.
            values = embedding[name]
            width = values.shape[1]
            if not depth:
                return values.reshape(half, 2, half, 2, width).mean(axis=(1, 3)).reshape(-1, width)
            pixels = values.reshape(half, 2, half, 2, -1, 4, width).mean(axis=5)
            return pixels.transpose(0, 2, 1, 3, 4, 5).reshape(-1, width)

        levels = {"finest": averaged("finest", 2), "fine": averaged("fine", 1)}
        levels["positions"] = self._positions(half, half)
        return self._with_cells(levels, averaged("cells", 0))

    def __call__(
        self, embedding: Embedding, prompts: Sequence[SamPrompt], on_step: OnStep
    ) -> tuple[np.ndarray, np.ndarray]:
        """N×MASKS×side×side log-odds, as fine as the finest level, and the IoU expected of each."""
        coarse = math.isqrt(len(embedding["cells"]))
        masks = np.empty((len(prompts), MASKS, 4 * coarse, 4 * coarse), np.float32)
        qualities = np.empty((len(prompts), MASKS), np.float32)

        def decode(index: int) -> None:
            masks[index], qualities[index], _ = self.decode(embedding, prompts[index], coarse)

        run_all(decode, range(len(prompts)), on_step)
        return masks, qualities

    def decode(
        self, embedding: Embedding, prompt: SamPrompt, rows: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One prompt on a grid of that many rows of cells: masks, qualities and final tokens."""
        columns = len(embedding["cells"]) // rows
        if prompt.previous is not None:
            pixels = prompt.previous.astype(np.float32).ravel()[_block_order(rows, columns, 4)]
            (change,) = self._embed_mask(pixels=pixels.reshape(-1, 4))
            embedding = self._with_cells(embedding, embedding["cells"] + change)
        points = self._end  # stands in where there are none
        if len(prompt.points):
            points = _waves(prompt.points, self._point_waves) + self._kinds[prompt.kinds]
        given = np.vstack([self._outputs, points, self._end])
        in_blocks, qualities, tokens = self._decode(tokens=given, **embedding)
        masks = in_blocks.take(_row_order(rows, columns), axis=1, mode="clip")
        return masks.reshape(MASKS, 4 * rows, 4 * columns), qualities[0], tokens

    def _with_cells(self, embedding: Embedding, cells: np.ndarray) -> Embedding:
        projections = self._project(cells=cells, positions=embedding["positions"])
        return embedding | dict(zip(_PROJECTIONS, projections, strict=True), cells=cells)

    def _cell_positions(self, rows: int, columns: int) -> np.ndarray:
        centres = ((np.arange(count) + 0.5) / count for count in (columns, rows))
        places = np.stack(np.meshgrid(*centres), axis=-1).reshape(-1, 2)
        return _waves(places, self._cell_waves)


def _waves(places: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    angles = 2 * np.pi * ((2 * np.asarray(places, np.float32) - 1) @ frequencies)
    return np.hstack([np.sin(angles), np.cos(angles)])


@lru_cache(maxsize=8)
def _block_order(rows: int, columns: int, finer: int) -> np.ndarray:
    """The indices of a grid ``finer`` times as fine, with each 2×2 block together, and each block
    of those. A convolution of stride 2 is then a plain matrix product, in either direction."""
    halves = [2] * (finer.bit_length() - 1)
    indices = np.arange(rows * columns * finer**2).reshape(rows, *halves, columns, *halves)
    return indices.transpose(np.arange(indices.ndim).reshape(2, -1).T.ravel()).ravel()


@lru_cache(maxsize=4)
def _row_order(rows: int, columns: int) -> np.ndarray:
    return _block_order(rows, columns, 4).argsort()


def _compile_mask_embedding(prompts: Weights, epsilon: float) -> GraphSession:
    """What a mask adds to each cell, against having none."""
    layers, graph = prompts / "mask_embed", Graph()
    rows = graph.input("pixels", None, 4)
    for number in (1, 2):
        kernel = layers[f"conv{number}.weight"].transpose(0, 2, 3, 1)
        layer = Linear(kernel.reshape(len(kernel), -1), layers[f"conv{number}.bias"])
        rows = layer(rows.reshape(-1, kernel[0].size))
        rows = layers.norm(f"layer_norm{number}", epsilon)(rows).op("Gelu")
    last = layers.linear("conv3")
    return graph.compile(Linear(last.weight, last.bias - prompts["no_mask_embed.weight"][0])(rows))


def _compile_first_projections(decoder: Weights, config: DecoderConfig) -> GraphSession:
    layer, graph = decoder / "transformer.layers.0", Graph()
    read = _attention(layer / "cross_attn_token_to_image", config)
    write = _attention(layer / "cross_attn_image_to_token", config)
    cells = graph.input("cells", None, None)
    placed = cells + graph.input("positions", None, None)
    projected = read.key(placed), read.value(cells), write.query(placed)
    return graph.compile(
        *(rows.transpose(1, 0).reshape(read.heads, read.head_width, -1) for rows in projected),
        threads=min(thread_count(), MAX_THREADS_A_PROMPT),
    )


def _compile_decoder(decoder: Weights, config: DecoderConfig) -> GraphSession:
    transformer, graph = decoder / "transformer", Graph()
    width = decoder["iou_token.weight"].shape[1]
    given, cells, positions = (
        graph.input(name, None, width) for name in ("tokens", "cells", "positions")
    )
    first_keys, first_values, first_queries = (
        graph.input(name, config.num_attention_heads, None, None) for name in _PROJECTIONS
    )
    tokens, placed_cells = given, cells
    for index in range(config.num_hidden_layers):
        layer = transformer / "layers" / index
        norms = [layer.norm(f"layer_norm{number}", _TOKEN_EPSILON) for number in (1, 2, 3, 4)]
        own, read, write = (
            _attention(layer / name, config)
            for name in ("self_attn", "cross_attn_token_to_image", "cross_attn_image_to_token")
        )
        placed = tokens + given if index else tokens
        mixed = attend(*map(own.by_head, (own.query(placed), own.key(placed), own.value(tokens))))
        mixed = own.output(own.joined(mixed))
        tokens = norms[0](tokens + mixed if index else mixed)

        if index:
            found = _read_cells(read, tokens + given, placed_cells, cells)
        else:
            shares = (read.by_head(read.query(tokens + given)) @ first_keys).op("Softmax")
            found = read.output(read.joined(shares @ first_values.transpose(0, 2, 1)))
        tokens = norms[1](tokens + found)
        tokens = norms[2](tokens + perceptron(layer / "mlp", tokens))

        keys = write.by_head(write.key(tokens + given))
        if index:
            offsets = keys @ write.query.bias.reshape(write.heads, -1, 1)
            scores = _score_cells(keys, write.query, write.heads, placed_cells) + offsets
        else:
            scores = keys @ first_queries
        cells = norms[3](_write_cells(write, scores, tokens, cells))
        placed_cells = cells + positions

    read = _attention(transformer / "final_attn_token_to_image", config)
    tokens = tokens + _read_cells(read, tokens + given, placed_cells, cells)
    tokens = transformer.norm("layer_norm_final_attn", _TOKEN_EPSILON)(tokens)

    pixels = _upscale(decoder["upscale_conv1.weight"], cells, "fine")
    pixels = decoder.norm("upscale_layer_norm", _PIXEL_EPSILON)(pixels).op("Gelu")
    pixels = _upscale(decoder["upscale_conv2.weight"], pixels, "finest").op("Gelu")
    filters = (
        perceptron(
            decoder / "output_hypernetworks_mlps" / index,
            tokens.op("Gather", [FIRST_MASK_TOKEN + index]),
        )
        for index in range(MASKS)
    )
    qualities = perceptron(decoder / "iou_prediction_head", tokens.op("Gather", [_IOU_TOKEN]))
    return graph.compile(
        graph.op("Concat", *filters, axis=0).op("Gemm", pixels, transB=1),
        qualities.op("Sigmoid"),
        tokens,
        threads=min(thread_count(), MAX_THREADS_A_PROMPT),
    )


def _attention(layer: Weights, config: DecoderConfig) -> Attention:
    query, key, value, output = (layer.linear(f"{letter}_proj") for letter in "qkvo")
    return Attention.of(query, key, value, output, config.num_attention_heads)


def perceptron(layers: Weights, rows: Value) -> Value:
    rows, index = layers.linear("proj_in")(rows).op("Relu"), 0
    while f"layers.{index}.weight" in layers:
        rows, index = layers.linear(f"layers.{index}")(rows).op("Relu"), index + 1
    return layers.linear("proj_out")(rows)


def _score_cells(by_head: Value, projection: Linear, heads: int, cells: Value) -> Value:
    """heads×tokens×cells: each token against each cell's projection, less its bias."""
    width = projection.weight.shape[1]
    probes = (by_head @ projection.weight.reshape(heads, -1, width)).reshape(-1, width)
    return probes.op("Gemm", cells, transB=1).reshape(heads, -1, cells.size(0))


def _read_cells(attention: Attention, tokens: Value, placed_cells: Value, cells: Value) -> Value:
    queries, heads = attention.by_head(attention.query(tokens)), attention.heads
    gathered = _score_cells(queries, attention.key, heads, placed_cells).op("Softmax") @ cells
    weights = attention.value.weight.reshape(heads, attention.head_width, -1).transpose(0, 2, 1)
    return attention.output(attention.joined(gathered @ weights))


def _write_cells(attention: Attention, scores: Value, tokens: Value, cells: Value) -> Value:
    # Softmax over the tokens. The operator would turn them into many short rows, which is slow.
    shares = (scores - scores.op("ReduceMax", [1])).op("Exp")
    shares = (shares / shares.op("ReduceSum", [1])).reshape(-1, cells.size(0))
    weights = attention.output.weight.T.reshape(attention.heads, attention.head_width, -1)
    # Each head's shares sum to 1, so each can carry its part of the bias.
    messages = attention.by_head(attention.value(tokens)) @ weights
    messages = (messages + attention.output.bias / attention.heads).reshape(-1, weights.shape[2])
    return shares.op("Gemm", messages, cells, transA=1)


def _upscale(kernel: np.ndarray, rows: Value, level: str) -> Value:
    """A 2×2 transposed convolution of stride 2, plus the level that it lands on."""
    channels = kernel.shape[1]
    detail = rows.graph.input(level, None, channels).reshape(-1, 4 * channels)
    weights = kernel.transpose(0, 2, 3, 1).reshape(len(kernel), -1)
    return rows.op("Gemm", weights, detail).reshape(-1, channels)
