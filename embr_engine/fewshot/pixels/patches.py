"""What the network should answer for a scene, and random patches of both to learn from."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from embr_engine.base.compiled import exact_kernel
from embr_engine.fewshot.pixels.lighting import Lighting
from embr_engine.fewshot.pixels.scenes import UNKNOWN, Scene, objects_of
from embr_engine.fewshot.pixels.views import compressed, grown

SIDE = 64
STRETCH = 0.25
ZOOM = 0.25
ON_OBJECT = 0.8
FADED, MIN_SHARE = 0.5, 0.45

# The network's outputs. One for each class follows.
INSIDE, DEPTH, CONTACT, DOWN, ACROSS, CLASSES = range(6)
# In the targets, the class's number stands at CLASSES, and the pixel's weight after it.
WEIGHT = CLASSES + 1
NO_CLASS, OFF_PHOTO = -1, -2


def targets_of(scene: Scene, is_thin: np.ndarray) -> np.ndarray:
    """Inside or not; how deep; next to another object or not; and the way to the centre.

    A thin thing has no depth and no centre, and marks all that is near it as deep.
    """
    ids = scene.ids
    targets = np.zeros((*ids.shape, WEIGHT + 1), np.float32)
    targets[..., INSIDE], targets[..., WEIGHT] = ids > 0, ids != UNKNOWN
    for number, box in objects_of(ids):
        window = grown(box, 2, ids.shape)
        mask, part = ids[window] == number, targets[window]
        part[mask, CLASSES] = scene.classes[number]
        if is_thin[scene.classes[number]]:
            part[ndimage.binary_dilation(mask, iterations=2), DEPTH] = 1
            continue
        depth = ndimage.distance_transform_edt(mask)[mask]
        part[mask, DEPTH] = depth / depth.max()
        ways = np.argwhere(mask).mean(axis=0) - np.argwhere(mask)
        lengths = np.sqrt((ways**2).sum(axis=1, keepdims=True) + 0.03 * len(ways))
        part[mask, DOWN:CLASSES] = ways / lengths
        others = (ids[window] > 0) & ~mask
        if others.any():
            near = [ndimage.maximum_filter(side, 3) for side in (mask, others)]
            part[near[0] & near[1], CONTACT] = 1
    return targets


class Patches:
    """Turned, zoomed and lit at random. Most lie on an object, and each class is as likely."""

    def __init__(self, scenes: Sequence[Scene], is_thin: np.ndarray, rng: np.random.Generator):
        self._rng = rng
        self._planes = [np.dstack([scene.pixels, targets_of(scene, is_thin)]) for scene in scenes]
        places: dict[int, list[tuple[int, np.ndarray]]] = {}
        for index, scene in enumerate(scenes):
            points = np.argwhere(scene.ids > 0)
            ids = scene.ids[scene.ids > 0]
            # Small objects count as much as large ones in the end, so they are met more often.
            areas = np.where(np.take(is_thin, scene.classes[ids]), 1, np.bincount(ids)[ids])
            if len(points):
                points = rng.choice(
                    points, min(len(points), 4000), p=areas**-0.5 / (areas**-0.5).sum()
                )
            kinds = scene.classes[scene.ids[tuple(points.T)]]
            for kind in np.unique(kinds):
                places.setdefault(kind, []).append((index, points[kinds == kind]))
        self._places = list(places.values())
        # A scene with few objects counts for less, but not in proportion.
        shares = [np.sqrt([len(points) for _, points in group]) for group in self._places]
        self._shares = [share.cumsum()[:-1] / share.sum() for share in shares]
        self._grounds: deque[np.ndarray] = deque(maxlen=64)  # recent patches without an object
        self._lit = Lighting(SIDE, rng)

    def batch(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The network's inputs, and their targets."""
        pixels, targets = zip(*(self._patch() for _ in range(count)), strict=True)
        return np.stack(pixels), np.stack(targets)

    def _patch(self) -> tuple[np.ndarray, np.ndarray]:
        rng = self._rng
        pixels, targets = self._cut(rng.random() < ON_OBJECT)
        is_photo = targets[..., CLASSES] != OFF_PHOTO
        if not targets[..., DEPTH].any() and targets[..., WEIGHT].min() > 0.99:
            self._grounds.append(pixels)
        elif self._grounds and rng.random() < FADED:  # fainter objects, on as much clutter
            share = rng.uniform(MIN_SHARE, 1)
            ground = self._grounds[rng.integers(len(self._grounds))]
            pixels = share * pixels + math.sqrt(1 - share**2) * ground
        pixels = self._lit(pixels, bool(targets[::2, ::2, INSIDE].any()))
        pixels[~is_photo] = 0
        return compressed(pixels), targets

    def _cut(self, is_on_object: bool) -> tuple[np.ndarray, np.ndarray]:
        rng = self._rng
        turn = _rotation(rng.uniform(0, 2 * np.pi)) * [1, 2 * rng.integers(2) - 1]
        stretch = np.exp(rng.normal(0, ZOOM) + rng.normal(0, STRETCH) * np.array([1, -1]))
        to_scene = turn * stretch @ _rotation(rng.uniform(0, 2 * np.pi))
        if is_on_object:
            kind = rng.integers(len(self._places))
            index, points = self._places[kind][self._shares[kind].searchsorted(rng.random())]
            # Were it always in the middle, the network would learn to look there.
            aside = to_scene @ rng.uniform(-0.4 * SIDE, 0.4 * SIDE, 2)
            planes, centre = self._planes[index], points[rng.integers(len(points))] + aside
        else:
            planes = self._planes[rng.integers(len(self._planes))]
            centre = rng.random(2) * planes.shape[:2]
        return _warp(planes, to_scene, centre, SIDE)


