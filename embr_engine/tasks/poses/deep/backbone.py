"""What the pose head sees of DINOv2: three of its later layers, side by side."""

from collections.abc import Sequence

import numpy as np

from embr_engine.base.cache import cache_key, cached
from embr_engine.networks.dino import PATCH
from embr_engine.networks.loading import as_batch, fingerprint, load_network, short_floats

TAPS = (7 / 12, 9 / 12, 11 / 12)  # as shares of the depth; the last layer places joints no better


def encode(pictures: Sequence[np.ndarray], name: str) -> np.ndarray:
    """N × rows × columns × channels float16, for pictures of one size in whole patches."""
    import torch

    network = load_network(name, "DINOv2")
    layers, shape = network.encoder.layer, pictures[0].shape[:2]
    depths = [round(share * len(layers)) for share in TAPS]
    rows, columns = shape[0] // PATCH, shape[1] // PATCH
    with torch.inference_mode(), short_floats():
        states = [network.embeddings(torch.cat([as_batch(picture, shape) for picture in pictures]))]
        for layer in layers[: depths[-1]]:
            states.append(layer(states[-1]))
        # The class token, and any registers, come before the patches.
        tapped = torch.stack([states[depth][:, -rows * columns :] for depth in depths], dim=2)
        tapped = torch.nn.functional.layer_norm(tapped, tapped.shape[-1:])
        return tapped.half().reshape(len(pictures), rows, columns, -1).cpu().numpy()


def encode_cached(pictures: Sequence[np.ndarray], name: str) -> np.ndarray:
    key = cache_key("pose", TAPS, fingerprint(name), *pictures)
    return cached(key, lambda: {"patches": encode(pictures, name)})["patches"]
