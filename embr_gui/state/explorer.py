"""The selected object's candidates and the decision among them, kept up to date."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

from PySide6.QtCore import QObject, Signal

from embr_engine.decision.calibration import expected_accuracy
from embr_engine.decision.candidates import Candidates
from embr_engine.decision.picks import PICKS
from embr_engine.decision.problem import Labelling
from embr_engine.decision.risk import Decision, Group
from embr_engine.decision.steering import Steering
from embr_engine.errors import EmbrError
from embr_engine.project.answers import answer_fields
from embr_engine.project.review import accuracy_in_words
from embr_gui.state.editor import Editor
from embr_gui.work.solver import Findings, Rank, Solver, settle_within
from embr_gui.work.task import NO_WISHES, Choice, Depth, Subject, Wishes
from embr_gui.work.worker import Worker, painting

# Risk bars are drawn against the least of these that holds them, so that the scale seldom jumps.
RISK_SCALES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75)


@dataclass(frozen=True, eq=False)
class Board:
    """All that the panels show. A card is known by its index among the distinct labellings.

    ``candidates`` number their cards as the findings do, but for a consensus. That changes with
    T, α and M, and may have the number of a card that a larger M would show.
    """

    findings: Findings
    steering: Steering
    wishes: Wishes
    candidates: Candidates
    decision: Decision
    is_narrowed: bool

    @classmethod
    def of(cls, findings: Findings, steering: Steering, wishes: Wishes = NO_WISHES) -> Self:
        return cls(findings, steering, wishes, *settle_within(findings, steering, wishes.answers))

    @property
    def is_complete(self) -> bool:
        """Whether these are all the candidates that the steering asks for."""
        return (
            self.findings.search_key == self.steering.search_key
            and self.findings.candidates.covers(self.steering.candidates)
        )

    @cached_property
    def pick(self) -> int:
        return int(self.decision.sequence[self.decision.pick])

    @property
    def pick_name(self) -> str:
        return "EMBR" if PICKS[self.steering.pick].takes == "safest" else "Pick"

    @property
    def consensus(self) -> int | None:
        return self.candidates.consensus

    @property
    def found(self) -> int:
        """How many of the weighed candidates the generator found: a consensus is none of them."""
        return len(self.decision.sequence) - (self.candidates is not self.findings.candidates)

    @cached_property
    def groups(self) -> list[Group]:
        groups, sequence = self.decision.groups(), self.decision.sequence
        if self.found == len(sequence) or self.consensus is not None:
            return groups
        # The consensus is one of the candidates, which was not found once more for that.
        return [
            replace(group, count=group.count - 1) if group.labelling == sequence[-1] else group
            for group in groups
        ]

    @cached_property
    def accuracy_words(self) -> str:
        """How right picks of this risk are on average. Empty where that was not measured."""
        if not self.is_complete:
            return ""
        problem, kind = self.findings.problem, self.findings.subject.task.kind
        accuracy = expected_accuracy(problem, self.steering, self.decision.expected_loss)
        return "" if accuracy is None else accuracy_in_words(accuracy, kind)

    @cached_property
    def chosen(self) -> int | None:
        """The user's choice, if it is among these cards."""
        choice = self.wishes.choice
        subject = self.findings.subject
        if choice is None or (choice.model, self.wishes.depth) != (subject.model, subject.depth):
            return None
        wanted = choice.labelling.tobytes()
        cards = (group.labelling for group in self.groups)
        return next((card for card in cards if self.labelling(card).tobytes() == wanted), None)

    @cached_property
    def risk_scale(self) -> float:
        highest = self.decision.risks[self.decision.allowed].max()
        return next((scale for scale in RISK_SCALES if scale >= highest), 1.0)

    def labelling(self, card: int) -> Labelling:
        return self.candidates.labellings[card]

    def identity(self, card: int | None) -> int | bytes | None:
        """Equal for the same labelling on all the boards of one search."""
        is_consensus = card is not None and card == self.consensus
        return self.candidates.labellings[-1].tobytes() if is_consensus else card

    def describe(self, group: Group) -> str:
        risk = f"risk {group.risk:.1%}: how far it is from the others, on average"
        if group.labelling == self.consensus:
            return f"The consensus, blended from the candidates  ·  {risk}"
        repeats = f", found {group.count} times" if group.count > 1 else ""
        return f"Candidate {group.first + 1}{repeats}  ·  weight {group.weight:.1%}  ·  {risk}"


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
                fields["accuracy"] = None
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
