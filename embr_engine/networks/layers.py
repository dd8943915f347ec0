"""Layers as plain arrays, which can be folded into each other before they enter a graph."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from embr_engine.networks.graph import MICROSOFT, Value

# Without VNNI, x86 adds pairs of products in 16 bits, which weights beyond this would overflow.
MAX_INT8_WEIGHT = 64


@dataclass(frozen=True, eq=False)
class Norm:
    """Layer normalisation over the last axis."""

    scale: np.ndarray
    shift: np.ndarray
    epsilon: float

    def __call__(self, rows: Value) -> Value:
        return rows.op("LayerNormalization", self.scale, self.shift, epsilon=self.epsilon)


@dataclass(frozen=True, eq=False)
class Linear:
    weight: np.ndarray  # outputs × inputs
    bias: np.ndarray

    @classmethod
    def stack(cls, *layers: "Linear") -> Self:
        """One layer with the outputs of all."""
        weights, biases = zip(*((layer.weight, layer.bias) for layer in layers), strict=True)
        return cls(np.concatenate(weights), np.concatenate(biases))

    def split(self, count: int) -> list["Linear"]:
        return list(map(Linear, np.split(self.weight, count), np.split(self.bias, count)))

    def scaled(self, factors: np.ndarray | float) -> "Linear":
        factors = np.asarray(factors, np.float32)
        return Linear(self.weight * factors.reshape(-1, 1), self.bias * factors)

    def then(self, other: "Linear") -> "Linear":
        return Linear(other.weight @ self.weight, other.weight @ self.bias + other.bias)

    def without_bias(self) -> Self:
        return replace(self, bias=np.zeros_like(self.bias))

    def __call__(self, rows: Value, int8: bool = False) -> Value:
        """In ``int8``, each output has a scale of its own, and the rows get one at every run."""
        if not int8:
            return rows @ self.weight.T + self.bias
        steps = np.abs(self.weight).max(axis=1) / MAX_INT8_WEIGHT + np.float32(1e-20)
        levels = np.rint(self.weight / steps[:, None]).astype(np.int8)
        return rows.op("DynamicQuantizeMatMul", levels.T, steps, None, self.bias, domain=MICROSOFT)


@dataclass(frozen=True, eq=False)
class Attention:
    """Multi-head attention. The query holds the softmax's scale; keys and values have no bias."""

    query: Linear
    key: Linear
    value: Linear
    output: Linear
    heads: int

    @classmethod
    def of(cls, query: Linear, key: Linear, value: Linear, output: Linear, heads: int) -> Self:
        """The keys' bias adds the same to all scores, and the values' bias to every result."""
        if len(query.bias) % heads:
            raise ValueError(f"{len(query.bias)} channels do not make {heads} heads")
        output = replace(output, bias=output.bias + output.weight @ value.bias)
        query = query.scaled((len(query.bias) // heads) ** -0.5)
        return cls(query, key.without_bias(), value.without_bias(), output, heads)

    @property
    def head_width(self) -> int:
        return len(self.query.bias) // self.heads

    def by_head(self, rows: Value) -> Value:
        """N×C -> heads×N×head_width."""
        return rows.reshape(-1, self.heads, self.head_width).transpose(1, 0, 2)

    def joined(self, by_head: Value) -> Value:
        return by_head.transpose(1, 0, 2).reshape(0, -1)


def attend(queries: Value, keys: Value, values: Value) -> Value:
    """Each is batch × tokens × channels."""
    return (queries @ keys.transpose(0, 2, 1)).op("Softmax") @ values


def cubic_weights(source: int, target: int, antialias: bool = False) -> np.ndarray:
    """The target×source matrix of bicubic resizing along one axis, as PyTorch defines it."""
    ratio = source / target
    sharpness, reach = (-0.5, max(ratio, 1)) if antialias else (-0.75, 1)
    # Without antialiasing, taps past the edge repeat it. With it, they are left out.
    taps = np.arange(source) if antialias else np.arange(-2, source + 2)
    gaps = np.abs(taps + 0.5 - (np.arange(target)[:, None] + 0.5) * ratio) / reach
    near = ((sharpness + 2) * gaps - sharpness - 3) * gaps**2 + 1
    far = sharpness * (gaps - 1) * (gaps - 2) ** 2
    weights = np.select([gaps <= 1, gaps < 2], [near, far])
    weights = weights @ np.eye(source)[taps.clip(0, source - 1)]
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
