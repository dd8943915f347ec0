"""An experiment as CSV files. Accuracies are from 0 to 100."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from embr_engine.base.files import naming_failures, write_atomically
from embr_engine.evaluation.experiment import Experiment

TABLE_FILES = "results.csv", "against-m.csv", "sensitivity.csv", "table-1.csv", "cases.csv"
_RESULT_COLUMNS = (
    *("method", "variant", "measure", "accuracy", "low", "high", "gain", "gain_low", "gain_high"),
    *("mean_of_folds", "fitted", "lambda", "temperature", "candidates", "alpha"),
)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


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

    cases, names = experiment.by_case(), (_as_text(case.name) for case in experiment.cases)
    rows = zip(names, experiment.samples.fold_of.tolist(), *cases.values(), strict=True)
    _save(out / "cases.csv", ("case", "fold", *cases), rows)


def _as_text(name: str) -> str:
    """So that no spreadsheet takes a photo's name for a formula."""
    return f"'{name}" if name.startswith(_FORMULA_STARTS) else name


def _save(path: Path, heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([heading, *rows])
    with naming_failures("write", path):
        write_atomically(path, text.getvalue().encode(errors="surrogateescape"))
