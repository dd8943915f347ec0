"""The scribble model's settings, and the versioned JSON file of a learned one."""

import json
from dataclasses import asdict, dataclass, field
from numbers import Integral
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, TypeAdapter, ValidationError

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, read_settings_file, write_atomically

CUE_NAMES = ("colour", "texture", "svm", "geodesic", "contrast", "boundary")
LOSSES = ("iou", "hamming", "zero-one")
MAX_SUPERPIXELS = 20_000
MAX_WEIGHT = 1000

FORMAT_VERSION = 1

_VERSION_FIELD = "embr_scribble_model_version"


@dataclass(frozen=True, kw_only=True)
class ScribbleModel:
    """How a photo and its strokes become a CRF. A weight of 0 turns its cue off.

    Attributes:
        superpixels: About how many to make, whatever the photo's size.
        edge_weight: The price of a boundary, against unaries that are probabilities.
        colour: The weight of colour among the transductive SVM's features.
        texture: The weight of texture among them.
        svm: The weight of the SVM's output in the unary.
        geodesic: The weight in the unary of what paths to the strokes say.
        contrast: How much a difference in colour lowers the price of a boundary.
        boundary: How much the learned boundary detector lowers it.
    """

    superpixels: int = 2500
    edge_weight: float = 1.0
    colour: float = 1.0
    texture: float = 1.0
    svm: float = 0.1
    geodesic: float = 0.5
    contrast: float = 1.0
    boundary: float = 4.0

    def __post_init__(self) -> None:
        count = self.superpixels
        if not (isinstance(count, Integral) and 1 <= count <= MAX_SUPERPIXELS):
            raise EmbrError(
                f"superpixels must be a whole number from 1 to the limit of {MAX_SUPERPIXELS:,}, "
                f"not {count}."
            )
        for name in ("edge_weight", *CUE_NAMES):
            _check_weight(name, getattr(self, name))


@dataclass(frozen=True, kw_only=True)
class CueMix:
    """What a variable gains by being the object: the weight of each term, which lies in ±1."""

    hand_set: float = 1.0  # the gain under the model's own settings
    svm: float = 0.0
    geodesic: float = 0.0
    dino: float = 0.0
    sam: float = 0.0
    bias: float = 0.0  # the same for every variable
    doubt: float = 0.0  # a bias only where the hand-set gain is near 0

    def __post_init__(self) -> None:
        for name, weight in vars(self).items():
            _check_weight(f"cue_mix.{name}", weight, least=-MAX_WEIGHT)


@dataclass(frozen=True, kw_only=True)
class EdgeMix:
    """The price of a boundary. No weight is negative, so one graph cut stays exact."""

    hand_set: float = 1.0  # the price under the model's own settings
    length: float = 0.0  # that price with neither cue lowering it
    contrast: float = 0.0  # with only the difference in colour lowering it
    boundary: float = 0.0  # with only the boundary detector lowering it

    def __post_init__(self) -> None:
        for name, weight in vars(self).items():
            _check_weight(f"edge_mix.{name}", weight)


@dataclass(frozen=True, kw_only=True)
class LearnedModel(ScribbleModel):
    """A model whose score is linear in two mixes of terms. The default mixes change nothing.

    They apply with the kind of cues that they were learned on. The other kind goes without them.
    """

    learned_on: Literal["classic", "deep"]
    cue_mix: CueMix = field(default_factory=CueMix)
    edge_mix: EdgeMix = field(default_factory=EdgeMix)


def _check_weight(name: str, weight: float, least: float = 0) -> None:
    if not least <= weight <= MAX_WEIGHT:
        raise EmbrError(f"{name} must be from {least} to the limit of {MAX_WEIGHT}, not {weight}.")


DEFAULT_MODEL = ScribbleModel()
PAPER_MODEL = ScribbleModel(edge_weight=4.0, svm=4.0, geodesic=0.0, contrast=1.0, boundary=0.0)
MODELS = {"default": DEFAULT_MODEL, "paper": PAPER_MODEL}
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
