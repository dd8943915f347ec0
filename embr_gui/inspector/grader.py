"""Keeping the cards' true accuracies up to date."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QObject, Signal

from embr_engine.formats.matching import PhotoIndex
from embr_gui.inspector.page import Latest
from embr_gui.inspector.truth import AcceptedWork, TruthFiles, TruthSource
from embr_gui.jobs.worker import Job
from embr_gui.modes.adapter import CardJudge
from embr_gui.modes.switch import Modes
from embr_gui.panels.card import Grades, lineage
from embr_gui.state.app_state import AppState
from embr_gui.state.gallery import GalleryState
from embr_gui.widgets.notices import Notices

READING = "Reading the ground truth"
BATCH = 25


class Grader(QObject):
    changed = Signal()

    def __init__(self, app: AppState, modes: Modes, notices: Notices) -> None:
        super().__init__(app)
        self.source: TruthSource | None = None
        self._app, self._modes, self._notices = app, modes, notices
        self._latest: Latest[Grades] = Latest(app.workers.bench, self._announce, rank=0)
        self._judged: tuple[object, CardJudge] | None = None  # belongs to the worker
        self._is_awaited = False  # the user has just chosen the source
        app.search.changed.connect(self._follow)
        app.editor.changed.connect(self._follow)

    @property
    def grades(self) -> Grades | None:
        return self._latest.result

    @property
    def obstacle(self) -> str:
        """Why there will be no grades."""
        return str(self._latest.error or "")

    def load(self, path: Path) -> None:
        workspace, session = self._app.workspace, self._app.editor.session
        if session is None:
            return
        folder, keys, shown = workspace.folder, workspace.keys, session.path
        self._notices.withdraw(READING)
        job = self._app.jobs.start(READING)

        def fail(error: Exception) -> None:
            job.end()
            self._notices.show_error(error, topic=READING)

        job.step(
            lambda job: TruthFiles(path, PhotoIndex(folder, keys), shown, job.checkpoint),
            self.use,
            fail,
        )

    def use(self, source: TruthSource | None) -> None:
        self._app.jobs.end(READING)
        self._notices.withdraw(READING)
        self.source, self._is_awaited = source, True
        self._latest.forget()
        if source and self._app.search.gallery is None:
            text = f"Candidates will be graded against {source.title}."
            self._notices.show_news(text, topic=READING)
        self._follow()
        self.changed.emit()

    def grading_job(self, gallery: GalleryState) -> Callable[[Job], Grades] | None:
        """A job that grades any gallery of the problem on show."""
        source, shown = self.source, self._app.search.gallery
        return partial(self._grade, source, shown or gallery, gallery) if source else None

    def _follow(self) -> None:
        if (source := self.source) is None:
            return
        session, gallery = self._app.editor.session, self._app.search.gallery
        if session and isinstance(source, AcceptedWork):
            source.note(session.path, session.document)
        if gallery:
            question = gallery.search_result, source.version(gallery.search_result.problem_key.path)
            self._latest.ask(question, partial(self._grade, source, gallery, gallery))

    def _grade(
        self, source: TruthSource, shown: GalleryState, gallery: GalleryState, job: Job
    ) -> Grades:
        search_result, loss = shown.search_result, shown.search_result.search_key[-1]
        photo = search_result.problem_key.path
        case = search_result.problem, source, source.version(photo), loss
        if self._judged is None or self._judged[0] != case:
            reference = source.read(photo)
            job.checkpoint()
            adapter = self._modes[search_result.problem_key.task.kind].adapter
            self._judged = case, adapter.judge(search_result, reference, loss)
        measure, accuracies = self._judged[1]
        labellings, parts = gallery.search_result.candidates.labellings, []
        for start in range(0, len(labellings), BATCH):
            job.checkpoint()
            parts.append(accuracies(labellings[start : start + BATCH]))
        return Grades(lineage(gallery), measure, np.concatenate(parts), accuracies)

    def _announce(self) -> None:
        if self._is_awaited and self._latest.error:
            self._notices.show_error(self._latest.error, topic=READING)
        self._is_awaited = False
        self.changed.emit()
