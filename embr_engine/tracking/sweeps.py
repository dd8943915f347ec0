"""Bringing mask tracks up to date: following on from their open ends, as far as that matters."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Self

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.tracking.mask_following import MaskFollower
from embr_engine.tracking.mask_frame import MaskCandidates
from embr_engine.tracking.mask_track import MaskTrack, OpenEnd, TrackStep

AGREEMENT = 0.95  # the IoU at which a new mask says nothing new
SETTLED_FRAMES = 2  # in a row that gain nothing, after which a correction stops
SLIVER = 0.25  # a keyframe with less than this share of a frame's mask says little about it

Steps = dict[int, TrackStep]


class Sweeps:
    """An iterator: each ``next`` follows one frame further, and gives a step for some tracks.

    It works on copies, so it may run on another thread while the caller applies the steps to its
    own tracks. After a change of keyframes, make a new one.
    """

    def __init__(
        self,
        follower: MaskFollower,
        tracks: Mapping[int, MaskTrack],
        names: Sequence[str],
        read: Callable[[str], np.ndarray],
        near: str | None = None,
    ) -> None:
        """The open ends nearest to the frame ``near`` come first."""
        self.failures: dict[str, str] = {}  # frames that could not be read are passed over
        self._idle, self._read, self._names = follower, read, list(names)
        self._tracks = {number: track.copy() for number, track in tracks.items()}
        self._places = {name: place for place, name in enumerate(names)}
        self._steps = self._run(self._places.get(near or "", 0))

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Steps:
        steps = next(self._steps)
        for number, step in steps.items():
            self._tracks[number].apply(step)
        return steps

    def _run(self, near: int) -> Iterator[Steps]:
        places = self._places
        while ends := [e for t in self._tracks.values() for e in t.open_ends if e.name in places]:
            yield from self._sweep(min(ends, key=lambda e: (abs(places[e.name] - near), *e[::-1])))

    def _sweep(self, end: OpenEnd) -> Iterator[Steps]:
        """Objects join where they have an open end, so that they share the frames' encodings."""
        follower, idle = self._idle, dict[int, int]()
        while here := [n for n, track in self._tracks.items() if end in track.open_ends]:
            name, image = self._after(end, here)
            going = [n for n in here if name and name not in self._tracks[n].keyframes]
            follower = self._joined(follower.keeping(going), going, end)
            steps = {number: TrackStep(end) for number in here}
            if image is not None and follower.targets:
                found, follower = follower.step(image, end.backwards)
                for number, frame in found.items():
                    frame, helps = _merged(
                        frame,
                        self._tracks[number].frames.get(name),
                        self._key_area(number, name, end, frame.distance),
                    )
                    idle[number] = 0 if helps else idle.get(number, 0) + 1
                    goes_on = idle[number] < SETTLED_FRAMES or self._is_new_after(number, name, end)
                    steps[number] = TrackStep(end, name, frame, goes_on)
            yield steps
            follower = follower.keeping([n for n, step in steps.items() if step.goes_on])
            end = OpenEnd(name, end.backwards)

    def _onward(self, name: str, backwards: bool) -> Iterator[str]:
        place = self._places[name]
        places = range(place - 1, -1, -1) if backwards else range(place + 1, len(self._names))
        return (self._names[at] for at in places if self._names[at] not in self.failures)

    def _key_area(self, number: int, name: str, end: OpenEnd, distance: int) -> int:
        """Of the keyframe that lies that far behind, or else 0."""
        behind = next(islice(self._onward(name, not end.backwards), distance - 1, None), "")
        return self._tracks[number].keyframes.get(behind, PixelMask()).area

    def _is_new_after(self, number: int, name: str, end: OpenEnd) -> bool:
        coming = next(self._onward(name, end.backwards), None)
        return coming is not None and coming not in self._tracks[number].frames

    def _after(self, end: OpenEnd, numbers: list[int]) -> tuple[str, np.ndarray | None]:
        """The next frame that can be read. It is not read if all these have a keyframe there."""
        for name in self._onward(*end):
            if all(name in self._tracks[number].keyframes for number in numbers):
                return name, None
            if (image := self._image(name)) is not None:
                return name, image
        return "", None

    def _image(self, name: str) -> np.ndarray | None:
        try:
            return self._read(name)
        except EmbrError as error:
            self.failures[name] = str(error)
            return None

    def _joined(self, follower: MaskFollower, numbers: list[int], end: OpenEnd) -> MaskFollower:
        """An object that joins is shown the keyframe ahead, the one behind, and its last mask."""
        joining = [n for n in numbers if n not in follower.targets]
        lessons: dict[tuple[int, str, bool], dict[int, PixelMask]] = {}
        for number in joining:
            for turn, (name, mask, is_keyframe) in enumerate(self._history(number, end)):
                if name:
                    lessons.setdefault((turn, name, is_keyframe), {})[number] = mask
        boxes = {number for number in joining if self._tracks[number].subject.is_box}
        for (_, name, is_keyframe), masks in sorted(lessons.items()):
            if (image := self._image(name)) is not None:
                follower = follower.shown(image, masks, is_keyframe, boxes if is_keyframe else ())
        if joining and (image := self._image(end.name)) is not None:
            standing = {number: self._standing(number, end.name) for number in joining}
            follower = follower.standing(image, standing)
        return follower

    def _history(self, number: int, end: OpenEnd) -> list[tuple[str, PixelMask, bool]]:
        track = self._tracks[number]
        drawn = {name: mask for name, mask in track.keyframes.items() if not mask.is_empty}
        behind = [end.name, *self._onward(end.name, not end.backwards)]
        keys = [
            next((n for n in names if n in drawn), "") for names in (self._onward(*end), behind)
        ]
        history = [(name, drawn.get(name, PixelMask()), True) for name in keys]
        for name in behind:
            if not self._standing(number, name)[0]:
                continue
            if name not in drawn:
                history.append((name, track.frames[name].mask(0), False))
            break
        return history

    def _standing(self, number: int, name: str) -> tuple[bool, int]:
        """Whether the object is on that frame, and how far that is from its keyframe."""
        track = self._tracks[number]
        if name in track.keyframes:
            return not track.keyframes[name].is_empty, 0
        frame = track.frames.get(name, MaskCandidates())
        return frame.pick == 0, frame.distance


def _merged(
    new: MaskCandidates, old: MaskCandidates | None, key_area: int
) -> tuple[MaskCandidates, bool]:
    """And whether the new ones helped. The nearer keyframe, or else the lower risk, leads."""
    if old is None:
        return new, True
    is_vague = 0 < key_area < SLIVER * new.mask(new.pick).area
    if (new.distance > old.distance or is_vague) and new.risk(new.pick) >= old.risk(old.pick):
        return old.with_rival(new), False
    return new.with_rival(old), new.mask(new.pick).iou(old.mask(old.pick)) < AGREEMENT
