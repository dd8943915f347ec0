"""What the pose head sees of DINOv2: three of its later layers, side by side."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from embr_engine.base.cache import cache_key, cached
from embr_engine.base.interruption import interruption_point
from embr_engine.networks.dino_encoder import PATCH, normalised
from embr_engine.networks.loading import fingerprint, load_network

TAPS = (7 / 12, 9 / 12, 11 / 12)  # as shares of the depth; the last layer places joints no better


def encode(pictures: Sequence[np.ndarray], name: str) -> np.ndarray:
    """N × rows × columns × channels float16, for pictures of one size in whole patches."""
    network = load_network(name, "DINOv2")
    depths = [round(share * network.depth) for share in TAPS]
    rows, columns = (side // PATCH for side in pictures[0].shape[:2])

    def tapped(picture: np.ndarray) -> np.ndarray:
        states = list(islice(network.states(picture, interruption_point), depths[-1] + 1))
        # The class token, and any registers, come before the patches.
        patches = np.stack([states[depth][-rows * columns :] for depth in depths], axis=1)
        return normalised(patches).reshape(rows, columns, -1)

    return np.array([tapped(picture) for picture in pictures], np.float16)


def encode_cached(pictures: Sequence[np.ndarray], name: str) -> np.ndarray:
    key = cache_key("pose", TAPS, fingerprint(name), *pictures)
    return cached(key, lambda: {"patches": encode(pictures, name)})["patches"]
