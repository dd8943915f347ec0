"""Naming keys in hints."""

from PySide6.QtGui import QKeySequence


def key_name(shortcut: str) -> str:
    """As this system's keyboards have it: Qt's "Ctrl+O" is ⌘O on macOS."""
    return QKeySequence(shortcut).toString(QKeySequence.SequenceFormat.NativeText)
