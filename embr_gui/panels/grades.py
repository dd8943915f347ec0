"""How right each card really is, where the truth is known."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from embr_gui.state.gallery import Board


def lineage(board: Board) -> tuple:
    """Boards of equal lineage number their cards alike, however many each has, but a consensus."""
    return board.findings.problem, board.findings.search_key


@dataclass(frozen=True, eq=False)
class Grades:
    lineage: tuple
    measure: str
    accuracies: np.ndarray  # of each distinct labelling, from 0 to 1
    rate: Callable[[np.ndarray], np.ndarray]  # gives those of other stacked labellings

    def covering(self, board: Board | None) -> "Grades | None":
        """Those of this board's cards, if all that its generator found are graded."""
        if board is None or self.lineage != lineage(board):
            return None
        if board.decision.sequence[: board.found].max() >= len(self.accuracies):
            return None
        if board.consensus is None:
            return self
        blended = self.rate(board.labelling(board.consensus)[None])
        return replace(self, accuracies=np.append(self.accuracies[: board.consensus], blended))

    def oracle(self, board: Board) -> int:
        """The most accurate card. Of equals, the earliest."""
        cards = board.decision.sequence[board.decision.allowed]
        return int(cards[self.accuracies[cards].argmax()])

    def words(self, card: int) -> str:
        return f"{self.measure} {self.accuracies[card]:.1%}"
