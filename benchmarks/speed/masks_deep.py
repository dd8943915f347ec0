"""What a stroke costs with deep cues: ``python -m benchmarks.speed.masks_deep``."""

import os
import tempfile

from benchmarks.public_data import DATA
from benchmarks.scribble_sets import ScribbleCase, read_scribble_cases
from benchmarks.stopwatch import Stopwatch
from benchmarks.table import at_most, print_table, timings
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.picking import settle
from embr_engine.imaging.hints import Hints
from embr_engine.imaging.image import load_image
from embr_engine.networks.cues import DeepCues
from embr_engine.tasks.masks.defaults import default_steering
from embr_engine.tasks.masks.photo import prepare_photo
from embr_engine.tasks.masks.problem import build_problem

EVERY = 14  # of the held-out cases
GALLERY = "strokes → 50 candidates and the pick"
TARGETS = {GALLERY: at_most(350)}


def time_stages(case: ScribbleCase, watch: Stopwatch) -> None:
    classic, steering = prepare_photo(load_image(case.photo)), default_steering(deep=True)
    with watch("both encoders, once a photo"):
        classic.with_cues(DeepCues())
    with watch("the same from the disk cache"):
        photo = classic.with_cues(DeepCues())
    for _ in range(3):
        with watch(GALLERY):
            problem = build_problem(photo, Hints(case.scribbles))
            found, decision = settle(problem, find_candidates(problem, steering), steering)
    with watch("refining the edge"):
        problem.refine(found[decision.pick])


def main() -> None:
    first, *cases = read_scribble_cases(DATA, "held-out")[::EVERY]
    watch = Stopwatch()
    with tempfile.TemporaryDirectory() as os.environ["EMBR_CACHE"]:
        time_stages(first, Stopwatch())  # loads the networks
        for case in cases:
            time_stages(case, watch)
    rows = [(stage, *timings(times, TARGETS.get(stage))) for stage, times in watch.seconds.items()]
    print_table(rows, (f"{len(cases)} photos, in the engine", "time", "target"))


if __name__ == "__main__":
    main()
