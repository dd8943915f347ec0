"""Which keys belong to the control that has the focus, and not to the window's shortcuts."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QAbstractButton, QComboBox, QCompleter, QLineEdit, QWidget

ENTER = (Qt.Key.Key_Return, Qt.Key.Key_Enter)
ESCAPE = Qt.Key.Key_Escape


def takes_key(control: QWidget | None, event: QKeyEvent, canvas: QWidget) -> bool:
    """A text box takes all keys without Ctrl, and a button Enter. Esc goes back to the canvas."""
    if control in (None, canvas) or event.modifiers() & Qt.KeyboardModifier.ControlModifier:
        return False
    key, is_box = event.key(), isinstance(control, QLineEdit | QComboBox)
    line = control.lineEdit() if isinstance(control, QComboBox) else control
    if key == ESCAPE and isinstance(line, QLineEdit):
        _give_up(line)
    if key == ESCAPE or (is_box and key in ENTER):
        QTimer.singleShot(0, canvas, canvas.setFocus)
        return True
    if isinstance(control, QAbstractButton) and key in ENTER:
        control.animateClick()
        return True
    return is_box


def _give_up(line: QLineEdit) -> None:
    """Undoing is an edit, so it would open a list of offers, which would take the focus back."""
    completer = line.completer() or QCompleter()
    mode = completer.completionMode()
    completer.setCompletionMode(QCompleter.CompletionMode.InlineCompletion)
    while line.isUndoAvailable():
        line.undo()
    completer.setCompletionMode(mode)
