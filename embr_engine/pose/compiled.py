"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba

# Enough to vectorise sums and maxima. Infinities keep their meaning: they forbid a cell.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"nnan", "nsz", "reassoc", "contract"},
    "error_model": "numpy",
}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile at first use, without the GIL, and keep the result on disk if that is possible."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no cache folder is writable
        return numba.njit(**_OPTIONS)(function)
