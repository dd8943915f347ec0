"""The application around the window."""

import os
import signal
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING

from PySide6.QtCore import (
    QMessageLogContext,
    QSettings,
    Qt,
    QTimer,
    QtMsgType,
    qInstallMessageHandler,
)
from PySide6.QtWidgets import QApplication

from embr_gui import system_check

if TYPE_CHECKING:
    from embr_engine.tasks.task import Model


def run(
    path: Path | None, kind: str = "", model: "Model | None" = None, cues: Sequence[str] = ()
) -> int:
    """``cues`` are the arguments of ``CueSwitch.preset``."""
    application = start_application()
    from embr_gui.window.main_window import MainWindow

    window = MainWindow(QSettings("EMBR", "EMBR"))
    window.cues.preset(*cues)

    def report(cause: type, error: BaseException, trace: TracebackType | None) -> None:
        traceback.print_exception(cause, error, trace)
        window.notices.show_error(error)

    sys.excepthook = report
    for request in (signal.SIGINT, signal.SIGTERM):
        signal.signal(request, lambda *_: QTimer.singleShot(0, window.close))
    # Python handles a signal only when it runs, and an idle Qt never lets it.
    heartbeat = QTimer(window, interval=250)
    heartbeat.timeout.connect(lambda: None)
    heartbeat.start()

    window.show()
    window.canvas.first_painted.connect(
        lambda: window.start(path, kind, model), Qt.ConnectionType.QueuedConnection
    )
    return application.exec()


def start_application() -> QApplication:
    """Qt aborts when it cannot reach a screen: say why and exit instead."""
    said: list[str] = []

    def listen(kind: QtMsgType, context: QMessageLogContext, message: str) -> None:
        said.append(message)
        if kind == QtMsgType.QtFatalMsg:
            print(system_check.explain_failure(said[0]), file=sys.stderr, flush=True)
            os._exit(1)

    qInstallMessageHandler(listen)
    application = QApplication(sys.argv[:1])
    qInstallMessageHandler(None)
    application.setApplicationName("EMBR")
    return application
