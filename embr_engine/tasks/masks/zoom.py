"""A second, closer look at an object that is small in its photo."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from embr_engine.decision.problem import Features, Labelling, Solvable
from embr_engine.imaging.hints import impose_marks
from embr_engine.imaging.resample import (
    WORKING_PIXELS,
    Shape,
    resize_mask,
    scaled_shape,
    shape_within_area,
    shrink_hints,
    shrink_marks,
)
from embr_engine.tasks.masks.crop import Window, crop_hints
from embr_engine.tasks.masks.photo import prepare_photo
from embr_engine.tasks.masks.problem import MaskProblem, build_problem

# The map of variables still covers the whole photo, so it is finer than usual.
MAP_PIXELS = 4 * WORKING_PIXELS


@dataclass(frozen=True, eq=False, kw_only=True)
class ZoomedProblem(MaskProblem):
    """The crop's variables, and a last one for the rest of the photo, which is background.

    ``constraints``, ``cues``, ``correction`` and ``line`` are the crop's;
    all else speaks of the whole photo.
    """

    close_up: MaskProblem
    window: Window
    variables: np.ndarray

    @property
    def regions(self) -> np.ndarray:
        return self.variables

    @property
    def zoom_window(self) -> None:
        return None

    def features(self, labellings: np.ndarray) -> Features:
        return self.close_up.features(labellings[:, :-1])

    def why_unchecked(self, labelling: Labelling) -> str | None:
        return self.close_up.why_unchecked(labelling[:-1])

    def variants(self) -> Sequence[tuple[Solvable, float]]:
        # The classic cues are of the crop's superpixels, and lack the last variable.
        return super().variants() if "sam" in self.layers else [(self, 1)]

    def variable_at(self, x: float, y: float) -> int:
        rows, columns = self.window
        if rows.start <= y < rows.stop and columns.start <= x < columns.stop:
            return self.close_up.variable_at(x - columns.start, y - rows.start)
        return super().variable_at(x, y)

    def refine(
        self,
        labelling: Labelling,
        longest_side: int | None = None,
        checkpoint: Callable[[], None] | None = None,
    ) -> np.ndarray:
        shape = scaled_shape(self.photo.shape, (longest_side or math.inf) / max(self.photo.shape))
        start = self.hints.start  # may have specks outside the crop, too fine for the first pass
        mask = np.zeros(shape, bool) if start is None else resize_mask(start, shape)
        crop = mask[_scaled(self.window, self.photo.shape, shape)]
        crop[:] = resize_mask(self.close_up.refine(labelling[:-1], None, checkpoint), crop.shape)
        if self._is_line(labelling):
            return mask
        return impose_marks(mask, shrink_marks(self.hints.marks, shape))


def zoomed_problem(problem: MaskProblem) -> MaskProblem | None:
    """The same question on a crop, if ``problem.wants_zoom``. Slow: it may run the encoders."""
    window, photo = problem.zoom_window, problem.photo
    if window is None:
        return None
    key = window[0].indices(photo.shape[0]), window[1].indices(photo.shape[1])
    if (crop := photo.last_crop.get(key)) is None:
        crop = prepare_photo(photo.image[window].copy(), photo.model, photo.cues)
        photo.last_crop.clear()
        photo.last_crop[key] = crop
    close_up = build_problem(crop, crop_hints(problem.hints, window))

    variables = np.full(shape_within_area(photo.shape, MAP_PIXELS), len(close_up.sizes), np.int32)
    covered = variables[_scaled(window, photo.shape, variables.shape)]
    labels = Image.fromarray(close_up.regions)
    covered[:] = np.asarray(labels.resize(covered.shape[::-1], Image.Resampling.NEAREST))
    rest = close_up.regions.size * (math.prod(photo.shape) / math.prod(crop.shape) - 1)
    return ZoomedProblem(
        unary=np.vstack([close_up.unary, [1, 0]]),
        edges=close_up.edges,
        weights=close_up.weights,
        clamps=np.append(close_up.clamps, -1),
        sizes=np.append(close_up.sizes, round(rest)),
        photo=photo,
        hints=problem.hints,
        working_hints=shrink_hints(problem.hints, variables.shape),
        constraints=close_up.constraints,
        readings=close_up.readings and close_up.readings.with_background_variable(),
        layers={name: np.append(values, 0) for name, values in close_up.layers.items()},
        cues=close_up.cues,
        correction=close_up.correction,
        line=close_up.line,
        close_up=close_up,
        window=window,
        variables=variables,
    )


def _scaled(window: Window, shape: Shape, new_shape: Shape) -> tuple[slice, ...]:
    """Never empty."""
    slices = []
    for side, old, new in zip(window, shape, new_shape, strict=True):
        start = min(round(side.start * new / old), new - 1)
        slices.append(slice(start, max(round(side.stop * new / old), start + 1)))
    return tuple(slices)
