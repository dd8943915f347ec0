"""What each pick rule gains over the MAP on held-out photos, and its calibration error.

With a task and cues, it prints every rule. Without, it prints the default rule of each.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Annotated

import numpy as np
import typer

from benchmarks.accuracy.pick_cases import CASES, Posed
from benchmarks.table import at_least, at_most, figure, gain, print_table
from benchmarks.training.calibration import reliability
from benchmarks.training.picks import GENERATORS, SELF_RATED, answer, ship
from embr_engine.decision import calibration
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.picks import PICKS
from embr_engine.decision.steering import Steering
from embr_engine.imaging.mask_measures import mean_iou
from embr_engine.networks.cues import choose_cues
from embr_engine.tasks.registry import TASKS

HALF_THE_GAP, CALIBRATION_ERROR = at_least(0.5), at_most(0.05)
GAINS = {("classic", "sparse"): 3, ("classic", "VOC 2007"): 1}  # the least; elsewhere 0
MAP, ORACLE = "map", "oracle"
CUES = ("classic", "deep")
ERROR_TITLE = f"calibration error, {CALIBRATION_ERROR.text()}"


@dataclass(frozen=True)
class PickOutcome:
    accuracy: float
    risk: float
    tally: np.ndarray  # what the set's measure is worked out from


def outcomes(case: Posed, steerings: list[Steering]) -> dict[Steering | str, PickOutcome]:
    """The oracle is the best of one plain list, so a pooled one cannot shrink the gap."""
    lists = {
        one.generator: find_candidates(case.problem, one) for one in steerings if one.pick == MAP
    }
    plain = lists["divmbest"].labellings
    answers: dict[Steering | str, tuple[np.ndarray, float]] = {
        MAP: (plain[0], 0),
        ORACLE: (plain[case.truth.accuracies(plain).argmax()], 0),
        **{one: answer(case, lists[one.generator], one) for one in steerings},
    }
    results: dict[Steering | str, PickOutcome] = {}
    for name, (labelling, risk) in answers.items():
        accuracy = case.accuracy(labelling)
        is_scene = case.problem.origin.task == "paste"
        tally = case.truth.overlaps(labelling[None])[0] if is_scene else np.array(accuracy)
        results[name] = PickOutcome(accuracy, risk, tally)
    return results


def measure(tallies: np.ndarray) -> np.ndarray:
    """Cases × answers (× overlaps) -> each answer's figure. Scenes have VOC's corpus measure."""
    if tallies.ndim == 2:
        return 100 * tallies.mean(axis=0)
    return 100 * mean_iou(*tallies.sum(axis=0).swapaxes(0, 1))


def compare(task: str, cues: str, keep_reliability: bool, every_rule: bool) -> list[Sequence[str]]:
    """A heading, and a row for each rule. There is a column for each data set."""
    defaults, deep = TASKS[task].default_steering, cues == "deep"
    steerings = [
        defaults(name, deep).changed(pick=pick) for name, pick in product(GENERATORS, PICKS)
    ]
    usual = defaults(None, deep)
    if not (every_rule or keep_reliability):
        plain = (defaults(name, deep).changed(pick=MAP) for name in ("divmbest", usual.generator))
        steerings = list(dict.fromkeys([*plain, usual]))
    found = [
        (c.set_name, outcomes(c, steerings)) for c in CASES[task](choose_cues(cues), "held-out")
    ]
    sets = {name: [each for of, each in found if of == name] for name, _ in found}
    sets = dict(sorted(sets.items(), key=lambda item: len(item[1])))
    targets = {name: at_least(GAINS.get((cues, name), 0)) for name in sets}

    def tallies(name: str, *answers: Steering | str) -> np.ndarray:
        return np.array([[case[each].tally for each in answers] for case in sets[name]])

    def gains(of: Steering | str) -> list[str]:
        return [
            gain(
                tallies(name, MAP, of),
                "{:+.1f}",
                targets[name] if of == usual else None,
                lambda rows: float(measure(rows) @ (-1, 1)),
            )
            for name in sets
        ]

    calibrations, bins = calibration.shipped_calibrations(), {}
    for one in steerings if (task, cues) != SELF_RATED else ():
        risks, accuracies = np.array([(c[one].risk, c[one].accuracy) for _, c in found]).T
        bins[one] = reliability(calibrations[task, cues, one].accuracy(risks), accuracies)

    rows = [("MAP", *(figure(measure(tallies(name, MAP))[0]) for name in sets), "")]
    for one in steerings:
        if one.pick != MAP and (one.generator == "divmbest" or one.pick in ("embr", usual.pick)):
            title = (
                one.pick + ", pooled" * (one.generator == "pooled") + " (default)" * (one == usual)
            )
            target = CALIBRATION_ERROR if one == usual else None
            error = bins and figure(calibration.calibration_error(bins[one]), "{:.3f}", target)
            rows.append((title, *gains(one), error or ""))
    rows.append(("the default’s target", *(targets[name].text("{:+g}") for name in sets), ""))
    rows.append(("oracle", *gains(ORACLE), ""))
    figures = [measure(tallies(name, MAP, usual, ORACLE)) for name in sets]
    shares = [
        figure((own - low) / (high - low), "{:.0%}", HALF_THE_GAP) for low, own, high in figures
    ]
    rows.append((f"the default’s share of the gap, {HALF_THE_GAP.text('{:.0%}')}", *shares, ""))
    columns = (f"{name} ({len(cases)})" for name, cases in sets.items())
    if keep_reliability and bins:
        keys = {(task, cues, one): bins[one] for one in steerings}
        ship(task, cues, {key: replace(calibrations[key], reliability=keys[key]) for key in keys})
    return [(f"{task}, {cues}", *columns, ERROR_TITLE), *rows]


def summarise(table: Sequence[Sequence[str]]) -> Iterator[Sequence[str]]:
    """A row for each data set of ``compare``'s table."""
    heading, of_map, *rules, target, oracle, share = table
    default = next(row for row in rules if row[0].endswith("(default)"))
    for column in range(1, len(heading) - 1):
        title, error = (heading[0], default[-1]) if column == 1 else ("", "")
        cells = (row[column] for row in (heading, of_map, default, target))
        yield title, *cells, oracle[column].split()[0], share[column], error


def main(
    task: Annotated[str, typer.Argument()] = "",
    cues: Annotated[str, typer.Argument()] = "classic",
    keep_reliability: bool = False,
) -> None:
    if task:
        heading, *rows = compare(task, cues, keep_reliability, every_rule=True)
        print_table(rows, heading)
        return
    tables = (compare(*pair, keep_reliability, every_rule=False) for pair in product(CASES, CUES))
    gains = "the default’s gain", "target", "the oracle’s", f"share, {HALF_THE_GAP.text('{:.0%}')}"
    print_table(
        (row for table in tables for row in summarise(table)),
        ("task, cues", "set", "MAP", *gains, ERROR_TITLE),
    )


if __name__ == "__main__":
    typer.run(main)
