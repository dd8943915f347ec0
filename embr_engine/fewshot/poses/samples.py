"""Endless varied views of the few labelled frames, and what each network should say of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from embr_engine.fewshot.poses.shapes import Shapes
from embr_engine.tasks.poses.learned import finder, looks
from embr_engine.tasks.poses.learned.network import CELL
from embr_engine.tasks.poses.learned.pyramid import Pyramid
from embr_engine.tasks.poses.learned.stored import FINDER_OUTPUTS
from embr_engine.tasks.poses.placement import Placement, Window

_PATCH = Window(-1 - 1j, 1 / finder.ANIMAL_PIXELS, 64, 64)  # what the finder learns from
_CORE, _RIM = 0.15, 0.27  # sizes from an animal's centre: its middle, and where that is in doubt
_KNOTS = 5  # along each side of the grid that bends a view
_SPREAD = 0.9  # cells: of the bump that a joint is to be given

BEND, TURN, SHIFT, RESIZE = 0.03, 0.14, 0.04, 0.09
TUGS, TUG_REACH = 4, 0.08
SPLICE, CROWD, WRONG = 0.3, 0.2, 0.12


@dataclass(frozen=True, eq=False)
class TrainingSet:
    frames: Sequence[Pyramid]
    frame_of: np.ndarray  # for each animal
    shapes: Shapes
    window: Window
    contrast: float
    unjudged: Sequence[np.ndarray]  # for each frame, K×2 corners of boxes that may hold animals


class LocatorBatch(NamedTuple):
    pixels: np.ndarray
    chances: np.ndarray  # N × J × cells; all 0 for a joint that is not in view
    is_judged: np.ndarray  # N × J
    is_placed: np.ndarray  # N: whether an animal fills the view as it should


class _Sampler:
    def __init__(self, data: TrainingSet, rng: np.random.Generator) -> None:
        self._data, self._shapes, self._rng = data, data.shapes, rng
        aligned = np.flatnonzero(data.shapes.is_aligned)
        usable = aligned if len(aligned) else np.arange(len(data.frame_of))
        # An animal that shows a seldom seen joint is drawn more often.
        is_seen = ~np.isnan(data.shapes.own[usable])
        rarities = (is_seen / is_seen.mean(axis=0).clip(0.05)).max(axis=1)
        self._usable = np.repeat(usable, np.rint(4 * np.sqrt(rarities)).astype(int))
        self._centres = np.array([each.centre for each in data.shapes.placements])
        self._may_crowd = not data.shapes.is_upright or np.bincount(data.frame_of).max() > 1
        reach = np.abs(data.shapes.mean.real).max(), np.abs(data.shapes.mean.imag).max()
        self._body = np.maximum(np.add(reach, 0.08), 0.22).tolist()  # half axes of an ellipse

    def _animal(self) -> int:
        return int(self._usable[self._rng.integers(len(self._usable))])

    def _chance(self, share: float) -> bool:
        return self._rng.random() < share

    def _normal(self, spread: float) -> complex:
        return complex(*self._rng.normal(0, spread, 2))

    def _any_turn(self) -> complex:
        return complex(np.exp(2j * np.pi * self._rng.random()))

    def _view(
        self, frame: int, placement: Placement, points: np.ndarray, pitch: float
    ) -> np.ndarray:
        step = placement.size * pitch * 2 ** self._rng.uniform(-0.25, 0.25)
        return self._data.frames[frame].sample(placement.to_photo(points), step)

    def _animal_view(self, animal: int, points: np.ndarray, pitch: float) -> np.ndarray:
        frame = self._data.frame_of[animal]
        return self._view(frame, self._shapes.placements[animal], points, pitch)

    def _anywhere(self) -> tuple[int, Placement]:
        frame = int(self._rng.integers(len(self._data.frames)))
        x, y = self._rng.random(2) * self._data.frames[frame].size
        size = self._shapes.placements[self._animal()].size
        return frame, Placement(complex(x, y), size * self._any_turn())

    def _cover(self, points: np.ndarray) -> np.ndarray:
        """1 on an animal's body, fading to 0 around it."""
        radii = np.hypot(points.real / self._body[0], points.imag / self._body[1])
        return (4.5 - 3.5 * radii).clip(0, 1)[..., None]

    def _with_neighbour(
        self, pixels: np.ndarray, points: np.ndarray, pitch: float
    ) -> tuple[np.ndarray, Placement]:
        """Another animal, which lies beside or under the one in whose frame the points are."""
        way = self._any_turn() * self._rng.uniform(1.4, 2.4)
        place = Placement(
            complex(way.real * self._body[0], way.imag * self._body[1]), self._any_turn()
        )
        theirs = place.from_photo(points)
        cover = self._cover(theirs) * (1 - self._cover(1.15 * points))
        return pixels + cover * (self._animal_view(self._animal(), theirs, pitch) - pixels), place

    def _relit(self, pixels: np.ndarray) -> np.ndarray:
        rng, channels = self._rng, pixels.shape[2]
        pixels = pixels / np.float32(self._data.contrast)
        pixels += np.float32(rng.normal(0, 0.15)) * np.sqrt(1 + pixels * pixels)  # a tone curve
        gains = np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.04, channels))
        pixels = pixels * gains.astype(np.float32) + np.float32(rng.normal(0, 0.2))
        noise = rng.random(pixels.shape, np.float32) - np.float32(0.5)
        return pixels + np.float32(0.3 * rng.random() ** 2) * noise

    def _blank(self, like: np.ndarray) -> np.ndarray:
        noise = self._rng.standard_normal(like.shape, np.float32)
        return noise * np.float32(self._data.contrast * self._rng.random() ** 3)


