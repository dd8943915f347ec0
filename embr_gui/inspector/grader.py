"""Keeps the cards' true accuracies up to date. Without a truth it does nothing."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QObject, Signal

from embr_engine.formats.matching import PhotoIndex
from embr_gui.inspector.adapters.all import adapter_for
from embr_gui.inspector.adapters.base import Judge
from embr_gui.inspector.latest import Latest
from embr_gui.inspector.references import AcceptedWork, TruthFiles, TruthSource
from embr_gui.jobs.worker import Job
from embr_gui.panels.grades import Grades, lineage
from embr_gui.state.app_state import Studio
from embr_gui.state.gallery import Board
from embr_gui.widgets.notices import Notices

TOPIC = "truth"
BATCH = 25


class Grader(QObject):
    changed = Signal()

    def __init__(self, studio: Studio, notices: Notices) -> None:
        super().__init__(studio)
        self.source: TruthSource | None = None
        self._studio, self._notices = studio, notices
        self._latest: Latest[Grades] = Latest(studio.workers.bench, self._announce, rank=0)
        self._judged: tuple[object, Judge] | None = None  # belongs to the worker
        self._is_awaited = False  # the user has just chosen the source
        studio.explorer.changed.connect(self._follow)
        studio.editor.changed.connect(self._follow)

    @property
    def grades(self) -> Grades | None:
        return self._latest.result

    @property
    def obstacle(self) -> str:
        """Why there will be no grades."""
        return str(self._latest.error or "")

    def load(self, path: Path) -> None:
        workspace, session = self._studio.workspace, self._studio.editor.session
        if session is None:
            return
        folder, keys, shown = workspace.folder, workspace.keys, session.path
        self._notices.show_news(f"Reading {path.name}…", topic=TOPIC)
        self._studio.workers.research.submit(
            TOPIC,
            lambda job: TruthFiles(path, PhotoIndex(folder, keys), shown, job.checkpoint),
            self.use,
            partial(self._notices.show_error, topic=TOPIC),
        )

    def use(self, source: TruthSource | None) -> None:
        self._studio.workers.research.cancel(TOPIC)
        self._notices.withdraw(TOPIC)
        self.source, self._is_awaited = source, True
        self._latest.forget()
        if source and self._studio.explorer.board is None:
            text = f"Candidates will be graded against {source.title}."
            self._notices.show_news(text, topic=TOPIC)
        self._follow()
        self.changed.emit()

    def errand(self, board: Board) -> Callable[[Job], Grades] | None:
        """A job for the bench's worker that grades any board of the problem on show."""
        source, shown = self.source, self._studio.explorer.board
        return partial(self._grade, source, shown or board, board) if source else None

    def _follow(self) -> None:
        if (source := self.source) is None:
            return
        session, board = self._studio.editor.session, self._studio.explorer.board
        if session and isinstance(source, AcceptedWork):
            source.note(session.path, session.document)
        if board:
            question = board.findings, source.version(board.findings.subject.path)
            self._latest.ask(question, partial(self._grade, source, board, board))

    def _grade(self, source: TruthSource, shown: Board, board: Board, job: Job) -> Grades:
        findings, loss = shown.findings, shown.findings.search_key[-1]
        photo = findings.subject.path
        case = findings.problem, source, source.version(photo), loss
        if self._judged is None or self._judged[0] != case:
            reference = source.read(photo)
            job.checkpoint()
            self._judged = case, adapter_for(findings.subject.task).judge(findings, reference, loss)
        measure, accuracies = self._judged[1]
        labellings, parts = board.findings.candidates.labellings, []
        for start in range(0, len(labellings), BATCH):
            job.checkpoint()
            parts.append(accuracies(labellings[start : start + BATCH]))
        return Grades(lineage(board), measure, np.concatenate(parts), accuracies)

    def _announce(self) -> None:
        if self._is_awaited and self._latest.error:
            self._notices.show_error(self._latest.error, topic=TOPIC)
        self._is_awaited = False
        self.changed.emit()
