"""What has been learned of some classes."""

from dataclasses import dataclass, field

import numpy as np

from embr_engine.networks.cues import DeepCues

MAX_CLASSES = 254  # an indexed PNG also needs the background and VOC's void


@dataclass(frozen=True, eq=False, kw_only=True)
class Scorer:
    classes: tuple[str, ...]  # in a label map, the first is 1
    examples: tuple[int, ...]  # how many objects of each it learned from
    # Classic: a regressor for each class, of a segment's descriptor. Deep: a patch's log-odds of
    # the background and of each class. The last row holds the biases.
    weights: np.ndarray
    threshold: float  # what the first segment must score to be pasted
    rise: float  # and how much more each further one
    ranker_trust: float = 0.0  # classic: how far a proposal's rank weighs on its scores
    centre: np.ndarray = field(default_factory=lambda: np.zeros(0))  # classic: the usual descriptor
    cues: DeepCues | None = None
    backbone_signature: tuple[float, ...] = ()  # of the network that the weights suit
