"""The file from which an interrupted trainer goes on."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, open_atomically
from embr_engine.base.npz import unpack_arrays
from embr_engine.tasks.poses.training.views import TrainingPatch

CHECKPOINT_VERSION = 1


def fingerprint_run(groups: Sequence[Sequence[TrainingPatch]], settings: tuple[object, ...]) -> str:
    digest = hashlib.sha256(repr((settings, [len(group) for group in groups])).encode())
    for group in groups:
        for patch in group:
            digest.update(patch.encoded + (b"" if patch.joints is None else patch.joints.tobytes()))
    return digest.hexdigest()


def save_checkpoint(path: Path, fingerprint: str, state: Mapping[str, Any]) -> None:
    with naming_failures("write", path), open_atomically(path) as file:
        np.savez(file, version=CHECKPOINT_VERSION, fingerprint=fingerprint, **state)


def load_checkpoint(
    path: Path, fingerprint: str, restore: Callable[[Mapping[str, np.ndarray]], None]
) -> None:
    advice = "Delete it to start afresh, or use another -o."
    try:
        with naming_failures("read", path), path.open("rb") as file:
            saved = unpack_arrays(file, path.stat().st_size / 1e6)  # nothing is compressed
            if (saved["version"], saved["fingerprint"]) != (CHECKPOINT_VERSION, fingerprint):
                raise EmbrError(f"{path} is from a run with other data or settings. {advice}")
            restore(saved)
    except EmbrError:
        raise
    except (ValueError, KeyError, TypeError, OverflowError) as error:
        raise EmbrError(f"{path} is damaged. {advice}") from error
