"""One click, its cards and its rating on held-out photos, beside SAM 2.1 alone.

``python -m benchmarks.accuracy.clicks``. A card counts as one interaction, and so does a choice
among SAM's three masks. No network was fitted on nuclei or cracks.
"""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np
import typer
from rich.progress import track

from benchmarks.accuracy import rating_cases
from benchmarks.accuracy.effort_ours import Ours
from benchmarks.accuracy.effort_peers import Sam
from benchmarks.accuracy.effort_user import GOALS, annotate, interactions, next_stroke
from benchmarks.click_sets import box_around, click_on, coco_objects
from benchmarks.measures import mask_iou
from benchmarks.scribble_sets import SCRIBBLE_SETS, Half, ScribbleCase
from benchmarks.table import (
    Goal,
    at_least,
    at_most,
    figure,
    gain,
    print_table,
    share_saved,
    timings,
)
from benchmarks.training.calibration import reliability
from benchmarks.training.picks import SELF_RATED, ship
from embr_engine.base import fingerprints
from embr_engine.base.cache import Arrays, cache_key, cached
from embr_engine.cli.console import console
from embr_engine.decision.calibration import MAX_CALIBRATION_ERROR, Calibration, calibration_error
from embr_engine.decision.cards import TWIN_LOSS
from embr_engine.imaging.hints import BACKGROUND, OBJECT, Hints
from embr_engine.imaging.image import load_image
from embr_engine.imaging.resample import stretched
from embr_engine.networks.cues import DeepCues
from embr_engine.project.marks import rasterise
from embr_engine.tasks.masks.deep.proposals import make_prompt, places_of, spread_points
from embr_engine.tasks.masks.defaults import default_steering
from embr_engine.tasks.masks.photo import PreparedPhoto, prepare_photo
from embr_engine.tasks.masks.preview import preview_mask
from embr_engine.tasks.masks.task import MASKS

CORRELATION, CALIBRATION_ERROR = at_least(0.7), at_most(MAX_CALIBRATION_ERROR)
FIRST_CORRECTIONS = 4  # of each object, so that a few hard ones do not make up the figure
EVERYDAY = "clicks", "clicks off the middle", "strokes", "boxes", "corrections"
FOREIGN = "nuclei", "nuclei, clicks", "cracks", "part of a crack"
CHOSEN, CHANCE = "the outline of the best card", "a card’s chance"

# By name, a row for each case. Under a kind of hint it is our expected and true IoU, and under
# "SAM, " and the kind it is SAM's.
Results = defaultdict[str, list]


def pair(expected: float | None, true: float) -> tuple[float, float]:
    return math.nan if expected is None else expected, true


def one_click(photo: PreparedPhoto, case: ScribbleCase, results: Results) -> Ours:
    click = next_stroke(case, np.zeros_like(case.truth), 0)
    sam, ours = Sam(photo.image), Ours(photo)
    own = sam((click,))
    results["SAM, clicks"].append(pair(sam.expected, case.iou(own)))
    results["of SAM’s three"].append(max(map(case.iou, sam.cards())))
    results["two clicks"].append(case.iou(sam((click, next_stroke(case, own, 0)))))

    start = time.process_time()
    preview = preview_mask(photo, *click.points[1])
    results["pointer → preview"].append(time.process_time() - start)
    assert preview is not None
    results["preview"].append(case.iou(preview))

    ours((click,))
    results["click → cards"].append(ours.seconds)
    cards = ours.cards()
    ious = [case.iou(card) for card in cards]
    best = int(np.argmax(ious))
    results["clicks"].append(pair(ours.expected, ious[0]))
    results["of three"].append(max(ious[:3]))
    results["of six"].append(ious[best])
    results[CHOSEN].append(pair(ours.outline(best), ious[best]))
    for index, card in enumerate(cards):
        results[CHANCE].append((ours.offered[index].chance, index == best))
        if index:
            nearest = max(mask_iou(card, other, case.ignored) for other in cards[:index])
            results["twins"].append(nearest >= 1 - TWIN_LOSS)
    return ours


