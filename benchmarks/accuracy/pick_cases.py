"""The problems that the pick rules are fitted on, and those that they are judged on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, islice
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.public_data import DATA
from benchmarks.scribble_sets import HALVES, Half, ScribbleCase, read_scribble_cases
from benchmarks.training.photos import voc_photos
from benchmarks.training.pose_splits import LSPET_TEST, LSPET_TUNING, lspet_people
from benchmarks.training.simulated_hints import HABITS, SimulatedUser
from embr_engine.imaging.hints import Hints
from embr_engine.imaging.image import load_image
from embr_engine.imaging.pose_measures import pose_size
from embr_engine.networks.cues import DeepCues
from embr_engine.tasks.masks.evaluation import MaskTruth
from embr_engine.tasks.masks.photo import PreparedPhoto, prepare_photo
from embr_engine.tasks.masks.problem import MaskProblem, build_problem
from embr_engine.tasks.poses.data_sets import PARSE_TRAINING_SIZE, read_joint_file
from embr_engine.tasks.poses.evaluation import PoseTruth
from embr_engine.tasks.poses.model_file import load_pose_model
from embr_engine.tasks.poses.person import prepare_person
from embr_engine.tasks.poses.problem import build_pose_problem
from embr_engine.tasks.scenes.evaluation import LabelMapTruth
from embr_engine.tasks.scenes.examples import read_examples
from embr_engine.tasks.scenes.learning import learn_scorer
from embr_engine.tasks.scenes.prepared import prepare_scene
from embr_engine.tasks.scenes.problem import build_scene_problem
from embr_engine.tasks.scenes.scorer_file import load_scorer

MIN_OBJECT = 0.015  # as a share of the photo
PARSE_PERSON = 150  # pixels
UPRIGHT_PEOPLE = 130
# Deep cues take seconds a photo, so they learn from fewer.
DEEP_PEOPLE, DEEP_SCENES = 80, 80


@dataclass(frozen=True, eq=False)
class Posed:
    photo: str
    set_name: str
    problem: Any
    truth: Any  # gives the accuracies of stacked labellings
    finished: Callable[[np.ndarray], float] | None = None  # that of the answer as it is stored
    is_typical: bool = True  # of what the held-out cases are, and so fit for calibration
    _known: dict[bytes, float] = field(default_factory=dict)

    def accuracy(self, labelling: np.ndarray) -> float:
        if self.finished is None:
            return float(self.truth.accuracies(labelling[None])[0])
        if (key := labelling.tobytes()) not in self._known:
            self._known[key] = self.finished(labelling)
        return self._known[key]


def masks(cues: DeepCues | None, half: Half) -> Iterator[Posed]:
    """For fitting, a program draws more hints, also on VOC 2007's test photos."""
    rng = np.random.default_rng(0)
    cases = sorted(read_scribble_cases(DATA, half), key=lambda case: case.photo)
    for path, of_photo in groupby(cases, lambda case: case.photo):
        photo = prepare_photo(load_image(path), cues=cues)
        for case in of_photo:
            problem = build_problem(photo, Hints(case.scribbles))
            truth = MaskTruth.of(problem, case.truth, case.ignored)
            yield Posed(path.name, case.set_name, problem, truth, partial(_iou, case, problem))
        if half == "tuning":
            yield from _drawn(path.name, photo, case.truth, case.ignored, 2 if cues else 3, rng)
    if half == "tuning" and cues is None:
        for index, (image, objects) in enumerate(voc_photos("test", rng)):
            numbers, areas = np.unique(objects, return_counts=True)
            chances = np.sqrt(areas) * (numbers > 0) * (areas > MIN_OBJECT * objects.size)
            if chances.any():
                photo = prepare_photo(image)
                chosen = rng.choice(numbers, 4, p=chances / chances.sum())
                for number, count in zip(*np.unique(chosen, return_counts=True), strict=True):
                    yield from _drawn(str(index), photo, objects == number, None, count, rng)


def _iou(case: ScribbleCase, problem: MaskProblem, labelling: np.ndarray) -> float:
    return case.iou(problem.refine(labelling))


def _drawn(
    name: str,
    photo: PreparedPhoto,
    mask: np.ndarray,
    ignored: np.ndarray | None,
    count: int,
    rng: np.random.Generator,
) -> Iterator[Posed]:
    looks = photo.scene.memberships.argmax(axis=1)[photo.scene.superpixels.regions.labels]
    full = Image.fromarray(looks.astype(np.int32)).resize(
        mask.shape[::-1], Image.Resampling.NEAREST
    )
    user = SimulatedUser(mask, np.asarray(full), rng)
    for habit in rng.choice(len(HABITS), count, p=[habit.share for habit in HABITS]):
        problem = build_problem(photo, user.hints(HABITS[habit]))
        yield Posed(name, "drawn", problem, MaskTruth.of(problem, mask, ignored), is_typical=False)


def poses(cues: DeepCues | None, half: Half) -> Iterator[Posed]:
    """PARSE's test photos alternate between the halves. The classic model needs upright people."""
    model, table = load_pose_model(cues=cues), read_joint_file(DATA / "parse" / "labels.mat")
    part = slice(PARSE_TRAINING_SIZE + HALVES.index(half), None, 2)
    parse = zip(map(load_image, filter(None, table.photos[part])), table.joints[part], strict=True)
    sets: dict[str, Iterator[tuple[np.ndarray, np.ndarray]]] = {"PARSE": parse}
    if cues:
        unseen = LSPET_TUNING if half == "tuning" else LSPET_TEST
        sets["LSP extended"] = islice(lspet_people(unseen), DEEP_PEOPLE)
    elif half == "tuning":
        sets["LSP extended"] = islice(_upright_people(), UPRIGHT_PEOPLE)
    for name, people in sets.items():
        for index, (image, joints) in enumerate(people):
            problem = build_pose_problem(prepare_person(image, model))
            truth, is_typical = PoseTruth(problem, joints), name == "PARSE" or cues is not None
            yield Posed(f"{name} {index}", name, problem, truth, is_typical=is_typical)


def _upright_people() -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for image, joints in lspet_people(slice(None)):
        hips, feet, size = joints[2:4].mean(axis=0), joints[[0, 5]].mean(axis=0), pose_size(joints)
        spine, zoom = hips - joints[12], PARSE_PERSON / size
        is_standing = spine[1] > 0.9 * np.hypot(*spine) and feet[1] > hips[1] + 0.15 * size
        if is_standing and not np.isnan(joints).any():
            width, height = (round(side * zoom) for side in image.shape[1::-1])
            resized = Image.fromarray(image).resize((width, height))
            yield np.asarray(resized), (joints + 0.5) * zoom - 0.5


def scenes(cues: DeepCues | None, half: Half) -> Iterator[Posed]:
    """The shipped scorers have seen train and val, so for fitting each learns from the other."""
    voc, splits = (
        DATA / "voc2007",
        [("train", "val")] if cues else [("train", "val"), ("val", "train")],
    )
    for seen, unseen in splits if half == "tuning" else [("", "test")]:
        examples = read_examples(voc, splits=[unseen]).examples
        if seen:
            scorer = learn_scorer(read_examples(voc, splits=[seen]), cues).scorer
            examples = examples[:DEEP_SCENES] if cues else examples
        else:
            scorer = load_scorer(cues=cues)
        for example in examples:
            problem = build_scene_problem(prepare_scene(load_image(example.photo), scorer))
            truth = LabelMapTruth.of(problem, example.class_map(scorer.classes))
            yield Posed(example.photo.name, "VOC 2007", problem, truth)


CASES = {"segment": masks, "pose": poses, "paste": scenes}
