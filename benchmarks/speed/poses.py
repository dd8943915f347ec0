"""How long poses take, on every tenth PARSE test image: ``python -m benchmarks.speed.poses``."""

import numpy as np

from benchmarks.accuracy.paper import PUBLISHED
from benchmarks.accuracy.poses import parse_images
from benchmarks.stopwatch import Stopwatch
from benchmarks.table import at_most, print_table, timings
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.picking import settle
from embr_engine.decision.steering import Steering
from embr_engine.imaging.skeleton import BODY, Point
from embr_engine.tasks.poses.defaults import default_steering
from embr_engine.tasks.poses.detection import find_people
from embr_engine.tasks.poses.model import PoseModel
from embr_engine.tasks.poses.model_file import load_pose_model
from embr_engine.tasks.poses.person import PreparedPerson, prepare_person
from embr_engine.tasks.poses.problem import build_pose_problem

SEARCH, BOTH = "50 DivMBest candidates and the pick", "both together"
DEFAULTS = "from the image to the default pick"
PINS = {"re-solve with one pin": 1, "re-solve with four pins": 4}
TARGETS = dict.fromkeys((SEARCH, BOTH, DEFAULTS), at_most(300)) | dict.fromkeys(PINS, at_most(50))


def solve(person: PreparedPerson, pins: dict[str, Point]) -> np.ndarray:
    problem = build_pose_problem(person, pins)
    return problem.joints(problem.open_solver().solve())


def pick(person: PreparedPerson, steering: Steering) -> None:
    problem = build_pose_problem(person)
    settle(problem, find_candidates(problem, steering), steering)


def time_stages(image: np.ndarray, truth: np.ndarray, model: PoseModel, watch: Stopwatch) -> None:
    with watch(BOTH):
        with watch("preparing the image, once"):
            person = prepare_person(image, model)
        with watch(SEARCH):
            pick(person, default_steering("divmbest"))
    with watch(DEFAULTS):
        pick(prepare_person(image, model), default_steering())
    worst_first = np.argsort(-np.linalg.norm(solve(person, {}) - truth, axis=1))
    for stage, count in PINS.items():
        with watch(stage):
            solve(person, {BODY.joints[joint]: truth[joint] for joint in worst_first[:count]})
    with watch("finding people"):
        find_people(image, model)


def main() -> None:
    cases, published, shipped = list(parse_images(slice(100, 305, 10))), Stopwatch(), Stopwatch()
    for model, watch in (load_pose_model(PUBLISHED), published), (load_pose_model(), shipped):
        time_stages(*cases[0], model, Stopwatch())  # loads or compiles the kernels
        for case in cases:
            time_stages(*case, model, watch)
    rows = [
        (stage, timings(published.seconds[stage], target)[0], *timings(times, target))
        for stage, times in shipped.seconds.items()
        for target in [TARGETS.get(stage)]
    ]
    print_table(rows, (f"{len(cases)} PARSE images", "published model", "shipped model", "target"))


if __name__ == "__main__":
    main()
