"""The pose as it stands at this moment, which may be ahead of the stored one."""

from functools import partial

from PySide6.QtCore import QObject, Signal

from embr_engine.decision.steering import Steering
from embr_engine.project.objects import Point, PoseObject
from embr_engine.tasks.poses.task import PersonProblem
from embr_gui.jobs.requests import ProblemKey
from embr_gui.jobs.solver import Priority, SearchResult, SolverJobs
from embr_gui.jobs.worker import Job, Worker
from embr_gui.state.editor import Editor
from embr_gui.state.gallery import GalleryState
from embr_gui.state.search import SearchController


def problem_of(gallery: GalleryState) -> PersonProblem:
    assert isinstance(gallery.search_result.problem, PersonProblem)
    return gallery.search_result.problem


class LivePose(QObject):
    """While a joint is dragged, the body is solved around it and nothing is stored.

    The MAP comes first, within a frame or two. If the joint rests, EMBR's pick follows.
    """

    changed = Signal()
    solved = Signal()

    def __init__(
        self, editor: Editor, search: SearchController, solver: SolverJobs, worker: Worker
    ) -> None:
        super().__init__(editor)
        self.dragged: PoseObject | None = None
        self._editor, self._search, self._solver, self._worker = editor, search, solver, worker
        self._pin: dict[int, Point] = {}
        self._is_waiting = self._has_moved = False

    @property
    def gallery(self) -> GalleryState | None:
        """Whoever hears of an edit before the search does must not get the cards from before it."""
        gallery, asked = self._search.gallery, self._editor.problem_key
        is_current = gallery and asked and asked.asks_the_same(gallery.search_result.problem_key)
        return gallery if is_current and self._editor.item_of(PoseObject) else None

    @property
    def pose(self) -> PoseObject | None:
        """The selected pose, with the joints that it is about to get."""
        item, gallery = self._editor.item_of(PoseObject), self.gallery
        if self.dragged or item is None or gallery is None or item.state != "pending":
            return self.dragged or item
        # A search shows its first candidate alone, and that is no reason for a body to twitch.
        is_early = len(gallery.search_result.candidates) == 1 and not gallery.is_complete
        card = gallery.answer
        if card is None or (is_early and len(item.labelled) > len(item.pins)):
            return item
        return self.as_card(card)

    def as_card(self, card: int) -> PoseObject | None:
        item, gallery = self._editor.item_of(PoseObject), self.gallery
        if item is None or gallery is None:
            return None
        return item.model_copy(update=problem_of(gallery).answer(gallery.labelling(card)))

    def drag(self, joint: int, point: Point) -> None:
        if (pose := self.pose) and self._pin != {joint: point}:
            self._pin, self._has_moved = {joint: point}, True
            self.dragged = pose.with_pins(self._pin)
            self._solve()
            self.changed.emit()

    def end_drag(self) -> PoseObject | None:
        pose, self.dragged, self._pin = self.dragged, None, {}
        self._is_waiting = self._has_moved = False
        self._worker.cancel("drag")
        self.changed.emit()
        return pose

    def _solve(self) -> None:
        """Each search is heard once before the next replaces it, or none would ever show."""
        editor = self._editor
        if self._is_waiting or not (self._has_moved and editor.follows_pick):
            return
        assert editor.document is not None and self.dragged is not None
        if problem_key := editor.problem_key_in(editor.document.with_object(self.dragged)):
            self._is_waiting, self._has_moved = True, False
            run = partial(_search, self._solver, problem_key, editor.steering_for(problem_key))
            self._worker.submit("drag", run, self._receive, rank=Priority.DRAG)

    def _receive(self, search_result: SearchResult) -> None:
        assert self.dragged is not None
        gallery = GalleryState.of(
            search_result, self._editor.steering_for(search_result.problem_key)
        )
        points = problem_of(gallery).points(gallery.labelling(gallery.pick))
        self.dragged = self.dragged.model_copy(update={"points": points}).with_pins(self._pin)
        self._is_waiting = False
        self._solve()
        self.changed.emit()
        self.solved.emit()


def _search(
    solver: SolverJobs, problem_key: ProblemKey, steering: Steering, job: Job
) -> SearchResult:
    job.waits_for_screen = False  # a drag paints all the time, and the kernels need no GIL
    return solver.search(problem_key, steering, True, job)
