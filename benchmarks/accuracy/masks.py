"""Mask accuracy, and how well risk foretells it: ``python -m benchmarks.accuracy.masks``."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from rich.progress import track
from scipy.stats import spearmanr

from benchmarks.grabcut import grabcut
from benchmarks.public_data import DATA
from benchmarks.scribble_sets import SCRIBBLE_SETS, ScribbleCase, read_scribble_cases
from benchmarks.table import at_least, beside, figure, gain, print_table
from embr_engine.cli.console import console
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.picking import settle
from embr_engine.imaging.hints import Hints
from embr_engine.imaging.image import load_image
from embr_engine.tasks.masks.defaults import default_steering
from embr_engine.tasks.masks.evaluation import MaskTruth
from embr_engine.tasks.masks.model import DEFAULT_MODEL, PAPER_MODEL, ScribbleModel
from embr_engine.tasks.masks.photo import prepare_photo
from embr_engine.tasks.masks.problem import MaskProblem, build_problem

TARGETS = {"sparse": at_least(84), "dense": at_least(92), "voc": at_least(71)}
CORRELATION = at_least(0.75)
PEOPLES_STROKES = ("sparse", "dense")
RISK_COLUMNS = "risk against 1 − IoU", "cases", "Pearson", "target", "Spearman"


class MaskOutcome(NamedTuple):
    set_name: str
    pick: float  # its IoU
    risk: float


def posed(case: ScribbleCase, model: ScribbleModel) -> MaskProblem:
    return build_problem(prepare_photo(load_image(case.photo), model), Hints(case.scribbles))


def judge(case: ScribbleCase, problem: MaskProblem) -> MaskOutcome:
    steering = default_steering(deep=problem.photo.cues is not None)
    found, decision = settle(problem, find_candidates(problem, steering), steering)
    iou = case.iou(problem.refine(found[decision.pick]))
    return MaskOutcome(case.set_name, iou, decision.expected_loss)


def as_in_the_paper(case: ScribbleCase) -> list[float]:
    """The IoU of the MAP, of plain EMBR's pick, and of the best card."""
    problem, steering = posed(case, PAPER_MODEL), default_steering("divmbest")
    found, decision = settle(problem, find_candidates(problem, steering), steering)
    accuracies = MaskTruth.of(problem, case.truth, case.ignored).accuracies(found.labellings)
    answers = found[0], found[decision.pick], found.labellings[accuracies.argmax()]
    return [case.iou(problem.refine(labelling)) for labelling in answers]


def risk_rows(outcomes: Sequence[MaskOutcome]) -> Iterator[list[str]]:
    for name, sets in (("people’s strokes", PEOPLES_STROKES), ("voc", ("voc",))):
        risks, errors = np.array([(o.risk, 1 - o.pick) for o in outcomes if o.set_name in sets]).T
        pearson, spearman = np.corrcoef(risks, errors)[0, 1], spearmanr(risks, errors).statistic
        target = CORRELATION if sets == PEOPLES_STROKES else None
        yield [name, str(len(risks)), *beside(pearson, "{:.2f}", target), f"{spearman:.2f}"]


def main() -> None:
    cases, outcomes, rows, paper_rows = read_scribble_cases(DATA, "held-out"), [], [], []
    for name in SCRIBBLE_SETS:
        group, figures = [case for case in cases if case.set_name == name], []
        for case in track(group, name, console=console):
            outcomes.append(judge(case, posed(case, DEFAULT_MODEL)))
            peer = case.iou(grabcut(load_image(case.photo), case.scribbles))
            figures.append((outcomes[-1].pick, peer, *as_in_the_paper(case)))
        ours, peers, first, pick, oracle = 100 * np.transpose(figures)
        label = f"{name} ({len(group)})"
        rows.append([label, *beside(ours.mean(), "{:.1f}", TARGETS[name]), figure(peers.mean())])
        paper_rows.append([label, figure(first.mean()), gain(pick - first), gain(oracle - first)])
    print_table(rows, ("classic cues", "IoU", "target", "grabCut"))
    print_table(paper_rows, ("the paper’s model", "MAP", "plain EMBR’s gain", "the oracle’s"))
    print_table(risk_rows(outcomes), RISK_COLUMNS)


if __name__ == "__main__":
    main()
