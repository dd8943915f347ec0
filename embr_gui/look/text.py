"""Showing text that came from users, which Qt would otherwise read as markup."""

import html

from PySide6.QtCore import Qt
from PySide6.QtGui import QFont
from PySide6.QtWidgets import QLabel
from superqt import QElidingLabel


def plain_label(text: str = "", role: str = "") -> QLabel:
    """``role`` names a look in the style sheet."""
    label = QLabel(text, textFormat=Qt.TextFormat.PlainText)
    label.setProperty("role", role)
    return label


def eliding_label(role: str = "") -> QLabel:
    """A plain label that gives way when it lacks room."""
    label = QElidingLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setProperty("role", role)
    return label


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
