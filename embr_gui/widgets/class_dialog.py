"""Asking which classes to delete."""

from collections.abc import Callable, Mapping, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QListWidget,
    QListWidgetItem,
    QVBoxLayout,
    QWidget,
)

from embr_engine.base.wording import first_few
from embr_gui.widgets.text import plain_label


class DeleteClassesDialog(QDialog):
    def __init__(
        self,
        parent: QWidget,
        delete: Callable[[list[str]], None],
        uses: Mapping[str, Sequence[str]],
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Delete classes")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._names = sorted(uses, key=lambda name: bool(uses[name]))
        self.list = QListWidget()
        self.list.setAccessibleName("Classes")
        self.list.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        for name in self._names:
            where = f"used in {first_few(uses[name], 2)}" if uses[name] else "not used"
            item = QListWidgetItem(f"“{name}”: {where}", self.list)
            if uses[name]:
                item.setFlags(Qt.ItemFlag.NoItemFlags)
        advice = plain_label(
            "To delete a class that is in use, first give its objects another: searching the "
            "photos for its name finds them. Later classes get lower numbers in VOC and YOLO files."
        )
        advice.setWordWrap(True)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.button = buttons.addButton("Delete", QDialogButtonBox.ButtonRole.AcceptRole)
        self.button.setEnabled(False)
        self.list.itemSelectionChanged.connect(lambda: self.button.setEnabled(bool(self._chosen())))
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.accepted.connect(lambda: delete(self._chosen()))
        column = QVBoxLayout(self)
        for widget in (self.list, advice, buttons):
            column.addWidget(widget)
        self.resize(420, 340)

    def _chosen(self) -> list[str]:
        return [self._names[index.row()] for index in self.list.selectedIndexes()]
