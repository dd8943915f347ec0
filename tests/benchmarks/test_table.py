import math

import numpy as np
import pytest

from benchmarks.table import (
    above,
    at_least,
    at_most,
    beside,
    figure,
    gain,
    paired_interval,
    print_table,
    timings,
)


def test_only_a_miss_is_bold_and_rounding_does_not_hide_one():
    assert beside(84, "{:.0f}", at_least(84)) == ("84", "≥ 84")
    assert beside(2.004, "{:.2f} s", at_most(2)) == ("**2.00 s**", "≤ 2.00 s")
    assert figure(0, "{:+.1f}", above(0)) == figure(-0.01, "{:+.1f}", at_least(0)) == "**0.0**"
    assert figure(math.nan, target=at_most(1)) == "**nan**"
    assert timings([0.01] * 9 + [0.11], at_most(50)) == ("10 ms (**65**)", "≤ 50 ms")


def test_the_interval_is_the_normal_one_for_a_large_sample():
    differences = np.random.default_rng(1).normal(-1, 2, 400)
    half = 1.96 * differences.std() / 20
    assert paired_interval(differences) == pytest.approx(
        (differences.mean() - half, differences.mean() + half), abs=0.01
    )


def test_a_case_is_drawn_whole():
    pairs = np.arange(1, 9)[:, None] * (1, 2)

    def difference(rows):
        return rows[:, 0].sum() / rows[:, 1].sum() - 1

    assert gain(pairs, target=above(0), statistic=difference) == "**−0.5** (−0.5 to −0.5)"


def test_a_row_must_fit_its_heading(capsys):
    with pytest.raises(ValueError, match="does not fit"):
        print_table([("a", ""), ("b",)], ("what", "target"))
    assert capsys.readouterr().out == "\n| what | target |\n|---|---|\n| a | |\n"
