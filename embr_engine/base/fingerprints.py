"""Digests that change when a result would, so that a stale one is never reused."""

import hashlib
import pickle
from functools import cache
from importlib.resources import files
from pathlib import Path

from embr_engine.base.cache import cache_key
from embr_engine.base.files import naming_failures


def of_file(path: Path) -> str:
    with naming_failures("read", path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def of_value(value: object) -> str:
    """Unlike a ``repr``, a pickle holds the whole of each array."""
    return hashlib.sha256(pickle.dumps(value)).hexdigest()


@cache
def of_engine() -> str:
    """A version number would miss the edits of a researcher who works in a clone."""
    folder = Path(str(files("embr_resources") / "models"))
    models = [*folder.glob("*.npz"), *folder.glob("picks/*.json")]
    sources = Path(__file__).parents[1].rglob("*.py")
    return cache_key([of_file(path) for path in (*sorted(sources), *sorted(models))])
