"""What every learner takes and gives. Learners know nothing of folders or documents."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from embr_engine.base.progress import Checkpoint, Progress, no_progress
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.cues import DeepCues
from embr_engine.project.objects import StoredCard

DEFAULT_LIKENESS = 0.5  # from which a search for the rest proposes an object
NO_EXAMPLE = "Label one or two objects first, and the rest can be found."

Photo = Callable[[], np.ndarray]
"""Reads H×W×3 uint8 when it is needed, so that many photos are never in memory at once."""


@dataclass(frozen=True)
class Known:
    """An object that a person vouches for."""

    label: str
    mask: PixelMask  # a filled box or a disc, where ``is_outline`` is false
    is_outline: bool = True


@dataclass(frozen=True, eq=False)
class Example:
    photo: Photo
    objects: Sequence[Known]
    is_complete: bool = True  # all that is not marked is background
    rejected: Sequence[PixelMask] = ()  # proposals that a person dropped
    ignored: PixelMask | None = None  # crowds, and pixels that nobody judged


@dataclass(frozen=True)
class Found:
    label: str
    mask: PixelMask
    score: float  # the chance that it is such an object
    risk: float  # 1 − its expected IoU, which is 0 if it is not there
    cards: tuple[StoredCard, ...] = ()  # the pick first


@dataclass(frozen=True)
class Findings:
    objects: Sequence[Found]  # no pixel is in two
    risk: float  # 1 − the photo's expected F1, missed objects included
    doubtful: Sequence[Found] = ()  # proposals that were left out, the likeliest first


class Detector(Protocol):
    """What was learned. It can be pickled for worker processes, and is stored as plain arrays."""

    def detect(self, image: np.ndarray, checkpoint: Checkpoint = no_progress) -> Findings: ...

    def to_arrays(self) -> dict[str, np.ndarray]: ...


class Learner(Protocol):
    @property
    def name(self) -> str: ...

    def learn(
        self,
        examples: Sequence[Example],
        unlabelled: Sequence[Photo],
        cues: DeepCues | None,
        progress: Progress = no_progress,
        *,
        quick: bool = False,
    ) -> Detector:
        """``quick`` asks for a rough model in a few seconds, to compare learners by."""

    def from_arrays(self, arrays: Mapping[str, np.ndarray], cues: DeepCues | None) -> Detector: ...
