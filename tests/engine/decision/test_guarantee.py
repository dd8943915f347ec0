from itertools import combinations

import numpy as np
import pytest

from embr_engine.decision.guarantee import accepted_ranks, fewest_to_judge, plan_sample


def test_a_large_folder_without_errors_takes_59_verdicts():
    assert fewest_to_judge(100_000, 0.05) == 59
    assert len(accepted_ranks([100_000], dict.fromkeys(range(59), False), 0.05)) == 100_000 - 59
    assert accepted_ranks([100_000], dict.fromkeys(range(58), False), 0.05) == []


@pytest.mark.parametrize("wrong", [{0, 1}, {0, 5, 11}, {9, 10, 11}, {2, 3, 10, 11}])
def test_the_promise_is_broken_in_at_most_5_percent_of_all_possible_samples(wrong):
    broken = []
    for drawn in combinations(range(12), 8):
        accepted = accepted_ranks([9, 12], {rank: rank in wrong for rank in drawn}, 0.3)
        broken.append(len(wrong.intersection(accepted)) > 0.3 * len(accepted))
    assert np.mean(broken) <= 0.05


def test_the_series_stops_at_the_first_limit_that_fails():
    verdicts = {rank: 500 <= rank < 560 for rank in range(0, 2000, 5)}
    accepted = accepted_ranks([500, 600, 2000], verdicts, 0.05)
    assert accepted == [rank for rank in range(500) if rank % 5]
    assert len(accepted_ranks([2000], verdicts, 0.05)) == 1600


def test_withdrawn_answers_leave_the_wrong_ones_less_room():
    verdicts = dict.fromkeys(range(70), False)
    assert len(accepted_ranks([1000], verdicts, 0.05, [999])) == 929
    assert accepted_ranks([1000], verdicts, 0.05, range(500, 1000)) == []


@pytest.mark.parametrize("total", [0, 1, 40, 100])
def test_a_small_folder_has_no_plan(total):
    assert plan_sample(total, 0.05) is None


@pytest.mark.parametrize(("total", "tolerance"), [(150, 0.05), (40, 0.3), (5000, 0.01)])
def test_a_plan_accepts_all_the_rest_of_a_faultless_folder(total, tolerance):
    plan = plan_sample(total, tolerance)
    drawn = np.linspace(0, total - 1, plan.size).astype(int).tolist()
    accepted = accepted_ranks(plan.limits, dict.fromkeys(drawn, False), tolerance)
    assert len(accepted) == total - plan.size >= total / 3
