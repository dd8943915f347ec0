"""The scribble engine and ``embr segment`` beside grabCut: ``python -m benchmarks.speed.masks``."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.grabcut import grabcut
from benchmarks.public_data import DATA
from benchmarks.scribble_sets import ScribbleCase, read_scribble_cases
from benchmarks.stopwatch import Stopwatch, run_embr
from benchmarks.table import MS, at_most, beside, figure, print_table, timings
from embr_engine import load_image
from embr_engine.decision.candidates import CandidateSearch
from embr_engine.decision.picking import settle
from embr_engine.imaging.hints import Hints
from embr_engine.tasks.masks.defaults import default_steering
from embr_engine.tasks.masks.photo import prepare_photo
from embr_engine.tasks.masks.problem import build_problem

PHOTOS, SHAPE = 20, (375, 500)
CANDIDATES = 50
PEER = "one grabCut mask"
FIRST_MASK, GALLERY = "strokes → first mask", f"strokes → {CANDIDATES} candidates and the pick"
TIME_TARGETS = {FIRST_MASK: at_most(50)}
SHARE_TARGETS = {GALLERY: at_most(0.1)}
FOLDER_SHARE = at_most(0.5)


def time_stages(case: ScribbleCase, watch: Stopwatch) -> None:
    image, steering = load_image(case.photo), default_steering().changed(candidates=CANDIDATES)
    with watch(PEER):
        grabcut(image, case.scribbles)
    with watch("preparing the photo, once"):
        photo = prepare_photo(image)
    with watch(GALLERY):
        with watch(FIRST_MASK):
            problem = build_problem(photo, Hints(case.scribbles))
            search = CandidateSearch(problem, steering)
            search.advance()
            problem.coarse_mask(search.snapshot()[0])
        while len(search) < steering.candidates:
            search.advance()
        found, decision = settle(problem, search.snapshot(), steering)
    with watch("refining the edge"):
        problem.refine(found[decision.pick])


def time_folder(cases: Sequence[ScribbleCase]) -> Iterator[tuple[str, float]]:
    """Seconds a photo, from the command's start to its exit."""
    with tempfile.TemporaryDirectory() as scratch:
        photos, strokes = Path(scratch, "photos"), Path(scratch, "strokes")
        photos.mkdir()
        strokes.mkdir()
        for case in cases:
            shutil.copy(case.photo, photos)
            Image.fromarray(case.scribbles).save(strokes / f"{case.photo.stem}.png")
        command = (
            "segment",
            photos,
            "--scribbles",
            strokes,
            "--cues",
            "classic",
            "--candidates",
            CANDIDATES,
        )
        for workers, flags in ("default workers", ()), ("one worker", ("--jobs", 1)):
            cost = run_embr(*command, *flags, "-o", Path(scratch, workers))
            yield f"`embr segment`, for each photo: {workers}", cost.seconds / len(cases)


def main() -> None:
    held_out = read_scribble_cases(DATA, "held-out")
    alike = [case for case in held_out if case.set_name == "voc" and case.truth.shape == SHAPE]
    cases, watch = alike[:PHOTOS], Stopwatch()
    time_stages(cases[0], Stopwatch())  # loads or compiles the kernels
    for case in cases:
        time_stages(case, watch)
    peer = float(np.median(watch.seconds[PEER]))
    rows = [
        (
            stage,
            *timings(seconds, TIME_TARGETS.get(stage)),
            *beside(float(np.median(seconds)) / peer, "{:.3f}", SHARE_TARGETS.get(stage)),
        )
        for stage, seconds in watch.seconds.items()
    ]
    rows += [
        (name, figure(1000 * seconds, MS), "", *beside(seconds / peer, "{:.3f}", FOLDER_SHARE))
        for name, seconds in time_folder(cases)
    ]
    photos = f"{len(cases)} photos of {SHAPE[1]}×{SHAPE[0]}"
    print_table(rows, (photos, "time", "target", "share of grabCut’s", "target"))


if __name__ == "__main__":
    main()
