"""How kernels are compiled: at first use, without the GIL, and kept on disk if that is possible."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

# Enough to vectorise sums and maxima. Infinities keep their meaning: they forbid a cell.
_LIBERTIES = {"nnan", "nsz", "reassoc", "contract"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    return _compiled(function, fastmath=_LIBERTIES)


def exact_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Rounds as it is written, and so alike on every processor."""
    return _compiled(function, fastmath=False)


def as_input(array: np.ndarray) -> np.ndarray:
    """Contiguous and read-only, or a kernel is compiled once for each kind of array."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def _compiled(function: Callable[..., Any], fastmath: Any) -> Callable[..., Any]:
    options: dict[str, Any] = {"nogil": True, "fastmath": fastmath, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no cache folder is writable
        return numba.njit(**options)(function)
