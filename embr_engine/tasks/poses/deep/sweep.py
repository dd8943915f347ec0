"""Where people may be. The head attends to the most striking person in view and ignores the rest,
so it is shown each window of a look's patches on its own, which costs little beside the backbone.
"""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np
from PIL import Image
from scipy.special import log_softmax

from embr_engine.networks.dino import check_backbone
from embr_engine.networks.dino_encoder import PATCH
from embr_engine.tasks.poses.deep.backbone import encode_cached
from embr_engine.tasks.poses.deep.framing import Crop
from embr_engine.tasks.poses.deep.head import apply_head
from embr_engine.tasks.poses.deep.levels import LONGEST_WIDE, DeepLevel, wide_frame
from embr_engine.tasks.poses.model import DeepModel
from embr_engine.tasks.poses.prepared import PreparedPerson

_WINDOW = 8, 12  # patches across and down
_NOTHING_IN_VIEW = -6.8  # the mean of each part's best log odds


def sweep(
    photo: Image.Image, model: DeepModel, region: np.ndarray, longest: int = LONGEST_WIDE
) -> Iterator[PreparedPerson]:
    """The region as a whole and each window of it that may show a person, at the size that fits."""
    check_backbone(model.cues.dino, model.backbone_signature, "pose")
    frame = wide_frame(photo, region, longest)
    patches = encode_cached([frame.render(photo)], model.cues.dino)
    whole = range(frame.patches[0]), range(frame.patches[1])
    for across, down in dict.fromkeys([whole, *product(*map(_spans, frame.patches, _WINDOW))]):
        view = patches[:, down.start : down.stop, across.start : across.stop]
        (odds,), (logits,) = apply_head(model.head, view)
        if odds.max(axis=(1, 2)).mean() > _NOTHING_IN_VIEW:
            shift = frame.shift - PATCH * np.array([across.start, down.start])
            window = Crop(frame.linear, shift, (len(across), len(down)))
            yield DeepLevel(model, window, odds, log_softmax(logits, axis=2)).at_best_size()


def _spans(count: int, length: int) -> list[range]:
    """Each covers half of the next, or more."""
    if count <= length + 1:
        return [range(count)]
    starts = np.linspace(0, count - length, math.ceil(2 * (count - length) / length) + 1)
    return [range(start, start + length) for start in starts.round().astype(int)]
