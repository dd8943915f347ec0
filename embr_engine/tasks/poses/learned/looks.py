"""The second step: a network that sees one animal close by, always facing the same way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from embr_engine.tasks.poses.learned.network import NETWORK
from embr_engine.tasks.poses.learned.pyramid import Pyramid, interpolate
from embr_engine.tasks.poses.model import LearnedModel
from embr_engine.tasks.poses.placement import Placement, fitted, moved
from embr_engine.training.unet_pass import Pass, unfold

CELL = 2  # pixels of the close look
WIDTHS = (32, 48, 64)

# The views that are averaged: a factor that turns and resizes, and a shift in pixels.
_VIEWS = ((1, 0), (1.0 + 0.1j, 2 + 1j), (1.0 - 0.1j, -1 + 2j), (0.93, 1 - 2j), (1.07, -2 - 1j))


def locator_shapes(channels: int, joints: int) -> dict[str, tuple[int, int]]:
    return NETWORK.shapes(channels, WIDTHS, 4 * joints, has_places=True)


def chances_of(outputs: np.ndarray) -> np.ndarray:
    """N × J × cells, from the network's. Being out of view has log-odds 0, and takes the rest."""
    odds = unfold(outputs)
    odds = np.ascontiguousarray(odds.reshape(len(odds), -1, odds.shape[3]).swapaxes(1, 2))
    top = odds.max(axis=2, keepdims=True).clip(0)
    odds -= top
    # Subnormal numbers would slow every product that follows.
    chances = np.exp(odds.clip(-30, out=odds), out=odds)
    chances /= chances.sum(axis=2, keepdims=True) + np.exp(-top)
    return chances


@dataclass(frozen=True, eq=False)
class Look:
    placement: Placement
    chances: np.ndarray  # J × rows × columns: that the joint is in that cell
    odds: float  # that an animal is placed so

    @property
    def in_view(self) -> np.ndarray:
        return self.chances.sum(axis=(1, 2))

    def peaks(self, model: LearnedModel) -> np.ndarray:
        """Each joint's likeliest place on the photo."""
        best = self.chances.reshape(len(self.chances), -1).argmax(axis=1)
        return self.placement.to_photo(model.window.grid(CELL).ravel()[best])

    def refitted(self, model: LearnedModel) -> Placement:
        """Where its joints say that the animal is, unless that is far from here."""
        weights = model.steadiness * self.chances.max(axis=(1, 2))
        if self.placement.axis == model.upright:
            placement = moved(model.shape, weights, self.peaks(model), self.placement.axis)
        else:
            placement = fitted(model.shape, weights, self.peaks(model)) or self.placement
        return placement if self.placement.gap(placement) < 0.5 else self.placement

    @classmethod
    def several(
        cls, frame: Pyramid, model: LearnedModel, placements: Sequence[Placement]
    ) -> list[Self]:
        """One quick view of each."""
        grid = model.window.grid()
        chances, odds = _run(frame, model, [each.to_photo(grid) for each in placements])
        return list(map(cls, placements, chances, odds.tolist()))

    @classmethod
    def thorough(cls, frame: Pyramid, model: LearnedModel, placement: Placement) -> Self:
        """The mean of several views, which is surer where they agree and in doubt where not."""
        window, mirrors = model.window, (False, True) if len(model.mirror) else (False,)
        views = [
            (Placement(shift * window.pitch, factor), is_mirrored)
            for factor, shift in _VIEWS[: 3 if len(mirrors) == 2 else None]
            for is_mirrored in mirrors
        ]
        grid, cells = window.grid(), window.grid(CELL)
        points = [view.to_photo(grid.conj() if mirrored else grid) for view, mirrored in views]
        chances, odds = _run(frame, model, list(map(placement.to_photo, points)))
        total = np.zeros((*cells.shape, chances.shape[1]), np.float32)
        for (view, is_mirrored), seen in zip(views, chances, strict=True):
            places = view.from_photo(cells).astype(np.complex64)
            if is_mirrored:
                places, seen = places.conj(), seen[model.mirror]
            planes = np.ascontiguousarray(seen.transpose(1, 2, 0))
            total += interpolate(planes, window.in_blocks(places, CELL), 1.0, 1.0, 0.0) * (
                np.float32(1 / view.size**2 / len(views))
            )
        return cls(placement, np.ascontiguousarray(total.transpose(2, 0, 1)), float(odds.mean()))


def _run(
    frame: Pyramid, model: LearnedModel, views: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    pixels = np.stack([frame.sample(view, abs(view[0, 1] - view[0, 0])) for view in views])
    run = Pass(NETWORK, model.locator)
    outputs = run(pixels / np.float32(model.contrast))
    rows, columns = model.window.rows // CELL, model.window.columns // CELL
    return chances_of(outputs).reshape(len(views), -1, rows, columns), run.whole()
