"""One click, its cards and its rating on held-out photos, beside SAM 2.1 alone.

``python -m benchmarks.accuracy.clicks``. A card counts as one interaction, and so does a choice
among SAM's three masks. Nuclei and cracks show the estimates before the gate, which stops most.
"""

import math
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import typer
from rich.progress import track

from benchmarks.accuracy import rating_cases
from benchmarks.accuracy.effort_ours import Ours
from benchmarks.accuracy.effort_peers import Sam
from benchmarks.accuracy.effort_user import GOALS, Turn, annotate, interactions, next_stroke
from benchmarks.click_sets import click_on, coco_objects
from benchmarks.measures import mask_iou
from benchmarks.scribble_sets import SCRIBBLE_SETS, ScribbleCase
from benchmarks.table import Goal, at_least, at_most, figure, gain, print_table, timings
from benchmarks.training.calibration import reliability
from benchmarks.training.picks import SELF_RATED, ship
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

CORRELATION, CALIBRATION_ERROR = at_least(0.7), at_most(MAX_CALIBRATION_ERROR)
FIRST_CORRECTIONS = 4  # of each object, so that a few hard ones do not make up the figure
EVERYDAY = "clicks", "clicks off the middle", "strokes", "corrections"
CHOSEN = "the outline of the best card"
Pairs = defaultdict[str, list[tuple[float, float]]]  # by kind: expected and true


@dataclass
class Results:
    values: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    ratings: Pairs = field(default_factory=lambda: defaultdict(list))
    sams_guesses: Pairs = field(default_factory=lambda: defaultdict(list))
    runs: defaultdict[str, list[list[Turn]]] = field(default_factory=lambda: defaultdict(list))

    def add(self, **values: float) -> None:
        for name, value in values.items():
            self.values[name].append(value)

    def rate(self, kind: str, expected: float | None, true: float) -> None:
        self.ratings[kind].append((math.nan if expected is None else expected, true))


def one_click(photo: PreparedPhoto, case: ScribbleCase, zooms: bool, results: Results) -> None:
    click, sam, ours = (
        next_stroke(case, np.zeros_like(case.truth), 0),
        Sam(photo.image),
        Ours(photo, zooms),
    )
    own = sam((click,))
    results.sams_guesses["clicks"].append((sam.expected or 0, case.iou(own)))
    results.add(own=case.iou(own), of_sams=max(map(case.iou, sam.cards())))
    results.add(two_clicks=case.iou(sam((click, next_stroke(case, own, 0)))))

    start = time.perf_counter()
    preview = preview_mask(photo, *click.points[1])
    between = time.perf_counter()
    ours.solve(Hints(rasterise([click], photo.shape)))
    results.add(preview_time=between - start, cards_time=time.perf_counter() - between)
    assert preview is not None
    cards = ours.cards()
    ious = [case.iou(card) for card in cards]
    results.add(preview=case.iou(preview), pick=ious[0], of_three=max(ious[:3]), of_six=max(ious))
    best = int(np.argmax(ious))
    results.rate("clicks", ours.expected, ious[0])
    results.rate(CHOSEN, ours.outline(best), ious[best])
    for index, card in enumerate(cards):
        results.rate("a card’s chance", ours.offered[index].chance, float(index == best))
        if index:
            nearest = max(mask_iou(card, other, case.ignored) for other in cards[:index])
            results.add(twins=nearest >= 1 - TWIN_LOSS)


def first_answer(
    kind: str, photo: PreparedPhoto, case: ScribbleCase, zooms: bool, results: Results
) -> tuple[float, float]:
    """The IoU from the case's strokes: ours, and that of SAM's choice from four points a side."""
    assert photo.encoding is not None
    ours = Ours(photo, zooms)
    ours.solve(Hints(case.scribbles))
    expected = ours.expected if kind in EVERYDAY else ours.ungated()
    results.rate(kind, expected, iou := case.iou(ours.card(0)))
    sides = (spread_points(places_of(case.scribbles == side), 4) for side in (OBJECT, BACKGROUND))
    prompt = make_prompt(*sides)
    logits, qualities = photo.encoding.sam.masks(prompt.points, prompt.kinds)
    own = case.iou(stretched(logits[qualities.argmax()], photo.shape) > 0)
    results.sams_guesses[kind].append((float(qualities.max()), own))
    return iou, own


def off_the_middle(photo: PreparedPhoto, case: ScribbleCase, zooms: bool, results: Results) -> None:
    click = click_on(case.truth, np.random.default_rng(int(case.photo.stem)))
    loose = ScribbleCase("", case.photo, rasterise([click], photo.shape), case.truth, case.ignored)
    iou, own = first_answer("clicks off the middle", photo, loose, zooms, results)
    results.add(loose_pick=iou, loose_own=own)


def to_the_goal(photo: PreparedPhoto, case: ScribbleCase, zooms: bool, results: Results) -> None:
    for name, segmenter, pairs in (
        ("ours", Ours(photo, zooms), results.ratings),
        ("SAM", Sam(photo.image), results.sams_guesses),
    ):
        results.runs[name].append(turns := list(annotate(case, segmenter, longest=0)))
        corrections = [turn for turn in turns[1:] if not turn.is_choice][:FIRST_CORRECTIONS]
        pairs["corrections"] += [(turn.expected, turn.iou) for turn in corrections]


