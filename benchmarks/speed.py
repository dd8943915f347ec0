"""The scribble engine beside grabCut, and how its cost grows: ``python -m benchmarks.speed``."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image

from benchmarks.grabcut import grabcut
from benchmarks.public_data import DATA
from benchmarks.table import print_table
from embr_engine import load_image, segment
from embr_engine.decision.candidates import CandidateSearch
from embr_engine.decision.risk import decide
from embr_engine.evaluation.scribble_sets import ScribbleCase, read_scribble_cases
from embr_engine.scribble.defaults import default_steering
from embr_engine.scribble.hints import Hints
from embr_engine.scribble.photo import prepare_photo
from embr_engine.scribble.problem import build_problem

SECONDS: defaultdict[str, list[float]] = defaultdict(list)


@contextmanager
def timed(stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    SECONDS[stage].append(time.perf_counter() - start)


def time_stages(case: ScribbleCase) -> None:
    image, steering = load_image(case.photo), default_steering()
    with timed("one grabCut mask"):
        grabcut(image, case.scribbles)
    with timed("preparing the photo, once"):
        photo = prepare_photo(image)
    with timed("strokes → 50 candidates and the pick"):
        with timed("strokes → first mask"):
            problem = build_problem(photo, Hints(case.scribbles))
            search = CandidateSearch(problem, steering)
            search.advance()
            problem.coarse_mask(search.snapshot()[0])
        while len(search) < steering.candidates:
            search.advance()
        found = search.snapshot()
        pick = decide(found, steering).pick
    with timed("refining the edge"):
        problem.refine(found[pick])


def time_growth(case: ScribbleCase) -> Iterator[tuple[str, str]]:
    photo, strokes = Image.fromarray(load_image(case.photo)), Image.fromarray(case.scribbles)
    for size, candidates in (((1265, 949), 50), ((4000, 3000), 50), ((1265, 949), 500)):
        image, scribbles = photo.resize(size), strokes.resize(size, Image.Resampling.NEAREST)
        label = f"{size[0] * size[1] / 1e6:.1f} megapixels, {candidates} candidates"
        with timed(label):
            segment(np.array(image), np.array(scribbles), candidates=candidates)
        yield label, f"{SECONDS[label][0]:.2f} s"


def main() -> None:
    cases = [
        case for case in read_scribble_cases(DATA, "held-out") if case.truth.shape == (375, 500)
    ]
    for case in cases:
        time_stages(case)
    peer = np.median(SECONDS["one grabCut mask"])
    rows = [
        (stage, f"{1000 * np.median(times):.0f} ms", f"{np.median(times) / peer:.3f}")
        for stage, times in SECONDS.items()
    ]
    print_table(rows, (f"{len(cases)} photos of 500×375", "median", "share of grabCut’s time"))
    print_table(time_growth(cases[0]), ("`segment` on", "time"))


if __name__ == "__main__":
    main()
