"""Objects like those that the calibrations saw, and foreign ones, each with hints and a truth."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, groupby
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.morphology import skeletonize

from benchmarks.crack_strokes import HANDS, Crack
from benchmarks.public_data import DATA
from benchmarks.scribble_sets import HALVES, Half, read_scribble_cases
from benchmarks.training.simulated_hints import HABITS, Habit, SimulatedUser
from embr_engine.imaging.hints import BACKGROUND, OBJECT, Hints
from embr_engine.imaging.image import load_image
from embr_engine.tasks.scenes.examples import read_examples

STROKES = HABITS[0]
OTHER_HABITS = {
    "dots": HABITS[4],
    "object strokes alone": HABITS[5],
    "box": HABITS[6],
    "box and strokes": HABITS[7],
}
FRAMES = 12
FRAME_SHAPE = 320, 480
MIN_NUCLEUS = 60  # pixels


@dataclass(frozen=True, eq=False)
class Marked:
    """One object of one photo, with each set's hints."""

    name: str
    image: np.ndarray
    truth: np.ndarray
    ignored: np.ndarray | None
    hints: dict[str, Hints]


def _photos(folder: str, half: Half) -> list[Path]:
    return sorted((DATA / folder / "images").iterdir())[HALVES.index(half) :: 2]


def _mask_of(photo: Path) -> np.ndarray:
    with Image.open(photo.parents[1] / "masks" / f"{photo.stem}.png") as file:
        return np.array(file)


def _drawn(truth: np.ndarray, habit: Habit, rng: np.random.Generator) -> Hints:
    return SimulatedUser(truth, np.zeros(truth.shape, int), rng).hints(habit)


def everyday(half: Half) -> Iterator[Marked]:
    """The calibrations' own data sets, in a mixed order, and other ways to mark their objects."""
    rng = np.random.default_rng(0)
    cases = sorted(read_scribble_cases(DATA, half), key=lambda case: case.photo)
    photos = [list(same) for _, same in groupby(cases, lambda case: case.photo)]
    for index in rng.permutation(len(photos)):
        first = photos[index][0]
        hints = {case.set_name: Hints(case.scribbles) for case in photos[index]}
        hints |= {name: _drawn(first.truth, habit, rng) for name, habit in OTHER_HABITS.items()}
        yield Marked(first.photo.name, load_image(first.photo), first.truth, first.ignored, hints)


def other_objects(half: Half) -> Iterator[Marked]:
    """COCO's, which neither the calibrations nor the limits were chosen on."""
    rng = np.random.default_rng(4)
    for path in sorted((DATA / "coco-objects" / "masks").iterdir())[HALVES.index(half) :: 4]:
        image = load_image(path.parents[1] / "images" / f"{path.name.partition('_')[0]}.jpg")
        with Image.open(path) as file:
            truth = np.array(file.convert("L")) > 0
        yield Marked(path.stem, image, truth, None, {"COCO": _drawn(truth, STROKES, rng)})


def cracks(half: Half) -> Iterator[Marked]:
    """A rough stroke along each crack; or one along some of the longest, with a copy of it on each
    side. The truth is all of them either way."""
    rng = np.random.default_rng(1)
    for photo, hand in zip(_photos("cracks", half), cycle(HANDS)):
        levels = _mask_of(photo)
        truth = levels == 255
        pieces, _ = ndimage.label(skeletonize(truth), np.ones((3, 3)))
        line = np.argwhere(pieces == 1 + np.bincount(pieces.ravel())[1:].argmax())
        along = int(np.ptp(line, axis=0).argmax())
        line = line[np.argsort(line[:, along])]
        count = int(len(line) * rng.uniform(0.4, 1))
        line = line[rng.integers(len(line) - count + 1) :][:count]
        step = np.eye(2, dtype=int)[1 - along] * rng.integers(12, 60)
        marks, radius = np.zeros(truth.shape, np.uint8), int(rng.integers(1, 4))
        for side, points in ((BACKGROUND, [*(line - step), *(line + step)]), (OBJECT, line)):
            stroke = np.zeros(truth.shape, bool)
            stroke[*np.clip(points, 0, np.array(truth.shape) - 1).T] = True
            stroke = ndimage.binary_dilation(stroke, iterations=radius)
            marks[stroke & (~truth | (side == OBJECT))] = side
        along_each = Crack(photo, truth, levels == 128).strokes(hand)
        hints = {"cracks": Hints(along_each), "part of a crack": Hints(marks)}
        yield Marked(photo.name, load_image(photo), truth, levels == 128, hints)


def nuclei(half: Half) -> Iterator[Marked]:
    """One nucleus of each photo, or all of them from strokes on the largest few."""
    rng = np.random.default_rng(2)
    for photo in _photos("nuclei", half):
        numbers = _mask_of(photo)
        large = 1 + np.flatnonzero(np.bincount(numbers.ravel())[1:] >= MIN_NUCLEUS)
        if len(large):
            truth = numbers == rng.choice(large)
            hints = {"nuclei": _drawn(truth, STROKES, rng)}
            yield Marked(photo.name, image := load_image(photo), truth, None, hints)
            hints = {"all nuclei": _drawn(numbers > 0, HABITS[2], rng)}
            yield Marked(photo.name, image, numbers > 0, None, hints)


def blank_frames(half: Half) -> Iterator[Marked]:
    """Flat or noisy frames, with strokes for an ellipse that cannot be seen."""
    rng = np.random.default_rng([3, HALVES.index(half)])
    rows, columns = np.indices(FRAME_SHAPE)
    for index in range(FRAMES):
        noise = rng.normal(size=(*FRAME_SHAPE, rng.choice([1, 3]))) * (0, 4, 20, 60)[index % 4]
        image = (rng.uniform(30, 220, 3) + noise).clip(0, 255).astype(np.uint8)
        (y, x), (tall, wide) = rng.uniform(0.35, 0.65, 2) * FRAME_SHAPE, rng.uniform(35, 100, 2)
        truth = np.hypot((rows - y) / tall, (columns - x) / wide) < 1
        hints = {"blank frames": _drawn(truth, STROKES, rng)}
        yield Marked(f"frame {index}", image, truth, None, hints)


@dataclass(frozen=True, eq=False)
class SceneCase:
    """``labels`` is numbered as the shipped classes are, and 255 is not judged."""

    set_name: str
    name: str
    image: np.ndarray
    labels: np.ndarray


def known_scenes(half: Half, classes: tuple[str, ...]) -> Iterator[SceneCase]:
    examples = read_examples(DATA / "voc2007", splits=["test"]).examples
    for each in examples[HALVES.index(half) :: 2]:
        image = load_image(each.photo)
        yield SceneCase("VOC 2007", each.photo.name, image, each.class_map(classes))
