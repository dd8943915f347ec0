"""A photo's stored labelling by segment pasting."""

from typing import ClassVar, Literal

from embr_engine.base.record import Record
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.objects import SolvedObject


class StoredSegment(Record):
    label: str
    mask: PixelMask
    score: float | None = None  # the model's, for this class


class SceneObject(SolvedObject):
    """Solved as one, though it stands for an object for each of its segments."""

    label: ClassVar[str] = "scene"
    colour: ClassVar[str] = "#808080"
    hidden: ClassVar[bool] = False

    kind: Literal["scene"] = "scene"
    pinned: tuple[StoredSegment, ...] = ()  # by the user, from back to front
    removed: tuple[StoredSegment, ...] = ()  # these pixels are not of that class
    pasted: tuple[StoredSegment, ...] = ()  # the answer: the rest, which lies behind the pinned