def _rotation(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


@exact_kernel
def _warp(
    planes: np.ndarray, to_scene: np.ndarray, centre: np.ndarray, side: int
) -> tuple[np.ndarray, np.ndarray]:
    """The pixels and their targets. Bilinear, but for the class."""
    height, width, _ = planes.shape
    pixels = np.zeros((side, side, 3), np.float32)
    targets = np.zeros((side, side, WEIGHT + 1), np.float32)
    (a, b), (c, d) = to_scene[0], to_scene[1]
    sign = np.sign(a * d - b * c)
    for row in range(side):
        for column in range(side):
            down, across = row - side / 2, column - side / 2
            y, x = centre[0] + a * down + b * across, centre[1] + c * down + d * across
            if not (0 <= y < height - 1 and 0 <= x < width - 1):
                targets[row, column, CLASSES] = OFF_PHOTO
                continue
            top, left = np.uintp(y), np.uintp(x)
            bottom, right = np.uintp(top + 1), np.uintp(left + 1)
            v, u = np.float32(y - top), np.float32(x - left)
            for plane in range(3 + WEIGHT + 1):
                upper, lower = planes[top, left, plane], planes[bottom, left, plane]
                upper += u * (planes[top, right, plane] - upper)
                lower += u * (planes[bottom, right, plane] - lower)
                if plane < 3:
                    pixels[row, column, plane] = upper + v * (lower - upper)
                else:
                    targets[row, column, plane - 3] = upper + v * (lower - upper)
            near_y, near_x = np.uintp(y + 0.5), np.uintp(x + 0.5)
            is_inside = planes[near_y, near_x, 3 + INSIDE] > 0
            kind = planes[near_y, near_x, 3 + CLASSES]
            targets[row, column, CLASSES] = kind if is_inside else NO_CLASS
            down, across = targets[row, column, DOWN], targets[row, column, ACROSS]
            if down or across:  # the way to the centre turns with the patch, and keeps its length
                y, x = d * down - b * across, a * across - c * down
                gain = sign * np.sqrt((down**2 + across**2) / (y * y + x * x))
                targets[row, column, DOWN], targets[row, column, ACROSS] = gain * y, gain * x
    return pixels, targets
