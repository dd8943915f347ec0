"""The photos that the search and filter leave, in the order that A and D follow."""

from collections.abc import Sequence

from PySide6.QtCore import QObject, Signal

from embr_engine.project.review import review_queue
from embr_gui.state.workspace import Workspace

FILTERS = {
    "all": "All photos",
    "queue": "Review queue",
    "entropy": "Entropy queue",
    "new": "New",
    "draft": "Draft",
    "accepted": "Accepted",
    "flagged": "Flagged",
}


class Listing(QObject):
    """An edit never moves a row: the list is sorted again only when asked."""

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.keys: Sequence[str] = ()
        self.search = ""
        self.filter = "all"
        self._workspace = workspace
        self._rows: dict[str | None, int] = {}
        workspace.listed.connect(self._refresh)

    @property
    def is_queue(self) -> bool:
        return self.filter in ("queue", "entropy")

    def narrow(self, search: str, filter_name: str) -> None:
        self.search, self.filter = search, filter_name
        self._refresh()

    def row_of(self, key: str | None) -> int | None:
        return self._rows.get(key)

    def neighbour(self, key: str | None, offset: int) -> str | None:
        """From a photo that is not listed, the next is the first."""
        row = self._rows.get(key, -1) + offset
        return self.keys[row] if 0 <= row < len(self.keys) else None

    def _refresh(self) -> None:
        keys, summaries = self._workspace.keys, self._workspace.summaries
        if self.is_queue:
            keys = review_queue(summaries, "entropy" if self.filter == "entropy" else "risk")
        elif self.filter != "all":
            keys = [key for key in keys if summaries[key].status == self.filter]
        for word in self.search.casefold().split():
            keys = [
                key for key in keys if word in " ".join((key, *summaries[key].labels)).casefold()
            ]
        if keys is not self.keys:
            self.keys, self._rows = keys, {key: row for row, key in enumerate(keys)}
        self.changed.emit()
