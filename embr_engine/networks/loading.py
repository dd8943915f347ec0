"""Loading a network once, by its name on the hub or its folder."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from embr_engine.networks.dino_encoder import DinoEncoder
from embr_engine.networks.runtime import Device, device
from embr_engine.networks.sam_decoder import SamDecoder
from embr_engine.networks.sam_encoder import SamEncoder
from embr_engine.networks.sam_memory import SamMemory
from embr_engine.networks.weights import WEIGHTS, fetch_weights

ENCODING_VERSION = 2  # goes up whenever the same weights begin to give other encodings

_loading = threading.Lock()


@dataclass(frozen=True)
class SamNetwork:
    encoder: SamEncoder
    decoder: SamDecoder


def load_network(name: str, family: str) -> Any:
    """A SamNetwork for the family "SAM 2", a SamMemory for "SAM 2 memory", or a DinoEncoder."""
    with _loading:
        return _load(name, family, device())


def fingerprint(name: str) -> tuple[object, ...]:
    """Changes when the network's results do, so that it can key a cache. Loads no network."""
    path = (fetch_weights(name) / WEIGHTS).resolve()
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns, ENCODING_VERSION, _is_approximate()


def _is_approximate() -> bool:
    return device().type == "cpu"


def _load_sam(folder: Path) -> SamNetwork:
    # The decoder is small, and the first to show whether a GPU works.
    decoder = SamDecoder(folder)
    return SamNetwork(SamEncoder(folder, _is_approximate()), decoder)


_FAMILIES: dict[str, Callable[[Path], Any]] = {
    "SAM 2": _load_sam,
    "SAM 2 memory": lambda folder: SamMemory(folder, _is_approximate()),
    "DINOv2": DinoEncoder,
}


@lru_cache(maxsize=len(_FAMILIES))
def _load(name: str, family: str, place: Device) -> Any:
    """A change of device loads it again, in the form that suits the new one."""
    return _FAMILIES[family](fetch_weights(name))
