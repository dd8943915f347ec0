"""The first step: a network that sees the frame small, and says where animals are and face."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from embr_engine.tasks.poses.learned.network import CELL, NETWORK, STRIDE
from embr_engine.tasks.poses.learned.pyramid import Pyramid
from embr_engine.tasks.poses.learned.stored import FINDER_OUTPUTS
from embr_engine.tasks.poses.model import LearnedModel
from embr_engine.tasks.poses.placement import Placement, Window
from embr_engine.training.unet_pass import Pass

ANIMAL_PIXELS = 32  # how large the network sees an animal
# A cell's outputs: the log-odds of an animal's middle, the way there in units of OFFSET_UNIT
# pixels, its heading as a unit vector, and the logarithm of its size over ANIMAL_PIXELS.
ODDS, OFFSET, HEADING, SIZE = 0, slice(1, 3), slice(3, 5), 5
OFFSET_UNIT = 8

_WIDTHS = (16, 32, 48)
_SIZE_STEP = 1.6  # between the sizes that are searched for
_TILE, _TILE_MARGIN = 512, 48
_SAME_CENTRE = 0.2  # of the size
_MAX_VOTES = 5000


class Sighting(NamedTuple):
    placement: Placement
    odds: float
    agreement: float  # 0–1: how sure the heading is


def finder_shapes(channels: int) -> dict[str, tuple[int, int]]:
    return NETWORK.shapes(channels, _WIDTHS, FINDER_OUTPUTS)


def find_sightings(
    frame: Pyramid, model: LearnedModel, least_odds: float, region: np.ndarray | None = None
) -> list[Sighting]:
    """The surest first. ``region`` is 2×2: the corners between which their centres are sought."""
    if region is None:
        region = np.array([(0, 0), frame.size])
    votes = [
        _votes(frame, model, tile, least_odds)
        for size in _searched_sizes(*model.sizes)
        for tile in _tiles(frame, size / ANIMAL_PIXELS, region)
    ]
    odds, centres, headings, sizes = map(np.concatenate, zip(*votes, strict=True))
    waiting, found = np.argsort(-odds, kind="stable")[:_MAX_VOTES], []
    while len(waiting):
        best = waiting[0]
        is_same = np.abs(centres[waiting] - centres[best]) <= _SAME_CENTRE * sizes[best]
        same, waiting = waiting[is_same], waiting[~is_same]
        shares = expit(odds[same].astype(float)) ** 2 + 1e-30
        shares /= shares.sum()
        heading = shares @ headings[same]
        axis = shares @ sizes[same] * np.exp(1j * np.angle(heading))
        placement = Placement(complex(shares @ centres[same]), complex(axis))
        found.append(Sighting(placement, float(odds[best]), min(float(abs(heading)), 1)))
    return found


def _searched_sizes(least: float, most: float) -> np.ndarray:
    count = max(math.ceil(math.log(most / least) / math.log(_SIZE_STEP)), 1)
    return least * (most / least) ** ((np.arange(count) + 0.5) / count)


def _tiles(frame: Pyramid, pitch: float, region: np.ndarray) -> Iterator[Window]:
    """On one lattice whatever the region, so that a box finds what the whole frame did."""
    limits = np.ceil(np.array(frame.size) / pitch / STRIDE) * STRIDE
    start = (np.floor(region[0] / pitch / STRIDE) * STRIDE).clip(0, limits - STRIDE)
    end = (np.ceil(region[1] / pitch / STRIDE) * STRIDE).clip(start + STRIDE, limits)
    for top in np.arange(start[1], end[1], _TILE):
        for left in np.arange(start[0], end[0], _TILE):
            columns, rows = np.minimum(end - (left, top), _TILE).astype(int) + 2 * _TILE_MARGIN
            corner = pitch * complex(left - _TILE_MARGIN, top - _TILE_MARGIN) - (0.5 + 0.5j)
            yield Window(corner, pitch, rows, columns)


def _votes(
    frame: Pyramid, model: LearnedModel, tile: Window, least_odds: float
) -> tuple[np.ndarray, ...]:
    pixels = frame.sample(tile.grid(), tile.pitch) / np.float32(model.contrast)
    inner = (slice(_TILE_MARGIN // CELL, -_TILE_MARGIN // CELL),) * 2
    outputs, cells = Pass(NETWORK, model.finder)(pixels[None])[0][inner], tile.grid(CELL)[inner]
    kept = outputs[..., ODDS] > least_odds
    outputs = outputs[kept]
    centres = cells[kept] + tile.pitch * OFFSET_UNIT * (outputs[:, OFFSET] @ (1, 1j))
    sizes = tile.pitch * ANIMAL_PIXELS * np.exp(outputs[:, SIZE].clip(-0.7, 0.7))
    return outputs[:, ODDS], centres, outputs[:, HEADING] @ (1, 1j), sizes
