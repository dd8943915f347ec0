"""Tracking's steering and smoothness, and how large a track may be. Quick to import."""

from embr_engine.base.errors import EmbrError
from embr_engine.decision.steering import Steering
from embr_engine.imaging.video import MAX_FRAMES
from embr_engine.tasks.poses.defaults import default_steering

DEFAULT_SMOOTHNESS = 2.0
SMOOTHNESS_RANGE = (0.1, 20.0)  # from where it begins to matter to where more changes little
MAX_SMOOTHNESS = 1000.0
# Each frame keeps M² distances.
MAX_CANDIDATES, MAX_POSES = 200, 500_000


def check_smoothness(smoothness: float) -> None:
    if not 0 <= smoothness <= MAX_SMOOTHNESS:
        raise EmbrError(f"smoothness must be from 0 to {MAX_SMOOTHNESS:,.0f}, not {smoothness}.")


def check_length(frames: int, candidates: int) -> None:
    if frames > MAX_FRAMES:
        raise EmbrError(
            f"{frames:,} frames are past a track’s limit of {MAX_FRAMES:,}. "
            "Split them into shorter sequences."
        )
    if candidates > (most := min(MAX_CANDIDATES, MAX_POSES // max(frames, 1))):
        raise EmbrError(
            f"{candidates} candidates a frame are past the limit of {most} for a track this long."
        )


def frame_steering(generator: str | None = None, deep: bool = False) -> Steering:
    return default_steering(generator or "divmbest", deep)
