"""SAM 2's image encoder: Hiera (Ryali et al., 2023) and its feature pyramid, of any size."""

import math
from itertools import product
from pathlib import Path

import numpy as np

from embr_engine.networks.checkpoint import Weights, open_weights
from embr_engine.networks.graph import Graph, Value
from embr_engine.networks.layers import Attention, Linear, attend, cubic_weights
from embr_engine.networks.runtime import GraphSession, OnStep, run_all
from embr_engine.networks.sam_config import FAMILY, HieraConfig, read_sam_config
from embr_engine.networks.transformer import Block, GlobalBlock, standardised

VALUES_A_TILE = 100_000  # tokens × channels, so that a tile's temporaries fit in the cache
FIRST_INT8_STAGE = 2  # the narrow stages before it would double the error, and save little time
_STRIDE, _PADDING = 4, 3  # of the first convolution
_ROWS_A_BAND = 16


class SamEncoder:
    """``fast`` approximates: products in int8, and global attention to a sample of the keys."""

    def __init__(self, folder: Path, fast: bool) -> None:
        config = read_sam_config(folder).vision_config.backbone_config
        with open_weights(folder, FAMILY) as weights:
            backbone = weights / "vision_encoder.backbone"
            self._stem = _Stem(backbone)
            self._stages: list[list[GlobalBlock | _WindowBlock]] = []
            for stage, count in enumerate(config.blocks_per_stage):
                first, blocks = sum(config.blocks_per_stage[:stage]), []
                for index in range(first, first + count):
                    pools = stage > 0 and index == first
                    blocks.append(_build_block(backbone, config, stage, index, pools, fast))
                self._stages.append(blocks)
            # The pyramid lists its levels from the coarsest. The decoder narrows the finest two.
            laterals = [weights.linear(f"vision_encoder.neck.convs.{3 - at}") for at in range(4)]
            for at in range(2):
                laterals[at] = laterals[at].then(weights.linear(f"mask_decoder.conv_s{at}"))
            self._laterals = list(map(_compile_linear, laterals))

    def __call__(self, image: np.ndarray, on_step: OnStep) -> list[np.ndarray]:
        """Rows × columns × channels at a 4th, an 8th and a 16th of the image's size.

        ``image`` is H×W×3 uint8, with sides that are multiples of 32.
        """
        tokens, levels = self._stem(image, on_step), []
        for blocks, lateral in zip(self._stages, self._laterals, strict=True):
            for block in blocks:
                tokens = block(tokens, on_step)
            levels += lateral(rows=tokens)
        coarsest = levels.pop()
        levels[-1] = levels[-1] + coarsest.repeat(2, axis=0).repeat(2, axis=1)
        return levels


class _Stem:
    """Pixels to tokens. Their positions are a coarse map, stretched, plus a fine one, tiled."""

    def __init__(self, backbone: Weights) -> None:
        self._coarse = backbone["pos_embed"][0].transpose(1, 2, 0)
        self._fine = backbone["pos_embed_window"][0].transpose(1, 2, 0)
        layer, graph = backbone / "patch_embed.projection", Graph()
        pixels = graph.input("pixels", 1, 3, None, None)
        tokens = pixels.op("Conv", layer["weight"], layer["bias"], strides=[_STRIDE] * 2)
        positions = graph.input("down", None, None) @ graph.input("across", None, None)
        self._session = graph.compile(
            tokens.transpose(0, 2, 3, 1).reshape(positions.size(0), -1) + positions
        )

    def __call__(self, image: np.ndarray, on_step: OnStep) -> np.ndarray:
        rows, columns = image.shape[0] // _STRIDE, image.shape[1] // _STRIDE
        pixels = np.pad(standardised(image), ((0, 0), (_PADDING, 0), (_PADDING, 0)))[None]
        period, (height, width, channels) = len(self._fine), self._coarse.shape
        # Each row of positions is a weighted sum of a few rows, so the whole map is never made.
        phases = np.eye(period, dtype=np.float32)[np.arange(rows) % period]
        down = np.hstack([cubic_weights(height, rows), phases])
        stretched = np.einsum("xw,hwc->hxc", cubic_weights(width, columns), self._coarse)
        across = np.vstack([stretched, self._fine[:, np.arange(columns) % period]])
        across = across.reshape(len(across), -1)
        tokens = np.empty((rows, columns * channels), np.float32)

        def embed(top: int) -> None:
            end = top + _ROWS_A_BAND
            band = pixels[:, :, _STRIDE * top : _STRIDE * end + _PADDING]
            (tokens[top:end],) = self._session(pixels=band, down=down[top:end], across=across)

        run_all(embed, range(0, rows, _ROWS_A_BAND), on_step)
        return tokens.reshape(rows, columns, channels)


