import numpy as np
import pytest

from embr_engine.base.interruption import interruptible
from embr_engine.networks.dino import patch_features
from embr_engine.networks.sam import encode_for_sam


@pytest.mark.parametrize(("encode", "network"), [(patch_features, "dino"), (encode_for_sam, "sam")])
def test_a_real_encoder_stops_in_mid_photo_and_works_afterwards(deep_cues, encode, network):
    image, calls = np.random.default_rng(7).integers(0, 256, (40, 60, 3), np.uint8), []

    def checkpoint():
        calls.append(None)
        if len(calls) == 30:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), interruptible(checkpoint):
        encode(image, getattr(deep_cues, network), 128)
    encode(image, getattr(deep_cues, network), 128)
    assert len(calls) == 30
