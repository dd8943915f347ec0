"""A learned scribble model's file: its settings and its two mixes, as versioned JSON."""

import json
from dataclasses import asdict
from pathlib import Path

from pydantic import ConfigDict, TypeAdapter, ValidationError

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, read_settings_file, write_atomically
from embr_engine.tasks.masks.model import LearnedModel

FORMAT_VERSION = 1

_VERSION_FIELD = "embr_scribble_model_version"
# A bare dataclass takes no settings, but one inside a list does.
_READER = TypeAdapter(list[LearnedModel], config=ConfigDict(extra="forbid"))


def save_scribble_model(path: Path, model: LearnedModel) -> None:
    content = {_VERSION_FIELD: FORMAT_VERSION, **asdict(model)}
    with naming_failures("write", path):
        write_atomically(path, json.dumps(content, indent=1).encode() + b"\n")


def load_scribble_model(path: Path | str) -> LearnedModel:
    """Read what ``embr train segment`` wrote, for ``segment(model=...)``.

    Raises:
        EmbrError: The file is anything else.
    """
    advice = "Give a file that `embr train segment` wrote."
    if Path(path).suffix.lower() in (".npz", ".mat"):  # the other tasks' models
        raise EmbrError(f"{path} is not a scribble model. {advice}")
    fields = read_settings_file(
        Path(path), "scribble model", "embr train segment", _VERSION_FIELD, FORMAT_VERSION
    )
    try:
        model = _READER.validate_python([fields])[0]
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"][1:]))
        cause = first.get("ctx", {}).get("error") or f"{field}: {first['msg']}."
        raise EmbrError(f"The scribble model {path} cannot be used: {cause}") from error
    for name, value in asdict(model).items():  # a default would be another model, unnoticed
        if name not in fields or (isinstance(value, dict) and value.keys() != fields[name].keys()):
            raise EmbrError(f"The scribble model {path} cannot be used: {name} is incomplete.")
    return model
