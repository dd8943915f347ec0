"""EMBR's gain over the MAP on `voc-objects`, for a ladder of models. It redraws the docs' plot."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from string import ascii_uppercase

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image
from rich.progress import track
from scipy import io, sparse
from scipy.special import expit

from benchmarks.public_data import DATA
from benchmarks.scribble_sets import HALVES, ScribbleCase, read_scribble_cases
from benchmarks.table import figure, gain, paired_interval, print_table
from embr_engine.cli.console import console
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.risk import weigh
from embr_engine.imaging.hints import Hints
from embr_engine.imaging.image import load_image
from embr_engine.networks.perceptron import shipped_network
from embr_engine.tasks.masks.cues import object_odds
from embr_engine.tasks.masks.defaults import default_steering
from embr_engine.tasks.masks.evaluation import MaskTruth
from embr_engine.tasks.masks.model import DEFAULT_MODEL, PAPER_MODEL, ScribbleModel
from embr_engine.tasks.masks.photo import prepare_photo
from embr_engine.tasks.masks.photo_features import describe_scene
from embr_engine.tasks.masks.potts import PottsCrf
from embr_engine.tasks.masks.problem import build_problem, potts_crf

IMAGES = Path(__file__).parents[2] / "docs" / "images"
BLUE, ORANGE = "#0072b2", "#d55e00"
SEARCHES = (
    *(("divmbest", strength) for strength in (0.01, 0.03)),
    *(("boundary", strength) for strength in (0.05, 0.1, 0.2, 0.4, 1.0)),
)
TEMPERATURES = 0, 10, 100, 1000, math.inf
COUNTS, ALPHAS = (50, 20, 8), (1.0, 0.7, 0.4)  # plain EMBR has the first of each
FOLDS = 10
PAPERS_PHOTOS, DRAWS = 25, 2000
PAPERS_MAP, PAPERS_GAIN = 62, 7


@dataclass(frozen=True)
class Rung:
    title: str
    model: ScribbleModel
    bias: float = 0.0  # added to the log-odds of the object


# The authors' energy has unaries less sure than our rebuilding's, and edges a third as heavy.
SOFT_MODEL = replace(PAPER_MODEL, svm=2.0, edge_weight=1.5)
RUNGS = (
    Rung("texture only", replace(SOFT_MODEL, colour=0.0, edge_weight=0.5)),
    Rung("the paper’s, softer", SOFT_MODEL),
    Rung("the paper’s", PAPER_MODEL),
    Rung("ours, half way", replace(DEFAULT_MODEL, svm=1.5, geodesic=0.15)),
    Rung("ours", DEFAULT_MODEL),
    Rung("softer, too small", SOFT_MODEL, -2.2),
    Rung("ours, too small", DEFAULT_MODEL, -2.0),
    Rung("ours, too large", DEFAULT_MODEL, 1.5),
)


@dataclass(frozen=True)
class GridOutcome:
    """Of one model on one photo, or stacked over photos. From 0 to 100."""

    map_measures: np.ndarray  # IoU, precision, recall
    gains: np.ndarray  # searches × T × M × α


def try_grid(crf: PottsCrf, truth: MaskTruth) -> GridOutcome:
    gains = []
    for generator, strength in SEARCHES:
        found = find_candidates(crf, default_steering(generator).changed(diversity=strength))
        ious = truth.accuracies(found.labellings)[found.sequence]
        settings = product(TEMPERATURES, COUNTS, ALPHAS)
        gains += [ious[weigh(found, t, alpha, m).pick] - ious[0] for t, m, alpha in settings]
    wrong, right = found[0] @ truth.areas[:-2] + truth.areas[-1]
    measures = ious[0], right / max(right + wrong, 1), right / truth.areas[:, 1].sum()
    shape = len(SEARCHES), len(TEMPERATURES), len(COUNTS), len(ALPHAS)
    return GridOutcome(100 * np.array(measures), 100 * np.reshape(gains, shape))


def try_rungs(case: ScribbleCase) -> Iterator[GridOutcome]:
    photo = prepare_photo(load_image(case.photo))
    for rung in RUNGS:
        model, scene = rung.model, photo.scene
        if model.colour != photo.model.colour:
            scene = describe_scene(scene.superpixels, model, shipped_network("boundary"))
        problem = build_problem(replace(photo, model=model, scene=scene), Hints(case.scribbles))
        chances = expit(object_odds(problem.cues, model) + rung.bias)
        truth = MaskTruth.of(replace(problem, line=None), case.truth, case.ignored)
        yield try_grid(potts_crf(scene, problem.constraints, chances, model), truth)


def try_authors_energy() -> GridOutcome:
    stem = DATA / "reference" / "graphcut" / "2007_000170"
    energy = io.loadmat(stem.with_suffix(".mat"))
    levels = np.asarray(Image.open(stem.with_suffix(".png"))).ravel()
    pairs, labels = sparse.triu(energy["sparse_term"], 1).tocoo(), energy["labels"].astype(int)
    sizes, edges = np.bincount(labels.ravel()), np.column_stack([pairs.row, pairs.col])
    crf = PottsCrf(-energy["data_term"][::-1].T, edges, pairs.data, np.zeros(len(sizes)), sizes)
    areas = [np.bincount(labels.ravel(), levels == side, len(sizes) + 2) for side in (0, 1)]
    return try_grid(crf, MaskTruth(np.column_stack(areas)))


def cross_validated(gains: np.ndarray) -> np.ndarray:
    """Each photo's gain, at the setting that is best on the other folds."""
    gains, folds = gains.reshape(len(gains), -1), np.arange(len(gains)) % FOLDS
    best = np.array([gains[folds != fold].mean(axis=0).argmax() for fold in range(FOLDS)])
    return gains[np.arange(len(gains)), best[folds]]


