"""SAM 2.1-tiny's own video predictor, at 1,024 px under torch. It needs torch and transformers."""

import time
from functools import cache
from typing import Any

import numpy as np

from benchmarks.accuracy.video_clips import STRIDE, Clip, clip_names, hard_cases, plain
from embr_engine.base.cache import Arrays, cache_key, cached
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.transformer import resized, standardised
from embr_engine.networks.weights import fetch_weights

SIDE = 1024
FRAMES = 7


def peer_cases() -> tuple[list[Clip], list[Clip]]:
    """A small sample of the held-out clips, since the peer takes many seconds a frame."""
    return [plain(name, FRAMES, STRIDE) for name in clip_names(True)[::2][:6]], hard_cases(True)[:4]


def peer_masks(clip: Clip) -> list[np.ndarray]:
    """Of a clip with one object. Cached on disk."""
    key = cache_key("video peer, float32", clip.truths[0], *clip.images)
    return list(cached(key, lambda: run_peer(clip))["masks"])


def run_peer(clip: Clip) -> Arrays:
    """``masks``, and for each frame its ``seconds``.

    It runs as it comes, in float32: without a processor that has it, bfloat16 takes hours.
    """
    import torch
    from transformers import Sam2VideoInferenceSession

    model, (height, width) = _model(), clip.truths[0].shape
    frames = np.array([standardised(resized(image, SIDE, SIDE)) for image in clip.images])
    session = Sam2VideoInferenceSession(torch.tensor(frames), height, width, dtype=torch.float32)
    first = torch.tensor(clip.truths[0]).float()[None, None]
    first = torch.nn.functional.interpolate(first, (SIDE, SIDE), mode="bilinear", antialias=True)
    session.add_mask_inputs(session.obj_id_to_idx(1), 0, (first >= 0.5).float())
    session.obj_with_new_inputs = [1]
    masks, times = [], [time.perf_counter()]
    for output in model.propagate_in_video_iterator(session, start_frame_idx=0):
        found = torch.nn.functional.interpolate(output.pred_masks, (height, width), mode="bilinear")
        masks.append((found[0, 0] > 0).numpy().astype(np.uint8))
        times.append(time.perf_counter())
    return {"masks": np.array(masks), "seconds": np.diff(times)}


@cache
def _model() -> Any:
    from transformers import Sam2VideoModel

    return Sam2VideoModel.from_pretrained(fetch_weights(DeepCues.sam)).eval()
