"""All that depends on the photo and the box alone: the slow step, done once."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from embr_engine.errors import EmbrError
from embr_engine.formats.image import as_rgb
from embr_engine.pose import pyramid
from embr_engine.pose.inference import Messages
from embr_engine.pose.model import PoseModel
from embr_engine.pose.skeleton import Box
from embr_engine.threads import single_threaded_blas

MOST_CELLS = 13_500  # on the finest level; every PARSE image has fewer
SHORTEST_PERSON = 40  # pixels; the longer side of a photo or a box must reach this
ENLARGE_BELOW = 100  # pixels; a photo this short cannot hold a person of the model's size

BOX_MARGIN = 0.08  # of its longer side, added all round
# A person's length over the box's longer side: from a loose box to one round a head and chest.
BOX_FILLS = (0.65, 2.6)


@dataclass(frozen=True, eq=False)
class PreparedPerson:
    """Never changed, so threads may share it."""

    model: PoseModel
    levels: tuple[Messages, ...]
    origin: np.ndarray  # (x, y) of the searched region's top left pixel
    cell_sizes: np.ndarray  # levels × 2: a cell's width and height in photo pixels

    def part_points(self, labellings: np.ndarray) -> np.ndarray:
        """…×P×2: where the parts of …×P×4 labellings lie on the photo."""
        centres = pyramid.cell_centres(labellings[..., 2:], self.model.filter_side)
        return self.origin + centres * self.cell_sizes[labellings[..., 0]] - 0.5

    def joints(self, labellings: np.ndarray) -> np.ndarray:
        """…×14×2, NaN for the joints that the model lacks."""
        joints = self.part_points(labellings)[..., self.model.joint_parts, :]
        joints[..., self.model.joint_parts < 0, :] = np.nan
        return joints

    def nearest_cells(self, points: np.ndarray, level: int) -> np.ndarray:
        """The (x, y) of the level's cell that is nearest to each photo point."""
        centres = (points + 0.5 - self.origin) / self.cell_sizes[level]
        rows, columns = self.levels[level].unary.shape[2:]
        cells = pyramid.nearest_cells(centres, self.model.filter_side)
        return cells.clip(0, (columns - 1, rows - 1)).astype(np.int64)


def prepare_person(image: np.ndarray, model: PoseModel, box: Box | None = None) -> PreparedPerson:
    """Score every part everywhere in the photo, or in a box around one person.

    A large photo is shrunk, so a person under a quarter or so of its height needs a box.
    Raises EmbrError if the photo or the box is too small.
    """
    image = as_rgb(image)
    if box is None:
        origin, most_levels = (0, 0), math.inf
        scale = _whole_photo_scale(image.shape, model)
    else:
        image, origin, scale = _cut_out(image, box, model)
        most_levels = 1 + round(model.levels_per_octave * math.log2(BOX_FILLS[1] / BOX_FILLS[0]))
    height, width = image.shape[:2]
    shortest = pyramid.FEWEST_CELLS * model.cell_size
    size = max(round(width * scale), shortest), max(round(height * scale), shortest)
    if size != (width, height):
        image = np.asarray(
            Image.fromarray(image).resize(size, Image.Resampling.BICUBIC, reducing_gap=3)
        )
    count = int(min(pyramid.level_count(image.shape, model), most_levels))
    with single_threaded_blas():
        levels = tuple(
            Messages(model.tree, pyramid.filter_responses(features, model.filters))
            for features in pyramid.feature_pyramid(image, model, count)
        )
    cells = model.cell_size * 2 ** (np.arange(count) / model.levels_per_octave)
    cell_sizes = np.outer(cells, (width / size[0], height / size[1]))
    return PreparedPerson(model, levels, np.array(origin, float), cell_sizes)


def _whole_photo_scale(shape: tuple[int, ...], model: PoseModel) -> float:
    height, width = shape[:2]
    shorter, longer = sorted((height, width))
    shortest = pyramid.FEWEST_CELLS * model.cell_size
    if shorter < shortest or longer < SHORTEST_PERSON:
        raise EmbrError(
            f"The image is too small for the pose model: {width}×{height} pixels, "
            f"where it needs {shortest}×{max(shortest, SHORTEST_PERSON)} or more."
        )
    if longer < ENLARGE_BELOW:
        return 2.0
    # A thin strip is costly by its length, whatever its area.
    area = longer * max(shorter, longer / 10)
    return min(1.0, model.cell_size * math.sqrt(MOST_CELLS / area))


def _cut_out(
    image: np.ndarray, box: Box, model: PoseModel
) -> tuple[np.ndarray, tuple[int, int], float]:
    if not np.isfinite(box).all():
        raise EmbrError(f"The box must be four numbers, not {box}.")
    limits = image.shape[1::-1]
    start, end = np.sort(np.reshape(box, (2, 2)), axis=0).clip(0, limits)
    shorter, longer = sorted(end - start)
    if shorter < 1 or longer < SHORTEST_PERSON / 2:
        raise EmbrError(
            "The box is too small for the pose model: its part on the photo must be "
            f"{SHORTEST_PERSON // 2} pixels long or more."
        )
    left, top = np.floor(start - BOX_MARGIN * longer).clip(0).astype(int).tolist()
    right, bottom = np.ceil(end + BOX_MARGIN * longer).astype(int) + 1
    return image[top:bottom, left:right], (left, top), model.person_size / (BOX_FILLS[0] * longer)
