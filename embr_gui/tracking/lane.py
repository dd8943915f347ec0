"""What the timeline shows of a track, as arrays, so that no length makes it slow to draw."""

from collections.abc import Collection, Mapping
from enum import IntEnum

import numpy as np

from embr_engine.project.review import loss_in_words

PEAK_WIDTH = 3  # frames this near one that was looked at share its trouble


class Cell(IntEnum):
    """Where frames share a pixel, the highest shows."""

    UNKNOWN = 0
    ABSENT = 1
    REMOVED = 2  # by a person
    TRACKED = 3
    ACCEPTED = 4
    CORRECTED = 5


class Lane:
    def __init__(self, length: int) -> None:
        self.cells = np.zeros(length, np.uint8)
        self.risks = np.zeros(length, np.float32)  # 0 where a person has settled the frame
        self.version = 0
        self._loose: tuple[int, list[tuple[int, bool]]] = -1, []

    def put(self, place: int, cell: Cell, risk: float = 0) -> None:
        self.cells[place], self.risks[place] = cell, risk
        self.version += 1

    @property
    def loose_ends(self) -> list[tuple[int, bool]]:
        """Each frame from which following could go on into new ones, and whether backwards."""
        if self._loose[0] != self.version:
            is_new = self.cells == Cell.UNKNOWN
            is_source = ~is_new & (self.cells != Cell.REMOVED)
            onward = np.flatnonzero(is_source[:-1] & is_new[1:]).tolist()
            back = (np.flatnonzero(is_source[1:] & is_new[:-1]) + 1).tolist()
            self._loose = self.version, [(at, False) for at in onward] + [(at, True) for at in back]
        return self._loose[1]

    def columns(self, starts: np.ndarray, end: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of columns that start at these frames: the highest cell, the lowest, the top risk."""
        cells, risks = self.cells[:end], self.risks[:end]
        return (
            np.maximum.reduceat(cells, starts),
            np.minimum.reduceat(cells, starts),
            np.maximum.reduceat(risks, starts),
        )

    def words(self, place: int) -> str:
        risk = float(self.risks[place])
        match Cell(self.cells[place]):
            case Cell.UNKNOWN:
                return "not tracked"
            case Cell.ABSENT:
                return "not here" + (f", {risk:.0%} likely missed" if risk >= 0.005 else "")
            case Cell.TRACKED:
                return loss_in_words(risk)
            case Cell.CORRECTED:
                return "yours"
            case cell:
                return "accepted" if cell == Cell.ACCEPTED else "not here"


def riskiest(
    lanes: Mapping[int, Lane], seen: Collection[tuple[int, int]]
) -> tuple[int, int] | None:
    """The track and the frame most worth fixing, apart from those near the ones ``seen``."""
    best: tuple[float, int, int] | None = None
    for number, lane in lanes.items():
        is_open = (lane.cells == Cell.TRACKED) | ((lane.cells == Cell.ABSENT) & (lane.risks > 0))
        risks = np.where(is_open, lane.risks, -1)
        for place in (place for other, place in seen if other == number):
            risks[max(place - PEAK_WIDTH, 0) : place + PEAK_WIDTH + 1] = -1
        if (risk := risks[place := int(risks.argmax())]) >= 0 and not (best and best[0] >= risk):
            best = risk, number, place
    return best and best[1:]