def first_answer(
    kind: str, photo: PreparedPhoto, case: ScribbleCase, hints: Hints, results: Results
) -> Ours:
    """Ours, and SAM's choice from the box, or from four points a side."""
    assert photo.encoding is not None
    ours = Ours(photo)
    ours.solve(hints)
    results[kind].append(pair(ours.expected, case.iou(ours.card(0))))
    inside, outside = (spread_points(places_of(hints.marks == n), 4) for n in (OBJECT, BACKGROUND))
    box = None if hints.box is None else np.reshape(hints.box, (2, 2)) / photo.shape[::-1]
    prompt = make_prompt(inside, outside, box)
    logits, qualities = photo.encoding.sam.all_masks(prompt.points, prompt.kinds)
    best = 1 + qualities[1:].argmax() if box is None else 0  # its single mask is made for boxes
    own = case.iou(stretched(logits[best], photo.shape) > 0)
    results[f"SAM, {kind}"].append((qualities[best], own))
    return ours


def clicked(case: ScribbleCase, results: Results) -> None:
    photo = prepare_photo(load_image(case.photo), cues=DeepCues())
    for name, segmenter in (("", one_click(photo, case, results)), ("SAM, ", Sam(photo.image))):
        turns = list(annotate(case, segmenter, longest=0))
        for goal in GOALS:
            results[f"{name}to {goal}"].append(interactions([turns], goal)[0])
        corrections = [turn for turn in turns[1:] if not turn.is_choice][:FIRST_CORRECTIONS]
        results[f"{name}corrections"] += [(turn.expected, turn.iou) for turn in corrections]
    rng = np.random.default_rng(int(case.photo.stem))
    loose = rasterise([click_on(case.truth, rng)], photo.shape)
    first_answer("clicks off the middle", photo, case, Hints(loose), results)
    boxed = Hints(np.zeros_like(loose), box_around(case.truth, rng))
    first_answer("boxes", photo, case, boxed, results)


def marked(case: rating_cases.Marked, results: Results) -> None:
    """Its own strokes; and on a nucleus also a click."""
    photo = prepare_photo(case.image, cues=DeepCues())
    ignored = np.zeros_like(case.truth) if case.ignored is None else case.ignored
    one = ScribbleCase("", Path(case.name), np.empty(0), case.truth, ignored)
    every = dict(case.hints)
    if "nuclei" in every:
        every["nuclei, clicks"] = Hints(rasterise([click_on(case.truth)], photo.shape))
    for name, hints in every.items():
        if name in SCRIBBLE_SETS:
            ours = first_answer("strokes", photo, one, hints, results)
            results[name].append(results["strokes"][-1][1])
            results["strokes → cards"].append(ours.seconds)
        elif name in FOREIGN:
            first_answer(name, photo, one, hints, results)


def jobs(half: Half, photos: int | None) -> Iterator[Callable[[Results], None]]:
    yield from (partial(clicked, case) for case in coco_objects(half))
    nuclei = (one for one in rating_cases.nuclei(half) if "nuclei" in one.hints)
    # In turns, so that a longer run begins with the cases of a shorter one.
    sets = rating_cases.everyday(half), nuclei, rating_cases.cracks(half)
    for cases in islice(zip_longest(*sets), photos):
        yield from (partial(marked, case) for case in cases if case)


