"""Arrays that are slow to compute, kept on disk. Anything here may be deleted at any time."""

import hashlib
import math
import os
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import open_atomically
from embr_engine.base.npz import unpack_arrays

Arrays = Mapping[str, np.ndarray]

DEFAULT_GIGABYTES = 4.0
# Listing the folder after every write would cost the square of the number of photos.
_SHARE_BETWEEN_TRIMS = 0.05

_lock = threading.Lock()
_written_since_trim = math.inf


def cache_folder() -> Path:
    chosen = os.environ.get("EMBR_CACHE")
    return (Path(chosen) if chosen else platformdirs.user_cache_path("embr", False)) / "arrays"


def cache_key(*parts: object) -> str:
    """Arrays count by their content, and all else by its ``repr``."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(np.ascontiguousarray(part).data)
            part = part.shape, part.dtype.str
        digest.update(f"{part!r}\0".encode())
    return digest.hexdigest()[:40]


def recall(key: str) -> Arrays | None:
    """None if there is no such entry, or it is damaged."""
    path = cache_folder() / f"{key}.npz"
    try:
        with path.open("rb") as file:
            arrays = unpack_arrays(file, path.stat().st_size / 1e6)  # nothing is compressed
    except (OSError, ValueError):
        return None
    with suppress(OSError):
        os.utime(path)  # the least recently used go first
    return arrays


def remember(key: str, arrays: Arrays) -> None:
    """A cache that cannot be written costs only time, so that is no error."""
    global _written_since_trim
    folder, limit = cache_folder(), _limit_in_bytes()
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        with open_atomically(folder / f"{key}.npz") as file:
            np.savez(file, **arrays)  # type: ignore[arg-type]
        with _lock:
            _written_since_trim += sum(array.nbytes for array in arrays.values())
            if _written_since_trim > _SHARE_BETWEEN_TRIMS * limit:
                _written_since_trim = 0
                _trim(folder, (1 - _SHARE_BETWEEN_TRIMS) * limit)


def cached(key: str, compute: Callable[[], Arrays]) -> Arrays:
    if (arrays := recall(key)) is None:
        remember(key, arrays := compute())
    return arrays


def _limit_in_bytes() -> float:
    setting = os.environ.get("EMBR_CACHE_GB") or DEFAULT_GIGABYTES
    with suppress(ValueError):
        if float(setting) >= 0:
            return float(setting) * 1e9
    raise EmbrError(f"EMBR_CACHE_GB must be a number of gigabytes, such as 2.5, not {setting!r}.")


def _trim(folder: Path, max_bytes: float) -> None:
    entries = []
    for path in folder.glob("*.npz"):
        with suppress(FileNotFoundError):  # another process trims too
            status = path.stat()
            entries.append((status.st_mtime_ns, status.st_size, path))
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        total += size
        if total > max_bytes:
            path.unlink(missing_ok=True)
