"""Writing an ONNX graph as Python expressions. Arrays among the operands become constants."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from embr_engine.networks import onnx_format
from embr_engine.networks.runtime import GraphSession

MICROSOFT = "com.microsoft"  # the domain of ONNX Runtime's own operators
OPSETS = {"": 20, MICROSOFT: 1}

Operand: TypeAlias = "Value | np.ndarray | float | list[int] | None"


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor that the graph will compute."""

    graph: "Graph"
    name: str

    def op(self, kind: str, *others: Operand, **attributes: Any) -> "Value":
        return self.graph.op(kind, self, *others, **attributes)

    def __add__(self, other: Operand) -> "Value":
        return self.op("Add", other)

    def __sub__(self, other: Operand) -> "Value":
        return self.op("Sub", other)

    def __mul__(self, other: Operand) -> "Value":
        return self.op("Mul", other)

    def __truediv__(self, other: Operand) -> "Value":
        return self.op("Div", other)

    def __matmul__(self, other: Operand) -> "Value":
        return self.op("MatMul", other)

    def reshape(self, *sizes: "int | Value") -> "Value":
        """0 keeps that axis's size. A Value holds a size that is known only at run time."""
        if all(isinstance(size, int) for size in sizes):
            return self.op("Reshape", np.array(sizes, np.int64))
        parts = [[size] if isinstance(size, int) else size for size in sizes]
        return self.op("Reshape", self.graph.op("Concat", *parts, axis=0))

    def transpose(self, *axes: int) -> "Value":
        return self.op("Transpose", perm=axes)

    def size(self, axis: int) -> "Value":
        return self.op("Shape", start=axis, end=axis + 1)

    def split(self, count: int) -> list["Value"]:
        """Equal parts of the last axis."""
        return self.graph.ops("Split", [self], count, axis=-1, num_outputs=count)


class Graph:
    def __init__(self) -> None:
        self._nodes: list[bytes] = []
        self._constants: list[bytes] = []
        self._inputs: list[bytes] = []
        self._names = (f"_{number}" for number in itertools.count())

    def input(self, name: str, *shape: int | None) -> Value:
        """Of float32. None stands for any size."""
        self._inputs.append(onnx_format.float_input(name, shape))
        return Value(self, name)

    def op(self, kind: str, *operands: Operand, **attributes: Any) -> Value:
        return self.ops(kind, operands, 1, **attributes)[0]

    def ops(
        self, kind: str, operands: Sequence[Operand], count: int, domain: str = "", **settings: Any
    ) -> list[Value]:
        """An operator with ``count`` outputs."""
        inputs, outputs = map(self._name_of, operands), [next(self._names) for _ in range(count)]
        self._nodes.append(onnx_format.node(kind, domain, inputs, outputs, settings))
        return [Value(self, name) for name in outputs]

    def compile(self, *outputs: Value, threads: int = 1) -> GraphSession:
        names = [output.name for output in outputs]
        model = onnx_format.model(self._nodes, self._constants, self._inputs, names, OPSETS)
        return GraphSession(model, threads)

    def _name_of(self, operand: Operand) -> str:
        if operand is None or isinstance(operand, Value):
            return operand.name if operand else ""
        array = np.asarray(operand, np.int64 if isinstance(operand, list) else None)
        if array.dtype.kind == "f":
            array = array.astype(np.float32, copy=False)
        self._constants.append(onnx_format.constant(name := next(self._names), array))
        return name
