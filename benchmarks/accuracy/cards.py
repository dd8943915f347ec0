"""How much of what the best of all M candidates gains is on six cards, for poses and scenes.

With ``--tune`` it tries each weighing on the tuning half instead.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np
import typer

from benchmarks.accuracy.pick_cases import poses
from benchmarks.accuracy.rating_cases import known_scenes
from benchmarks.scribble_sets import Half
from benchmarks.table import at_least, figure, gain, print_table
from embr_engine.decision.candidates import Candidates, find_candidates
from embr_engine.decision.cards import DEFAULT_CARDS, CardWeighing, choose_cards
from embr_engine.decision.picking import settle
from embr_engine.decision.risk import Decision
from embr_engine.networks.cues import choose_cues
from embr_engine.tasks.poses import defaults as pose_defaults
from embr_engine.tasks.registry import TASKS
from embr_engine.tasks.scenes import defaults as scene_defaults
from embr_engine.tasks.scenes.evaluation import LabelMapTruth
from embr_engine.tasks.scenes.prepared import prepare_scene
from embr_engine.tasks.scenes.problem import build_scene_problem
from embr_engine.tasks.scenes.scorer_file import load_scorer

SHARE = at_least(2 / 3)
CASES = {
    ("pose", "classic"): 80,
    ("pose", "deep"): 40,
    ("paste", "classic"): 30,
    ("paste", "deep"): 20,
}
SHIPPED = {"pose": pose_defaults.CARD_WEIGHINGS, "paste": scene_defaults.CARD_WEIGHINGS}
WEIGHINGS = [CardWeighing(*pair) for pair in product((1, 2, 0.5), (0, 0.1, 0.3))]
HEADING = (
    *("task and cues", "pick", "best of all", "best of the six least risky", "its share"),
    *("best of the cards", f"its share, {SHARE.text('{:.0%}')}", "cards"),
    "card 1: its chance; how often it is the best",
)


class Solved(NamedTuple):
    candidates: Candidates
    decision: Decision
    accuracies: np.ndarray  # of each distinct labelling


def problems(task: str, cues: str, half: Half) -> Iterator[tuple[Any, Any]]:
    if task == "pose":
        yield from ((case.problem, case.truth) for case in poses(choose_cues(cues), half))
        return
    scorer = load_scorer(cues=choose_cues(cues))
    for case in known_scenes(half, scorer.classes):
        problem = build_scene_problem(prepare_scene(case.image, scorer))
        yield problem, LabelMapTruth.of(problem, case.labels)


def solved(task: str, cues: str, half: Half) -> Iterator[Solved]:
    steering = TASKS[task].default_steering(None, cues == "deep")
    for problem, truth in islice(problems(task, cues, half), CASES[task, cues]):
        found, decision = settle(problem, find_candidates(problem, steering), steering)
        yield Solved(replace(found, features=None), decision, truth.accuracies(found.labellings))


def outcome(case: Solved, weighing: CardWeighing) -> tuple[float, ...]:
    candidates, decision, accuracies = case
    cards = choose_cards(candidates, weighing.applied_to(decision), DEFAULT_CARDS)
    pick = cards[0].labelling
    safest = sorted(decision.groups(), key=lambda group: (group.labelling != pick, group.risk))
    before = accuracies[[group.labelling for group in safest[:DEFAULT_CARDS]]].max()
    after = accuracies[[card.labelling for card in cards]].max()
    return accuracies[pick], accuracies.max(), before, after, len(cards), cards[0].chance


def row(title: str, cases: Iterable[Solved], weighing: CardWeighing) -> tuple[str, ...]:
    table = np.array([outcome(case, weighing) for case in cases])
    pick, best, before, after, count, chance = table.mean(axis=0)

    def share(rows: np.ndarray) -> float:
        pick, best, _, after = rows[:, :4].mean(axis=0)
        return float((after - pick) / max(best - pick, 1e-9))

    return (
        f"{title} ({len(table)})",
        *(figure(100 * each) for each in (pick, best, before)),
        figure((before - pick) / (best - pick), "{:.0%}"),
        figure(100 * after),
        gain(table, "{:.0%}", SHARE, share),
        figure(count),
        f"{chance:.0%}; {np.mean(table[:, 0] >= table[:, 3]):.0%}",
    )


def rows(tune: bool) -> Iterator[tuple[str, ...]]:
    for task, cues in CASES:
        cases = list(solved(task, cues, "tuning" if tune else "held-out"))
        for weighing in WEIGHINGS if tune else [SHIPPED[task][cues]]:
            yield row(f"{task}, {cues}" + f", {weighing}" * tune, cases, weighing)


def main(tune: bool = False) -> None:
    print_table(rows(tune), HEADING)


if __name__ == "__main__":
    typer.run(main)