def marked(case: rating_cases.Marked, zooms: bool, results: Results) -> None:
    """Its own strokes; and on a nucleus also a click."""
    photo = prepare_photo(case.image, cues=DeepCues())
    ignored = np.zeros_like(case.truth) if case.ignored is None else case.ignored
    sheets = {name: hints.marks for name, hints in case.hints.items()}
    if "nuclei" in sheets:
        sheets["nuclei, clicks"] = rasterise([click_on(case.truth)], photo.shape)
    for name, marks in sheets.items():
        if name not in rating_cases.OTHER_HABITS:
            one = ScribbleCase(name, rating_cases.DATA / case.name, marks, case.truth, ignored)
            kind = "strokes" if name in SCRIBBLE_SETS else name
            results.add(**{name: first_answer(kind, photo, one, zooms, results)[0]})


def accuracy_rows(results: Results) -> Iterator[list[str]]:
    def row(title: str, ours: str, sams: str, least: float | None) -> list[str]:
        one, other = (100 * np.array(results.values[name]) for name in (ours, sams))
        target = None if least is None else at_least(least)
        wanted = target.text("{:+g}") if target else ""
        return [
            title,
            figure(one.mean()),
            figure(other.mean()),
            gain(one - other, target=target),
            wanted,
        ]

    yield row("the pick; SAM’s own choice", "pick", "own", 14)
    yield row("the best of three cards; of SAM’s three", "of_three", "of_sams", 2)
    yield row("the best of six cards; of SAM’s three", "of_six", "of_sams", 5)
    yield row("a click and a card; SAM’s two clicks", "of_six", "two_clicks", 5)
    yield row("the preview; SAM’s own choice", "preview", "own", None)
    yield row("the pick, from a click off the middle", "loose_pick", "loose_own", None)
    twins, few = float(np.mean(results.values["twins"])), at_most(0.05)
    yield [
        "cards with a twin before them",
        figure(twins, "{:.1%}", few),
        "",
        "",
        few.text("{:.0%}"),
    ]
    for goal in GOALS:
        pairs = np.column_stack(
            [interactions(results.runs[name], goal) for name in ("ours", "SAM")]
        )
        fewer = at_least(0.25)
        saved = gain(pairs, "{:.0%}", fewer, lambda some: 1 - some[:, 0].sum() / some[:, 1].sum())
        title = f"interactions to IoU {goal:.2f} ({len(pairs)} objects); the share saved"
        yield [title, *map(figure, pairs.mean(axis=0)), saved, fewer.text("{:.0%}")]
    for title, name, most in (
        ("pointer → preview", "preview_time", 60),
        ("click → cards", "cards_time", 300),
    ):
        cell, target = timings(results.values[name], at_most(most))
        yield [title, cell, "", "", target]
    for name in SCRIBBLE_SETS:
        if ious := results.values[name]:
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
    for kind, pairs in results.ratings.items():
        correlation = None if kind in (CHOSEN, "a card’s chance") else CORRELATION
        yield [
            f"{kind} ({len(rated(pairs))} of {len(pairs)})",
            figure(float(np.mean([true for _, true in pairs])), "{:.2f}"),
            *fit_cells(rated(pairs), correlation, CALIBRATION_ERROR),
            *fit_cells(rated(results.sams_guesses.get(kind, [])), None, None),
        ]


def print_results(results: Results) -> None:
    title = f"one click on {len(results.values['pick'])} objects"
    print_table(accuracy_rows(results), (title, "EMBR", "SAM 2.1", "difference (95%)", "target"))
    ours = f"r, {CORRELATION.text()}", f"calibration error, {CALIBRATION_ERROR.text()}"
    heading = "expected against true (rated)", "true, mean", *ours, "SAM’s r", "SAM’s error"
    print_table(rating_rows(results), heading)


def keep_check(results: Results) -> None:
    pairs = np.vstack([rated(results.ratings[kind]) for kind in EVERYDAY])
    check = Calibration(reliability=reliability(*pairs.T))
    ship(*SELF_RATED, {(*SELF_RATED, default_steering(deep=True)): check})


def main(
    effort: int | None = None, photos: int | None = None, zoom: bool = True, keep: bool = False
) -> None:
    """``effort`` limits the objects that are clicked to the goal, and ``photos`` each set besides
    coco-objects. ``keep`` ships the check of the ratings."""
    results = Results()
    for index, case in enumerate(track(list(coco_objects("held-out")), "Clicks", console=console)):
        photo = prepare_photo(load_image(case.photo), cues=DeepCues())
        one_click(photo, case, zoom, results)
        off_the_middle(photo, case, zoom, results)
        if effort is None or index < effort:
            to_the_goal(photo, case, zoom, results)
    for source in (rating_cases.everyday, rating_cases.nuclei, rating_cases.cracks):
        for one in track(list(islice(source("held-out"), photos)), "Strokes", console=console):
            marked(one, zoom, results)
    print_results(results)
    if keep:
        keep_check(results)


if __name__ == "__main__":
    typer.run(main)
