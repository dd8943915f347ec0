"""A list model for views whose delegates read Python objects directly."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from PySide6.QtCore import QModelIndex, QObject, QPersistentModelIndex, QStringListModel, Qt

from embr_gui.widgets.text import plain_tooltip

Row = TypeVar("Row")
Index = QModelIndex | QPersistentModelIndex


class Rows(QStringListModel, Generic[Row]):
    """Qt's own list keeps the count, which a view asks for once a row: too often for Python."""

    def __init__(self, parent: QObject, describe: Callable[[Row], str]) -> None:
        super().__init__(parent)
        self.rows: Sequence[Row] = ()
        self._describe = describe

    def show(self, rows: Sequence[Row]) -> None:
        """Replace the rows without a reset, which would lose the scroll position."""
        old, new = len(self.rows), len(rows)
        if new < old:
            self.removeRows(new, old - new)
        self.rows = rows
        if new > old:
            self.insertRows(old, new - old)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.ToolTipRole:
            return plain_tooltip(self._describe(self.rows[index.row()]))
        if role == Qt.ItemDataRole.AccessibleTextRole:
            return self._describe(self.rows[index.row()])
        return None
