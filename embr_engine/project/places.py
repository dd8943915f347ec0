"""Where the annotations of read-only folders are kept, remembered for the window and commands."""

import hashlib
import os
from functools import partial
from pathlib import Path
from typing import Literal
from urllib.parse import quote, unquote

import platformdirs

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import write_atomically
from embr_engine.base.guarded_file import locked, read_if_present
from embr_engine.base.record import Record, parse_stored


class _Places(Record):
    version: Literal[1] = 1
    places: dict[str, str]  # percent-encoded, because a path need not be valid Unicode


def remembered_places() -> dict[Path, Path]:
    """Each folder of photos that has another place, and that place."""
    data = read_if_present(_places_file())
    stored = {} if data is None else parse_stored(_Places, data, _places_file()).places
    decoded = partial(unquote, errors="surrogateescape")
    return {Path(decoded(folder)): Path(decoded(place)) for folder, place in stored.items()}


def remember_place(folder: Path, place: Path) -> None:
    """From now on, every ``Store`` keeps the annotations of ``folder`` in ``place``."""
    folder, place = folder.resolve(), place.resolve()
    with locked(_places_file()):
        places = remembered_places()
        for other, taken in places.items():
            if taken == place and other != folder and other.exists():
                raise EmbrError(f"{place} holds the annotations of {other}. Choose another place.")
        stored = {
            quote(os.fsencode(photos)): quote(os.fsencode(annotations))
            for photos, annotations in (places | {folder: place}).items()
        }
        write_atomically(_places_file(), _Places(places=stored).model_dump_json(indent=1).encode())


def suggested_place(folder: Path) -> Path:
    """A place of this folder's own among the user's data, to offer when it is read-only."""
    folder = folder.resolve()
    name = f"{folder.name}-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]}"
    return platformdirs.user_data_path("embr", appauthor=False) / "annotations" / name


def _places_file() -> Path:
    return platformdirs.user_config_path("embr", appauthor=False) / "places.json"
