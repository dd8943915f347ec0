"""Dialogs. One that asks returns the answer, or None if the user cancels, and does no more."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import (
    QColorDialog,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QMessageBox,
    QRadioButton,
    QWidget,
)

from embr_engine.imaging.image import IMAGE_SUFFIXES
from embr_engine.imaging.video import VIDEO_SUFFIXES
from embr_gui.widgets.controls import column_of
from embr_gui.widgets.text import plain_label

Value = TypeVar("Value")

_PATTERNS = " ".join(f"*{suffix} *{suffix.upper()}" for suffix in IMAGE_SUFFIXES)
IMAGES = f"Images ({_PATTERNS});;All files (*)"
_VIDEO_PATTERNS = " ".join(f"*{suffix} *{suffix.upper()}" for suffix in VIDEO_SUFFIXES)
VIDEOS = f"Videos ({_VIDEO_PATTERNS});;All files (*)"
TEXT = "Text files (*.txt *.names);;All files (*)"
PNG = "PNG images (*.png)"
COCO = "COCO keypoints (*.json)"


def ask_file(parent: QWidget, title: str, folder: Path, kinds: str) -> Path | None:
    name, _ = QFileDialog.getOpenFileName(parent, title, str(folder), kinds)
    return Path(name) if name else None


def ask_folder(parent: QWidget, title: str, folder: Path) -> Path | None:
    name = QFileDialog.getExistingDirectory(parent, title, str(folder))
    return Path(name) if name else None


def ask_to_save(parent: QWidget, title: str, suggestion: Path, kind: str) -> Path | None:
    dialog = QFileDialog(parent, title, str(suggestion.parent), kind)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suggestion.suffix.removeprefix("."))
    dialog.selectFile(suggestion.name)
    return Path(dialog.selectedFiles()[0]) if _run(dialog) else None


def ask_colour(parent: QWidget, colour: str) -> str | None:
    chosen = QColorDialog.getColor(QColor(colour), parent, "Colour of the object")
    return chosen.name() if chosen.isValid() else None


def confirm_tracking(parent: QWidget, photos: int) -> bool:
    parts: list[QWidget] = [
        plain_label(f"Treat these {photos:,} photos as the frames of one video?", "heading"),
        plain_label(
            "Each photo that shows a tracked object gets it, and becomes a draft.", "muted"
        ),
    ]
    return ask(parent, "Track", "Track", parts)


def confirm_losing_work(parent: QWidget, reason: str) -> bool:
    box = QMessageBox(QMessageBox.Icon.Warning, "Unsaved work", "", parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(f"Some of your work could not be saved.\n\n{reason}")
    box.setDefaultButton(box.addButton("Keep the window open", QMessageBox.ButtonRole.RejectRole))
    lose = box.addButton("Close and lose it", QMessageBox.ButtonRole.DestructiveRole)
    _run(box)
    return box.clickedButton() is lose


def show_message(parent: QWidget | None, title: str, text: str, details: str = "") -> QMessageBox:
    box = QMessageBox(QMessageBox.Icon.NoIcon, title, "", QMessageBox.StandardButton.Ok, parent)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(text)
    box.setDetailedText(details)
    box.setDefaultButton(QMessageBox.StandardButton.Ok)
    box.setEscapeButton(QMessageBox.StandardButton.Ok)
    box.open()
    return box


def radio_buttons(values: Mapping[str, Value]) -> tuple[QWidget, Callable[[], Value]]:
    """Radio buttons, and a function that reads them."""
    group = QWidget()
    buttons = {QRadioButton(title): value for title, value in values.items()}
    group.setLayout(column_of(*buttons, margins=(0, 0, 0, 8)))
    next(iter(buttons)).setChecked(True)
    return group, lambda: next(value for button, value in buttons.items() if button.isChecked())


def ask(parent: QWidget, title: str, verb: str, parts: list[QWidget]) -> bool:
    dialog = QDialog(parent)
    dialog.setWindowTitle(title)
    buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
    go_on = buttons.addButton(verb, QDialogButtonBox.ButtonRole.AcceptRole)
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    dialog.setLayout(column_of(*parts, buttons, margins=(18, 16, 18, 14), spacing=10))
    go_on.setDefault(True)  # only now does it know its dialog; or else Enter may cancel
    return _run(dialog)


def _run(dialog: QDialog) -> bool:
    is_accepted = dialog.exec() == QDialog.DialogCode.Accepted
    dialog.deleteLater()
    return is_accepted
