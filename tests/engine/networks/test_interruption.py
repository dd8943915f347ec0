import sys
import threading

import numpy as np
import pytest

from embr_engine.networks.dino import patch_features
from embr_engine.networks.interruption import interruptible, pausing_imports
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


def test_only_this_threads_new_imports_pause(tmp_path, monkeypatch):
    names, pauses = ["own_thread", "other_thread", "afterwards"], []
    monkeypatch.syspath_prepend(tmp_path)
    for name in names:
        (tmp_path / f"{name}.py").touch()
    with pausing_imports(lambda: pauses.append(None)):
        __import__(names[0])
        (other := threading.Thread(target=__import__, args=[names[1]])).start()
        other.join()
    __import__(names[2])
    assert len(pauses) == 1 and all(sys.modules.pop(name) for name in names)
