"""Showing text that came from users, which Qt would otherwise read as markup."""

import html

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QFont, QHelpEvent, QPainter, QPaintEvent, QPalette
from PySide6.QtWidgets import QLabel, QToolTip, QWidget


def plain_label(text: str = "", role: str = "") -> QLabel:
    """``role`` names a look in the style sheet."""
    label = QLabel(text, textFormat=Qt.TextFormat.PlainText)
    label.setProperty("role", role)
    return label


class ElidedText(QWidget):
    """One line that never forces a layout, unlike a label. Cut short, it is whole in its tip."""

    def __init__(self, colour: QPalette.ColorRole = QPalette.ColorRole.WindowText) -> None:
        super().__init__()
        self.text = ""
        self.setForegroundRole(colour)

    def show_text(self, text: str) -> None:
        if text != self.text:
            self.text = text
            self.setAccessibleName(text)
            self.update()

    @property
    def shown(self) -> str:
        width = self.contentsRect().width()
        return self.fontMetrics().elidedText(self.text, Qt.TextElideMode.ElideRight, width)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.drawText(self.contentsRect(), Qt.AlignmentFlag.AlignVCenter, self.shown)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and self.shown != self.text:
            QToolTip.showText(event.globalPos(), plain_tooltip(self.text), self)
            return True
        return super().event(event)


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
