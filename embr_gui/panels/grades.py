"""How right each card really is, where the truth is known."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from embr_gui.state.gallery import GalleryState


def lineage(gallery: GalleryState) -> tuple:
    """Boards of equal lineage number their cards alike, however many each has, but a consensus."""
    return gallery.search_result.problem, gallery.search_result.search_key


@dataclass(frozen=True, eq=False)
class Grades:
    lineage: tuple
    measure: str
    accuracies: np.ndarray  # of each distinct labelling, from 0 to 1
    rate: Callable[[np.ndarray], np.ndarray]  # gives those of other stacked labellings

    def covering(self, gallery: GalleryState | None) -> "Grades | None":
        """Those of this board's cards, if all that its generator found are graded."""
        if gallery is None or self.lineage != lineage(gallery):
            return None
        if gallery.decision.sequence[: gallery.found].max() >= len(self.accuracies):
            return None
        if gallery.consensus is None:
            return self
        blended = self.rate(gallery.labelling(gallery.consensus)[None])
        return replace(self, accuracies=np.append(self.accuracies[: gallery.consensus], blended))

    def oracle(self, gallery: GalleryState) -> int:
        """The most accurate card. Of equals, the earliest."""
        cards = gallery.decision.sequence[gallery.decision.allowed]
        return int(cards[self.accuracies[cards].argmax()])

    def words(self, card: int) -> str:
        return f"{self.measure} {self.accuracies[card]:.1%}"
