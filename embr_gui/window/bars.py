"""The progress bars of long jobs."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QHBoxLayout, QProgressBar, QWidget

from embr_gui.jobs.long_jobs import JobRunner, LongJob
from embr_gui.widgets.controls import row_of, text_button
from embr_gui.widgets.text import plain_label


class JobRow(QWidget):
    """One job's stage and progress, and the button that stops it."""

    def __init__(self, jobs: JobRunner, job: LongJob, bar_width: int) -> None:
        super().__init__()
        self.job = job
        self.stage = plain_label(role="muted")
        self.stage.setMinimumWidth(1)  # several jobs must not widen the window
        self.bar = QProgressBar(textVisible=False)
        self.bar.setFixedSize(bar_width, 10)
        self.stop = text_button("Stop", job.stop)
        self.setLayout(row_of(self.stage, self.bar, self.stop, stretch=self.stage))
        jobs.advanced.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        stage, done, total = self.job.progress
        self.stage.setText(f"{stage}: {done:,} of {total:,}" if total else f"{stage}…")
        self.bar.setMaximum(total)
        self.bar.setValue(done)


class JobBar(QWidget):
    """The background jobs, side by side."""

    def __init__(self, jobs: JobRunner) -> None:
        super().__init__()
        self.rows: dict[LongJob, JobRow] = {}
        self._jobs, self._layout = jobs, QHBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        jobs.changed.connect(self._refresh)

    def _refresh(self) -> None:
        for job in [job for job in self.rows if not job.is_running]:
            row = self.rows.pop(job)
            row.hide()
            row.deleteLater()
        for job in self._jobs.running:
            if job not in self.rows and job is not self._jobs.modal:
                self.rows[job] = JobRow(self._jobs, job, 90)
                self._layout.addWidget(self.rows[job])


class ProgressSheet(QDialog):
    """Keeps the window from being edited while a modal job runs.

    Not a QProgressDialog, which shows and hides itself by its own clock.
    """

    def __init__(self, parent: QWidget, jobs: JobRunner) -> None:
        super().__init__(parent)
        self._jobs, self._layout = jobs, QHBoxLayout(self)
        self.setWindowModality(Qt.WindowModality.WindowModal)
        self.setMinimumSize(460, 64)
        jobs.modal_started.connect(self._begin)
        jobs.modal_ended.connect(self._end)

    def reject(self) -> None:
        """Stay until the job has really stopped."""
        if job := self._jobs.modal:
            job.stop()

    def _begin(self, title: str) -> None:
        assert self._jobs.modal is not None
        self.row = JobRow(self._jobs, self._jobs.modal, 180)
        self._layout.addWidget(self.row)
        self.setWindowTitle(title)
        self.show()

    def _end(self) -> None:
        self.hide()
        self.row.hide()
        self.row.deleteLater()
