"""A network's two files, as the Hugging Face hub has them: its settings and its named weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, parse_json, read_bounded
from embr_engine.networks.layers import Linear, Norm
from embr_engine.networks.runtime import NetworkError

CONFIG, WEIGHTS = "config.json", "model.safetensors"

Config = TypeVar("Config", bound=BaseModel)


@dataclass(frozen=True)
class Weights:
    """The tensors whose names begin with ``prefix``, read as float32 when they are asked for."""

    file: Any
    names: frozenset[str]
    prefix: str = ""

    def __truediv__(self, part: str | int) -> Self:
        return replace(self, prefix=f"{self.prefix}{part}.")

    def __contains__(self, name: str) -> bool:
        return self.prefix + name in self.names

    def __iter__(self) -> Iterator[str]:
        own = (name for name in sorted(self.names) if name.startswith(self.prefix))
        return (name.removeprefix(self.prefix) for name in own)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self:
            raise KeyError(self.prefix + name)
        if self.file.get_slice(self.prefix + name).get_dtype() == "BF16":
            import ml_dtypes  # noqa: F401  (teaches NumPy that type, and is slow to import)
        tensor = self.file.get_tensor(self.prefix + name).astype(np.float32, copy=False)
        if not np.isfinite(tensor).all():
            raise ValueError(f"{self.prefix}{name} holds values that are not numbers")
        return tensor

    def linear(self, name: str, has_bias: bool = True) -> Linear:
        """Also a convolution whose kernel does not overlap itself."""
        weight = self[f"{name}.weight"]
        bias = self[f"{name}.bias"] if has_bias else np.zeros(len(weight), np.float32)
        return Linear(weight.reshape(len(weight), -1), bias)

    def norm(self, name: str, epsilon: float) -> Norm:
        return Norm(self[f"{name}.weight"], self[f"{name}.bias"], epsilon)


def read_config(folder: Path, family: str, types: tuple[str, ...], kind: type[Config]) -> Config:
    path = folder / CONFIG
    with naming_failures("read", path):
        data = read_bounded(path, 10)
    try:
        found = (fields := parse_json(data))["model_type"]
    except (ValueError, LookupError, TypeError) as error:
        raise EmbrError(f"{path} is damaged: it names no model type.") from error
    if found not in types:
        raise EmbrError(f"{folder} holds a model of type {found}, where {family} is needed.")
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        raise EmbrError(
            f"{path} describes a {family} that EMBR cannot run: "
            f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}."
        ) from error


@contextmanager
def open_weights(folder: Path, family: str) -> Iterator[Weights]:
    """Whatever does not fit while a network is built from them is laid to the file."""
    from safetensors import SafetensorError, safe_open

    path = folder / WEIGHTS
    try:
        # Mapped pages would count as the process's memory, beside the network made from them.
        with naming_failures("read", path), safe_open(path, "np", backend="pread") as file:
            yield Weights(file, frozenset(file.keys()))
    except KeyError as error:
        raise EmbrError(f"{path} lacks some of the weights of {family}: {error}.") from error
    except (SafetensorError, NetworkError, ValueError, TypeError, IndexError) as error:
        raise EmbrError(f"The network in {folder} cannot be loaded: {error}") from error
