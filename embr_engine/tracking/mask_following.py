"""Going from frame to frame with several objects' masks, by SAM 2's memory.

Each object is looked for near its last place, and failing that in the whole frame. After a cut or
an absence it must also look as it did. Doubtful frames stay out of the memory.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import combinations
from typing import Self

import numpy as np

from embr_engine.base.cache import Arrays
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.sam_memory import CELL, Memory
from embr_engine.networks.sam_video import Prediction, SamVideo
from embr_engine.tracking.appearance import is_cut, scene_of
from embr_engine.tracking.edges import snapped
from embr_engine.tracking.mask_frame import SURE, MaskCandidates, minus
from embr_engine.tracking.sighting import Chart, Sighting, look_of
from embr_engine.tracking.target import Impression, Target
from embr_engine.tracking.views import (
    DEFAULT_CELLS,
    Corners,
    View,
    corners_of,
    encode_windows,
    whole_frame,
    window_around,
)

# Log-odds of presence: to need no further search, to be worth a closer look, and to be a card.
FOUND, WORTH_A_LOOK, WORTH_A_CARD = 1.0, -6.0, -4.0
MIN_QUALITY, MIN_REMEMBERED_QUALITY = 0.1, 0.5
FRAMES_AWAITED = 10  # a lost object is also looked for where it was, for this long
MAYBE_MISSED = 0.2  # the risk where it vanishes within a shot, or only its looks speak against it
DUPLICATE = 0.6  # the IoU at which two masks are of one object

# Log-odds that a mask is of the object, from its likeness in colour and in features.
IDENTITY_WEIGHTS, IDENTITY_BIAS = np.array([10.0, 20.0]), -19.0
CONTINUITY = 3.0  # what having been there on the frame before adds
# The network's own log-odds reach about this on a stranger. What they add beyond it is limited.
STRANGER, MAX_VOUCHING = 3.0, 2.0


@dataclass(frozen=True, eq=False)
class MaskFollower:
    """Stands at one frame. Objects are known by their tracks' numbers."""

    sam: SamVideo
    targets: Mapping[int, Target] = field(default_factory=dict)
    scene: np.ndarray | None = None
    shape: tuple[int, ...] = ()
    cells: int = DEFAULT_CELLS  # fewer are quicker, and give rougher outlines

    def shown(
        self,
        image: np.ndarray,
        masks: Mapping[int, PixelMask],
        is_keyframe: bool = True,
        boxes: Collection[int] = (),
    ) -> Self:
        """At a frame on which these objects' masks are known. Of ``boxes``, only the extent is."""
        masks = _apart({n: mask for n, mask in masks.items() if mask.fits(image.shape[:2])}, boxes)
        targets = dict(self.targets)
        windows = {n: window_around(corners_of(mask), image.shape) for n, mask in masks.items()}
        for number, view in encode_windows(
            self.sam, image, windows, len(targets | masks), self.cells
        ):
            mask = self._within(view, masks[number]) if number in boxes else masks[number]
            cover = view.sample(mask, image.shape, CELL)
            cells, pointer = self.sam.memorise_given(view.levels, cover >= cover.max() / 2)
            corners, earlier = corners_of(mask), targets.get(number)
            memory = Memory(cells, _origin(view, corners))
            seen = Impression(memory, pointer, look_of(image, view, mask))
            if is_keyframe or earlier is None:
                chart = Chart.of(image, view, mask)
                targets[number] = Target.at_keyframe(seen, chart, corners, earlier)
            else:
                targets[number] = earlier.remembering(seen).moved_to(corners, False)
        return replace(self, targets=targets, scene=scene_of(image), shape=image.shape)

    def standing(self, image: np.ndarray, objects: Mapping[int, tuple[bool, int]]) -> Self:
        """At a frame, given whether each object is on it and how far it is from their keyframes."""
        targets = dict(self.targets)
        for number in objects.keys() & targets.keys():
            is_there, distance = objects[number]
            targets[number] = replace(targets[number], missing=int(not is_there), distance=distance)
        return replace(self, targets=targets, scene=scene_of(image), shape=image.shape)

    def keeping(self, numbers: Collection[int]) -> Self:
        return replace(self, targets={n: each for n, each in self.targets.items() if n in numbers})

    def step(
        self, image: np.ndarray, backwards: bool = False
    ) -> tuple[dict[int, MaskCandidates], Self]:
        """Each object's candidates on the next frame, and the follower that stands there."""
        scene = scene_of(image)
        is_new_shot = self.scene is None or image.shape != self.shape or is_cut(self.scene, scene)
        sightings = self._without_duplicates(self.search(image, is_new_shot))
        taken = _contested(sightings)
        frames, targets = {}, {}
        for number, target in self.targets.items():
            seen = sightings[number]
            is_offered = seen.presence > WORTH_A_CARD
            found = seen.candidates(target.charts, taken[number]) if is_offered else ()
            is_odd = not (target.missing or is_new_shot) or seen.prediction.presence > FOUND
            frames[number] = MaskCandidates(
                candidates=found,
                presence=round(min(max(seen.presence, -SURE), SURE), 3) if found else -SURE,
                distance=target.distance + 1,
                cut_before=is_new_shot and not backwards,
                cut_after=is_new_shot and backwards,
                missed=MAYBE_MISSED * is_odd,
            )
            if frames[number].pick == 0:
                target = self._updated(target, seen, is_new_shot)
            else:
                target = replace(target, missing=target.missing + 1)
            targets[number] = replace(target, distance=target.distance + 1)
        return frames, replace(self, targets=targets, scene=scene, shape=image.shape)

    def to_arrays(self) -> Arrays:
        arrays = {"scene": np.asarray(self.scene), "shape": np.array(self.shape)}
        for number, target in self.targets.items():
            arrays |= {f"{number}/{name}": each for name, each in target.to_arrays().items()}
        return arrays | {"numbers": np.array(list(self.targets))}

    def restored(self, arrays: Arrays) -> Self:
        targets = {
            number: Target.from_arrays(
                {name.removeprefix(f"{number}/"): each for name, each in arrays.items()}
            )
            for number in arrays["numbers"].tolist()
        }
        return replace(
            self, targets=targets, scene=arrays["scene"], shape=tuple(arrays["shape"].tolist())
        )

    def search(self, image: np.ndarray, is_new_shot: bool) -> dict[int, Sighting]:
        """In up to three rounds, in each of which the objects share what they can."""
        frame, targets = whole_frame(image.shape), self.targets
        unbroken = {n for n, target in targets.items() if not (target.missing or is_new_shot)}
        awaited = {
            n: each.expected for n, each in targets.items() if each.missing <= FRAMES_AWAITED
        }
        found = self._look(image, awaited, unbroken)
        lost = [n for n in targets if n not in found or found[n].presence < FOUND]
        wide = self._look(image, dict.fromkeys(lost, frame), ())
        closer = {
            number: corners_of(seen.mask)
            for number, seen in wide.items()
            if seen.look and seen.quality > MIN_QUALITY and seen.presence > WORTH_A_LOOK
        }
        for number, seen in found.items():
            if number not in lost and seen.is_cut_off(frame):
                both = np.vstack([corners_of(seen.mask), targets[number].expected])
                box = np.array([both.min(axis=0), both.max(axis=0)])
                closer[number] = box + [[-0.15], [0.15]] * np.ptp(box, axis=0)
        for number, seen in self._look(image, closer, unbroken - set(lost)).items():
            if number not in found or seen.presence > min(found[number].presence, FOUND):
                found[number] = seen
        # The whole frame shows too little of a small object to vouch for it.
        return {
            n: replace(seen, presence=min(seen.presence, -FOUND)) for n, seen in wide.items()
        } | found

    def _look(
        self, image: np.ndarray, places: Mapping[int, Corners], unbroken: Collection[int]
    ) -> dict[int, Sighting]:
        found = {}
        windows = {number: window_around(place, image.shape) for number, place in places.items()}
        for number, view in encode_windows(self.sam, image, windows, len(self.targets), self.cells):
            target = self.targets[number]
            origin = _origin(view, places[number])
            prediction = self.sam.predict(view.levels, origin, *target.recall())
            mask = snapped(image, view, prediction.masks[prediction.best])
            look = None if mask.is_empty else look_of(image, view, mask)
            likeness = target.likeness(look) if look else np.zeros(2)
            presence = _presence(prediction, likeness, number in unbroken)
            found[number] = Sighting(image, view, prediction, mask, look, likeness, presence)
        return found

    def _without_duplicates(self, sightings: dict[int, Sighting]) -> dict[int, Sighting]:
        """An object that is hidden may settle on its twin. That goes to the better match."""

        def claim(number: int) -> float:
            seen, target = sightings[number], self.targets[number]
            gap = np.abs(corners_of(seen.mask) - target.corners - target.velocity).mean()
            nearness = 0 if target.missing else max(1 - gap / target.sides.mean(), 0)
            return seen.likeness @ IDENTITY_WEIGHTS + CONTINUITY * nearness

        for pair in combinations(sightings, 2):
            one, other = (sightings[number] for number in pair)
            if min(one.presence, other.presence) > 0 and one.mask.iou(other.mask) > DUPLICATE:
                loser = min(reversed(pair), key=claim)
                sightings[loser] = replace(sightings[loser], presence=-FOUND)
        return sightings

    def _updated(self, target: Target, seen: Sighting, is_new_shot: bool) -> Target:
        corners = corners_of(seen.mask)
        if seen.look and seen.presence >= FOUND and seen.quality >= MIN_REMEMBERED_QUALITY:
            cells = self.sam.memorise(seen.view.levels, seen.log_odds)
            pointer = seen.prediction.pointers[seen.prediction.best]
            memory = Memory(cells, _origin(seen.view, corners))
            target = target.remembering(Impression(memory, pointer, seen.look))
        return target.moved_to(corners, not (target.missing or is_new_shot))

    def _within(self, view: View, box: PixelMask) -> PixelMask:
        """The mask that fills a box best."""
        prediction = self.sam.in_box(view.levels, view.share_at(corners_of(box)))
        masks = [minus(m, minus(m, box)) for m in map(view.mask_of, prediction.masks)]
        fills = np.array([m.width * m.height for m in masks]) / box.area
        best = masks[int((fills * prediction.qualities).argmax())]
        return box if best.is_empty else best


