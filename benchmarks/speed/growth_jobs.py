"""The jobs that ``growth`` measures. Each function sets one up at a size, in an empty folder."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

from benchmarks.speed.export import make_folder
from benchmarks.speed.selection import ellipses
from embr_engine import segment, select
from embr_engine.cli.main import app
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.picking import settle
from embr_engine.decision.problem import Labelling, Problem
from embr_engine.decision.steering import Steering
from embr_engine.imaging.hints import BACKGROUND, OBJECT, Hints
from embr_engine.tasks.masks import defaults as mask_defaults
from embr_engine.tasks.masks.photo import prepare_photo
from embr_engine.tasks.masks.problem import build_problem
from embr_engine.tasks.poses import defaults as pose_defaults
from embr_engine.tasks.poses.model_file import load_pose_model
from embr_engine.tasks.poses.person import prepare_person
from embr_engine.tasks.poses.problem import build_pose_problem
from embr_engine.tasks.scenes import defaults as scene_defaults
from embr_engine.tasks.scenes.prepared import prepare_scene
from embr_engine.tasks.scenes.problem import build_scene_problem
from embr_engine.tasks.scenes.scorer_file import load_scorer

Job = Callable[[], object]

DEFAULT, PERSON = 0.1875, 0.03  # megapixels: 500×375, and as in PARSE


def mask_of_pixels(megapixels: float, scratch: Path) -> Job:
    image = _sized(data.coffee(), megapixels)
    return partial(segment, image, _strokes(image))


def mask_candidates(count: float, scratch: Path) -> Job:
    image = _sized(data.coffee(), DEFAULT)
    problem = build_problem(prepare_photo(image), Hints(_strokes(image)))
    return partial(_pick, problem, mask_defaults.default_steering(), count)


def masks_of_objects(count: float, scratch: Path) -> Job:
    photo = prepare_photo(_sized(data.coffee(), DEFAULT))

    def mask(shift: int) -> np.ndarray:
        problem = build_problem(photo, Hints(np.roll(_strokes(photo.image), shift, axis=0)))
        return problem.refine(_pick(problem, mask_defaults.default_steering()))

    return lambda: [mask(number % 4) for number in range(math.ceil(count))]


def folder_of_masks(count: float, scratch: Path) -> Job:
    image = _sized(data.coffee(), DEFAULT)
    strokes = _copies(_strokes(image), count, scratch / "strokes")
    return _batch("segment", image, count, scratch, "--scribbles", strokes)


def pose_of_pixels(megapixels: float, scratch: Path) -> Job:
    image, model = _sized(data.astronaut(), megapixels), load_pose_model()
    steering = pose_defaults.default_steering()
    return lambda: _pick(build_pose_problem(prepare_person(image, model)), steering)


def pose_candidates(count: float, scratch: Path) -> Job:
    person = prepare_person(_sized(data.astronaut(), PERSON), load_pose_model())
    return partial(_pick, build_pose_problem(person), pose_defaults.default_steering(), count)


def poses_of_people(count: float, scratch: Path) -> Job:
    one, model = _sized(data.astronaut(), PERSON), load_pose_model()
    (height, width), crowd = one.shape[:2], np.tile(one, (1, math.ceil(count), 1))
    boxes = [(left, 0, left + width, height) for left in range(0, crowd.shape[1], width)]
    steering = pose_defaults.default_steering()
    return lambda: [
        _pick(build_pose_problem(prepare_person(crowd, model, box)), steering) for box in boxes
    ]


def folder_of_poses(count: float, scratch: Path) -> Job:
    return _batch("pose", _sized(data.astronaut(), PERSON), count, scratch)


def scene_of_pixels(megapixels: float, scratch: Path) -> Job:
    image, scorer = _sized(data.chelsea(), megapixels), load_scorer()

    def label_map() -> np.ndarray:
        problem = build_scene_problem(prepare_scene(image, scorer))
        return problem.label_map(_pick(problem, scene_defaults.default_steering()))

    return label_map


def scene_candidates(count: float, scratch: Path) -> Job:
    problem = build_scene_problem(prepare_scene(data.chelsea(), load_scorer()))
    return partial(_pick, problem, scene_defaults.default_steering(), count)


def folder_of_scenes(count: float, scratch: Path) -> Job:
    return _batch("paste", data.chelsea(), count, scratch)


def listed_masks(count: float, scratch: Path) -> Job:
    return partial(select, ellipses(0.25, int(count)), np.zeros(int(count)))


def listed_poses(count: float, scratch: Path) -> Job:
    poses = np.random.default_rng(0).normal(100, 20, (int(count), 14, 2))
    return partial(select, poses, np.zeros(len(poses)))


def export_of_objects(count: float, scratch: Path) -> Job:
    folder = make_folder(scratch / "photos", 20, int(count))
    return partial(_embr, "export", folder, "--format", "coco", "-o", scratch / "out")


def _pick(problem: Problem, steering: Steering, count: float | None = None) -> Labelling:
    steering = steering.changed(candidates=count and int(count))
    found, decision = settle(problem, find_candidates(problem, steering), steering)
    return found[decision.pick]


def _sized(image: np.ndarray, megapixels: float) -> np.ndarray:
    width = round(math.sqrt(1e6 * megapixels * 4 / 3))
    return np.array(Image.fromarray(image).resize((width, round(width * 3 / 4))))


def _strokes(coffee: np.ndarray) -> np.ndarray:
    marks = np.zeros((100, 150), np.uint8)
    marks[22, 55:90] = marks[22:62, 75] = OBJECT
    marks[8:88, 7] = marks[8:88, 140] = BACKGROUND
    return np.array(Image.fromarray(marks).resize(coffee.shape[1::-1], Image.Resampling.NEAREST))


def _copies(image: np.ndarray, count: float, folder: Path) -> Path:
    """Each is shifted a little, so that no cache knows it."""
    folder.mkdir()
    for number in range(math.ceil(count)):
        shifted = Image.fromarray(np.roll(image, number, axis=1))
        shifted.save(folder / f"{number}.png", compress_level=1)
    return folder


def _batch(command: str, image: np.ndarray, count: float, scratch: Path, *more: object) -> Job:
    photos, flags = _copies(image, count, scratch / "photos"), ("--cues", "classic", "--jobs", 1)
    return partial(_embr, command, photos, *more, *flags, "-o", scratch / "out")


def _embr(*arguments: object) -> None:
    if app(list(map(str, arguments)), standalone_mode=False):
        raise RuntimeError(f"embr {arguments[0]} failed.")
