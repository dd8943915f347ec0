"""Fit a task's shipped re-ranker and its calibrations, and write them to resources/models/picks.

It prints each pick rule's cross-validated accuracy, by which the task's default was chosen.
Afterwards, ``picks --keep-reliability`` adds the held-out points of the reliability plots.
"""

import json
from collections.abc import Sequence
from functools import cache
from itertools import product

import numpy as np
import typer

from benchmarks.accuracy.pick_cases import CASES, Posed
from benchmarks.table import print_table
from benchmarks.training.calibration import fit_calibration
from embr_engine.decision import calibration
from embr_engine.decision.candidates import Candidates, find_candidates
from embr_engine.decision.picking import settle
from embr_engine.decision.picks import PICKS
from embr_engine.decision.reranker import Reranker
from embr_engine.decision.reranker_file import save_reranker, shipped_path
from embr_engine.decision.steering import Steering
from embr_engine.networks.cues import choose_cues
from embr_engine.tasks.registry import TASKS
from embr_engine.training.ranking_svm import Ranked, fit_ranking

GENERATORS = ("divmbest", "pooled")
FOLDS = 3
COST = 0.3
SHARPNESSES = (0.4, 0.8, 1.5, 3.0)  # the usual spread of a list's scores, over T
# Sharper weights gain 0.1 IoU here, but their risk tells much less of the true error.
SHARPEST = {("segment", "classic"): 0.8}
SELF_RATED = "segment", "deep"  # see benchmarks.training.readings


def fit(origin: tuple[str, str], cases: Sequence[Posed], lists: Sequence[Candidates]) -> Reranker:
    """Its scores spread by 1 within a usual list."""
    features = [found.features() for found in lists if found.features]
    names = list(features[0])
    ranked = [
        Ranked(
            np.column_stack([each[name] for name in names]), case.truth.accuracies(found.labellings)
        )
        for case, found, each in zip(cases, lists, features, strict=True)
    ]
    weights = fit_ranking(ranked, COST, np.zeros(len(names)))
    weights /= np.mean([(each.features @ weights).std() for each in ranked])
    return Reranker(task=origin[0], cues=origin[1], weights=tuple(zip(names, weights, strict=True)))


def scaled(reranker: Reranker, factor: float) -> Reranker:
    weights = tuple((name, float(f"{factor * weight:.5g}")) for name, weight in reranker.weights)
    return Reranker(task=reranker.task, cues=reranker.cues, weights=weights)


def ship(task: str, cues: str, calibrations: calibration.Calibrations) -> None:
    """Put these in place of the shipped ones for that task and those cues."""
    calibration.shipped_calibrations.cache_clear()
    others = {
        key: each
        for key, each in calibration.shipped_calibrations().items()
        if key[:2] != (task, cues)
    }
    entries = ",\n".join(
        json.dumps(
            {"task": key[0], "cues": key[1], "steering": key[2].settings()}
            | (vars(each) if each.has_curve else {"reliability": each.reliability})
        )
        for key, each in sorted((others | calibrations).items(), key=lambda item: item[0][:2])
    )
    calibration.SHIPPED.write_text(f'{{"version": 1, "calibrations": [\n{entries}\n]}}\n')


def answer(case: Posed, found: Candidates, steering: Steering) -> tuple[np.ndarray, float]:
    weighed, decision = settle(case.problem, found, steering)
    return weighed[decision.pick], decision.expected_loss


def main(task: str, cues: str) -> None:
    cases = [c for c in CASES[task](choose_cues(cues), "tuning") if c.problem.origin.cues == cues]
    photos = {photo: n for n, photo in enumerate(dict.fromkeys(case.photo for case in cases))}
    folds = [photos[case.photo] % FOLDS for case in cases]
    plain = {name: TASKS[task].default_steering(name, cues == "deep") for name in GENERATORS}
    lists = {name: [find_candidates(c.problem, plain[name]) for c in cases] for name in GENERATORS}

    @cache
    def reranker(generator: str, sharpness: float, left_out: int | None) -> Reranker:
        if sharpness != 1:
            return scaled(reranker(generator, 1, left_out), sharpness)
        kept = [index for index, fold in enumerate(folds) if fold != left_out]
        unit = fit((task, cues), [cases[n] for n in kept], [lists[generator][n] for n in kept])
        return scaled(unit, plain[generator].temperature)

    def accuracy(generator: str, pick: str, sharpness: float) -> float:
        values = []
        for case, found, fold in zip(cases, lists[generator], folds, strict=True):
            own = reranker(generator, sharpness, fold) if PICKS[pick].reranks else None
            labelling, _ = answer(case, found, plain[generator].changed(pick=pick, reranker=own))
            values.append(case.truth.accuracies(labelling[None])[0])
        return 100 * float(np.mean(values))

    tried = {
        (generator, pick, sharpness): accuracy(generator, pick, sharpness)
        for generator, pick in product(GENERATORS, PICKS)
        for sharpness in (SHARPNESSES if pick.startswith("rerank-") else (1,))
    }
    rows = [(*map(str, setting), f"{value:.2f}") for setting, value in tried.items()]
    print_table(rows, ("generator", "pick", "sharpness", f"accuracy on {len(cases)} cases"))
    usual = TASKS[task].default_steering(None, cues == "deep").generator
    sharpest = SHARPEST.get((task, cues), np.inf)
    rivals = (s for s in tried if s[0] == usual and s[1].startswith("rerank-") and s[2] <= sharpest)
    best = max(rivals, key=tried.__getitem__)
    shipped = reranker(best[0], best[2], None)
    save_reranker(shipped_path(task, cues), shipped)
    if (task, cues) == SELF_RATED:
        return

    fitted = {}
    for generator, pick in product(GENERATORS, PICKS):
        steering, pairs = plain[generator].changed(pick=pick), []
        for case, found in zip(cases, lists[generator], strict=True):
            if case.is_typical:
                labelling, risk = answer(case, found, steering.changed(reranker=shipped))
                pairs.append((risk, case.accuracy(labelling)))
        fitted[task, cues, steering] = fit_calibration(*np.array(pairs).T)
    ship(task, cues, fitted)


if __name__ == "__main__":
    typer.run(main)
