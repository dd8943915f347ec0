"""A learned scribble model's file: its settings and its two mixes, as versioned JSON."""

import json
from dataclasses import asdict
from pathlib import Path

from pydantic import ConfigDict, TypeAdapter, ValidationError

from embr_engine.errors import EmbrError
from embr_engine.files import naming_failures, read_text, write_atomically
from embr_engine.scribble.model import LearnedModel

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
    text = read_text(Path(path), most_megabytes=1)
    try:
        fields = json.loads(text)
        is_newer = float(fields.pop(_VERSION_FIELD)) > FORMAT_VERSION
    except json.JSONDecodeError as error:
        raise EmbrError(f"{path} is not a scribble model, as it is not JSON: {error}.") from error
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise EmbrError(f"{path} is not a scribble model. {advice}") from error
    if is_newer:
        raise EmbrError(f"{path} is a scribble model from a newer EMBR. Update EMBR to use it.")
    try:
        return _READER.validate_python([fields])[0]
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"][1:]))
        cause = first.get("ctx", {}).get("error") or f"{field}: {first['msg']}."
        raise EmbrError(f"The scribble model {path} cannot be used: {cause}") from error
