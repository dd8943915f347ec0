"""The few messages of onnx.proto that a graph needs, in protobuf's wire format.

The onnx package could write them, but importing it holds the GIL for a second (in ml_dtypes).
"""

import struct
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

IR_VERSION = 9
_ELEMENT_TYPES = {"float32": 1, "int8": 3, "int64": 7}
_VARINT, _BYTES, _FIXED32 = 0, 2, 5  # wire types
_FLOAT, _INT, _INTS = 1, 2, 7  # types of attribute

Attribute = float | Sequence[int]


def model(
    nodes: Iterable[bytes],
    constants: Iterable[bytes],
    inputs: Iterable[bytes],
    outputs: Iterable[str],
    opsets: Mapping[str, int],
) -> bytes:
    named = (_field(1, name) for name in outputs)
    parts = _field(1, *nodes), _field(2, "graph"), _field(5, *constants), _field(11, *inputs)
    imports = (_field(1, domain) + _field(2, version) for domain, version in opsets.items())
    graph = b"".join([*parts, _field(12, *named)])
    return b"".join([_field(1, IR_VERSION), _field(8, *imports), _field(7, graph)])


def node(
    kind: str,
    domain: str,
    inputs: Iterable[str],
    outputs: Iterable[str],
    attributes: Mapping[str, Attribute],
) -> bytes:
    settings = _field(5, *(_attribute(name, value) for name, value in attributes.items()))
    return _field(1, *inputs) + _field(2, *outputs) + _field(4, kind) + settings + _field(7, domain)


def constant(name: str, array: np.ndarray) -> bytes:
    kind = _field(2, _ELEMENT_TYPES[array.dtype.name])
    data = np.asarray(array, array.dtype.newbyteorder("<"), order="C").tobytes()
    return _field(1, *array.shape) + kind + _field(8, name) + _field(9, data)


def float_input(name: str, shape: Sequence[int | None]) -> bytes:
    sizes = _field(1, *(b"" if size is None else _field(1, size) for size in shape))
    tensor = _field(1, _ELEMENT_TYPES["float32"]) + _field(2, sizes)
    return _field(1, name) + _field(2, _field(1, tensor))


def _attribute(name: str, value: Attribute) -> bytes:
    if isinstance(value, float):
        content = _varint(2 << 3 | _FIXED32) + struct.pack("<f", value) + _field(20, _FLOAT)
    elif isinstance(value, int):
        content = _field(3, value) + _field(20, _INT)
    else:
        content = _field(8, *value) + _field(20, _INTS)
    return _field(1, name) + content


def _field(number: int, *values: int | str | bytes) -> bytes:
    """Repeated, if there are several values."""
    parts = []
    for value in values:
        if isinstance(value, int):
            parts += [_varint(number << 3 | _VARINT), _varint(value)]
        else:
            data = value.encode() if isinstance(value, str) else value
            parts += [_varint(number << 3 | _BYTES), _varint(len(data)), data]
    return b"".join(parts)


def _varint(number: int) -> bytes:
    number, digits = number % 2**64, bytearray()
    while number > 127:
        digits.append(number & 127 | 128)
        number >>= 7
    return bytes([*digits, number])
