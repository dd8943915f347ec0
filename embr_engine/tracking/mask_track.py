"""One object's masks through a sequence: its keyframes, its candidates, and what is left to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field

from embr_engine.base.record import Colour, Record
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.tracking.defaults import DEFAULT_SMOOTHNESS, MAX_SMOOTHNESS
from embr_engine.tracking.mask_frame import (
    MaskCandidates,
    MaskLink,
    MaskPlacing,
    choose_masks,
    without_overlaps,
)

SAME_MASK = 0.98  # IoU


class TrackedObject(Record):
    """What a track follows, and how."""

    label: str
    colour: Colour
    is_box: bool = False  # its keyframes are filled boxes, and its masks are shown as boxes
    smoothness: float = Field(default=DEFAULT_SMOOTHNESS, ge=0, le=MAX_SMOOTHNESS)


class OpenEnd(NamedTuple):
    """Following has yet to go on from this frame, in this direction."""

    name: str
    backwards: bool


class TrackStep(NamedTuple):
    """What following one frame further brought for one track."""

    closed: OpenEnd
    name: str = ""
    frame: MaskCandidates | None = None  # None if there was nowhere to go
    goes_on: bool = False


@dataclass(eq=False)
class MaskTrack:
    """Frames are known by their names. No pixels are kept, so solving again is quick."""

    subject: TrackedObject
    keyframes: dict[str, PixelMask] = field(default_factory=dict)  # empty: it is not there
    frames: dict[str, MaskCandidates] = field(default_factory=dict)
    open_ends: set[OpenEnd] = field(default_factory=set)
    placings: dict[str, MaskPlacing] = field(default_factory=dict)  # as last solved
    _links: dict[str, tuple[object, MaskCandidates, MaskLink]] = field(default_factory=dict)

    def copy(self) -> Self:
        """For another thread."""
        parts = self.keyframes, self.frames, self.open_ends, self.placings
        return type(self)(self.subject, *(part.copy() for part in parts))  # type: ignore[arg-type]

    def set_keyframe(self, name: str, mask: PixelMask) -> bool:
        """Returns whether that is news. If it only confirms the path, nothing is left to follow."""
        if self.keyframes.get(name) == mask:
            return False
        self.keyframes[name] = mask
        shown = self.placings[name].mask if name in self.placings else None
        if (
            shown is None
            or mask.iou(filled_box(shown) if self.subject.is_box else shown) < SAME_MASK
        ):
            self.open_ends |= {OpenEnd(name, False), OpenEnd(name, True)}
        return True

    def release(self, name: str, names: Sequence[str]) -> bool:
        """Give a keyframe back to the track, which follows into it from either side."""
        if self.keyframes.pop(name, None) is None:
            return False
        self.open_ends -= {OpenEnd(name, False), OpenEnd(name, True)}
        place = names.index(name)
        for backwards, onward in ((False, names[place + 1 :]), (True, names[:place][::-1])):
            # What was followed from it now counts as far from any keyframe.
            for distance, other in enumerate(onward, 1):
                frame = None if other in self.keyframes else self.frames.get(other)
                if frame is None or frame.distance != distance:
                    break
                self.frames[other] = frame.model_copy(update={"distance": len(names)})
            else:
                other = name
            if other in self.frames or other in self.keyframes:
                self.open_ends.add(OpenEnd(other, not backwards))
        return True

    def apply(self, step: TrackStep) -> None:
        self.open_ends.discard(step.closed)
        if step.frame is not None:
            self.frames[step.name] = step.frame
        if step.goes_on:
            self.open_ends.add(OpenEnd(step.name, step.closed.backwards))

    def solve(self, names: Sequence[str]) -> dict[str, MaskPlacing]:
        """``names`` are the sequence's, in order. A placing that stays is the very same object."""
        earlier, self.placings = self.placings, {}
        for is_known, run in groupby(names, lambda n: n in self.keyframes or n in self.frames):
            if not is_known:
                continue
            known = {name: self._link(name) for name in run}
            choices = choose_masks([link for _, link in known.values()], self.subject.smoothness)
            for (name, (frame, _)), choice in zip(known.items(), choices, strict=True):
                old = earlier.get(name)
                if not (old and old.frame is frame and old.choice == choice):
                    old = MaskPlacing.of(frame, choice, name in self.keyframes)
                self.placings[name] = old
        return self.placings

    def _link(self, name: str) -> tuple[MaskCandidates, MaskLink]:
        source = self.keyframes.get(name) or self.frames[name]
        if name not in self._links or self._links[name][0] is not source:
            frame = MaskCandidates.given(source) if isinstance(source, PixelMask) else source
            self._links[name] = source, frame, MaskLink.of(frame, name in self.keyframes)
        return self._links[name][1:]


def placings_on(
    name: str, tracks: Mapping[int, MaskTrack], keyframes: Mapping[int, PixelMask] | None = None
) -> dict[int, MaskPlacing]:
    """What the solved tracks have on one frame, with no pixel in two masks. Boxes may overlap.

    ``keyframes`` count in place of what their tracks have there.
    """
    found = {n: track.placings[name] for n, track in tracks.items() if name in track.placings}
    for number, mask in (keyframes or {}).items():
        found[number] = MaskPlacing(MaskCandidates.given(mask), 0, mask, is_keyframe=True)
    return found | without_overlaps({n: found[n] for n in found if not tracks[n].subject.is_box})


def filled_box(mask: PixelMask) -> PixelMask:
    return PixelMask.from_array(np.ones((mask.height, mask.width), bool), mask.left, mask.top)
