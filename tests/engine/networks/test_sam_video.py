"""Our memory graphs against transformers' video predictor (see freeze.py)."""

import numpy as np
import pytest
from skimage import data

from embr_engine.networks.sam_decoder import SamDecoder
from embr_engine.networks.sam_encoder import SamEncoder
from embr_engine.networks.sam_memory import Memory, SamMemory
from embr_engine.networks.sam_video import SamVideo
from embr_engine.networks.transformer import resized
from embr_engine.networks.weights import fetch_weights
from tests.engine.networks.variants import expected, panning, sample

CORNER = np.zeros(2)


def test_the_real_memory_gives_the_video_predictors_masks(deep_cues):
    folder, frozen = fetch_weights(deep_cues.sam), expected("sam_video")
    sam = SamVideo(SamEncoder(folder, False), SamDecoder(folder), SamMemory(folder, False))
    frames, mask = panning(resized(data.astronaut(), 256, 256), int(frozen["side"]))
    seen = [sam.memorise_given(sam.encode(frames[0]), mask)]
    for frame, masks, presence in zip(
        frames[1:], frozen["masks"], frozen["presences"], strict=True
    ):
        levels, now = sam.encode(frame), len(seen)
        memories = [(at and now - at, Memory(cells, CORNER)) for at, (cells, _) in enumerate(seen)]
        pointers = [(now - at, pointer) for at, (_, pointer) in enumerate(seen)]
        found = sam.predict(levels, CORNER, memories, pointers)
        # The predictor rounds its memories to 16 bits.
        assert sample(found.masks[found.best]) == pytest.approx(masks, abs=0.05)
        assert found.presence == pytest.approx(presence, abs=0.02)
        seen.append((sam.memorise(levels, found.masks[found.best]), found.pointers[found.best]))
