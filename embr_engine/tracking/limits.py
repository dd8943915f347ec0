"""The usual smoothness, and how large a track may be. Quick to import."""

from embr_engine.base.errors import EmbrError
from embr_engine.imaging.video import MOST_FRAMES

USUAL_SMOOTHNESS = 2.0
SMOOTHNESS_RANGE = (0.1, 20.0)  # from where it begins to matter to where more changes little
MOST_SMOOTHNESS = 1000.0
# Each frame keeps M² distances.
MOST_CANDIDATES, MOST_POSES = 200, 500_000


def check_smoothness(smoothness: float) -> None:
    if not 0 <= smoothness <= MOST_SMOOTHNESS:
        raise EmbrError(f"smoothness must be from 0 to {MOST_SMOOTHNESS:,.0f}, not {smoothness}.")


def check_length(frames: int, candidates: int) -> None:
    if frames > MOST_FRAMES:
        raise EmbrError(
            f"{frames:,} frames are past a track’s limit of {MOST_FRAMES:,}. "
            "Split them into shorter sequences."
        )
    if candidates > (most := min(MOST_CANDIDATES, MOST_POSES // frames)):
        raise EmbrError(
            f"{candidates} candidates a frame are past the limit of {most} for a track this long."
        )
