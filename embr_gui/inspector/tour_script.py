"""What the guided tour shows and says."""

from dataclasses import dataclass, field
from typing import Any

DEFAULT = None  # as a waypoint: where the slider stands by default


@dataclass(frozen=True)
class TourStep:
    kind: str  # of the mode, whose sample it is on
    page: str  # of the inspector
    line: str
    slider: str = ""
    waypoints: tuple[float | None, ...] = ()  # as shares of the slider's length
    settings: dict[str, Any] = field(default_factory=dict)  # that differ from the defaults
    rival: str = ""  # the generator to compare


STOPS = (
    TourStep(
        "mask",
        "Search",
        "From a few strokes, the model finds its single best mask: the MAP. It may well be wrong.",
        settings={"candidates": 1},
    ),
    TourStep(
        "mask",
        "Search",
        "M asks for more candidates. EMBR picks the one that is nearest to all the others.",
        "candidates",
        (0, DEFAULT),
    ),
    TourStep(
        "mask",
        "Search",
        "λ pushes each candidate away from the earlier ones: near copies when low, wild when high.",
        "diversity",
        (0.05, 0.95, DEFAULT),
    ),
    TourStep(
        "mask",
        "Decision",
        "T spreads the weight. At 0 the best score has it all; at ∞ all have an equal say.",
        "temperature",
        (0, 1, DEFAULT),
    ),
    TourStep(
        "mask",
        "Decision",
        "α caps each loss (grey in the matrix), so that far-off candidates cannot drag the pick.",
        "alpha",
        (1, 0.3, DEFAULT),
    ),
    TourStep(
        "mask",
        "Generators",
        "Why not the next-best answers? Exact M-best (right) changes only specks of the MAP.",
        rival="mbest",
    ),
    TourStep(
        "pose",
        "Decision",
        "The same four sliders serve poses. As λ rises, the limbs try other places.",
        "diversity",
        (0.1, 0.9, DEFAULT),
    ),
    TourStep(
        "scene",
        "Decision",
        "And whole scenes: all that EMBR needs is candidates, their scores and a loss.",
        "diversity",
        (0.1, 0.9, DEFAULT),
    ),
)