def fitted_on_a_few(gains: np.ndarray) -> np.ndarray:
    """For each draw of as many photos as the paper has: their gain at their own best setting."""
    gains, random = gains.reshape(len(gains), -1), np.random.default_rng(0)
    draws = (random.choice(gains, PAPERS_PHOTOS, replace=False) for _ in range(DRAWS))
    return np.array([draw.mean(axis=0).max() for draw in draws])


def print_ladder(outcomes: list[GridOutcome]) -> None:
    rows = []
    for letter, rung, outcome in zip(ascii_uppercase, RUNGS, outcomes, strict=False):
        plain, cells = outcome.gains[..., 0, 0], []
        for fitted in map(fitted_on_a_few, (plain, outcome.gains)):
            cells.append(f"{fitted.mean():+.1f} ({np.percentile(fitted, 97.5):+.1f})")
        measures = map(figure, outcome.map_measures.mean(axis=0))
        rows.append([f"{letter}: {rung.title}", *measures, gain(cross_validated(plain)), *cells])
    fits = f"fitted on {PAPERS_PHOTOS}: λ, T", "with M and α"
    print_table(rows, ("model", "MAP: IoU", "precision", "recall", "EMBR’s gain", *fits))


def print_authors_energy(outcome: GridOutcome) -> None:
    names = {"divmbest": "Hamming", "boundary": "boundary"}
    heading = (f"{names[generator]}, λ {strength:g}" for generator, strength in SEARCHES)
    rows = (
        [f"gain at T = {t:g}".replace("inf", "∞"), *(figure(n, "{:+.0f}") for n in gains)]
        for t, gains in zip(TEMPERATURES, outcome.gains[..., 0, 0].T, strict=True)
        if t in (100, math.inf)
    )
    title = "the authors’ energy; MAP: IoU {:.0f}, precision {:.0f}, recall {:.0f}"
    print_table(rows, (title.format(*outcome.map_measures), *heading))


def plot(outcomes: list[GridOutcome]) -> None:
    drawing = Figure((7.5, 4), layout="constrained")
    axes = drawing.subplots()
    for letter, rung, outcome in zip(ascii_uppercase, RUNGS, outcomes, strict=False):
        plain, colour = outcome.gains[..., 0, 0], ORANGE if rung.bias else BLUE
        gains, iou = cross_validated(plain), outcome.map_measures[:, 0].mean()
        _plot_rung(axes, letter, colour, iou, gains.mean(), *paired_interval(gains))
        axes.plot(iou, fitted_on_a_few(plain).mean(), "x", color=colour)
    axes.plot(PAPERS_MAP, PAPERS_GAIN, "k*", markersize=12, label="the paper reports")
    axes.plot([], [], "o", color=BLUE, label="tuned on other photos; 95% interval")
    axes.plot([], [], "o", color=ORANGE, label="the same, for a model biased on purpose")
    axes.plot([], [], "kx", label=f"tuned on the {PAPERS_PHOTOS} photos reported")
    axes.axhline(0, color="grey", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set(xlabel="the MAP’s IoU", ylabel="EMBR’s gain in IoU", ylim=(-1.9, 7.6))
    axes.legend(frameon=False, fontsize=9)
    drawing.savefig(IMAGES / "paper-ladder.png", dpi=110)


def _plot_rung(
    axes: Axes, name: str, colour: str, x: float, y: float, low: float, high: float
) -> None:
    axes.errorbar(x, y, [[y - low], [high - y]], fmt="o", color=colour, capsize=3)
    side = "right" if colour == ORANGE else "center"
    axes.text(x, low - 0.15, name, color=colour, ha=side, va="top")


def report(by_photo: list[list[GridOutcome]]) -> None:
    outcomes = [
        GridOutcome(np.array([t.map_measures for t in each]), np.array([t.gains for t in each]))
        for each in zip(*by_photo, strict=True)
    ]
    print_ladder(outcomes)
    print_authors_energy(try_authors_energy())
    plot(outcomes)


def voc_cases() -> list[ScribbleCase]:
    cases = (case for half in HALVES for case in read_scribble_cases(DATA, half))
    return [case for case in cases if case.set_name == "voc"]


def main() -> None:
    report([list(try_rungs(case)) for case in track(voc_cases(), "ladder", console=console)])


if __name__ == "__main__":
    main()
