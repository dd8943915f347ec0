"""Candidates as NPZ. Anyone's file has ``candidates`` and ``scores``; ours adds how they were made.

It imports little, because ``embr select`` has to start quickly.
"""

import json
import math
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from embr_engine.decision.steering import Steering
from embr_engine.errors import EmbrError
from embr_engine.files import naming_failures, open_atomically

FORMAT_VERSION = 1
MOST_MEGABYTES = 4000  # once unpacked

_VERSION_FIELD = "embr_candidates_version"
_REQUIRED = ("candidates", "scores")
_FIELDS = (*_REQUIRED, "identities", "settings", _VERSION_FIELD)


@dataclass(frozen=True, eq=False)
class CandidateFile:
    candidates: np.ndarray  # M masks, label maps, J×2 poses or sentences, repeats included
    scores: np.ndarray  # M
    identities: np.ndarray | None = None  # M; tells apart candidates that only look alike
    steering: Steering | None = None
    image: str | None = None  # the photo's name
    details: dict[str, Any] | None = None  # whatever else made them: task, cues, model, classes


def write_candidates(path: Path, content: CandidateFile) -> None:
    steering = None if content.steering is None else content.steering.settings()
    if steering and math.isinf(steering["temperature"]):
        steering["temperature"] = "inf"  # JSON has no infinity
    settings = {"steering": steering, "image": content.image, "details": content.details}
    fields: dict[str, Any] = {
        _VERSION_FIELD: FORMAT_VERSION,
        "candidates": content.candidates,
        "scores": content.scores,
        "settings": json.dumps(settings, allow_nan=False),
    }
    if content.identities is not None:
        fields["identities"] = content.identities
    with naming_failures("write", path), open_atomically(path) as file:
        np.savez_compressed(file, **fields)


def read_candidates(path: Path) -> CandidateFile:
    """The file's content. What its arrays hold is for ``ListedProblem`` to check."""
    with naming_failures("read", path), path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                fields = _read_fields(archive, path)
        except (EmbrError, MemoryError):
            raise
        except Exception as error:  # zipfile, zlib and NumPy raise many kinds for a damaged file
            raise EmbrError(
                f"{path} is damaged, or is not an NPZ file. "
                "Write it with numpy.savez(path, candidates=..., scores=...)."
            ) from error
    arrays = fields["candidates"], fields["scores"], fields.get("identities")
    if _VERSION_FIELD not in fields:
        return CandidateFile(*arrays[:2])
    try:
        settings = json.loads(str(fields["settings"]))
        if steering := settings["steering"]:
            steering = Steering(**steering | {"temperature": float(steering["temperature"])})
        image = None if settings["image"] is None else str(settings["image"])
        return CandidateFile(*arrays, steering, image, dict(settings["details"] or {}))
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise EmbrError(f"The settings in {path} are damaged: {error}") from error


def _read_fields(archive: np.lib.npyio.NpzFile, path: Path) -> dict[str, np.ndarray]:
    if _VERSION_FIELD in archive.files and archive[_VERSION_FIELD] > FORMAT_VERSION:
        raise EmbrError(f"{path} holds candidates from a newer EMBR. Update EMBR to use it.")
    if missing := [name for name in _REQUIRED if name not in archive.files]:
        raise EmbrError(
            f"{path} has no array named {' or '.join(missing)}. "
            f"It holds: {', '.join(archive.files[:10]) or 'nothing'}."
        )
    is_ours = _VERSION_FIELD in archive.files
    names = [name for name in (_FIELDS if is_ours else _REQUIRED) if name in archive.files]
    assert archive.zip is not None  # only a closed archive has none
    for name in names:
        _check_header(archive.zip, name, path)
    return {name: archive[name] for name in names}


def _check_header(archive: zipfile.ZipFile, name: str, path: Path) -> None:
    """Refuse an array before any of it is unpacked."""
    npy = np.lib.format
    with archive.open(f"{name}.npy") as member:
        is_first_version = npy.read_magic(member) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(member)
    if dtype.hasobject:
        raise EmbrError(
            f"The array {name} in {path} holds pickled Python objects, which are never loaded. "
            "Save one plain array, with all candidates of the same shape."
        )
    if (megabytes := math.prod(shape) * dtype.itemsize / 1e6) > MOST_MEGABYTES:
        raise EmbrError(
            f"The array {name} in {path} unpacks to {megabytes:,.0f} MB, past the limit of "
            f"{MOST_MEGABYTES:,} MB. Save fewer candidates, or masks as bool."
        )
