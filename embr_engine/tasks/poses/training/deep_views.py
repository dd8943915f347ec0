"""What the deep model learns from: close looks at upright people, and looks from further away."""

import io
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from embr_engine.imaging.skeleton import BODY
from embr_engine.tasks.poses.deep.framing import CLOSE_SIZE, MAX_LEAN, Crop, lean, turn
from embr_engine.tasks.poses.deep.head import CELLS_A_PATCH
from embr_engine.tasks.poses.deep.relations import MIRRORED_TYPES
from embr_engine.tasks.poses.model import FULL_BODY_MIRROR, body_size
from embr_engine.tasks.poses.training.views import TrainingPatch, cut_out_person

_CONTEXT = 110  # pixels around the joints, at body size 1
_FAR_SHARES = (0.0, 0.65, 0.15, 0.2)  # of the people's first views, their second, and so on
_CUT_OFF_SHARE = 0.07  # of close views, which show only the upper body
_SCENERY_SHARE = 0.04
_FAR_OCTAVES = (-1.7, 0.1)
_FAR_SIDES = (130, 230)  # pixels


@dataclass(frozen=True, eq=False)
class FramedView:
    patch: TrainingPatch
    frame: Crop
    joints: np.ndarray | None  # in the frame; None: there is no person

    def render(self) -> np.ndarray:
        return self.frame.render(Image.open(io.BytesIO(self.patch.encoded)))


def wide_patch(photo: np.ndarray, joints: np.ndarray) -> TrainingPatch:
    return cut_out_person(photo, joints, _CONTEXT, lambda size: min(CLOSE_SIZE / size, 1))


def usual_deep_views(sources: Sequence[Sequence[TrainingPatch]]) -> int:
    """Twenty views of each of a few people, or three of every two of many."""
    people = sum(len(source) for source in sources)
    return max(min(20 * people, 4000), 3 * people // 2)


def make_views(
    sources: Sequence[Sequence[TrainingPatch]],
    scenery: Sequence[TrainingPatch],
    count: int,
    seed: int,
) -> list[FramedView]:
    """A source's share of the ``count`` views of people goes by the square root of its size."""
    roots = np.sqrt([len(source) for source in sources])
    shares = [*(count * (roots / roots.sum())), _SCENERY_SHARE * count * bool(scenery)]
    views = []
    for source, share in zip([*sources, scenery], shares, strict=True):
        order = np.random.default_rng(seed).permutation(len(source))
        for index in range(math.ceil(share)):
            lap, place = divmod(index, len(source))
            patch = source[order[place]]
            # A person's views do not depend on who else is in the data.
            random = np.random.default_rng([seed, lap, zlib.crc32(patch.encoded)])
            is_close = random.random() >= _FAR_SHARES[lap % len(_FAR_SHARES)]
            views.append(_view(patch, is_close, random))
    return views


def _view(patch: TrainingPatch, is_close: bool, random: np.random.Generator) -> FramedView:
    mirrored = random.random() < 0.5
    if patch.joints is None:
        linear = turn(2 ** random.uniform(-1.3, 0), 0, mirrored)
        spot = linear @ (random.uniform(0.35, 0.65, 2) * patch.size)
        reach = random.uniform(*_FAR_SIDES, 2) / 2
        return FramedView(patch, _over(linear, spot - reach, spot + reach, patch), None)
    joints = patch.joints[BODY.mirror_order] if mirrored else patch.joints
    frame = (_close_frame if is_close else _far_frame)(patch, joints, mirrored, random)
    return FramedView(patch, frame, frame.from_photo(joints))


def _close_frame(
    patch: TrainingPatch, joints: np.ndarray, mirrored: bool, random: np.random.Generator
) -> Crop:
    """As after a first look that was a little wrong."""
    degrees = -lean(joints) if mirrored else lean(joints)
    degrees = random.normal(degrees, 18) if abs(degrees) > MAX_LEAN else random.normal(0, 8)
    is_cut_off = random.random() < _CUT_OFF_SHARE
    octaves = random.normal(0, 0.16) + is_cut_off * random.uniform(0, 0.7)
    linear = turn(2**octaves * CLOSE_SIZE / body_size(joints), degrees, mirrored)
    points = joints @ linear.T
    start = np.nanmin(points, axis=0) - random.uniform(10, 42, 2)
    end = np.nanmax(points, axis=0) + random.uniform(10, 42, 2)
    if is_cut_off:
        end[1] -= random.uniform(0.25, 0.6) * (end[1] - start[1])
    return _over(linear, start, end, patch)


def _far_frame(
    patch: TrainingPatch, joints: np.ndarray, mirrored: bool, random: np.random.Generator
) -> Crop:
    """As the photo was taken, with the person anywhere in it."""
    zoom = 2 ** random.uniform(*_FAR_OCTAVES) * CLOSE_SIZE / body_size(joints)
    linear = turn(zoom, 0, mirrored)
    points = joints @ linear.T
    start, end = np.nanmin(points, axis=0) - 6, np.nanmax(points, axis=0) + 6
    spare = np.maximum(random.uniform(*_FAR_SIDES, 2) - (end - start), 24)
    before = random.random(2) * spare
    return _over(linear, start - before, end + spare - before, patch)


def _over(linear: np.ndarray, start: np.ndarray, end: np.ndarray, patch: TrainingPatch) -> Crop:
    return Crop.over(linear, start, end, patch.size)


@dataclass(frozen=True, eq=False)
class Batch:
    features: Sequence[np.ndarray]  # N of rows × columns × channels
    cells: np.ndarray  # N×P×2, from the view's corner; NaN where unlabelled
    types: np.ndarray  # N×P×T shares

    @property
    def extents(self) -> np.ndarray:
        """N×2 cells."""
        return CELLS_A_PATCH * np.array([view.shape[1::-1] for view in self.features])

    def mirrored(self) -> "Batch":
        cells = self.cells[:, FULL_BODY_MIRROR]
        cells[..., 0] = self.extents[:, :1] - cells[..., 0]
        types = self.types[:, FULL_BODY_MIRROR][..., MIRRORED_TYPES]
        return Batch([view[:, ::-1] for view in self.features], cells, types)
