"""The classic pose model on PARSE 101–305: ``python -m benchmarks.accuracy.poses shipped|tune``.

``shipped`` measures plain EMBR, and a simulated user. ``tune MODEL [GENERATOR]`` tries λ
and T on PARSE 51–100, for a model trained without them.
"""

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks.measures import apk
from benchmarks.public_data import DATA
from benchmarks.table import at_least, beside, gain, print_table, share_saved
from embr_engine.decision.candidates import Candidates, find_candidates
from embr_engine.decision.picking import settle
from embr_engine.decision.risk import decide
from embr_engine.decision.steering import Steering
from embr_engine.imaging.image import load_image
from embr_engine.imaging.pose_measures import joint_errors, pck
from embr_engine.imaging.skeleton import BODY, Point
from embr_engine.tasks.poses.data_sets import read_joint_file
from embr_engine.tasks.poses.defaults import default_steering
from embr_engine.tasks.poses.detection import part_boxes, suppress
from embr_engine.tasks.poses.model import PoseModel
from embr_engine.tasks.poses.model_file import load_pose_model
from embr_engine.tasks.poses.person import PreparedPerson, prepare_person
from embr_engine.tasks.poses.problem import build_pose_problem

TEST, TUNING = slice(100, 305), slice(50, 100)

Detections = tuple[np.ndarray, np.ndarray]  # one image's poses, best first, and their confidences


@dataclass(frozen=True)
class Found:
    candidates: Candidates
    poses: np.ndarray
    boxes: np.ndarray

    @classmethod
    def search(cls, person: PreparedPerson, steering: Steering) -> "Found":
        found = find_candidates(build_pose_problem(person), steering)
        return cls(found, person.joints(found.labellings), part_boxes(person, found.labellings))

    def pick(self, steering: Steering) -> np.ndarray:
        return self.poses[self.candidates.sequence[decide(self.candidates, steering).pick]]

    def detections(self, steering: Steering) -> Detections:
        """Each candidate scored by its Bayes gain, with overlapping ones suppressed."""
        decision = decide(self.candidates, steering)
        gains = 1 - decision.risks / steering.alpha  # comparable between folds of different α
        kept = suppress(self.boxes[decision.sequence], gains)
        return self.poses[decision.sequence[kept]], gains[kept]


def parse_images(which: slice) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    table = read_joint_file(DATA / "parse" / "labels.mat")
    for photo, truth in zip(table.photos[which], table.joints[which], strict=True):
        assert photo is not None
        yield load_image(photo), truth


def mean_apk(detections: Sequence[Detections], truths: np.ndarray) -> float:
    poses, confidences = zip(*detections, strict=True)
    images = np.repeat(np.arange(len(poses)), [len(found) for found in poses])
    return 100 * apk(np.concatenate(poses), np.concatenate(confidences), images, truths).mean()


def settled_pose(person: PreparedPerson, pins: dict[str, Point], steering: Steering) -> np.ndarray:
    problem = build_pose_problem(person, pins)
    found, decision = settle(problem, find_candidates(problem, steering), steering)
    return problem.joints(found[decision.pick])


def drags_with_pins(person: PreparedPerson, truth: np.ndarray, steering: Steering) -> int:
    """A user drags the worst joint of the pick to its true place, until all are right."""
    pins: dict[str, Point] = {}
    while True:
        errors = joint_errors(settled_pose(person, pins, steering), truth)
        if errors.max() <= 1:
            return len(pins)
        pins[BODY.joints[errors.argmax()]] = truth[errors.argmax()]


def shipped() -> None:
    """The user works with the default pick, on the half that its re-ranker was not fitted on."""
    model, plain, usual = load_pose_model(), default_steering("divmbest"), default_steering()
    figures, defaults, drags = [], [], []
    for index, (image, truth) in enumerate(parse_images(TEST)):
        person = prepare_person(image, model)
        found = Found.search(person, plain)
        figures.append(pck(np.array([found.poses[0], found.pick(plain)]), truth))
        if index % 2:
            wrong = int(np.count_nonzero(joint_errors(found.poses[0], truth) > 1))
            drags.append((drags_with_pins(person, truth, usual), wrong))
            defaults.append(pck(settled_pose(person, {}, usual), truth))
    first, picked = 100 * np.transpose(figures)
    pinned, by_hand = np.mean(drags, axis=0)
    fewer = at_least(0.4)
    saved = gain(drags, "{:.0%}", fewer, share_saved)
    print_table(
        [
            ("PCK of plain EMBR, on all 205", *beside(picked.mean(), "{:.1f}", at_least(74))),
            ("its gain over the MAP", gain(picked - first), ""),
            ("PCK of the default pick, on the held-out half", f"{100 * np.mean(defaults):.1f}", ""),
            ("drags an image, moving each wrong joint of the MAP", f"{by_hand:.2f}", ""),
            ("drags an image, pinning the default pick’s worst joint", f"{pinned:.2f}", ""),
            ("drags saved", saved, fewer.text("{:.0%}")),
        ]
    )


def tune(model: PoseModel, generator: str = "divmbest") -> None:
    temperatures = 0.03, 0.1, 0.3, 1, math.inf
    diversities: tuple[float, ...] = 0.005, 0.02, 0.05, 0.1
    base, figures = default_steering(generator), []
    if generator != "divmbest":
        diversities = tuple(sorted({min(base.diversity * x, 1) for x in (0.5, 1, 2)}))
    for image, truth in parse_images(TUNING):
        search = partial(Found.search, prepare_person(image, model))
        searches = [search(base.changed(diversity=diversity)) for diversity in diversities]
        picks = [[s.pick(base.changed(temperature=t)) for t in temperatures] for s in searches]
        figures.append(pck(np.array(picks), truth))
    rows = zip(diversities, 100 * np.mean(figures, axis=0), strict=True)
    print_table(
        [(str(diversity), *(f"{figure:.1f}" for figure in row)) for diversity, row in rows],
        ("PCK at λ", *(f"T = {temperature}" for temperature in temperatures)),
    )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["shipped"]:
            shipped()
        case ["tune", file, *generator]:
            tune(load_pose_model(file), *generator)
        case _:
            sys.exit(__doc__)
