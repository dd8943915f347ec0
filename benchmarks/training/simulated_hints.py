"""Strokes, dots and boxes drawn by a program from a true mask, to train the cues on."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from embr_engine.imaging.hints import BACKGROUND, OBJECT, Hints

Range = tuple[float, float]

STRIDE = 3  # strokes are planned on every third pixel of a large photo
ARC_POINTS = 40


@dataclass(frozen=True)
class Habit:
    """One way to mark an object. Each value is drawn from its range."""

    share: float  # of all lessons
    object_strokes: Range
    background_strokes: Range
    object_length: Range = (0.4, 1.4)  # in √(the object's area)
    background_length: Range = (0.15, 0.45)  # in √(the photo's area)
    background_within: float = 0.25  # of the object, in the same unit
    corrections: Range = (0, 0)  # short strokes close to the outline
    careful: bool = True  # draws each stroke over looks that no earlier one has touched
    box: bool = False


HABITS = (
    Habit(0.35, (1, 1), (2, 4), (0.3, 0.8), (0.15, 0.35)),
    Habit(0.22, (1, 1), (1, 1), (0.8, 2), (0.4, 1), background_within=2, careful=False),
    Habit(0.12, (1, 4), (3, 6), (0.9, 2), (0.3, 0.7), background_within=0.08),
    Habit(0.08, (1, 2), (1, 3), corrections=(1, 8)),
    Habit(0.05, (1, 3), (0, 3), (0, 0.1), (0, 0.05)),
    Habit(0.06, (1, 2), (0, 0)),
    Habit(0.08, (0, 0), (0, 0), box=True),
    Habit(0.04, (0, 2), (0, 1), corrections=(0, 3), box=True),
)


class SimulatedUser:
    def __init__(self, truth: np.ndarray, looks: np.ndarray, rng: np.random.Generator) -> None:
        """``looks`` numbers each pixel's appearance."""
        self._truth, self._rng = truth, rng
        self._stride = stride = STRIDE if truth.sum() > 1000 else 1
        inside, self._looks = truth[::stride, ::stride], looks[::stride, ::stride]
        self._depth = stride * ndimage.distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1]
        self._clearance = stride * ndimage.distance_transform_edt(~inside)
        (rows, columns), centre = np.indices(inside.shape), ndimage.center_of_mass(inside)
        self._bearing = np.arctan2(rows - centre[0], columns - centre[1]) / (2 * np.pi)
        nearby = ~inside * np.exp(-self._clearance / (0.2 * truth.size**0.5))
        self._amounts = {
            side: np.bincount(self._looks.ravel(), weights.ravel())
            for side, weights in ((OBJECT, inside), (BACKGROUND, nearby))
        }

    def hints(self, habit: Habit) -> Hints:
        rng, truth, depth, clearance = self._rng, self._truth, self._depth, self._clearance
        object_size, photo_size = truth.sum() ** 0.5, truth.size**0.5
        sheet = Image.new("L", truth.shape[::-1])
        pen, width = ImageDraw.Draw(sheet), int(rng.integers(3, 7))
        untouched = {side: amounts.copy() for side, amounts in self._amounts.items()}

        def stroke(side: int, allowed: np.ndarray, length: float, tries: int) -> None:
            if not allowed.any():
                return
            arcs = self._arcs(allowed, length / self._stride, tries)
            crossed = [np.unique(self._looks[arc[:, 1], arc[:, 0]]) for arc in arcs]
            merits = np.array([np.linalg.norm(arc[-1] - arc[0]) + 1 for arc in arcs])
            if habit.careful:
                merits = merits**0.25 * [untouched[side][looks].sum() for looks in crossed]
            untouched[side][crossed[merits.argmax()]] *= 0.1
            points = [(x, y) for x, y in (self._stride * arcs[merits.argmax()]).tolist()]
            pen.line(points, side, width)
            pen.circle(points[0], width // 2, side)

        for _ in range(self._count(habit.object_strokes)):
            allowed = depth >= depth.max() * rng.uniform(0.1, 0.45)
            stroke(OBJECT, allowed, object_size * rng.uniform(*habit.object_length), 12)
        # People spread their background strokes around the object.
        count, turn = self._count(habit.background_strokes), rng.random()
        sectors = ((self._bearing + turn) % 1 * count).astype(int)
        reach = photo_size * habit.background_within
        for sector in range(count):
            nearest = min(rng.uniform(5, 35), 0.3 * reach + 3)
            allowed = (clearance >= nearest) & (clearance < nearest + reach) & (sectors == sector)
            length = photo_size * rng.uniform(*habit.background_length)
            stroke(BACKGROUND, allowed, length, 16 if habit.careful else 4)
        for _ in range(self._count(habit.corrections)):
            side, distance = (OBJECT, depth) if rng.random() < 0.5 else (BACKGROUND, clearance)
            stroke(side, (distance > 3) & (distance < 18), rng.uniform(0, 50), 1)

        marks = np.array(sheet)
        marks[marks == np.where(truth, BACKGROUND, OBJECT)] = 0
        return Hints(marks, self._box() if habit.box else None)

    def _count(self, counts: Range) -> int:
        return int(self._rng.integers(int(counts[0]), int(counts[1]) + 1))

    def _box(self) -> tuple[int, int, int, int]:
        rows, columns = ndimage.find_objects(self._truth.view(np.uint8))[0]
        corners = np.array([columns.start, rows.start, columns.stop, rows.stop])
        sides = np.tile(corners[2:] - corners[:2], 2)
        corners += (self._rng.uniform(0, 0.12, 4) * sides * (-1, -1, 1, 1)).astype(int)
        left, top, right, bottom = corners.clip(0, self._truth.shape[::-1] * 2).tolist()
        return left, top, right, bottom

    def _arcs(self, allowed: np.ndarray, length: float, count: int) -> list[np.ndarray]:
        """Random arcs of (x, y) points, each cut off where it leaves the allowed pixels."""
        rng, places = self._rng, np.argwhere(allowed)[:, ::-1]
        ends = places[rng.integers(len(places), size=(count, 30))]
        spans = np.linalg.norm(ends - ends[:, :1], axis=2)
        chosen = np.arange(count), np.abs(spans - length).argmin(axis=1)
        first, last = ends[:, 0], ends[chosen]
        bend = (first + last) / 2 + rng.normal(size=(count, 2)) * 0.2 * spans[chosen][:, None]
        along = np.linspace(0, 1, ARC_POINTS)[:, None, None]
        arcs = (1 - along) ** 2 * first + 2 * along * (1 - along) * bend + along**2 * last
        arcs = arcs.round().astype(int).clip(0, np.array(allowed.shape[::-1]) - 1).swapaxes(0, 1)
        return [arc[np.logical_and.accumulate(allowed[arc[:, 1], arc[:, 0]])] for arc in arcs]
