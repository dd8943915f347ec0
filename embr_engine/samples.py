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
    """The strokes are chosen so that the MAP leaves the head out and EMBR's pick keeps it."""
    return Sample(
        Path(str(files("embr_resources") / "samples" / "astronaut.jpg")),
        (
            Stroke(ink="object", points=((226, 242), (206, 284), (177, 419)), radius=4),
            Stroke(ink="background", points=((88, 30), (35, 162)), radius=4),
            Stroke(ink="background", points=((337, 37), (432, 215)), radius=4),
        ),
        "Eileen Collins, by NASA. Public domain.",
    )
