"""The selected object's candidates and the decision among them, kept up to date."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, Qt, Signal

from embr_engine.base.errors import EmbrError
from embr_engine.base.precedence import taking_precedence
from embr_engine.decision.steering import Steering
from embr_engine.tasks.answers import answer_fields
from embr_gui.jobs.requests import NO_OVERRIDES, Choice, Depth, PickOverrides, ProblemKey
from embr_gui.jobs.solver import Priority, SearchResult, SolverJobs, settle_within
from embr_gui.jobs.worker import Worker
from embr_gui.state.editor import Editor
from embr_gui.state.gallery import GalleryState
from embr_gui.state.head_start import HeadStart
from embr_gui.state.stored_cards import StoredCards

SLOT = "search"


class SearchController(QObject):
    changed = Signal()
    hover_changed = Signal()
    deep_failed = Signal(object, object)  # the encoding key and the error
    _caught_up = Signal(object)

    def __init__(self, editor: Editor, solver: SolverJobs, worker: Worker) -> None:
        super().__init__(editor)
        self.gallery: GalleryState | None = None
        self.stored = StoredCards(editor)  # on offer where there is nothing to search
        self.hovered: int | None = None
        self.is_searching = False
        self._editor, self._solver, self._worker = editor, solver, worker
        self._problem_key: ProblemKey | None = None
        self._search_result: SearchResult | None = None
        self._asked: Steering | None = None
        self._has_heard = True  # anything from the latest search
        self._head_start: HeadStart | None = None
        # Queued, so that cards never arrive in the middle of an edit.
        self._caught_up.connect(self._show_head_start, Qt.ConnectionType.QueuedConnection)
        editor.changed.connect(self._follow)
        editor.mode_changed.connect(self._follow)  # no mode must ever see another's gallery

    def hover(self, card: int | None) -> None:
        if card != self.hovered:
            self.hovered = card
            self.hover_changed.emit()

    def end_preview(self) -> None:
        self.hover(None)
        self.stored.hover(None)

    def choose(self, card: int, in_last_edit: bool = False) -> None:
        gallery = self.gallery
        self.hover(None)
        if gallery and card != gallery.chosen:
            problem = gallery.search_result.problem
            fields = answer_fields(
                problem, gallery.steering, gallery.candidates, gallery.decision, card
            )
            if not gallery.is_complete:
                fields |= {"accuracy": None, "checked": False}
            choice = Choice(gallery.labelling(card).copy(), fields)
            overrides = replace(gallery.overrides, choice=choice, depth=self._depth_of(gallery))
            if in_last_edit:
                self._editor.amend_overrides(overrides)
            else:
                self._editor.override("Choose a candidate", overrides)

    @property
    def can_follow_pick(self) -> bool:
        editor = self._editor
        return self._problem_key is not None and (
            not editor.follows_pick or bool(editor.overrides.answers)
        )

    def follow_pick(self) -> None:
        if self.can_follow_pick:
            self._editor.override("Follow EMBR’s pick", NO_OVERRIDES)

    def answer(self, answer: object) -> bool:
        """Keep only the candidates that agree, unless none would be left."""
        if self.gallery is None:
            return False
        gallery = self.gallery
        answers = (*(gallery.overrides.answers if gallery.is_narrowed else ()), answer)
        any_agree = settle_within(gallery.search_result, gallery.steering, answers).is_narrowed
        if any_agree:
            self._editor.override(
                "Answer in or out", PickOverrides(answers, depth=self._depth_of(gallery))
            )
        return any_agree

    def expect(self, problem_key: ProblemKey | None) -> None:
        """Search for what an edit is about to ask, unless an answer is waited for. None stops."""
        if self._head_start:
            self._head_start = None
            self._worker.cancel(SLOT)
        session = self._editor.session
        if problem_key and session and not (self.is_searching or session.step.requests):
            ahead = HeadStart(problem_key, self._editor.steering_for(problem_key))
            run = partial(self._solver.search, problem_key, ahead.steering, True)
            self._worker.submit(SLOT, run, ahead.hear, ahead.fail, Priority.SEARCH)
            self._head_start = ahead

    def _take_over(self, ahead: HeadStart) -> None:
        self._asked, self._has_heard, self.is_searching = ahead.steering, False, True
        ahead.hand_over(self._receive, self._give_up)
        self._caught_up.emit(ahead)
        self.changed.emit()

    def _show_head_start(self, ahead: HeadStart) -> None:
        if ahead.steering is self._asked:
            ahead.deliver()

    def _depth_of(self, gallery: GalleryState) -> Depth:
        return replace(gallery.search_result.problem_key.depth, wanted=self._editor.wanted_model)

    def _follow(self) -> None:
        problem_key, search_result = self._editor.problem_key, self._search_result
        if problem_key != self._problem_key:
            self._problem_key, self._asked = problem_key, None
            self.is_searching, self._has_heard = False, True
            ahead, self._head_start = self._head_start, None
            if not (ahead and ahead.serves(problem_key)):
                ahead = None
                self._worker.cancel(SLOT)
            # The cards of another depth stay until the new ones are all there.
            if not (
                problem_key
                and search_result
                and problem_key.asks_the_same(search_result.problem_key)
            ):
                self._search_result = self.gallery = self.hovered = None
                if problem_key is None:  # or else the new search announces it
                    self.changed.emit()
            if ahead:
                self._take_over(ahead)
        self._search_if_needed()
        self._decide()

    def _search_if_needed(self) -> None:
        # A drag would cancel every search before it showed anything, so each is heard once.
        if self._problem_key is None or not self._has_heard:
            return
        steering, asked = self._editor.steering_for(self._problem_key), self._asked
        is_same_search = asked is not None and asked.search_key == steering.search_key
        if asked and is_same_search and asked.candidates >= steering.candidates:
            return
        self._asked, self._has_heard, self.is_searching = steering, False, True
        self._head_start = None
        run = partial(self._solver.search, self._problem_key, steering, self._search_result is None)
        self._worker.submit(SLOT, run, self._receive, self._give_up, Priority.SEARCH)
        if self.gallery is None:
            self.changed.emit()

    def _receive(self, search_result: SearchResult) -> None:
        if search_result.problem_key != self._problem_key or self._asked is None:
            return
        earlier = self._search_result
        self.is_searching = not search_result.candidates.covers(self._asked.candidates)
        is_other_depth = earlier and earlier.problem_key.depth != search_result.problem_key.depth
        if is_other_depth and self.is_searching:
            return
        if is_other_depth or (earlier and earlier.search_key != search_result.search_key):
            self.hovered = None  # it was an index into other candidates
        self._search_result, self._has_heard = search_result, True
        with taking_precedence():
            self._search_if_needed()
            self._decide()

    def _give_up(self, error: Exception) -> None:
        self._search_result, self._has_heard, self.is_searching = None, True, False
        self._show(None)
        if self._problem_key and (encoding_key := self._problem_key.encoding_key):
            self.deep_failed.emit(encoding_key, error)
        else:
            self._worker.failed.emit(error)

    def _decide(self) -> None:
        search_result, gallery = self._search_result, self.gallery
        overrides = self._editor.overrides
        if search_result is None:
            return
        steering = self._editor.steering_for(search_result.problem_key)
        shown = gallery and (gallery.search_result, gallery.overrides)
        gallery = gallery if shown == (search_result, overrides) else None
        if gallery and gallery.steering == steering:
            return
        if (
            gallery
            and steering.search_key != search_result.search_key
            and vars(steering) == vars(gallery.steering) | {"diversity": steering.diversity}
        ):
            # The same cards stay until the new λ has its own, so there is nothing to draw.
            self.gallery = replace(gallery, steering=steering)
            return
        try:
            self._show(GalleryState.of(search_result, steering, overrides))
        except EmbrError as error:
            if steering.reranker is None:
                raise
            # Only candidates can show that a re-ranker's file asks for unknown features.
            self._editor.set_reranker(None, search_result.problem_key.task.kind)
            self._worker.failed.emit(error)

    def _show(self, gallery: GalleryState | None) -> None:
        earlier, self.gallery, hovered = self.gallery, gallery, self.hovered
        if gallery and earlier and hovered is not None:
            if hovered == earlier.consensus:
                hovered = gallery.consensus
            elif hovered == earlier.rival:
                hovered = gallery.rival
            elif hovered in gallery.added or all(g.labelling != hovered for g in gallery.groups):
                hovered = None
        self.hovered = hovered if gallery and earlier else None
        self.changed.emit()
