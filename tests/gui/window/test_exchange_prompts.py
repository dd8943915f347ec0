from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QComboBox, QSpinBox

from embr_gui.window.exchange_prompts import ask_export, ask_import


def click(dialog, words):
    (button,) = (b for b in dialog.findChildren(QAbstractButton) if b.text().startswith(words))
    QTest.mouseClick(button, Qt.MouseButton.LeftButton, pos=QPoint(8, button.height() // 2))


def test_the_validation_share_is_offered_for_yolo_alone(qtbot):
    offered = []

    def answer():
        dialog = QApplication.activeModalWidget()
        percent = dialog.findChild(QSpinBox)
        offered.append(percent.isEnabled())
        formats = dialog.findChild(QComboBox)
        for _ in range(formats.findText("YOLO boxes")):
            QTest.keyClick(formats, Qt.Key.Key_Down)
        offered.append(percent.isEnabled())
        QTest.keyClick(percent, Qt.Key.Key_A, Qt.KeyboardModifier.ControlModifier)
        QTest.keyClicks(percent, "35")
        click(dialog, "Choose")

    QTimer.singleShot(0, answer)
    assert ask_export(None, "mask") == ("yolo-boxes", False, False, 0.35)
    assert offered == [False, True]


def test_an_import_can_be_accepted(qtbot):
    def answer():
        for words in ("Mark the imported", "Choose"):
            click(QApplication.activeModalWidget(), words)

    QTimer.singleShot(0, answer)
    assert ask_import(None) == (False, "skip", True)
