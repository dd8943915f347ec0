"""Figures as finished Markdown tables, in which a figure that misses its target is bold."""

import operator
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

MS = "{:,.0f} ms"
RESAMPLES = 10_000


@dataclass(frozen=True)
class Goal:
    sign: str
    compare: Callable[[float, float], bool]
    bound: float

    def is_met_by(self, value: float) -> bool:
        return self.compare(value, self.bound)

    def text(self, form: str = "{:g}") -> str:
        return f"{self.sign} {figure(self.bound, form)}"


def at_least(bound: float) -> Goal:
    return Goal("≥", operator.ge, bound)


def at_most(bound: float) -> Goal:
    return Goal("≤", operator.le, bound)


def above(bound: float) -> Goal:
    return Goal(">", operator.gt, bound)


def figure(value: float, form: str = "{:.1f}", target: Goal | None = None) -> str:
    """Bold if it misses the target, which is judged before rounding."""
    text = form.format(value)
    if text.lstrip("+-") == form.format(0).lstrip("+-"):
        text = text.lstrip("+-")
    text = re.sub(r"-(?=\d)", "−", text)
    return text if target is None or target.is_met_by(value) else f"**{text}**"


def beside(value: float, form: str, target: Goal | None = None) -> tuple[str, str]:
    """Two cells: the figure, and its target."""
    return figure(value, form, target), target.text(form) if target else ""


def timings(seconds: ArrayLike, target: Goal | None = None) -> tuple[str, str]:
    """Two cells: the median with the 95th percentile in brackets, and the target, in ms."""
    median, high = 1000 * np.percentile(np.asarray(seconds, float), [50, 95])
    cell = f"{figure(median, MS, target)} ({figure(high, '{:,.0f}', target)})"
    return cell, target.text(MS) if target else ""


def paired_interval(
    cases: np.ndarray, statistic: Callable[[np.ndarray], float] = np.mean
) -> tuple[float, float]:
    """The 95% bootstrap interval. A case holds all that is compared, so the draws are paired."""
    draws = np.random.default_rng(0).integers(len(cases), size=(RESAMPLES, len(cases)))
    low, high = np.percentile([statistic(cases[draw]) for draw in draws], [2.5, 97.5])
    return float(low), float(high)


def gain(
    cases: ArrayLike,
    form: str = "{:+.1f}",
    target: Goal | None = None,
    statistic: Callable[[np.ndarray], float] = np.mean,
) -> str:
    """The mean of one difference a case, or another statistic of them, and its 95% interval."""
    rows = np.asarray(cases)
    low, high = (figure(end, form) for end in paired_interval(rows, statistic))
    return f"{figure(statistic(rows), form, target)} ({low} to {high})"


def share_saved(pairs: np.ndarray) -> float:
    """A statistic for ``gain``, of rows that hold our count and then the other's."""
    return float(1 - pairs[:, 0].sum() / pairs[:, 1].sum())


def print_table(
    rows: Iterable[Sequence[str]], heading: Sequence[str] = ("what", "measured", "target")
) -> None:
    print(f"\n{_line(heading)}\n|{'---|' * len(heading)}")
    for row in rows:
        if len(row) != len(heading):
            raise ValueError(f"The row {row} does not fit the heading {heading}.")
        print(_line(row), flush=True)


def _line(cells: Sequence[str]) -> str:
    return "|" + "".join(f" {cell} |" if cell else " |" for cell in cells)