def code_digest() -> str:
    """Of what the figures depend on, so that no cached one is stale."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return cache_key(fingerprints.of_engine(), *map(fingerprints.of_file, sources))


def results_of(job: Callable[[Results], None]) -> Arrays:
    results: Results = defaultdict(list)
    job(results)
    return {name: np.array(rows, float) for name, rows in results.items() if rows}


def accuracy_rows(results: Results) -> Iterator[list[str]]:
    def row(title: str, ours: str, sams: str, least: float | None) -> list[str]:
        ious = (np.reshape(results[name], (len(results[name]), -1))[:, -1] for name in (ours, sams))
        one, other = (100 * each for each in ious)
        target = None if least is None else at_least(least)
        wanted = target.text("{:+g}") if target else ""
        return [
            title,
            figure(one.mean()),
            figure(other.mean()),
            gain(one - other, target=target),
            wanted,
        ]

    yield row("the pick; SAM’s own choice", "clicks", "SAM, clicks", 14)
    yield row("the best of three cards; of SAM’s three", "of three", "of SAM’s three", 2)
    yield row("the best of six cards; of SAM’s three", "of six", "of SAM’s three", 5)
    yield row("a click and a card; SAM’s two clicks", "of six", "two clicks", 5)
    yield row("the preview; SAM’s own choice", "preview", "SAM, clicks", None)
    for title, kind in (("a click off the middle", "clicks off the middle"), ("a box", "boxes")):
        yield row(f"the pick, from {title}", kind, f"SAM, {kind}", None)
    twins, few = float(np.mean(results["twins"])), at_most(0.05)
    yield [
        "cards with a twin before them",
        figure(twins, "{:.1%}", few),
        "",
        "",
        few.text("{:.0%}"),
    ]
    for goal in GOALS:
        pairs = np.column_stack([results[f"to {goal}"], results[f"SAM, to {goal}"]])
        fewer = at_least(0.25)
        saved = gain(pairs, "{:.0%}", fewer, share_saved)
        title = f"interactions to IoU {goal:.2f}; the share saved"
        yield [title, *map(figure, pairs.mean(axis=0)), saved, fewer.text("{:.0%}")]
    for name, most in (("pointer → preview", 60), ("click → cards", 300), ("strokes → cards", 350)):
        cell, target = timings(results[name], at_most(most))
        yield [f"{name}, processor time", cell, "", "", target]
    for name in SCRIBBLE_SETS:
        ious = results[name]
        yield [f"given strokes, {name} ({len(ious)})", figure(100 * np.mean(ious)), "", "", ""]


def rated(pairs: list[tuple[float, float]]) -> np.ndarray:
    return np.reshape([pair for pair in pairs if not math.isnan(pair[0])], (-1, 2))


def fit_cells(pairs: np.ndarray, correlation: Goal | None, error: Goal | None) -> list[str]:
    if len(pairs) < 3:
        return ["", ""]
    return [
        figure(np.corrcoef(pairs.T)[0, 1], "{:.2f}", correlation),
        figure(calibration_error(reliability(*pairs.T)), "{:.3f}", error),
    ]


def rating_rows(results: Results) -> Iterator[list[str]]:
    for kind in (*EVERYDAY, *FOREIGN, CHOSEN, CHANCE):
        pairs, correlation = results[kind], None if kind in (CHOSEN, CHANCE) else CORRELATION
        yield [
            f"{kind} ({len(rated(pairs))} of {len(pairs)})",
            figure(float(np.mean([true for _, true in pairs])), "{:.2f}"),
            *fit_cells(rated(pairs), correlation, CALIBRATION_ERROR),
            *fit_cells(rated(results[f"SAM, {kind}"]), None, None),
        ]


def print_results(results: Results) -> None:
    title = f"one click on {len(results['clicks'])} objects"
    print_table(accuracy_rows(results), (title, "EMBR", "SAM 2.1", "difference (95%)", "target"))
    ours = f"r, {CORRELATION.text()}", f"calibration error, {CALIBRATION_ERROR.text()}"
    columns = "true, mean", *ours, "SAM’s r", "SAM’s error"
    print_table(rating_rows(results), ("expected against true (rated)", *columns))
    pairs = everyday_pairs(results)
    riskiest = reliability(*pairs.T)[0]
    cells = *fit_cells(pairs, None, CALIBRATION_ERROR), "{:.2f}; {:.2f}".format(*riskiest)
    heading = "the check for rating", "r", ours[1], "the riskiest fifth: expected; true"
    print_table([(f"clicks, strokes, boxes and corrections ({len(pairs)})", *cells)], heading)


def everyday_pairs(results: Results) -> np.ndarray:
    return np.vstack([rated(results[kind]) for kind in EVERYDAY])


def keep_check(results: Results) -> None:
    check = Calibration(reliability=reliability(*everyday_pairs(results).T))
    ship(*SELF_RATED, {(*SELF_RATED, default_steering(deep=True)): check})


def main(tune: bool = False, keep: bool = False, photos: int | None = None) -> None:
    """``tune`` takes the other photos, and ``keep`` ships the check of the ratings. ``photos``
    limits each data set but ``coco-objects``.

    Each case is cached for as long as the code stays the same, so a run goes on where it stopped.
    """
    MASKS.warm_up()
    results: Results = defaultdict(list)
    half: Half = "tuning" if tune else "held-out"
    digest = code_digest()
    for number, job in track(enumerate(jobs(half, photos)), "Cases", console=console):
        found = cached(cache_key("clicks", digest, half, number), partial(results_of, job))
        for name, rows in found.items():
            results[name] += rows.tolist()
    print_results(results)
    if keep and not tune:
        keep_check(results)


if __name__ == "__main__":
    typer.run(main)
