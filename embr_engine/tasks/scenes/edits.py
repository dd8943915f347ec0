"""What a person has said of a scene. Masks, and not proposals, so that it outlives a model."""

from dataclasses import dataclass

from embr_engine.imaging.pixel_mask import PixelMask


@dataclass(frozen=True)
class Segment:
    label: str  # any class, also one that the scorer does not know
    mask: PixelMask  # at the photo's size


@dataclass(frozen=True)
class Edits:
    """Hard constraints. Where they clash, a pinned segment wins, and a later one an earlier."""

    pinned: tuple[Segment, ...] = ()  # these pixels have this class
    removed: tuple[Segment, ...] = ()  # these do not, and the same shape is no other class either


NO_EDITS = Edits()
