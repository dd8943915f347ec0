"""The photo that the window opens on, with strokes already drawn."""

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from embr_engine.project.marks import Mark, Stroke


@dataclass(frozen=True)
class Sample:
    path: Path
    marks: tuple[Mark, ...]
    credit: str


def demo_sample() -> Sample:
    return Sample(
        Path(str(files("embr_resources") / "samples" / "astronaut.jpg")),
        (
            Stroke(ink="object", points=((225, 110), (215, 260), (170, 420)), radius=4),
            Stroke(ink="background", points=((60, 40), (45, 190)), radius=4),
            Stroke(ink="background", points=((350, 40), (440, 220)), radius=4),
        ),
        "Eileen Collins, by NASA. Public domain.",
    )