class FinderSampler(_Sampler):
    def batch(self, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The patches, the outputs that are wanted, and the weight of each output."""
        pixels, wanted, weights = zip(*(self._sample() for _ in range(count)), strict=True)
        return np.stack(pixels), np.stack(wanted), np.stack(weights)

    def _sample(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rng, shapes, data = self._rng, self._shapes, self._data
        animal, is_on_animal = int(rng.integers(len(data.frame_of))), self._chance(0.6)
        frame, own = int(data.frame_of[animal]), shapes.placements[animal]
        if not is_on_animal:
            frame, own = self._anywhere()
        turn = (
            self._any_turn()
            if self._chance(0.4 if shapes.is_upright else 0.8)
            else own.size / own.axis
        )
        factor = turn * np.exp(complex(rng.uniform(-0.35, 0.35), rng.normal(0, TURN)))
        view = own.changed(complex(factor), self._normal(0.3))
        is_mirrored = bool(len(shapes.mirror)) and self._chance(0.5)
        grid, cells = _PATCH.grid(), _PATCH.grid(CELL)
        if is_mirrored:
            grid, cells = grid.conj(), cells.conj()
        pixels = self._view(frame, view, grid, _PATCH.pitch)
        animals = np.flatnonzero(data.frame_of == frame)
        placements = [shapes.placements[each] for each in animals]
        has_heading = list(shapes.is_aligned[animals])
        is_judged = self._is_judged(frame, view.to_photo(cells))
        if is_on_animal and self._may_crowd and self._chance(CROWD):
            points = own.from_photo(view.to_photo(grid))
            pixels, place = self._with_neighbour(pixels, points, _PATCH.pitch * abs(factor))
            placements.append(own.changed(place.axis, place.centre))
            has_heading.append(bool(shapes.is_aligned.any()))
        elif self._chance(0.03):
            pixels, placements = self._blank(pixels), []
        wanted = np.zeros((*cells.shape, FINDER_OUTPUTS), np.float32)
        weights = np.zeros_like(wanted)
        weights[..., finder.ODDS] = is_judged
        if placements:
            centres, axes = np.array(placements).T
            centres, axes = view.from_photo(centres), axes / view.axis
            distances = np.abs(centres - cells[..., None]) / np.abs(axes)
            nearest, distance = distances.argmin(axis=2), distances.min(axis=2)
            offsets, axes = centres[nearest] - cells, axes[nearest]
            if is_mirrored:
                offsets, axes = offsets.conj(), axes.conj()
            offsets *= finder.ANIMAL_PIXELS / finder.OFFSET_UNIT
            sizes, near = np.abs(axes), distance < _RIM
            columns = offsets.real, offsets.imag, axes.real / sizes, axes.imag / sizes
            wanted[...] = np.stack([distance < _CORE, *columns, np.log(sizes)], axis=2)
            weights[..., 1:] = near[..., None]
            weights[..., finder.HEADING] *= np.array(has_heading)[nearest, None]
            weights[near, finder.ODDS] = 2 * (distance[near] < _CORE)
        return self._relit(pixels), wanted, weights

    def _is_judged(self, frame: int, points: np.ndarray) -> np.ndarray:
        start, end = self._data.unjudged[frame].T
        after, before = points[..., None] - start, end - points[..., None]
        inside = (after.real > 0) & (after.imag > 0) & (before.real > 0) & (before.imag > 0)
        return ~inside.any(axis=2)


class LocatorSampler(_Sampler):
    def __init__(self, data: TrainingSet, rng: np.random.Generator) -> None:
        super().__init__(data, rng)
        self._window, self._grid = data.window, data.window.grid()
        self._down, self._across = (
            _knot_weights(data.window.rows),
            _knot_weights(data.window.columns),
        )

    def batch(self, count: int) -> LocatorBatch:
        pixels, joints, is_judged, is_placed = map(
            np.array, zip(*(self._sample() for _ in range(count)), strict=True)
        )
        window = self._window
        cells = window.in_blocks(np.nan_to_num(joints), looks.CELL)
        across, down = (
            _bump(np.arange(side // looks.CELL) - places[..., None])
            for side, places in ((window.columns, cells.real), (window.rows, cells.imag))
        )
        down[np.isnan(joints)] = 0
        chances = (down[..., None] * across[..., None, :]).reshape(*joints.shape, -1)
        return LocatorBatch(pixels, chances, is_judged, is_placed)

    def _sample(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
        shapes, rng, pitch = self._shapes, self._rng, self._window.pitch
        if self._chance(WRONG):
            nowhere = np.full(len(shapes.mean), np.nan, complex)
            return self._relit(self._misplaced()), nowhere, np.zeros(len(nowhere), bool), False
        looseness = 2 if self._chance(0.2) else 1  # as the finder's first guess may be
        factor = np.exp(looseness * complex(rng.normal(0, RESIZE), rng.normal(0, TURN)))
        view = Placement(self._normal(looseness * SHIFT), complex(factor))
        knots = rng.normal(0, BEND, (_KNOTS, _KNOTS, 2)) @ (1, 1j)
        bend = (self._down @ knots @ self._across.T).astype(np.complex64)
        for joint in shapes.own[self._animal()][rng.integers(len(shapes.mean), size=TUGS)]:
            if not np.isnan(joint):  # a limb that is held otherwise than on any frame
                bend += self._tug(complex(view.from_photo(joint)))
        points = view.to_photo(self._grid + bend)
        is_mirrored = bool(len(shapes.mirror)) and self._chance(0.5)
        if is_mirrored:
            points = points.conj()
        pixels, joints, is_judged = self._scene(points, pitch * view.size)
        if is_mirrored:
            joints, is_judged = joints[shapes.mirror].conj(), is_judged[shapes.mirror]
        joints, is_inside = self._unbent(view.from_photo(joints), bend)
        return self._relit(pixels), joints, is_judged & is_inside, True

    def _scene(self, points: np.ndarray, pitch: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The pixels at these points of the own frame, the joints there, and which are certain."""
        shapes, animal = self._shapes, self._animal()
        pixels, joints = self._animal_view(animal, points, pitch), shapes.own[animal]
        is_judged = np.ones(len(joints), bool)
        if self._chance(SPLICE):  # halves of two animals make a pose that no frame showed
            other, side = self._animal(), self._half_plane(0.2)
            share = (0.5 + 12 * side(points)).clip(0, 1)[..., None]
            pixels = pixels + share * (self._animal_view(other, points, pitch) - pixels)
            theirs = shapes.own[other]
            is_ours, is_theirs = side(joints) < -0.04, side(theirs) > 0.04
            lacks_ours, lacks_theirs = ~(side(joints) < 0.04), ~(side(theirs) > -0.04)
            is_judged = (is_ours & lacks_theirs) | (is_theirs & lacks_ours)
            is_judged |= np.isnan(joints) & np.isnan(theirs)
            joints = np.where(is_ours, joints, theirs)
        if self._may_crowd and self._chance(CROWD):
            pixels = self._with_neighbour(pixels, points, pitch)[0]
        if self._chance(0.1):  # the frame ends here
            side = self._half_plane(0.1, beyond=0.35)
            pixels = pixels * (side(points) < 0)[..., None]
            is_judged &= ~(np.abs(side(joints)) < 0.02)
            joints = np.where(side(joints) < 0, joints, np.nan)
        return pixels, joints, is_judged

    def _tug(self, place: complex) -> np.ndarray:
        across, down = (
            np.exp(-np.minimum((gaps / TUG_REACH) ** 2 / 2, 20))
            for gaps in (self._grid[0].real - place.real, self._grid[:, 0].imag - place.imag)
        )
        way = np.complex64(self._any_turn() * self._rng.uniform(0, TUG_REACH))
        return np.outer(way * down, across)

    def _half_plane(self, spread: float, beyond: float = 0) -> "_Side":
        return _Side(self._any_turn(), beyond + float(self._rng.normal(0, spread)))

    def _misplaced(self) -> np.ndarray:
        """An animal that faces another way or lies elsewhere, or none."""
        rng, pitch, animal = self._rng, self._window.pitch, self._animal()
        kind = rng.random()
        if kind < 0.4 and self._shapes.is_aligned.any():
            turn = complex(np.exp(1j * (np.pi + np.clip(rng.normal(0, 1), -2, 2))))
            return self._animal_view(animal, self._grid * turn + self._normal(SHIFT), pitch)
        frame, place = self._anywhere()
        if kind < 0.65:
            frame, own = int(self._data.frame_of[animal]), self._shapes.placements[animal]
            place = own.changed(self._any_turn(), rng.uniform(0.4, 0.9) * self._any_turn())
        pixels = self._view(frame, place, self._grid, pitch)
        gaps = np.abs(self._centres[self._data.frame_of == frame] - place.centre)
        is_on_animal = (gaps < 0.3 * place.size).any()
        return self._blank(pixels) if is_on_animal or kind > 0.95 else pixels

    def _unbent(self, joints: np.ndarray, bend: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the joints come to lie in the window, and whether each does, or else is NaN."""
        window, places = self._window, joints
        for _ in range(8):
            pixels = window.in_blocks(np.nan_to_num(places))
            x = np.rint(pixels.real).clip(0, window.columns - 1)
            y = np.rint(pixels.imag).clip(0, window.rows - 1)
            places = joints - bend[y.astype(int), x.astype(int)]
        return places, np.isnan(joints) | (np.abs(pixels - (x + 1j * y)) < 1)


class _Side(NamedTuple):
    """The signed distance from a line."""

    normal: complex
    offset: float

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return (points * self.normal).real - self.offset


def _knot_weights(pixels: int) -> np.ndarray:
    gaps = np.linspace(0, _KNOTS - 1, pixels)[:, None] - np.arange(_KNOTS)
    weights = np.exp(-(gaps**2) / 0.8)
    return weights / weights.sum(axis=1, keepdims=True)


def _bump(gaps: np.ndarray) -> np.ndarray:
    heights = np.exp(-np.minimum((gaps / _SPREAD) ** 2 / 2, 20))
    return (heights / heights.sum(axis=-1, keepdims=True)).astype(np.float32)
