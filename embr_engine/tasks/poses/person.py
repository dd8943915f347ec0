"""All that depends on the photo and the box alone: the slow step, done once."""

import math
from dataclasses import replace

import numpy as np
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.base.threads import single_threaded_blas
from embr_engine.imaging.image import as_rgb
from embr_engine.imaging.skeleton import Box
from embr_engine.tasks.poses import hog
from embr_engine.tasks.poses.deep.levels import prepare_deep
from embr_engine.tasks.poses.inference import Messages
from embr_engine.tasks.poses.learned.animals import prepare_animal
from embr_engine.tasks.poses.model import DeepModel, HogModel, LearnedModel, PoseModel
from embr_engine.tasks.poses.prepared import ColourCrop, PreparedPerson
from embr_engine.tasks.poses.responses import FilterBank

MAX_CELLS = 13_500  # on the finest level; every PARSE image has fewer
MIN_PERSON = 40  # pixels; the longer side of a photo or a box must reach this
ENLARGE_BELOW = 100  # pixels; a photo this short cannot hold a person of the model's size

BOX_MARGIN = 0.08  # of its longer side, added all round
# A person's length over the box's longer side: from a loose box to one round a head and chest.
BOX_FILLS = (0.65, 2.6)


def prepare_person(image: np.ndarray, model: PoseModel, box: Box | None = None) -> PreparedPerson:
    """Score every part everywhere in the photo, or in a box around one person.

    A large photo is shrunk, so a person under a quarter or so of its height may need a box.
    A deep model finds the person first, and then scores only that part of the photo.
    Raises EmbrError if the photo or the box is too small.
    """
    if isinstance(model, LearnedModel):
        return prepare_animal(image, model, box)
    image = as_rgb(image)
    person, backdrop = _prepare(image, model, box), ColourCrop.of(image, box)
    surroundings = person.surroundings and replace(person.surroundings, backdrop=backdrop)
    return replace(person, backdrop=backdrop, surroundings=surroundings)


def _prepare(image: np.ndarray, model: PoseModel, box: Box | None) -> PreparedPerson:
    if isinstance(model, HogModel):
        return _prepare_pyramid(image, model, box)
    assert isinstance(model, DeepModel)
    if box is None:
        _check_size(image.shape, MIN_PERSON // 2)
        return prepare_deep(image, model)
    start, end, margin = _box_on_photo(image, box)
    return prepare_deep(image, model, np.array([start - margin, end + margin]))


def _prepare_pyramid(image: np.ndarray, model: HogModel, box: Box | None) -> PreparedPerson:
    if box is None:
        origin, most_levels = (0, 0), math.inf
        scale = _whole_photo_scale(image.shape, model)
    else:
        image, origin, scale = _cut_out(image, box, model)
        most_levels = 1 + round(model.levels_per_octave * math.log2(BOX_FILLS[1] / BOX_FILLS[0]))
    height, width = image.shape[:2]
    shortest = hog.MIN_CELLS * model.cell_size
    size = max(round(width * scale), shortest), max(round(height * scale), shortest)
    if size != (width, height):
        image = np.asarray(
            Image.fromarray(image).resize(size, Image.Resampling.BICUBIC, reducing_gap=3)
        )
    count = int(min(hog.level_count(image.shape, model), most_levels))
    with single_threaded_blas():
        bank = FilterBank(model.filters)
        levels = tuple(
            Messages(model.tree, bank.responses(features))
            for features in hog.feature_pyramid(image, model, count)
        )
    cells = model.cell_size * 2 ** (np.arange(count) / model.levels_per_octave)
    cell_sizes = np.outer(cells, (width / size[0], height / size[1]))
    return PreparedPerson(
        model=model,
        levels=levels,
        origins=origin + hog.cell_centres(np.zeros(2), model.filter_side) * cell_sizes - 0.5,
        steps=cell_sizes[..., None] * np.eye(2),
        part_side=model.filter_side,
    )


def _check_size(shape: tuple[int, ...], shortest: int) -> None:
    height, width = shape[:2]
    if min(height, width) < shortest or max(height, width) < MIN_PERSON:
        raise EmbrError(
            f"The image is too small for the pose model: {width}×{height} pixels, "
            f"where it needs {shortest}×{max(shortest, MIN_PERSON)} or more."
        )


def _whole_photo_scale(shape: tuple[int, ...], model: HogModel) -> float:
    _check_size(shape, hog.MIN_CELLS * model.cell_size)
    shorter, longer = sorted(shape[:2])
    if longer < ENLARGE_BELOW:
        return 2.0
    # A thin strip is costly by its length, whatever its area.
    area = longer * max(shorter, longer / 10)
    return min(1.0, model.cell_size * math.sqrt(MAX_CELLS / area))


def _box_on_photo(image: np.ndarray, box: Box) -> tuple[np.ndarray, np.ndarray, float]:
    """Its first and last corner, and the margin to search around it."""
    if not np.isfinite(box).all():
        raise EmbrError(f"The box must be four numbers, not {box}.")
    limits = image.shape[1::-1]
    start, end = np.sort(np.reshape(box, (2, 2)), axis=0).clip(0, limits)
    shorter, longer = sorted(end - start)
    if shorter < 1 or longer < MIN_PERSON / 2:
        raise EmbrError(
            "The box is too small for the pose model: its part on the photo must be "
            f"{MIN_PERSON // 2} pixels long or more."
        )
    return start, end, BOX_MARGIN * longer


def _cut_out(
    image: np.ndarray, box: Box, model: HogModel
) -> tuple[np.ndarray, tuple[int, int], float]:
    start, end, margin = _box_on_photo(image, box)
    left, top = np.floor(start - margin).clip(0).astype(int).tolist()
    right, bottom = np.ceil(end + margin).astype(int) + 1
    scale = model.person_size / (BOX_FILLS[0] * max(end - start))
    return image[top:bottom, left:right], (left, top), scale
