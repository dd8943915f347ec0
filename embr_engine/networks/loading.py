"""Loading a network once, on the best device, and handing it photos."""

import json
import threading
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.networks.interruption import before_layer
from embr_engine.networks.preload import preload_torch
from embr_engine.networks.weights import CONFIG, WEIGHTS, fetch_weights

# For each family: its class in transformers, and the model types that the class loads.
_FAMILIES = {
    "SAM 2": ("Sam2Model", ("sam2", "sam2_video")),
    "DINOv2": ("AutoModel", ("dinov2", "dinov2_with_registers")),
}
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)

_loading = threading.Lock()


@cache
def device() -> Any:
    import torch

    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


@cache
def precision() -> Any:
    """bfloat16 on a processor that has it, where it is about twice as fast. Otherwise float32."""
    import torch

    abilities = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    is_faster = device().type == "cpu" and abilities.get("avx512_bf16")
    return torch.bfloat16 if is_faster else torch.float32


def short_floats() -> Any:
    """A context in which products have that precision."""
    import torch

    return torch.autocast("cpu", torch.bfloat16, enabled=precision() == torch.bfloat16)


def load_network(name: str, family: str) -> Any:
    with _loading:
        return _load(name, family)


def fingerprint(name: str) -> tuple[str, int, int]:
    """Changes when the weights do, so that it can key a cache. Needs no torch."""
    path = (fetch_weights(name) / WEIGHTS).resolve()
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns


def as_batch(image: np.ndarray, shape: tuple[int, int]) -> Any:
    """An H×W×3 uint8 photo as a normalised 1×3×h×w tensor."""
    import torch

    picture = Image.fromarray(image).resize(shape[::-1], Image.Resampling.BICUBIC, reducing_gap=3)
    values = (np.asarray(picture) / np.float32(255) - _IMAGENET_MEAN) / _IMAGENET_DEVIATION
    return torch.from_numpy(values).permute(2, 0, 1)[None].contiguous().to(device())


@lru_cache(maxsize=len(_FAMILIES))
def _load(name: str, family: str) -> Any:
    folder = fetch_weights(name)
    class_name, model_types = _FAMILIES[family]
    if (found := _model_type(folder)) not in model_types:
        raise EmbrError(f"{name} is a model of type {found}, where {family} is needed.")
    preload_torch()
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        network, report = getattr(transformers, class_name).from_pretrained(
            folder, use_safetensors=True, dtype=torch.float32, output_loading_info=True
        )
    except Exception as error:  # a damaged file raises many kinds
        raise EmbrError(f"The network in {folder} cannot be loaded: {error}") from error
    if report["missing_keys"]:  # transformers would fill them with random numbers
        raise EmbrError(f"{folder / WEIGHTS} lacks some of the weights of {family}.")
    for layer in network.modules():
        layer.register_forward_pre_hook(before_layer)
    return network.to(device()).eval().requires_grad_(False)


def _model_type(folder: Path) -> str:
    try:
        return str(json.loads((folder / CONFIG).read_bytes())["model_type"])
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise EmbrError(f"{folder / CONFIG} is damaged: it names no model type.") from error
