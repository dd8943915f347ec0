"""MATLAB's .mat files. SciPy trusts every tag in one, and a wrong tag kills the process."""

import io
import math
import struct
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_NUMBER_BYTES = {1: 1, 2: 1, 3: 2, 4: 2, 5: 4, 6: 4, 7: 4, 9: 8, 12: 8, 13: 8}  # by a tag's type
_TEXT_TYPES = (1, 2, 4, 16, 17, 18)
_CELL, _STRUCT, _CHAR, _NUMERIC = 1, 2, 4, range(6, 16)  # a matrix's classes
_IS_COMPLEX = 0x800

_Element = tuple[int, memoryview]  # its type and its content


def read_variables(
    data: bytes, names: Sequence[str], max_megabytes: int, simplify_cells: bool = False
) -> dict[str, Any]:
    """Those of these variables that it has: real arrays, text, and cells and structs of them.

    A damaged or foreign file raises any of a dozen kinds of error.
    """
    from scipy.io import loadmat  # imported late, because it is slow

    order = {b"\0\1IM": "<", b"\1\0MI": ">"}[data[_HEADER_BYTES - 4 : _HEADER_BYTES]]
    checked = [data[:_HEADER_BYTES]]
    for kind, content in _elements(memoryview(data)[_HEADER_BYTES:], order):
        if kind == _COMPRESSED:
            unpacker = zlib.decompressobj()
            unpacked = unpacker.decompress(content, max_megabytes * 10**6)
            if not unpacker.eof:
                raise ValueError("a variable is cut short, or too large once unpacked")
            ((kind, content),) = _elements(memoryview(unpacked), order)
        _, _, (_, name), *_ = _elements(content, order)
        if bytes(name).decode("latin-1") in names:
            _check_matrix((kind, content), order)
            checked += [struct.pack(f"{order}II", kind, len(content)), bytes(content)]
    return loadmat(io.BytesIO(b"".join(checked)), simplify_cells=simplify_cells)


def _elements(data: memoryview, order: str) -> Iterator[_Element]:
    start = 0
    while start < len(data):
        kind, size = struct.unpack_from(f"{order}II", data, start)
        if kind >> 16:  # up to four bytes lie in the tag itself
            kind, size, start, room = kind & 0xFFFF, kind >> 16, start + 4, 4
        else:
            start, room = start + 8, size if kind == _COMPRESSED else size + -size % 8
        if size > min(room, len(data) - start):
            raise ValueError("an element is cut short")
        yield kind, data[start : start + size]
        start += room


def _check_matrix(matrix: _Element, order: str) -> None:
    if matrix[0] != _MATRIX:
        raise ValueError("a matrix is missing")
    if not matrix[1]:
        return  # an empty field
    (_, flags), (_, sides), _, *parts = _elements(matrix[1], order)
    flags_and_class, _ = struct.unpack(f"{order}II", flags)
    count = math.prod(struct.unpack(f"{order}{len(sides) // 4}I", sides))
    matrix_class = flags_and_class & 0xFF
    if matrix_class == _STRUCT:
        (_, name_bytes), (_, field_names), *parts = parts
        fields = len(field_names) // struct.unpack(f"{order}I", name_bytes)[0]
        is_sound = len(parts) == count * fields and (fields > 0 or count <= 1)
    elif matrix_class == _CELL:
        is_sound = len(parts) == count
    else:
        ((kind, values),), parts = parts, []
        is_text = matrix_class == _CHAR and kind in _TEXT_TYPES and count <= len(values)
        is_sound = is_text or (
            matrix_class in _NUMERIC and count * _NUMBER_BYTES[kind] == len(values)
        )
    if not is_sound or flags_and_class & _IS_COMPLEX:
        raise ValueError("a matrix is damaged, or of a kind that is not read")
    for part in parts:
        _check_matrix(part, order)
