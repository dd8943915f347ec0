"""What the network should answer for a scene, and random patches of both to learn from."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from embr_engine.base.compiled import exact_kernel
from embr_engine.fewshot.pixels.lighting import Lighting
from embr_engine.fewshot.pixels.scenes import UNKNOWN, Scene, objects_of
from embr_engine.fewshot.pixels.views import compressed, grown

SIDE = 64
STRETCH = 0.25

# The network's outputs. One for each class follows.
INSIDE, DEPTH, CONTACT, DOWN, ACROSS, CLASSES = range(6)
# In the targets, the class's number stands at CLASSES, and the pixel's weight after it.
WEIGHT = CLASSES + 1


def targets_of(scene: Scene, is_thin: Sequence[bool]) -> np.ndarray:
    """Inside or not; how deep; next to another object or not; and the way to the centre."""
    ids = scene.ids
    targets = np.zeros((*ids.shape, WEIGHT + 1), np.float32)
    targets[..., INSIDE], targets[..., WEIGHT] = ids > 0, ids != UNKNOWN
    for number, box in objects_of(ids):
        window = grown(box, 2, ids.shape)
        mask, part = ids[window] == number, targets[window]
        part[mask, CLASSES] = scene.classes[number]
        if is_thin[scene.classes[number]]:
            part[mask, DEPTH] = 1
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

    def __init__(self, scenes: Sequence[Scene], is_thin: Sequence[bool], rng: np.random.Generator):
        self._rng = rng
        self._planes = [np.dstack([scene.pixels, targets_of(scene, is_thin)]) for scene in scenes]
        places: dict[int, list[tuple[int, np.ndarray]]] = {}
        for index, scene in enumerate(scenes):
            points = np.argwhere(scene.ids > 0)
            points = points[rng.permutation(len(points))[:4000]]
            kinds = scene.classes[scene.ids[tuple(points.T)]]
            for kind in np.unique(kinds):
                places.setdefault(kind, []).append((index, points[kinds == kind]))
        self._places = list(places.values())
        # A scene with few objects counts for less, but not in proportion.
        shares = [np.sqrt([len(points) for _, points in group]) for group in self._places]
        self._shares = [share / share.sum() for share in shares]
        self._lit = Lighting(SIDE, rng)

    def batch(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The network's inputs, and their targets."""
        pixels, targets = zip(*(self._patch() for _ in range(count)), strict=True)
        return compressed(np.stack(pixels)), np.stack(targets)

    def _patch(self) -> tuple[np.ndarray, np.ndarray]:
        rng = self._rng
        if rng.random() < 0.8:
            kind = rng.integers(len(self._places))
            index, points = self._places[kind][
                rng.choice(len(self._shares[kind]), p=self._shares[kind])
            ]
            planes, centre = (
                self._planes[index],
                points[rng.integers(len(points))] + rng.normal(0, 8, 2),
            )
        else:
            planes = self._planes[rng.integers(len(self._planes))]
            centre = rng.random(2) * planes.shape[:2]
        turn = _rotation(rng.uniform(0, 2 * np.pi)) * [1, rng.choice([-1, 1])]
        stretch = np.diag(np.exp(rng.normal(0, 0.25) + rng.normal(0, STRETCH) * np.array([1, -1])))
        to_scene = turn @ stretch @ _rotation(rng.uniform(0, 2 * np.pi))
        patch, is_photo = _warp(planes, to_scene, centre, SIDE)
        targets = patch[..., 3:]
        ways = targets[..., DOWN:CLASSES]
        turned = ways @ np.linalg.inv(to_scene).T.astype(np.float32)
        ways[:] = turned * (np.hypot(*ways.T) / (np.hypot(*turned.T) + 1e-6)).T[..., None]
        return self._lit(patch[..., :3], targets[..., INSIDE].any()) * is_photo, targets


def _rotation(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


@exact_kernel
def _warp(
    planes: np.ndarray, to_scene: np.ndarray, centre: np.ndarray, side: int
) -> tuple[np.ndarray, np.ndarray]:
    """Bilinear, but for the class. Also says which pixels lie on the scene; the rest are 0."""
    height, width, count = planes.shape
    patch = np.zeros((side, side, count), np.float32)
    is_photo = np.zeros((side, side, 1), np.float32)
    for row in range(side):
        for column in range(side):
            down, across = row - side / 2, column - side / 2
            y = centre[0] + to_scene[0, 0] * down + to_scene[0, 1] * across
            x = centre[1] + to_scene[1, 0] * down + to_scene[1, 1] * across
            if not (0 <= y < height - 1 and 0 <= x < width - 1):
                continue
            top, left = int(y), int(x)
            v, u = np.float32(y - top), np.float32(x - left)
            for c in range(count):
                upper, lower = planes[top, left, c], planes[top + 1, left, c]
                upper += u * (planes[top, left + 1, c] - upper)
                lower += u * (planes[top + 1, left + 1, c] - lower)
                patch[row, column, c] = upper + v * (lower - upper)
            nearest = int(y + 0.5), int(x + 0.5)
            is_inside = planes[nearest[0], nearest[1], 3 + INSIDE] > 0
            kind = planes[nearest[0], nearest[1], 3 + CLASSES]
            patch[row, column, 3 + CLASSES] = kind if is_inside else -1
            is_photo[row, column, 0] = 1
    return patch, is_photo
