"""The selected object's candidates and the decision among them, kept up to date."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, Signal

from embr_engine.base.errors import EmbrError
from embr_engine.decision.steering import Steering
from embr_engine.tasks.answers import answer_fields
from embr_gui.jobs.requests import NO_WISHES, Choice, Depth, Subject, Wishes
from embr_gui.jobs.solver import Findings, Rank, Solver, settle_within
from embr_gui.jobs.worker import Worker, painting
from embr_gui.state.editor import Editor
from embr_gui.state.gallery import Board


class Explorer(QObject):
    changed = Signal()
    hover_changed = Signal()
    deep_failed = Signal(object, object)  # the scope and the error

    def __init__(self, editor: Editor, solver: Solver, worker: Worker) -> None:
        super().__init__(editor)
        self.board: Board | None = None
        self.hovered: int | None = None
        self.is_searching = False
        self._editor, self._solver, self._worker = editor, solver, worker
        self._subject: Subject | None = None
        self._findings: Findings | None = None
        self._asked: Steering | None = None
        self._has_heard = True  # anything from the latest search
        editor.changed.connect(self._follow)
        editor.mode_changed.connect(self._follow)  # no mode must ever see another's board

    def hover(self, card: int | None) -> None:
        if card != self.hovered:
            self.hovered = card
            self.hover_changed.emit()

    def choose(self, card: int) -> None:
        board = self.board
        self.hover(None)
        if board and card != board.chosen:
            problem, model = board.findings.problem, board.findings.subject.model
            fields = answer_fields(problem, board.steering, board.candidates, board.decision, card)
            if not board.is_complete:
                fields |= {"accuracy": None, "checked": False}
            choice = Choice(board.labelling(card).copy(), fields, model)
            wishes = replace(board.wishes, choice=choice, depth=self._depth_of(board))
            self._editor.wish("Choose a candidate", wishes)

    @property
    def can_follow_pick(self) -> bool:
        editor = self._editor
        return self._subject is not None and (
            not editor.follows_pick or bool(editor.wishes.answers)
        )

    def follow_pick(self) -> None:
        if self.can_follow_pick:
            self._editor.wish("Follow EMBR’s pick", NO_WISHES)

    def answer(self, answer: object) -> bool:
        """Keep only the candidates that agree, unless none would be left."""
        if self.board is None:
            return False
        board = self.board
        answers = (*(board.wishes.answers if board.is_narrowed else ()), answer)
        any_agree = settle_within(board.findings, board.steering, answers).is_narrowed
        if any_agree:
            self._editor.wish("Answer in or out", Wishes(answers, depth=self._depth_of(board)))
        return any_agree

    def _depth_of(self, board: Board) -> Depth:
        return replace(board.findings.subject.depth, wanted=self._editor.wanted_cues)

    def _follow(self) -> None:
        subject, findings = self._editor.subject, self._findings
        if subject != self._subject:
            self._subject, self._asked = subject, None
            self._worker.cancel("search")
            self.is_searching, self._has_heard = False, True
            # The cards of another depth stay until the new ones are all there.
            if not (subject and findings and subject.asks_the_same(findings.subject)):
                self._findings = None
                self._show(None)
        self._search_if_needed()
        self._decide()

    def _search_if_needed(self) -> None:
        # A drag would cancel every search before it showed anything, so each is heard once.
        if self._subject is None or not self._has_heard:
            return
        steering, asked = self._editor.steering_for(self._subject), self._asked
        is_same_search = asked is not None and asked.search_key == steering.search_key
        if asked and is_same_search and asked.candidates >= steering.candidates:
            return
        self._asked, self._has_heard, self.is_searching = steering, False, True
        run = partial(self._solver.search, self._subject, steering, self._findings is None)
        self._worker.submit("search", run, self._receive, self._give_up, Rank.SEARCH)
        if self.board is None:
            self.changed.emit()

    def _receive(self, findings: Findings) -> None:
        if findings.subject != self._subject or self._asked is None:
            return
        earlier = self._findings
        self.is_searching = not findings.candidates.covers(self._asked.candidates)
        is_other_depth = earlier and earlier.subject.depth != findings.subject.depth
        if is_other_depth and self.is_searching:
            return
        if is_other_depth or (earlier and earlier.search_key != findings.search_key):
            self.hovered = None  # it was an index into other candidates
        self._findings, self._has_heard = findings, True
        with painting():
            self._search_if_needed()
            self._decide()

    def _give_up(self, error: Exception) -> None:
        self._findings, self._has_heard, self.is_searching = None, True, False
        self._show(None)
        if self._subject and (scope := self._subject.scope):
            self.deep_failed.emit(scope, error)
        else:
            self._worker.failed.emit(error)

    def _decide(self) -> None:
        findings, wishes, board = self._findings, self._editor.wishes, self.board
        if findings is None:
            return
        steering = self._editor.steering_for(findings.subject)
        if board and (board.findings, board.steering, board.wishes) == (findings, steering, wishes):
            return
        if (
            board
            and (board.findings, board.wishes) == (findings, wishes)
            and steering.search_key != findings.search_key
            and vars(steering) == vars(board.steering) | {"diversity": steering.diversity}
        ):
            # The same cards stay until the new λ has its own, so there is nothing to draw.
            self.board = replace(board, steering=steering)
            return
        try:
            self._show(Board.of(findings, steering, wishes))
        except EmbrError as error:
            if steering.reranker is None:
                raise
            # Only candidates can show that a re-ranker's file asks for unknown features.
            self._editor.set_reranker(None, findings.subject.task.kind)
            self._worker.failed.emit(error)

    def _show(self, board: Board | None) -> None:
        earlier, self.board, hovered = self.board, board, self.hovered
        if board and earlier and hovered is not None:
            if hovered == earlier.consensus:
                hovered = board.consensus
            elif hovered == board.consensus or all(g.labelling != hovered for g in board.groups):
                hovered = None
        self.hovered = hovered if board and earlier else None
        self.changed.emit()
