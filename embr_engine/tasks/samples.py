"""The photos that the window opens on, with strokes or boxes already drawn."""

from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path

from embr_engine.project.marks import Mark, Stroke

SAMPLE_CLICK = 175, 410  # on the astronaut's patch


@dataclass(frozen=True)
class Sample:
    path: Path
    marks: tuple[Mark, ...]
    credit: str
    boxes: tuple[tuple[int, int, int, int], ...] = ()  # one around each person


def mask_sample() -> Sample:
    """With classic cues and these strokes, the MAP leaves the head out and EMBR keeps it."""
    return Sample(
        Path(str(files("embr_resources") / "samples" / "astronaut.jpg")),
        (
            Stroke(ink="object", points=((232, 251), (243, 309), (173, 433)), radius=4),
            Stroke(ink="background", points=((86, 32), (23, 194), (10, 300), (8, 435)), radius=4),
            Stroke(ink="background", points=((349, 58), (428, 206)), radius=4),
        ),
        "Eileen Collins, by NASA. Public domain.",
    )


def click_sample() -> Sample:
    """One click, which may mean the patch, the suit or the person."""
    return replace(mask_sample(), marks=(Stroke(ink="object", points=(SAMPLE_CLICK,), radius=4),))


def scene_sample() -> Sample:
    return replace(mask_sample(), marks=())


def pose_sample() -> Sample:
    return Sample(
        Path(str(files("embr_resources") / "samples" / "firefighters.jpg")),
        (),
        "Firefighters, from Tux Paint’s stamps (Albert Cahalan). GPL 2 or later.",
        ((375, 40, 595, 460), (55, 56, 315, 460)),
    )
