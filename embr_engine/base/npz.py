"""Reading an .npz: plain arrays, of a bounded size, never a pickle."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, BinaryIO

import numpy as np


def unpack_arrays(content: BinaryIO, max_megabytes: float) -> dict[str, np.ndarray]:
    """Raises ValueError for a damaged or foreign file."""
    with open_arrays(content) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > max_megabytes * 1e6:
            raise ValueError("too large once unpacked")
        arrays = {name: read_array(archive, name) for name in array_names(archive)}
    if any(array.dtype.kind not in "biufU" for array in arrays.values()):
        raise ValueError("an array holds neither real numbers nor text")
    return arrays


@contextmanager
def open_arrays(content: BinaryIO) -> Iterator[zipfile.ZipFile]:
    """zipfile, zlib and NumPy raise a dozen kinds for damage. All become ValueError."""
    try:
        with zipfile.ZipFile(content) as archive:
            yield archive
    except (ValueError, MemoryError):
        raise
    except Exception as error:
        raise ValueError(str(error)) from error


def array_names(archive: zipfile.ZipFile) -> list[str]:
    """The archive's own list has no checksum, and damage to it could hide an array."""
    place = archive.infolist()[0].header_offset if archive.infolist() else 0
    for entry in archive.infolist():
        archive.open(entry).close()  # compares the list with the entry's own header
        if entry.comment or entry.header_offset < place:
            raise ValueError("its list of arrays is damaged")
        place = entry.header_offset + 1
    return [name.removesuffix(".npy") for name in archive.namelist()]


def measure_array(archive: zipfile.ZipFile, name: str) -> tuple[np.dtype, int]:
    """Its type and its bytes, as its header has them."""
    with archive.open(f"{name}.npy") as member:
        return _read_header(member)


def read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """NumPy would allocate whatever the header claims, so that is checked first."""
    with archive.open(entry := archive.getinfo(f"{name}.npy")) as member:
        if _read_header(member)[1] != entry.file_size - member.tell():
            raise ValueError(f"{name} is not as long as its header says")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)


def _read_header(member: IO[bytes]) -> tuple[np.dtype, int]:
    npy = np.lib.format
    is_first_version = npy.read_magic(member) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(member)
    return dtype, math.prod(shape) * dtype.itemsize
