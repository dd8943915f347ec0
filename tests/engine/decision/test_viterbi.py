from itertools import pairwise, product

import numpy as np
import pytest

from embr_engine.decision.viterbi import cheapest_path


@pytest.mark.parametrize("seed", range(40))
def test_viterbi_matches_enumeration(seed):
    random = np.random.default_rng(seed)
    counts = random.integers(1, 5, random.integers(1, 6))
    draw = random.normal if seed % 2 else lambda size: random.integers(0, 3, size)  # with ties
    first, steps = draw(size=counts[0]), [draw(size=shape) for shape in pairwise(counts)]

    def cost(path):
        return first[path[0]] + sum(s[move] for s, move in zip(steps, pairwise(path), strict=True))

    least = min(map(cost, product(*map(range, counts))))
    assert cost(cheapest_path(first, iter(steps))) == pytest.approx(least)
