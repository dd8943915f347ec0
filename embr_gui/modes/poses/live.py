"""The pose as it stands at this moment, which may be ahead of the stored one."""

from functools import partial

from PySide6.QtCore import QObject, Signal

from embr_engine.decision.steering import Steering
from embr_engine.project.pose_object import Point, PoseObject
from embr_gui.jobs.requests import Subject
from embr_gui.jobs.solver import Findings, Rank, Solver
from embr_gui.jobs.worker import Job
from embr_gui.modes.poses.task import problem_of
from embr_gui.state.app_state import Studio
from embr_gui.state.gallery import Board


class LivePose(QObject):
    """While a joint is dragged, the body is solved around it and nothing is stored.

    The MAP comes first, within a frame or two. If the joint rests, EMBR's pick follows.
    """

    changed = Signal()
    solved = Signal()

    def __init__(self, studio: Studio) -> None:
        super().__init__(studio)
        self.dragged: PoseObject | None = None
        self._studio, self._editor = studio, studio.editor
        self._pin: dict[int, Point] = {}
        self._is_waiting = self._has_moved = False

    @property
    def board(self) -> Board | None:
        return self._studio.explorer.board if self._editor.item_of(PoseObject) else None

    @property
    def pose(self) -> PoseObject | None:
        """The selected pose, with the joints that it is about to get."""
        item, board = self._editor.item_of(PoseObject), self.board
        if self.dragged or item is None or board is None or item.state != "pending":
            return self.dragged or item
        # A search shows its first candidate alone, and that is no reason for a body to twitch.
        is_early = len(board.findings.candidates) == 1 and not board.is_complete
        card = board.pick if board.wishes.choice is None else board.chosen
        if card is None or (is_early and len(item.labelled) > len(item.pins)):
            return item
        return self.as_card(card)

    def as_card(self, card: int) -> PoseObject | None:
        item, board = self._editor.item_of(PoseObject), self.board
        if item is None or board is None:
            return None
        return item.model_copy(update={"points": problem_of(board).points(board.labelling(card))})

    def drag(self, joint: int, point: Point) -> None:
        if (pose := self.pose) and self._pin != {joint: point}:
            self._pin, self._has_moved = {joint: point}, True
            self.dragged = pose.with_pins(self._pin)
            self._solve()
            self.changed.emit()

    def end_drag(self) -> PoseObject | None:
        pose, self.dragged, self._pin = self.dragged, None, {}
        self._is_waiting = self._has_moved = False
        self._studio.workers.solver.cancel("drag")
        self.changed.emit()
        return pose

    def _solve(self) -> None:
        """Each search is heard once before the next replaces it, or none would ever show."""
        editor, studio = self._editor, self._studio
        if self._is_waiting or not (self._has_moved and editor.follows_pick):
            return
        assert editor.document is not None and self.dragged is not None
        if subject := editor.subject_in(editor.document.with_object(self.dragged)):
            self._is_waiting, self._has_moved = True, False
            run = partial(_search, studio.solver, subject, editor.steering_for(subject))
            studio.workers.solver.submit("drag", run, self._receive, rank=Rank.DRAG)

    def _receive(self, findings: Findings) -> None:
        assert self.dragged is not None
        board = Board.of(findings, self._editor.steering_for(findings.subject))
        points = problem_of(board).points(board.labelling(board.pick))
        self.dragged = self.dragged.model_copy(update={"points": points}).with_pins(self._pin)
        self._is_waiting = False
        self._solve()
        self.changed.emit()
        self.solved.emit()


def _search(solver: Solver, subject: Subject, steering: Steering, job: Job) -> Findings:
    job.waits_for_screen = False  # a drag paints all the time, and the kernels need no GIL
    return solver.search(subject, steering, True, job)