def _presence(prediction: Prediction, likeness: np.ndarray, is_unbroken: bool) -> float:
    """The network must see the object, and what it sees must look like it."""
    identity = float(likeness @ IDENTITY_WEIGHTS) + IDENTITY_BIAS + CONTINUITY * is_unbroken
    identity += min(prediction.presence - STRANGER, MAX_VOUCHING)
    is_void = prediction.qualities[prediction.best] < MIN_QUALITY
    return min(prediction.presence, identity, WORTH_A_CARD if is_void else SURE)


def _apart(masks: Mapping[int, PixelMask], boxes: Collection[int]) -> dict[int, PixelMask]:
    """Where outlines overlap, the smaller object is in front, as a rider's leg is of the horse."""
    apart = dict(masks)
    for number in masks.keys() - set(boxes):
        smaller = (m for n, m in masks.items() if n not in boxes and m.area < masks[number].area)
        if not (rest := reduce(minus, smaller, masks[number])).is_empty:
            apart[number] = rest
    return apart


def _origin(view: View, corners: Corners) -> np.ndarray:
    """Memories are laid over each other by the middle of the object."""
    return view.share_at(corners.mean(axis=0)) * view.grid


def _contested(sightings: Mapping[int, Sighting]) -> dict[int, list[PixelMask]]:
    """For each object, the pixels that it loses to others."""
    taken: dict[int, list[PixelMask]] = {number: [] for number in sightings}
    present = [number for number, seen in sightings.items() if seen.presence > 0]
    for one, other in combinations(present, 2):
        ours, theirs = sightings[one], sightings[other]
        if ours.mask.shared_area(theirs.mask):
            won = ours.won_from(theirs)
            taken[other].append(won)
            taken[one].append(minus(theirs.mask, won))
    return taken
