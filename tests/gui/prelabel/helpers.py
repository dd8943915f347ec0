from PySide6.QtCore import QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel

from embr_engine.project.document import Prelabel
from embr_engine.project.objects import MaskObject
from embr_gui.window.bars import ProgressSheet


def centre(mask):
    return mask.left + mask.width / 2, mask.top + mask.height / 2


def stored(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*.png.json")}


def write_prelabels(store, key, masks, risks):
    fields = {"label": "dot", "colour": "#e69f00", "source": "model", "state": "picked"}
    objects = tuple(
        MaskObject(id=number, start=mask, mask=mask, risk=risk, **fields)
        for number, (mask, risk) in enumerate(zip(masks, risks, strict=True), 1)
    )
    left = Prelabel(model="test", objects=len(objects), risk=max(risks))
    file = store.open(key)
    file.save(
        file.document.model_copy(update={"status": "draft", "objects": objects, "prelabel": left})
    )


def press_in(window, *keys):
    for key in keys:
        QTest.keySequence(window.windowHandle(), QKeySequence(key))


def answer_dialog(*keys, once_it_says=""):
    """Types into the next dialog that opens."""

    def look():
        dialog = QApplication.activeModalWidget()
        is_ready = dialog and dialog.isActiveWindow() and not isinstance(dialog, ProgressSheet)
        if is_ready and any(once_it_says in each.text() for each in dialog.findChildren(QLabel)):
            press_in(dialog, *keys)
        elif next(tries, None) is not None:
            QTimer.singleShot(10, look)
        elif dialog:
            dialog.reject()

    tries = iter(range(3000))
    look()
