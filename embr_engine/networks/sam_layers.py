"""SAM 2's costly layers, with the weights and results of transformers' own and far less work.

A stroke asks for several prompts, and transformers' decoder would spend its whole time on one.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

QUERIES_AT_ONCE = 512  # so that their scores stay in the processor's cache


def attend_within_windows(layer: Any, hidden_states: Tensor, **_: Any) -> Tensor:
    """The encoder's attention. transformers' own also fills a large matrix that it never uses."""
    query, key, value = layer.qkv(hidden_states).chunk(3, dim=-1)
    if layer.query_stride:
        pooled = functional.max_pool2d(query.permute(0, 3, 1, 2), layer.query_stride)
        query = pooled.permute(0, 2, 3, 1)
    queries, keys, values = (
        part.flatten(1, 2).unflatten(-1, (layer.num_attention_heads, -1)).transpose(1, 2)
        for part in (query, key, value)
    )
    if queries.dtype == torch.bfloat16:  # torch's fused kernel gains nothing from these
        keys, values = keys.contiguous(), values.contiguous()
        batches = (queries * layer.scale).split(QUERIES_AT_ONCE, dim=2)
        attended = torch.cat([(some @ keys.mT).softmax(dim=-1) @ values for some in batches], dim=2)
    else:
        attended = functional.scaled_dot_product_attention(queries, keys, values)
    return layer.proj(attended.transpose(1, 2).reshape(query.shape))


def in_blocks(level: Tensor, width: int) -> Tensor:
    """A square level's rows of features, reordered so that each 2×2 block lies together, and each
    block of those, up to a grid of ``width``. Upscaling is then a plain matrix product."""
    depth = (len(level) // width**2).bit_length() // 2
    cells = level.reshape(width, *[2] * depth, width, *[2] * depth, -1)
    order = [axis for pair in range(depth + 1) for axis in (pair, pair + depth + 1)]
    return cells.permute(*order, -1).reshape(level.shape)


def decode(
    decoder: Any, cells: Tensor, positions: Tensor, details: list[Tensor], prompt: Tensor
) -> tuple[Tensor, Tensor]:
    """The log-odds of all four masks, and the IoU that SAM expects of each.

    ``cells`` and ``positions`` are the coarsest level, a row for each cell. ``details`` are the
    two finer levels ``in_blocks``, the finest first. ``prompt`` has a row for each point.
    """
    outputs = decoder.obj_score_token, decoder.iou_token, decoder.mask_tokens
    tokens = given = torch.cat([*(output.weight for output in outputs), prompt])
    transformer = decoder.transformer
    for index, layer in enumerate(transformer.layers):
        placed = (tokens + given if index else tokens)[None, None]
        mixed = layer.self_attn(query=placed, key=placed, value=tokens[None, None])[0][0, 0]
        tokens = layer.layer_norm1(tokens + mixed if index else mixed)
        placed_cells = cells + positions
        read = _read_cells(layer.cross_attn_token_to_image, tokens + given, placed_cells, cells)
        tokens = layer.layer_norm2(tokens + read)
        tokens = layer.layer_norm3(tokens + layer.mlp(tokens))
        cells = layer.layer_norm4(
            _write_cells(
                layer.cross_attn_image_to_token, placed_cells, cells, tokens + given, tokens
            )
        )
    read = _read_cells(
        transformer.final_attn_token_to_image, tokens + given, cells + positions, cells
    )
    tokens = transformer.layer_norm_final_attn(tokens + read)

    norm = decoder.upscale_layer_norm
    pixels = _upscale(decoder.upscale_conv1, cells, details[1])
    pixels = functional.layer_norm(pixels, norm.normalized_shape, norm.weight, norm.bias, norm.eps)
    pixels = functional.gelu(_upscale(decoder.upscale_conv2, functional.gelu(pixels), details[0]))
    heads = decoder.output_hypernetworks_mlps
    filters = torch.stack([head(tokens[2 + index]) for index, head in enumerate(heads)])
    width = round(len(cells) ** 0.5)
    blocks = (filters @ pixels.T).reshape(-1, width, width, 2, 2, 2, 2)
    masks = blocks.permute(0, 1, 3, 5, 2, 4, 6).reshape(-1, 4 * width, 4 * width)
    return masks, decoder.iou_prediction_head(tokens[1])


# There are few tokens and many cells, so both attentions apply the cells' projections to the
# tokens instead. A bias that adds the same to all scores of a softmax drops out.


def _read_cells(attention: Any, tokens: Tensor, placed_cells: Tensor, cells: Tensor) -> Tensor:
    queries = _by_head(attention, attention.q_proj(tokens)) * attention.scaling
    probes = queries @ _head_weights(attention, attention.k_proj.weight)
    gathered = (probes @ placed_cells.T).softmax(dim=-1) @ cells
    values = gathered @ _head_weights(attention, attention.v_proj.weight).mT
    return attention.o_proj(values.transpose(0, 1).flatten(1) + attention.v_proj.bias)


def _write_cells(
    attention: Any, placed_cells: Tensor, cells: Tensor, placed_tokens: Tensor, tokens: Tensor
) -> Tensor:
    keys = _by_head(attention, attention.k_proj(placed_tokens)) * attention.scaling
    scores = keys @ _head_weights(attention, attention.q_proj.weight) @ placed_cells.T
    scores += keys @ _head_weights(attention, attention.q_proj.bias[:, None])
    values = _by_head(attention, attention.v_proj(tokens))
    messages = values @ _head_weights(attention, attention.o_proj.weight.T)
    messages[0] += attention.o_proj.bias  # each head's shares sum to 1
    return torch.addmm(cells, scores.softmax(dim=1).flatten(0, 1).T, messages.flatten(0, 1))


def _by_head(attention: Any, rows: Tensor) -> Tensor:
    return rows.reshape(len(rows), attention.num_attention_heads, -1).transpose(0, 1)


def _head_weights(attention: Any, weights: Tensor) -> Tensor:
    return weights.reshape(attention.num_attention_heads, attention.head_dim, -1)


def _upscale(convolution: Any, rows: Tensor, detail: Tensor) -> Tensor:
    """A 2×2 transposed convolution of stride 2, plus the level that it lands on."""
    weights = convolution.weight.permute(0, 2, 3, 1).flatten(1)
    doubled = torch.addmm(detail.reshape(len(rows), -1), rows, weights)
    # A bias of another precision would copy the whole level twice.
    return doubled.reshape(detail.shape).add_(convolution.bias.to(doubled.dtype))
