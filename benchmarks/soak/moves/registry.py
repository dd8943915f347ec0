"""The list that each move adds itself to."""

from collections.abc import Callable

from benchmarks.soak.monkey import Do, Move

KINDS = "mask", "pose", "scene"  # in the order of their keys

MOVES: dict[str, Move] = {}


def move(weight: float, *kinds: str) -> Callable[[Do], Do]:
    def register(do: Do) -> Do:
        MOVES[do.__name__] = Move(do, weight, kinds)
        return do

    return register
