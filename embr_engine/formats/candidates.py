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

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, open_atomically, parse_json
from embr_engine.base.npz import array_names, measure_array, open_arrays, read_array
from embr_engine.decision.steering import Steering

FORMAT_VERSION = 1
MAX_MEGABYTES = 4000  # once unpacked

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
            with open_arrays(file) as archive:
                fields = _read_fields(archive, path)
        except EmbrError:
            raise
        except ValueError as error:
            raise EmbrError(
                f"{path} is damaged, or is not an NPZ file. "
                "Write it with numpy.savez(path, candidates=..., scores=...)."
            ) from error
    arrays = fields["candidates"], fields["scores"], fields.get("identities")
    if _VERSION_FIELD not in fields:
        return CandidateFile(*arrays[:2])
    try:
        settings = parse_json(str(fields["settings"]))
        if steering := settings["steering"]:
            steering = Steering(**steering | {"temperature": float(steering["temperature"])})
        image = None if settings["image"] is None else str(settings["image"])
        return CandidateFile(*arrays, steering, image, dict(settings["details"] or {}))
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        raise EmbrError(f"The settings in {path} are damaged: {error}") from error


def _read_fields(archive: zipfile.ZipFile, path: Path) -> dict[str, np.ndarray]:
    present = array_names(archive)
    is_ours = _VERSION_FIELD in present
    if is_ours and _read_bounded(archive, _VERSION_FIELD, path) > FORMAT_VERSION:
        raise EmbrError(f"{path} holds candidates from a newer EMBR. Update EMBR to use it.")
    if missing := [name for name in _REQUIRED if name not in present]:
        raise EmbrError(
            f"{path} has no array named {' or '.join(missing)}. "
            f"It holds: {', '.join(present[:10]) or 'nothing'}."
        )
    names = [name for name in (_FIELDS if is_ours else _REQUIRED) if name in present]
    return {name: _read_bounded(archive, name, path) for name in names}


def _read_bounded(archive: zipfile.ZipFile, name: str, path: Path) -> np.ndarray:
    """Refuses an array before any of it is unpacked."""
    dtype, size = measure_array(archive, name)
    if dtype.hasobject:
        raise EmbrError(
            f"The array {name} in {path} holds pickled Python objects, which are never loaded. "
            "Save one plain array, with all candidates of the same shape."
        )
    if size > MAX_MEGABYTES * 1e6:
        raise EmbrError(
            f"The array {name} in {path} unpacks to {size / 1e6:,.0f} MB, past the limit of "
            f"{MAX_MEGABYTES:,} MB. Save fewer candidates, or masks as bool."
        )
    return read_array(archive, name)
