"""Preset files: a steering, and the task and cues that it was made for."""

import json
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from embr_engine.base.errors import EmbrError, check_choice
from embr_engine.base.files import read_settings_file, save_file
from embr_engine.decision.steering import Steering

FORMAT_VERSION = 1

_VERSION_FIELD = "embr_preset_version"
_WORDS = ("generator", "loss", "pick")
_NUMBERS = ("lambda", "temperature", "alpha")
_WHOLE_NUMBERS = ("candidates", "seed")


@dataclass(frozen=True, kw_only=True)
class Preset:
    task: str
    cues: str  # "classic" or "deep": λ and T follow the scale of the scores
    steering: Steering
    note: str = ""  # for people: where it came from

    def __post_init__(self) -> None:
        check_choice("cues", self.cues, ("classic", "deep"))


def steering_flags(steering: Steering) -> dict[str, Any]:
    """The steering under the names of its flags. JSON has no infinity, so that one is a string."""
    flags = steering.settings()
    flags["lambda"] = flags.pop("diversity")
    if math.isinf(steering.temperature):
        flags["temperature"] = "inf"
    return flags | ({"reranker": dict(steering.reranker.weights)} if steering.reranker else {})


def save_preset(path: Path, preset: Preset) -> None:
    content = {
        _VERSION_FIELD: FORMAT_VERSION,
        "task": preset.task,
        "cues": preset.cues,
        **steering_flags(replace(preset.steering, reranker=None)),
        "note": preset.note,
    }
    save_file(path, json.dumps(content, indent=1).encode() + b"\n")


def load_preset(path: Path, task: str | None = None) -> Preset:
    """Raises EmbrError for any other file, or for a preset of another task than ``task``."""
    fields = read_settings_file(path, "preset", "embr tune", _VERSION_FIELD, FORMAT_VERSION)
    try:
        preset = _parse(fields)
    except EmbrError as error:
        raise EmbrError(f"The preset {path} cannot be used: {error}") from error
    if task not in (None, preset.task):
        raise EmbrError(f"{path} is a preset for the task {preset.task}, not for {task}.")
    return preset


def _parse(fields: dict[str, Any]) -> Preset:
    note = str(fields.pop("note", ""))
    known = ("task", "cues", *_WORDS, *_NUMBERS, *_WHOLE_NUMBERS)
    for name in fields:
        check_choice("a field's name", name, known)
    values: dict[str, Any] = {}
    for name in known:
        if name not in fields:
            raise EmbrError(f"it has no {name}.")
        text = str(fields[name]).strip().lower()
        try:
            values[name] = float(text) if name in (*_NUMBERS, *_WHOLE_NUMBERS) else text
        except ValueError:
            raise EmbrError(f"{name} must be a number, not {text!r}.") from None
        if name in _WHOLE_NUMBERS and values[name].is_integer():
            values[name] = int(text) if text.isdecimal() else int(values[name])
    task, cues, diversity = map(values.pop, ("task", "cues", "lambda"))
    return Preset(task=task, cues=cues, steering=Steering(diversity=diversity, **values), note=note)
