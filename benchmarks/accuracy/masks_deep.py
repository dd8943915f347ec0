"""Mask accuracy with deep cues, beside SAM 2.1 alone.

Run ``python -m benchmarks.accuracy.masks_deep``.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from rich.progress import track
from scipy import ndimage

from benchmarks.accuracy.masks import MaskOutcome, judge
from benchmarks.public_data import DATA
from benchmarks.scribble_sets import ScribbleCase, read_scribble_cases
from benchmarks.table import at_least, beside, print_table
from benchmarks.training.fusion_samples import VOC_MARGIN
from embr_engine.cli.console import console
from embr_engine.imaging.hints import BACKGROUND, OBJECT, Hints
from embr_engine.imaging.image import load_image
from embr_engine.imaging.resample import stretched
from embr_engine.networks.cues import DeepCues
from embr_engine.tasks.masks.deep.proposals import make_prompt, places_of, spread_points
from embr_engine.tasks.masks.photo import PreparedPhoto, prepare_photo
from embr_engine.tasks.masks.problem import build_problem
from embr_engine.tasks.masks.zoom import zoomed_problem

WITHOUT_RIM = "voc, rim ignored"
TARGETS = {"sparse": at_least(91), "dense": at_least(96), "voc": at_least(88), WITHOUT_RIM: None}
TILE, TILES_A_SIDE, SMALL_OBJECTS = (375, 500), 8, 8


def sam_alone(photo: PreparedPhoto, scribbles: np.ndarray) -> list[np.ndarray]:
    """From four points a side: its own pick, the best fit to the strokes, and all three."""
    assert photo.encoding is not None
    inside, outside = scribbles == OBJECT, scribbles == BACKGROUND
    prompt = make_prompt(*(spread_points(places_of(side), 4) for side in (inside, outside)))
    logits, qualities = photo.encoding.sam.masks(prompt.points, prompt.kinds)
    masks = [stretched(one, photo.shape) > 0 for one in logits]
    fits = [mask[inside].mean() - mask[outside].mean() for mask in masks]
    return [masks[qualities.argmax()], masks[np.lexsort((qualities, fits))[-1]], *masks]


def run(case: ScribbleCase) -> Iterator[tuple[MaskOutcome, list[float]]]:
    photo = prepare_photo(load_image(case.photo), cues=DeepCues())
    problem = build_problem(photo, Hints(case.scribbles))
    problem, masks = zoomed_problem(problem) or problem, sam_alone(photo, case.scribbles)
    cases = [case]
    if case.set_name == "voc":
        # VOC leaves a band along each outline unlabelled, and this set counts it as background.
        rim = ndimage.binary_dilation(case.truth, iterations=VOC_MARGIN) & ~case.truth
        cases.append(replace(case, set_name=WITHOUT_RIM, ignored=case.ignored | rim))
    for one in cases:
        own, by_fit, *three = (one.iou(mask) for mask in masks)
        yield judge(one, problem), [own, by_fit, max(three)]


def small_object_rows(cases: Sequence[ScribbleCase]) -> Iterator[list[str]]:
    """Photos side by side make one of 12 megapixels, in which each object is small."""
    tiles = [case for case in cases if case.truth.shape == TILE]
    rows = np.resize(np.arange(len(tiles)), (TILES_A_SIDE, TILES_A_SIDE))
    image = np.vstack([np.hstack([load_image(tiles[i].photo) for i in row]) for row in rows])
    photo, ious = prepare_photo(image, cues=DeepCues()), []
    for index, tile in enumerate(track(tiles[:SMALL_OBJECTS], "Zoom", console=console)):
        place = np.outer(*(np.arange(TILES_A_SIDE) == i for i in divmod(index, TILES_A_SIDE)))
        sheets = (np.kron(place, sheet) for sheet in (tile.scribbles, tile.truth, tile.ignored))
        case = ScribbleCase(tile.set_name, tile.photo, *sheets)
        problem = build_problem(photo, Hints(case.scribbles))
        ious.append(
            [judge(case, one).pick for one in (problem, zoomed_problem(problem) or problem)]
        )
    yield [str(len(ious)), *(f"{100 * mean:.1f}" for mean in np.mean(ious, axis=0))]


def main() -> None:
    cases = read_scribble_cases(DATA, "held-out")
    results = [pair for case in track(cases, "Deep cues", console=console) for pair in run(case)]
    rows = []
    for name, target in TARGETS.items():
        ours, peer = zip(*(pair for pair in results if pair[0].set_name == name), strict=True)
        alone = (f"{100 * mean:.1f}" for mean in np.mean(peer, axis=0))
        iou = 100 * float(np.mean([outcome.pick for outcome in ours]))
        rows.append([f"{name} ({len(ours)})", *beside(iou, "{:.1f}", target), *alone])
    print_table(rows, ("deep cues", "IoU", "target", "SAM’s pick", "by fit", "SAM’s best"))
    print_table(small_object_rows(cases), ("small objects", "first pass", "zoomed pass"))


if __name__ == "__main__":
    main()
