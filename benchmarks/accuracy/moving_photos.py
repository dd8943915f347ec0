"""Synthetic sequences: a still photo of a person, made to move.

The camera pans, turns and zooms. Each arm and leg swings at both of its joints, and a thin-plate
spline bends the photo along. Every frame has its own noise, brightness and blur, and a patch of
the same photo drifts across the person.
"""

import numpy as np
from scipy import ndimage
from scipy.interpolate import RBFInterpolator

from embr_engine.imaging.pose_measures import pose_size
from embr_engine.imaging.skeleton import BODY

# Each limb from the trunk outwards, by BODY's joints.
_LIMBS = (2, 1, 0), (3, 4, 5), (8, 7, 6), (9, 10, 11)
_SWINGS = np.radians([12, 22])  # of the upper and the lower half
_PAN, _TURN, _ZOOM = 0.14, np.radians(6), 0.08  # the pan is a share of the person's size
_PERIODS = 10, 24  # frames
_MAX_NOISE = 14  # grey levels
_OCCLUDER = 0.25  # of the person's size
_WARP_STEP = 6  # pixels between the points at which the spline is evaluated


def moving_photo(
    photo: np.ndarray, joints: np.ndarray, count: int, seed: int
) -> tuple[list[np.ndarray], np.ndarray]:
    """The frames, and their count×14×2 true joints."""
    random, size = np.random.default_rng(seed), float(pose_size(joints))
    periods, phases = random.uniform(*_PERIODS, 14), random.uniform(0, 2 * np.pi, 14)
    waves = np.sin(2 * np.pi * np.arange(count)[:, None] / periods + phases)
    centre, margin = joints.mean(axis=0), round(_PAN * size / 2)
    shape = photo.shape[0] + 2 * margin, photo.shape[1] + 2 * margin
    corners = np.array([(x, y) for x in (0, 0.5, 1) for y in (0, 0.5, 1) if (x, y) != (0.5, 0.5)])
    anchors = (1.4 * corners - 0.2) * photo.shape[1::-1]
    side = round(_OCCLUDER * size)
    patch = np.rot90(photo[:side, :side])
    frames, truths = [], []
    for wave in waves:
        swung = _swung(joints, wave[:8].reshape(4, 2) * _SWINGS)
        camera = (1 + _ZOOM * wave[8]) * _rotation(_TURN * wave[9])
        shift = centre + margin + _PAN * size * wave[10:12] * (1, 0.5)
        targets = (np.vstack([_with_midpoints(swung), anchors]) - centre) @ camera.T + shift
        frame = _warped(photo, np.vstack([_with_midpoints(joints), anchors]), targets, shape)
        _paste(frame, patch, centre + margin + size * wave[12:] * (0.5, 0.4))
        blur = random.uniform(0, 0.8)
        frame = ndimage.gaussian_filter(frame, (blur, blur, 0)) * random.uniform(0.9, 1.1)
        frame += random.normal(0, random.uniform(2, _MAX_NOISE), frame.shape)
        frames.append(frame.clip(0, 255).round().astype(np.uint8))
        truths.append(targets[: len(joints)])
    return frames, np.array(truths)


def _rotation(angle: float) -> np.ndarray:
    return np.array([(np.cos(angle), -np.sin(angle)), (np.sin(angle), np.cos(angle))])


def _swung(joints: np.ndarray, angles: np.ndarray) -> np.ndarray:
    joints = joints.copy()
    for limb, pair in zip(_LIMBS, angles, strict=True):
        for depth, angle in enumerate(pair):
            pivot, moved = joints[limb[depth]], list(limb[depth + 1 :])
            joints[moved] = (joints[moved] - pivot) @ _rotation(angle).T + pivot
    return joints


def _with_midpoints(joints: np.ndarray) -> np.ndarray:
    return np.vstack([joints, joints[np.array(BODY.limbs)].mean(axis=1)])


def _warped(
    photo: np.ndarray, sources: np.ndarray, targets: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    # Some smoothing, or limbs that cross would tear the photo.
    spline = RBFInterpolator(targets, sources, smoothing=20)
    rows, columns = (np.linspace(0, side - 1, side // _WARP_STEP) for side in shape)
    grid = np.stack(np.meshgrid(columns, rows), axis=2)
    coarse = spline(grid.reshape(-1, 2)).reshape(grid.shape)
    zoom = np.divide(shape, grid.shape[:2])
    places = [ndimage.zoom(coarse[..., axis], zoom, order=1, mode="nearest") for axis in (1, 0)]
    channels = photo.astype(np.float32).transpose(2, 0, 1)
    return np.dstack([ndimage.map_coordinates(c, places, order=1, mode="mirror") for c in channels])


def _paste(frame: np.ndarray, patch: np.ndarray, centre: np.ndarray) -> None:
    room = np.subtract(frame.shape[:2], patch.shape[:2])
    top, left = (centre[::-1] - np.divide(patch.shape[:2], 2)).clip(0, room).astype(int)
    frame[top : top + patch.shape[0], left : left + patch.shape[1]] = patch
