"""Showing text that came from users, which Qt would otherwise read as markup."""

import html

from PySide6.QtCore import Qt
from PySide6.QtGui import QFont, QPainter, QPaintEvent, QPalette
from PySide6.QtWidgets import QLabel, QWidget


def plain_label(text: str = "", role: str = "") -> QLabel:
    """``role`` names a look in the style sheet."""
    label = QLabel(text, textFormat=Qt.TextFormat.PlainText)
    label.setProperty("role", role)
    return label


class ElidedText(QWidget):
    """One line that gives way when it lacks room. Unlike a label, it never forces a layout."""

    def __init__(self, colour: QPalette.ColorRole = QPalette.ColorRole.WindowText) -> None:
        super().__init__()
        self.text = ""
        self.setForegroundRole(colour)

    def show_text(self, text: str) -> None:
        if text != self.text:
            self.text = text
            self.setAccessibleName(text)
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.contentsRect()
        text = self.fontMetrics().elidedText(self.text, Qt.TextElideMode.ElideRight, area.width())
        with QPainter(self) as painter:
            painter.drawText(area, Qt.AlignmentFlag.AlignVCenter, text)


def plain_tooltip(text: str) -> str:
    """Escaped rich text, which Qt also wraps."""
    return "<qt>" + html.escape(text).replace("\n", "<br>") + "</qt>"


def plain_menu_text(text: str) -> str:
    return text.replace("&", "&&").replace("\t", " ")


def sized_font(base: QFont, pixels: int, bold: bool = False) -> QFont:
    font = QFont(base)
    font.setPixelSize(pixels)
    font.setBold(bold)
    return font
