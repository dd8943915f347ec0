"""Whether a backbone is the one whose features a model was fitted to."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.networks.loading import fingerprint, load_network


def check_backbone(name: str, expected: Sequence[float] | np.ndarray, task: str) -> None:
    found = signature(name)
    if found[0] != expected[0]:
        cause = f"has {found[0]:.0f} channels, and the {task} model needs {expected[0]:.0f}"
    elif len(found) != len(expected) or not np.allclose(found, expected, rtol=1e-4):
        cause = f"has other weights than those that the {task} model was trained on"
    else:
        return
    raise EmbrError(
        f"{name} {cause}. Use the model's own backbone, or train a model for this one "
        f"with `embr train {task} --dino`."
    )


def signature(name: str) -> np.ndarray:
    """The width, then the size of each layer's weights. It survives renaming and saving again."""
    return _signature(name, fingerprint(name))


@lru_cache(maxsize=4)
def _signature(name: str, version: object) -> np.ndarray:
    network = load_network(name, "DINOv2")
    sizes = [
        sum(float(weights.square().sum()) for weights in layer.parameters() if weights.ndim > 1)
        for layer in network.encoder.layer
    ]
    return np.array([network.config.hidden_size, *np.sqrt(sizes)])
