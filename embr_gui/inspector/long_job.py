"""Long work on the folder's finished answers, which goes on while the user does."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHBoxLayout, QProgressBar, QPushButton, QWidget

from embr_gui.commands.folder_jobs import REPORT_SECONDS
from embr_gui.inspector.context import InspectorContext
from embr_gui.jobs.worker import Job
from embr_gui.widgets.text import plain_label


class LongJob(QWidget):
    """It shows in the status bar while it runs."""

    changed = Signal()
    _advanced = Signal(int, int)  # from the worker

    def __init__(self, context: InspectorContext, title: str) -> None:
        super().__init__()
        self.is_running = False
        self._context, self._topic = context, title.lower()
        self.bar = QProgressBar(textVisible=False)
        self.bar.setFixedSize(120, 10)
        self.cancel_button = QPushButton("Cancel")
        self.cancel_button.setProperty("role", "link")
        self.cancel_button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.cancel_button.clicked.connect(self.cancel)
        self._due = 0.0
        self._advanced.connect(self._show_progress, Qt.ConnectionType.QueuedConnection)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(2)
        for widget in (plain_label(title, "muted"), self.bar, self.cancel_button):
            row.addWidget(widget)

    def run(self, work: Callable[..., Any], hear: Callable[[Any], None]) -> None:
        """``work`` takes the store, task, model, cues, steering and a reporter of progress."""
        context, editor = self._context, self._context.editor
        if self.is_running or (store := context.app.workspace.store) is None:
            return
        adapter, model, cues = context.adapter, editor.model, editor.wanted_cues
        steering = editor.settings[editor.kind].steering_for(cues is not None)

        def run(job: Job) -> Any:
            engine_model, progress = adapter.engine_model(model, cues), partial(self._report, job)
            return work(store, adapter.task, engine_model, cues, steering, progress)

        def end(result: Any) -> None:
            self._set_running(False)
            hear(result)

        def submit() -> None:
            if self.is_running:
                begin = context.app.encoder.run_errand if cues else context.workers.tuner.submit
                begin(self._topic, run, end, self._fail)

        context.notices.withdraw(self._topic)
        self.bar.setRange(0, 0)
        self._set_running(True)
        context.app.when_settled(submit)  # it reads the documents on disk

    def cancel(self) -> None:
        self._context.workers.tuner.cancel(self._topic)
        self._context.app.encoder.cancel_errand(self._topic)
        self._set_running(False)

    def _report(self, job: Job, done: int, total: int) -> None:
        job.checkpoint()
        if time.monotonic() > self._due:
            self._due = time.monotonic() + REPORT_SECONDS
            self._advanced.emit(done, total)

    def _show_progress(self, done: int, total: int) -> None:
        self.bar.setMaximum(total)
        self.bar.setValue(done)

    def _set_running(self, is_running: bool) -> None:
        self.is_running = is_running
        self.setVisible(is_running)
        self.changed.emit()

    def _fail(self, error: Exception) -> None:
        self._set_running(False)
        self._context.notices.show_error(error, topic=self._topic)