class _WindowBlock:
    """Tokens attend within square windows, so a tile of whole windows needs no other.

    With a ``shortcut``, it begins a stage: the queries are pooled, which halves the grid.
    """

    def __init__(self, block: Block, window: int, shortcut: Linear | None) -> None:
        attention, graph = block.attention, Graph()
        self._width, self._step = len(attention.output.bias), 2 if shortcut else 1
        self._side = window * max(round(math.sqrt(VALUES_A_TILE / self._width) / window), 1)
        skipped = graph.input("tokens", None, None, len(block.attention_norm.scale))
        down, across = (skipped.size(axis).op("Add", [window - 1]) / [window] for axis in (0, 1))

        def in_windows(grid: Value, side: int) -> Value:
            """Keys and values have no bias, so padding these is padding the tokens."""
            missing = down * [side] - grid.size(0), across * [side] - grid.size(1)
            grid = grid.op("Pad", graph.op("Concat", [0, 0, 0], *missing, [0], axis=0))
            grid = grid.reshape(down, side, across, side, attention.heads, attention.head_width)
            return grid.transpose(0, 2, 4, 1, 3, 5).reshape(-1, side**2, attention.head_width)

        normalised = block.attention_norm(skipped)
        queries, keys, values = block.project(normalised)
        if shortcut:
            queries = self._pooled(queries)
            skipped = self._pooled(shortcut(normalised))
        side = window // self._step
        attended = attend(
            in_windows(queries, side), in_windows(keys, window), in_windows(values, window)
        )
        attended = attended.reshape(down, across, attention.heads, side, side, attention.head_width)
        attended = attended.transpose(0, 3, 1, 4, 2, 5).reshape(down * [side], -1, self._width)
        attended = attended.op("Slice", [0, 0], skipped.op("Shape", end=2))
        self._session = graph.compile(block.finish(skipped, attended))

    def __call__(self, tokens: np.ndarray, on_step: OnStep) -> np.ndarray:
        (rows, columns), side, step = tokens.shape[:2], self._side, self._step
        result = tokens  # a tile may overwrite itself
        if step > 1:
            result = np.empty((rows // step, columns // step, self._width), np.float32)

        def run(corner: tuple[int, int]) -> None:
            (tile,) = self._session(tokens=tokens[tuple(slice(at, at + side) for at in corner)])
            result[tuple(slice(at // step, (at + side) // step) for at in corner)] = tile

        run_all(run, list(product(range(0, rows, side), range(0, columns, side))), on_step)
        return result

    def _pooled(self, grid: Value) -> Value:
        """The greatest of each 2×2 tokens."""
        rows = grid.reshape(grid.size(0) / [2], 2, -1).op("ReduceMax", [1], keepdims=0)
        pairs = rows.reshape(-1, 2, self._width).op("ReduceMax", [1], keepdims=0)
        return pairs.reshape(rows.size(0), -1, self._width)


def _build_block(
    backbone: Weights, config: HieraConfig, stage: int, index: int, pools: bool, fast: bool
) -> GlobalBlock | _WindowBlock:
    layer, heads = backbone / "blocks" / index, config.num_attention_heads_per_stage[stage]
    query, key, value = layer.linear("attn.qkv").split(3)
    block = Block(
        layer.norm("layer_norm1", config.layer_norm_eps),
        Attention.of(query, key, value, layer.linear("attn.proj"), heads),
        layer.norm("layer_norm2", config.layer_norm_eps),
        layer.linear("mlp.proj_in"),
        layer.linear("mlp.proj_out"),
        int8=fast and stage >= FIRST_INT8_STAGE,
    )
    window = config.window_size_per_stage[stage - pools]
    is_global = index in config.global_attention_blocks
    if pools and (is_global or window % 2):
        raise ValueError(f"block {index} begins a stage, so it needs windows of an even size")
    if is_global:
        return GlobalBlock(block, samples_keys=fast)
    return _WindowBlock(block, window, layer.linear("proj") if pools else None)


def _compile_linear(layer: Linear) -> GraphSession:
    graph = Graph()
    return graph.compile(layer(graph.input("rows", None, None, layer.weight.shape[1])))
