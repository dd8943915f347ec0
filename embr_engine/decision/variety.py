"""An order of the gallery in which the first few cards show the real alternatives."""

import numpy as np

from embr_engine.decision.risk import Group

SHORT_LIST = 12


def by_variety(groups: list[Group], losses: np.ndarray) -> list[Group]:
    """Keep the first. Each next one most lowers the expected loss of the best card so far."""
    indices = [group.labelling for group in groups]
    weighted = losses[np.ix_(indices, indices)] * [group.weight for group in groups]
    order, least = [0], weighted[0]
    while len(order) < min(SHORT_LIST, len(groups)):
        remaining = np.minimum(weighted, least).sum(axis=1)
        remaining[order] = np.inf
        order.append(int(remaining.argmin()))
        least = np.minimum(least, weighted[order[-1]])
    order += sorted(set(range(len(groups))) - set(order))
    return [groups[place] for place in order]
