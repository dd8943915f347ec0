"""The thin reading of a stroke: ``python -m benchmarks.accuracy.lines [tuning]``.

What it gains on cracks, and what it costs ordinary objects, with classic cues. On the held-out
halves, unless "tuning" is given.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from PIL import Image
from rich.progress import track

from benchmarks.crack_strokes import HANDS, Crack, draw_stroke, read_cracks
from benchmarks.public_data import DATA
from benchmarks.scribble_sets import HALVES, Half, ScribbleCase, read_scribble_cases
from benchmarks.table import at_least, beside, figure, print_table
from embr_engine.cli.console import console
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.cards import cards_for
from embr_engine.decision.picking import settle
from embr_engine.imaging.hints import OBJECT, Hints
from embr_engine.imaging.image import load_image
from embr_engine.imaging.strokes import find_curves, smooth_curve
from embr_engine.tasks.masks.defaults import default_steering
from embr_engine.tasks.masks.photo import prepare_photo
from embr_engine.tasks.masks.problem import MaskProblem, build_problem

TARGET = at_least(0.8)
CARDS = 3
CORRECTING = "that background, as a correction of the area"


def card_masks(problem: MaskProblem, count: int) -> list[np.ndarray]:
    """The first is the pick."""
    steering = default_steering()
    found, decision = settle(problem, find_candidates(problem, steering), steering)
    cards = cards_for(problem, steering, found, decision, count)
    return [problem.refine(found.labellings[card.labelling]) for card in cards]


def pick_without_line(problem: MaskProblem) -> np.ndarray:
    return card_masks(replace(problem, line=None, sizes=problem.constraints.parts.sizes), 1)[0]


def crack_figures(crack: Crack) -> Iterator[tuple[float, float, float]]:
    """For each hand, then for a correction: F1 without the line, of the pick, of the best card."""
    photo = prepare_photo(load_image(crack.photo))
    asked = [Hints(crack.strokes(hand)) for hand in HANDS]
    marks = asked[-1].marks
    area = pick_without_line(build_problem(photo, Hints(marks * (marks == OBJECT))))
    for hints in (*asked, Hints(marks, shown=area)):
        problem = build_problem(photo, hints)
        scores = [crack.f1(mask) for mask in card_masks(problem, CARDS)]
        yield crack.f1(pick_without_line(problem)), scores[0], max(scores)


def stroked_coco_objects(half: Half) -> Iterator[ScribbleCase]:
    """One stroke down the middle, which is where seams and stripes run, and no background."""
    folder = DATA / "coco-objects"
    photos = sorted((folder / "images").iterdir())[HALVES.index(half) :: 2]
    for photo in photos:
        for path in sorted((folder / "masks").glob(f"{photo.stem}_*.png")):
            truth = np.asarray(Image.open(path).convert("L")) > 0
            if curves := find_curves(truth).curves:
                curve, sheet = max(curves, key=len), Image.new("1", truth.shape[::-1])
                end = len(curve) // 8
                draw_stroke(sheet, smooth_curve(curve[end:-end], 1, 6)[0], 3)
                marks = np.asarray(sheet).astype(np.uint8)
                yield ScribbleCase("coco", photo, marks, truth, np.zeros_like(truth))


def object_figures(case: ScribbleCase) -> tuple[bool, bool, float]:
    """Whether a line is offered, whether it is the pick, and what that does to the pick's IoU."""
    problem = build_problem(prepare_photo(load_image(case.photo)), Hints(case.scribbles))
    if problem.line is None:
        return False, False, 0.0
    pick = card_masks(problem, 1)[0]
    change = case.iou(pick) - case.iou(pick_without_line(problem))
    return True, np.array_equal(pick, problem.line.mask), 100 * change


def main(half: Half) -> None:
    cracks = track(read_cracks(half), "cracks", console=console)
    means = np.mean([list(crack_figures(crack)) for crack in cracks], axis=0)
    titles = *(hand.title for hand in HANDS), CORRECTING
    rows = [
        [title, f"{before:.2f}", f"{pick:.2f}", *beside(best, "{:.2f}", TARGET)]
        for title, (before, pick, best) in zip(titles, means, strict=True)
    ]
    heading = "as an area", "the pick", f"best of {CARDS} cards", "target"
    print_table(rows, ("`cracks`: F1 within 2 px", *heading))

    cases, rows = [*read_scribble_cases(DATA, half), *stroked_coco_objects(half)], []
    for name in dict.fromkeys(case.set_name for case in cases):
        group = track([case for case in cases if case.set_name == name], name, console=console)
        offered, picked, change = np.transpose([object_figures(case) for case in group])
        counts = f"{offered.sum():.0f}", f"{picked.sum():.0f}"
        rows.append([f"{name} ({len(change)})", *counts, figure(change.mean(), "{:+.2f}")])
    print_table(rows, ("ordinary objects", "a line is offered", "and picked", "change in IoU"))


if __name__ == "__main__":
    main("tuning" if sys.argv[1:] == ["tuning"] else "held-out")
