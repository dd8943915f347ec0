"""A scorer's file: plain arrays in an .npz, versioned, never a pickle."""

import io
from collections.abc import Mapping
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, open_atomically, read_bounded
from embr_engine.base.npz import unpack_arrays
from embr_engine.networks.cues import DeepCues, cues_of_model
from embr_engine.tasks.scenes.classic.pooling import FOLDED_LENGTH
from embr_engine.tasks.scenes.scorer import MAX_CLASSES, Scorer

FORMAT_VERSION = 1
MAX_MEGABYTES = 50
SHIPPED_SCORER = Path(str(files("embr_resources") / "models" / "paste.npz"))
SHIPPED_DEEP_SCORER = SHIPPED_SCORER.with_name("paste_deep.npz")

_VERSION_FIELD = "embr_paste_model_version"


def load_scorer(path: Path | str | None = None, cues: DeepCues | None = None) -> Scorer:
    """The scorer in that file, or the shipped one for those cues. Nothing is downloaded.

    A file says itself which cues it needs. ``cues`` can name another SAM, or another copy of its
    backbone. Any other file raises EmbrError.
    """
    path = Path(path or (SHIPPED_SCORER if cues is None else SHIPPED_DEEP_SCORER))
    with naming_failures("read the pasting model", path):
        content = io.BytesIO(read_bounded(path, MAX_MEGABYTES))
    try:
        scorer = _checked(_read(content, path), cues)
    except EmbrError:
        raise
    except Exception as error:  # a damaged or foreign file raises a dozen kinds
        raise EmbrError(
            f"{path} is not a pasting model. Give a file that `embr train paste` wrote."
        ) from error
    return scorer


def save_scorer(path: Path, scorer: Scorer) -> None:
    fields: dict[str, Any] = {_VERSION_FIELD: FORMAT_VERSION, **vars(scorer)}
    del fields["cues"]
    if scorer.cues:
        fields["backbone"] = scorer.cues.dino
    with naming_failures("write", path), open_atomically(path) as file:
        np.savez_compressed(file, **fields)


def _read(content: io.BytesIO, path: Path) -> Mapping[str, np.ndarray]:
    fields = unpack_arrays(content, MAX_MEGABYTES)
    if fields[_VERSION_FIELD] > FORMAT_VERSION:
        raise EmbrError(f"{path} is a pasting model from a newer EMBR. Update EMBR to use it.")
    return fields


def _checked(fields: Mapping[str, np.ndarray], cues: DeepCues | None) -> Scorer:
    if not all((np.abs(fields[name].astype(float)) < 1e6).all() for name in ("weights", "centre")):
        raise ValueError("it holds impossible values")
    scorer = Scorer(
        classes=tuple(map(str, fields["classes"])),
        examples=tuple(map(int, fields["examples"])),
        weights=fields["weights"].astype(np.float32),
        centre=fields["centre"].astype(np.float32),
        threshold=float(fields["threshold"]),
        rise=float(fields["rise"]),
        ranker_trust=float(fields["ranker_trust"]),
        backbone_signature=tuple(map(float, fields["backbone_signature"])),
    )
    count = len(scorer.classes)
    shape = FOLDED_LENGTH + 1, count
    if "backbone" in fields:
        cues = cues_of_model(cues, str(fields["backbone"]))
        scorer = replace(scorer, cues=cues)
        shape = int(scorer.backbone_signature[0]) + 1, count + 1
    if not (
        1 <= count == len(set(scorer.classes)) == len(scorer.examples) <= MAX_CLASSES
        and scorer.weights.shape == shape
        and scorer.centre.shape == (0 if scorer.cues else FOLDED_LENGTH,)
        and -1 <= scorer.threshold <= 2
        and 0 <= scorer.rise <= 1
        and 0 <= scorer.ranker_trust <= 1
    ):
        raise ValueError("its arrays do not fit together")
    return scorer
