"""A list model for views whose delegates read Python objects directly."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from PySide6.QtCore import QAbstractListModel, QModelIndex, QObject, QPersistentModelIndex, Qt

from embr_gui.look.text import plain_tooltip

Row = TypeVar("Row")
Index = QModelIndex | QPersistentModelIndex
ROOT = QModelIndex()


class Rows(QAbstractListModel, Generic[Row]):
    def __init__(self, parent: QObject, describe: Callable[[Row], str]) -> None:
        super().__init__(parent)
        self.rows: Sequence[Row] = ()
        self._describe = describe

    def show(self, rows: Sequence[Row]) -> None:
        """Replace the rows without a reset, which would lose the scroll position."""
        old, new = len(self.rows), len(rows)
        if new > old:
            self.beginInsertRows(ROOT, old, new - 1)
            self.rows = rows
            self.endInsertRows()
        elif new < old:
            self.beginRemoveRows(ROOT, new, old - 1)
            self.rows = rows
            self.endRemoveRows()
        else:
            self.rows = rows

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.ToolTipRole:
            return plain_tooltip(self._describe(self.rows[index.row()]))
        if role == Qt.ItemDataRole.AccessibleTextRole:
            return self._describe(self.rows[index.row()])
        return None
