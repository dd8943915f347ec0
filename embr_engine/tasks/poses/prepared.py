"""The scores of every part on one photo, and where on the photo their cells lie."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.imaging.skeleton import Box
from embr_engine.tasks.poses.inference import Messages
from embr_engine.tasks.poses.model import PoseModel

LONGEST_SIDE = 384
PERSON_PIXELS = 48  # colours are read from a person of this length, which blurs away texture
_MARGIN = 0.1  # of a box's longer side

_FAR_CELLS = 12  # about an arm's length


@dataclass(frozen=True, eq=False)
class ColourCrop:
    pixels: np.ndarray  # h×w×3 uint8
    corners: np.ndarray  # 2×2: the photo points of its outer top left and bottom right

    @classmethod
    def of(cls, image: np.ndarray, box: tuple[float, ...] | None) -> Self:
        limits = image.shape[1::-1]
        corners = np.sort(np.reshape((0, 0, *limits) if box is None else box, (2, 2)), axis=0).clip(
            0, limits
        )
        corners = corners + _MARGIN * np.ptp(corners, axis=0).max() * np.array([[-1], [1]])
        (left, top), (right, bottom) = corners = corners.round().clip(0, limits).astype(int)
        step = max(np.ptp(corners, axis=0).max() // (2 * LONGEST_SIDE), 1)
        picture = Image.fromarray(image[top:bottom:step, left:right:step])
        picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.BOX)
        return cls(np.asarray(picture), corners - 0.5)

    def blurred_for(self, person_size: float) -> Self:
        """Shrunk until a person of that many photo pixels has PERSON_PIXELS."""
        wanted = np.ceil(np.ptp(self.corners, axis=0) * PERSON_PIXELS / person_size)
        width, height = np.minimum(wanted, self.pixels.shape[1::-1]).astype(int).tolist()
        small = Image.fromarray(self.pixels).resize((width, height), Image.Resampling.BILINEAR)
        return type(self)(np.asarray(small), self.corners)

    def colours(self, points: np.ndarray) -> np.ndarray:
        """…×3 at …×2 photo points."""
        size = np.array(self.pixels.shape[1::-1])
        places = (points - self.corners[0]) / np.ptp(self.corners, axis=0) * size
        x, y = np.moveaxis(places.clip(0, size - 1).astype(int), -1, 0)
        return _opponent(self.pixels[y, x])

    def rim_colours(self) -> np.ndarray:
        """N×3, from along the edge, where there is mostly background."""
        rim = np.concatenate([*self.pixels[[0, -1]], *self.pixels.swapaxes(0, 1)[[0, -1]]])
        return _opponent(rim[:: len(rim) // 64 + 1])


def _opponent(rgb: np.ndarray) -> np.ndarray:
    """Lightness, red − green and yellow − blue, in about Lab's units. Shade counts half."""
    return rgb @ np.array([[0.06, 0.35, 0.15], [0.11, -0.45, 0.3], [0.03, 0.1, -0.45]], np.float32)


class ResponseMap(NamedTuple):
    scores: np.ndarray  # rows × columns, upright; NaN where the level does not reach
    box: Box  # the outer edges of its cells on the photo, which it may overhang


@dataclass(frozen=True, eq=False, kw_only=True)
class PreparedPerson:
    """Never changed, so threads may share it. A level's grid may be turned against the photo."""

    model: PoseModel
    levels: tuple[Messages, ...]
    origins: np.ndarray  # levels × 2: the photo point of cell (0, 0)
    steps: np.ndarray  # levels × 2 × 2: what a cell further in x, and in y, adds to that point
    part_side: int  # cells
    nudges: np.ndarray | None = None
    """With a single level, P × rows × columns × 2: where within a cell each part fits best."""
    surroundings: "PreparedPerson | None" = None
    """A rougher look at the whole photo or box, if the levels cover only the person found."""
    backdrop: ColourCrop | None = None
    from_behind: float = 0
    """The chance that its left and right are the wrong way round, as from behind; 0 if unknown."""

    @property
    def cell_sizes(self) -> np.ndarray:
        """levels × 2: a cell's width and height in photo pixels."""
        return np.linalg.norm(self.steps, axis=2)

    @property
    def best_score(self) -> float:
        return max(float(level.root_scores.max()) for level in self.levels)

    def cell_points(self, cells: np.ndarray, level: int | np.ndarray) -> np.ndarray:
        """Where …×2 cells (x, y) lie on the photo."""
        return self.origins[level] + (cells[..., None] * self.steps[level]).sum(axis=-2)

    def part_points(self, labellings: np.ndarray) -> np.ndarray:
        """…×P×2: where the parts of …×P×4 labellings lie on the photo."""
        cells = labellings[..., 2:]
        if self.nudges is not None:
            cells = cells + self.nudges[np.arange(len(self.nudges)), cells[..., 1], cells[..., 0]]
        return self.cell_points(cells, labellings[..., 0])

    def joints(self, labellings: np.ndarray) -> np.ndarray:
        """…×J×2, NaN for the joints that the model lacks."""
        joints = self.part_points(labellings)[..., self.model.joint_parts, :]
        joints[..., self.model.joint_parts < 0, :] = np.nan
        return joints

    def nearest_cells(self, points: np.ndarray, level: int) -> np.ndarray:
        """The (x, y) of the level's cell that is nearest to each photo point."""
        cells = np.rint(self._in_cells(points, level))
        return cells.clip(0, self._last_cell(level)).astype(np.int64)

    def reaching(self, points: np.ndarray) -> "PreparedPerson":
        """Itself, or its surroundings if a point is so far off that it must be on someone else.

        ``points`` has one for each joint, or NaN.
        """
        points = points[~np.isnan(points[:, 0])]
        if self.surroundings and self._shortfall(points) > self.surroundings._shortfall(points) + (
            _FAR_CELLS * self.cell_sizes[0, 0]
        ):
            return self.surroundings
        return self

    def response_map(self, part: str | int, level: int) -> ResponseMap:
        """A part's unary score at each cell, for its best type. A joint names a part too.

        A labelling's level is ``labelling[0, 0]``.
        """
        if isinstance(part, str):
            name, part = part, int(self.model.joint_parts[self.model.skeleton.joints.index(part)])
            if part < 0:
                raise EmbrError(f"This model has no {name.replace('_', ' ')}.")
        scores, last = self.levels[level].unary[part].max(axis=0), self._last_cell(level)
        corners = self.cell_points(np.array([(0, 0), (1, 0), (0, 1), (1, 1)]) * last, level)
        first, size = corners.min(axis=0), self.cell_sizes[level]
        counts = np.rint(np.ptp(corners, axis=0) / size).astype(int) + 1
        points = first + size * np.indices(counts).T
        x, y = self.nearest_cells(points, level).transpose(2, 0, 1)
        is_covered = (np.abs(self._in_cells(points, level) - last / 2) <= last / 2 + 0.5).all(2)
        box = np.concatenate([first - size / 2, first + size * (counts - 0.5)])
        return ResponseMap(np.where(is_covered, scores[y, x], np.nan), tuple(box.tolist()))

    def _in_cells(self, points: np.ndarray, level: int) -> np.ndarray:
        return (points - self.origins[level]) @ np.linalg.inv(self.steps[level])

    def _last_cell(self, level: int) -> np.ndarray:
        return np.subtract(self.levels[level].unary.shape[:1:-1], 1)

    def _shortfall(self, points: np.ndarray) -> float:
        nearest = self.cell_points(self.nearest_cells(points, 0), 0)
        return float(np.linalg.norm(points - nearest, axis=1).max(initial=0))
