"""Following several people or animals at once, so that each keeps their identity.

With deep cues the mask tracker says where each is, and a pose must lie on its own mask. Without,
each follower goes by its person's speed and colours, and leaves the others' poses alone.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.skeleton import Box
from embr_engine.networks.sam_video import SamVideo
from embr_engine.tasks.poses.presence import DOUBTFUL
from embr_engine.tracking.following import Find, Follower, share_on
from embr_engine.tracking.frame import FrameCandidates
from embr_engine.tracking.mask_following import MaskFollower
from embr_engine.tracking.mask_frame import MaskCandidates
from embr_engine.tracking.motion import Motion
from embr_engine.tracking.views import encode_windows, window_around

Found = dict[int, tuple[FrameCandidates, Motion | None]]

CELLS = 640  # a rough mask says whose a pose is


class Outlining(Protocol):
    """A MaskFollower, or what steps like one."""

    def step(
        self, image: np.ndarray, backwards: bool
    ) -> tuple[dict[int, MaskCandidates], Self]: ...


@dataclass(frozen=True, eq=False)
class People:
    """Stands at one frame. Each is known by the number of their track."""

    followers: Mapping[int, Follower]
    sam: SamVideo | None = None
    masks: Outlining | None = None  # from the frame on which the first of them is seen

    @classmethod
    def boxed(
        cls, image: np.ndarray, find: Find, boxes: Mapping[int, Box | None], sam: SamVideo | None
    ) -> tuple[Found, Self]:
        """At the first frame. A box has a person, whatever the model sees there."""
        found: Found = {}
        followers = {}
        for number, box in boxes.items():
            frame = find(image, box)
            found[number] = (frame.forced() if box else frame), None
            # Where clearly nobody is, the colours are nobody's either.
            is_plausible = frame.presence >= DOUBTFUL
            followers[number] = Follower.at(image, found[number][0] if is_plausible else frame)
        return found, cls.of(followers, sam)

    @classmethod
    def of(cls, followers: Mapping[int, Follower], sam: SamVideo | None) -> Self:
        """Each stands at a frame that shows their person: an earlier one if they are waiting."""
        known = {number: each for number, each in followers.items() if each.place}
        if sam is None or not known:
            return cls(followers, sam)
        masks, in_order = (
            MaskFollower(sam, cells=CELLS),
            sorted(known, key=lambda n: not known[n].is_waiting),
        )
        images = {id(known[number].image): known[number].image for number in in_order}
        for image in images.values():
            there = {number: each for number, each in known.items() if each.image is image}
            masks = masks.shown(image, _masks_of(there, image, sam))
        standing = {number: (not each.is_waiting, 0) for number, each in known.items()}
        return cls(followers, sam, masks.standing(image, standing))

    def step(self, image: np.ndarray, find: Find, backwards: bool = False) -> tuple[Found, Self]:
        outlined, masks = self.masks.step(image, backwards) if self.masks else ({}, None)
        steps = {}
        for number, follower in self.followers.items():
            if frame := outlined.get(number):
                steps[number] = follower.step_within(image, find, frame.mask(frame.pick), backwards)
            else:
                others = [each for each in self.followers.values() if each is not follower]
                steps[number] = follower.step(image, find, backwards, others)
        found = {number: (step.frame, step.motion) for number, step in steps.items()}
        followers = {number: step.follower for number, step in steps.items()}
        if masks is None:
            return found, self.of(followers, self.sam)
        return found, replace(self, followers=followers, masks=masks)


def _masks_of(
    followers: Mapping[int, Follower], image: np.ndarray, sam: SamVideo
) -> dict[int, PixelMask]:
    """Of the network's masks in each one's box, the one on which their pose lies."""
    boxes = {number: np.reshape(each.place or (), (2, 2)) for number, each in followers.items()}
    windows, masks = {n: window_around(box, image.shape) for n, box in boxes.items()}, {}
    for number, view in encode_windows(sam, image, windows, len(boxes), CELLS):
        found = sam.in_box(view.levels, view.share_at(boxes[number]))
        options = list(map(view.mask_of, found.masks))
        fits = found.qualities * [_fit(mask, followers[number].pose) for mask in options]
        if fits.max() > 0:
            masks[number] = options[fits.argmax()]
    return masks


def _fit(mask: PixelMask, pose: np.ndarray) -> float:
    return 0 if mask.is_empty else float(share_on(mask, pose[None])[0])
