"""The pictures that training looks at: people at the model's size, turned and mirrored a little."""

import io
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.imaging.skeleton import BODY
from embr_engine.tasks.poses.deep.framing import turn
from embr_engine.tasks.poses.model import STANDING_HEIGHT, body_size

_DETAIL = 1.3  # patches are kept this much larger than the model's size
_CONTEXT = 28  # pixels around the joints, at the model's size
_MAX_SIZES = 2.5  # a pose that spreads further than this many standing heights is a mistake
_MAX_TURN = 15  # degrees
_MAX_ZOOM = 0.1  # octaves
_SCENERY_SIDE = 176
_SCENERY_PHOTO_SIDE = 500


@dataclass(frozen=True, eq=False)
class TrainingPatch:
    """Part of a photo, kept compressed so that thousands fit in memory."""

    encoded: bytes
    size: tuple[int, int]
    joints: np.ndarray | None = None  # 14×2, with the patch's top left corner at (0, 0)


@dataclass(frozen=True, eq=False)
class TrainingView:
    patch: TrainingPatch
    to_view: np.ndarray  # 3×3, from the patch's coordinates
    size: tuple[int, int]
    joints: np.ndarray | None = None  # None: there is no person

    def render(self, zoom: float = 1.0) -> np.ndarray:
        to_patch = np.linalg.inv(self.to_view) @ np.diag([1 / zoom, 1 / zoom, 1])
        # The edge pixels continue into the corners that turning uncovers.
        margin = max(self.patch.size) // 4
        pixels = np.asarray(Image.open(io.BytesIO(self.patch.encoded)))
        source = Image.fromarray(np.pad(pixels, ((margin, margin),) * 2 + ((0, 0),), "edge"))
        to_patch[:2, 2] += margin
        size = math.ceil(self.size[0] * zoom), math.ceil(self.size[1] * zoom)
        affine = tuple(to_patch[:2].ravel())
        return np.asarray(
            source.transform(size, Image.Transform.AFFINE, affine, Image.Resampling.BILINEAR)
        )


def person_patch(photo: np.ndarray, joints: np.ndarray) -> TrainingPatch:
    return cut_out_person(photo, joints, 1.5 * _CONTEXT, lambda size: _DETAIL / size)


def cut_out_person(
    photo: np.ndarray, joints: np.ndarray, context: float, scale_for: Callable[[float], float]
) -> TrainingPatch:
    """``context`` is in pixels at body size 1, and ``scale_for`` is given the body size.

    Raises EmbrError if the joints cannot be a person's in this photo.
    """
    size = body_size(joints)
    joints, limits = joints + 0.5, photo.shape[1::-1]
    least, greatest = np.nanmin(joints, axis=0), np.nanmax(joints, axis=0)
    if not (greatest - least).max() < _MAX_SIZES * STANDING_HEIGHT * size:
        raise EmbrError("the joints are too far apart for the lengths of the limbs")
    if not ((joints >= 0) & (joints <= limits)).all(axis=1).sum() >= len(joints) / 2:
        raise EmbrError("most joints lie outside the photo")
    start = np.floor(least - context * size).clip(0, limits).astype(int)
    end = np.ceil(greatest + context * size).clip(0, limits).astype(int)
    patch = _patch(photo[start[1] : end[1], start[0] : end[0]], scale_for(size))
    return TrainingPatch(patch.encoded, patch.size, (joints - start) * patch.size / (end - start))


def scenery_patch(photo: np.ndarray) -> TrainingPatch:
    return _patch(photo, min(1, _SCENERY_PHOTO_SIDE / max(photo.shape)))


def person_view(patch: TrainingPatch, random: np.random.Generator, mirrored: bool) -> TrainingView:
    assert patch.joints is not None
    zoom = 2 ** random.uniform(-_MAX_ZOOM, _MAX_ZOOM) / _DETAIL
    linear = turn(zoom, random.uniform(-_MAX_TURN, _MAX_TURN), mirrored)
    joints = (patch.joints[BODY.mirror_order] if mirrored else patch.joints) @ linear.T
    # Stopping about where the photo does teaches the parts what its border looks like.
    middle, reach = linear @ patch.size / 2, zoom * np.array(patch.size) / 2
    least, greatest = np.nanmin(joints, axis=0), np.nanmax(joints, axis=0)
    start = np.minimum(np.maximum(least - _CONTEXT, middle - reach), least)
    start -= random.uniform(0, 4, 2)  # any position within a cell
    end = np.maximum(np.minimum(greatest + _CONTEXT, middle + reach), greatest)
    width, height = np.ceil(end - start).astype(int).clip(_CONTEXT).tolist()
    return TrainingView(patch, _affine(linear, -start), (width, height), joints - start)


def scenery_view(patch: TrainingPatch, random: np.random.Generator) -> TrainingView:
    """A square with no person. A person's patch will do, once upturned and too close up."""
    if patch.joints is None:
        zoom, degrees = 2 ** random.uniform(-1, 0), 0
    else:
        zoom, degrees = random.uniform(1.7, 2.4), 180
    linear, extent = turn(zoom, degrees, random.random() < 0.5), zoom * np.array(patch.size)
    size = extent.clip(_CONTEXT, _SCENERY_SIDE)
    middle = linear @ patch.size / 2 + random.uniform(-0.5, 0.5, 2) * (extent - size)
    return TrainingView(patch, _affine(linear, size / 2 - middle), (int(size[0]), int(size[1])))


def _patch(pixels: np.ndarray, scale: float) -> TrainingPatch:
    size = max(round(pixels.shape[1] * scale), 1), max(round(pixels.shape[0] * scale), 1)
    picture, encoded = Image.fromarray(pixels), io.BytesIO()
    picture.resize(size, Image.Resampling.LANCZOS).save(encoded, "JPEG", quality=97, subsampling=0)
    return TrainingPatch(encoded.getvalue(), size)


def _affine(linear: np.ndarray, shift: np.ndarray) -> np.ndarray:
    return np.vstack([np.column_stack([linear, shift]), (0, 0, 1)])
