"""An experiment's tables and figures, as files. Accuracies are from 0 to 100."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from embr_engine.base.files import naming_failures, open_atomically, save_file
from embr_engine.base.tables import as_text, csv_bytes
from embr_engine.decision.generators import GENERATORS
from embr_engine.evaluation.experiment import EMBR, MAP, ORACLE, PERTURB, ROBUST, Experiment

TABLE_FILES = "results.csv", "against-m.csv", "sensitivity.csv", "table-1.csv", "cases.csv"
_RESULT_COLUMNS = (
    *("method", "variant", "measure", "accuracy", "low", "high", "gain", "gain_low", "gain_high"),
    *("mean_of_folds", "fitted", "lambda", "temperature", "candidates", "alpha"),
)

# Okabe and Ito's colours, which the colour-blind can tell apart, and dashes for print.
_STYLES: dict[str, dict[str, Any]] = {
    MAP: {"color": "#555555", "linestyle": "--"},
    EMBR: {"color": "#0072b2", "linestyle": "-"},
    ROBUST: {"color": "#d55e00", "linestyle": "-."},
    PERTURB: {"color": "#cc79a7", "linestyle": (0, (4, 1, 1, 1, 1, 1))},
    ORACLE: {"color": "#009e73", "linestyle": ":"},
}
_MAX_TICKS = 7
_NAMES, _KINDS = ("against-m", "sensitivity", "table-1"), ("png", "pdf")
FIGURE_FILES = tuple(f"{name}.{kind}" for name in _NAMES for kind in _KINDS)


def save_tables(experiment: Experiment, out: Path) -> None:
    plan = experiment.plan
    results = (
        (
            *(each.method, each.variant and each.variant.name, plan.measure),
            *(each.figure, *each.interval, each.gain, *each.gain_interval),
            *(each.mean_of_folds, each.fitted, *(each.settings or [None] * 4)),
        )
        for each in experiment.results
    )
    _save(out / "results.csv", _RESULT_COLUMNS, results)

    curves = experiment.against_m
    rows = zip(plan.grid.counts, *curves.values(), strict=True)
    _save(out / "against-m.csv", ("candidates", *curves), rows)

    points = (
        (axis, *point) for axis, curve in experiment.sensitivity.items() for point in curve.items()
    )
    _save(out / "sensitivity.csv", ("setting", "value", plan.measure), points)

    table = experiment.table_one
    measures = next(iter(table.values()))
    _save(out / "table-1.csv", ("method", *measures), ((n, *table[n].values()) for n in table))

    cases, names = experiment.by_case(), (as_text(case.name) for case in experiment.cases)
    rows = zip(names, experiment.samples.fold_of.tolist(), *cases.values(), strict=True)
    _save(out / "cases.csv", ("case", "fold", *cases), rows)


def _save(path: Path, heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    save_file(path, csv_bytes(heading, rows))


def save_figures(experiment: Experiment, out: Path) -> None:
    for name, draw in zip(_NAMES, (_against_m, _sensitivity, _table_one), strict=True):
        figure = draw(experiment)
        for kind in _KINDS:
            path = out / f"{name}.{kind}"
            with naming_failures("write", path), open_atomically(path) as file:
                figure.savefig(file, format=kind, dpi=150)


def _against_m(experiment: Experiment) -> Figure:
    figure, plan = Figure((6, 4), layout="constrained"), experiment.plan
    axes = figure.subplots()
    for method, curve in experiment.against_m.items():
        marker = "o" if len(curve) == 1 else None
        axes.plot(plan.grid.counts, curve, label=method, marker=marker, **_STYLES[method])
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.set(xlabel="candidates, M", ylabel=plan.measure_title)
    axes.set_title(f"{len(experiment.cases):,} cases, cross-validated at each M")
    figure.legend(loc="outside lower center", ncols=5, frameon=False, fontsize="small")
    _tidy(axes)
    return figure


def _sensitivity(experiment: Experiment) -> Figure:
    figure, plan = Figure((10, 3.4), layout="constrained"), experiment.plan
    panels = figure.subplots(1, 3, sharey=True)
    symbols = GENERATORS[plan.grid.base.generator].strength or "λ", "T", "α"
    for axes, symbol, curve in zip(panels, symbols, experiment.sensitivity.values(), strict=True):
        # Evenly spaced, since no scale holds 0, ∞ and a geometric series between them.
        values = sorted(curve)
        axes.plot([curve[value] for value in values], marker=".", label=EMBR, **_STYLES[EMBR])
        axes.axhline(experiment.result(MAP).figure, label=MAP, **_STYLES[MAP])
        ticks = np.arange(len(values))[:: -math.ceil(len(values) / _MAX_TICKS)]
        axes.set_xticks(ticks, ["∞" if math.isinf(values[n]) else f"{values[n]:g}" for n in ticks])
        axes.set_xlabel(symbol)
        _tidy(axes)
    panels[0].set_ylabel(plan.measure_title)
    panels[-1].legend(frameon=False)
    figure.suptitle("One setting moved from its tuned value, on all the cases")
    return figure


def _table_one(experiment: Experiment) -> Figure:
    figure, table = Figure((6, 1.6), layout="constrained"), experiment.table_one
    axes = figure.subplots()
    axes.set_axis_off()
    axes.set_title("Tuned for each measure, cross-validated on both")
    axes.table(
        [[name, *(f"{value:.2f}" for value in row.values())] for name, row in table.items()],
        colLabels=[
            "",
            *(experiment.plan.model.task.measure_titles[measure] for measure in table[MAP]),
        ],
        colWidths=[2, 1, 1],
        cellLoc="center",
        edges="horizontal",
        bbox=Bbox.unit(),
    )
    return figure


def _tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
