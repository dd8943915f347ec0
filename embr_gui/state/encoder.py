"""Keeps the encoder thread on whatever matters most: this photo first, and then the next ones."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import astuple, dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, QTimer, Signal

from embr_engine.base.errors import EmbrError
from embr_engine.decision.problem import Problem
from embr_engine.networks.cues import DeepCues
from embr_gui.canvas.pyramid import Pyramid
from embr_gui.jobs.encoding import FAMILIES, Download, EncoderJobs, Network
from embr_gui.jobs.requests import DeepTask, Scope, Subject
from embr_gui.jobs.worker import Job
from embr_gui.state.look_ahead import LookAhead
from embr_gui.state.zoom_queue import ZoomQueue

if TYPE_CHECKING:
    from embr_gui.state.app_state import Studio


@dataclass(frozen=True)
class Need:
    """One job. It is not started again while it stays the most urgent."""

    activity: str  # fetching, loading, errand, encoding or zooming
    about: object
    run: Callable[[Job], Any] = field(compare=False)
    deliver: Callable[[Any], None] = field(compare=False)
    fail: Callable[[Exception], None] = field(compare=False)


class Encoder(QObject):
    changed = Signal()
    downloading = Signal(object)  # a Download, or None once it has ended
    networks_failed = Signal(object)
    photo_failed = Signal(object)

    def __init__(self, studio: "Studio") -> None:
        super().__init__(studio)
        self.doing: Need | None = None
        self._studio, self._editor, self._photos = studio, studio.editor, studio.photos
        self._worker = studio.workers.encoder
        self._jobs = EncoderJobs(studio.photos, self._is_solving)
        self._done: set[tuple[str, Network]] = set()
        self._errands: dict[Hashable, Need] = {}
        self._failed: set[Scope] = set()
        self._ahead, self._zooms = LookAhead(studio), ZoomQueue(studio)
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self._review)
        studio.editor.changed.connect(self._soon.start)
        studio.editor.cues_changed.connect(self._start_over)
        for signal in (self._ahead.changed, self._zooms.changed):
            signal.connect(self._review)
        for signal in (studio.explorer.deep_failed, self._zooms.failed):
            signal.connect(self._give_up)

    @property
    def is_idle(self) -> bool:
        is_about_to = self._soon.isActive() or self._ahead.is_due
        return self.doing is None and not (is_about_to and self._editor.wanted_cues)

    @property
    def present_cues(self) -> DeepCues | None:
        """Those that a stroke would be solved with now."""
        if (scope := self._present_scope()) is None:
            return self._editor.wanted_cues
        return None if self._photos.encoded(scope) is None else scope.cues

    @property
    def has_networks(self) -> bool:
        return not any(self._network_needs())

    @property
    def has_errands(self) -> bool:
        return bool(self._errands)

    @property
    def has_failed(self) -> bool:
        """On the selected object, or on the photo if there is none."""
        return self._present_scope() in self._failed

    def run_errand(
        self,
        slot: Hashable,
        run: Callable[[Job], Any],
        deliver: Callable[[Any], None],
        fail: Callable[[Exception], None],
    ) -> None:
        """Other work with the networks. It waits for this photo's, and fails if they go off."""

        def end(callback: Callable[[Any], None], value: Any) -> None:
            del self._errands[slot]
            callback(value)

        work = partial(self._jobs.run, run)
        self._errands[slot] = Need("errand", run, work, partial(end, deliver), partial(end, fail))
        self._review()

    def cancel_errand(self, slot: Hashable) -> None:
        if self._errands.pop(slot, None):
            self._review()

    def _is_solving(self) -> bool:
        return self._studio.workers.solver.is_working or bool(self._studio.solver.warming)

    def _start_over(self) -> None:
        self._failed.clear()
        self._soon.start()

    def _review(self) -> None:
        for slot in list(self._errands):
            if self._editor.depths.cues is None and slot in self._errands:
                self._errands[slot].fail(EmbrError("That needed the deep cues, which are off now."))
        self._editor.deepen()
        self._zooms.update()
        need = next(self._needs(), None)
        if need != self.doing:
            self._drop_job()
            if need:
                self.doing = need
                hear, fail = partial(self._end, need.deliver), partial(self._end, need.fail)
                self._worker.submit("need", need.run, hear, fail)
        self.changed.emit()

    def _drop_job(self) -> None:
        self._worker.cancel("need")
        if self.doing and self.doing.activity == "fetching":
            self.downloading.emit(None)
        self.doing = None

    def _end(self, callback: Callable[[Any], None], value: Any) -> None:
        if isinstance(value, Download):
            self.downloading.emit(value)
            return
        self._drop_job()
        callback(value)
        self._review()

    def _needs(self) -> Iterator[Need]:
        """The most urgent first."""
        if self.doing and self._is_worth_finishing(self.doing):
            yield self.doing
        yield from self._network_needs()
        yield from self._encoding_needs([self._present_scope()])
        for subject, problem in self._zooms.waiting:
            assert subject.scope is not None
            run = partial(self._jobs.zoom, subject.scope, problem)
            keep, fail = partial(self._keep_zoom, subject), partial(self._forgo_zoom, subject)
            yield Need("zooming", subject, run, keep, fail)
        yield from self._encoding_needs(
            subject.wanted_scope for subject in self._editor.unfinished_subjects()
        )
        yield from self._errands.values()
        yield from self._encoding_needs(self._ahead.scopes)

    def _is_worth_finishing(self, need: Need) -> bool:
        """An errand, a download, or a crop that the new strokes may share: none can resume."""
        cues, about = self._editor.depths.cues, need.about
        if isinstance(about, Subject):
            place = about.scope, about.object_id
            subjects = self._editor.unfinished_subjects()
            return any((each.scope, each.object_id) == place for each in subjects)
        if isinstance(about, Network) and cues:
            return need.activity == "fetching" and about.name in astuple(cues)
        return need in self._errands.values()

    def _network_needs(self) -> Iterator[Need]:
        task, cues = self._editor.task, self._editor.wanted_cues
        if cues and isinstance(task, DeepTask) and self._editor.session:
            networks = [Network(getattr(cues, name), FAMILIES[name]) for name in task.networks]
            for activity, run in (("fetching", self._jobs.fetch), ("loading", self._jobs.load)):
                for network in networks:
                    if (step := (activity, network)) not in self._done:
                        note = partial(self._note_done, step)
                        yield Need(*step, partial(run, network), note, self._lose_networks)

    def _encoding_needs(self, scopes: Iterable[Scope | None]) -> Iterator[Need]:
        for scope in scopes:
            if scope is None or scope in self._failed or self._photos.encoded(scope) is not None:
                continue
            is_in_memory = self._photos.has(scope.path)
            if is_in_memory or scope not in self._ahead.on_disk:
                run = self._jobs.encode if is_in_memory else self._jobs.encode_to_disk
                keep, fail = partial(self._keep, scope), partial(self._give_up, scope)
                yield Need("encoding", scope, partial(run, scope), keep, fail)

    def _present_scope(self) -> Scope | None:
        editor = self._editor
        if editor.session is None or editor.document is None:
            return None
        return editor.wanted_scope(editor.session.path, editor.document, editor.item)

    def _note_done(self, step: tuple[str, Network], _: None) -> None:
        self._done.add(step)

    def _keep(self, scope: Scope, result: tuple[Pyramid, Any] | None) -> None:
        self._ahead.on_disk.add(scope)
        if result:
            self._photos.keep_encoded(scope, *result)
            self._editor.notice_depths()

    def _keep_zoom(self, subject: Subject, problem: Problem | None) -> None:
        self._photos.keep_zoom(subject, problem)
        self._editor.notice_depths()

    def _forgo_zoom(self, subject: Subject, error: Exception) -> None:
        self._keep_zoom(subject, None)
        self._studio.failed.emit(error)

    def _give_up(self, scope: Scope, error: Exception) -> None:
        """A failure ahead is met again, and reported, once that photo is shown."""
        if scope in self._ahead.scopes:
            self._ahead.scopes.remove(scope)
        session = self._editor.session
        if session and session.path == scope.path and scope not in self._failed:
            self._failed.add(scope)
            self._photos.drop_encoded(scope)
            self._editor.notice_depths()
            self.photo_failed.emit(error)

    def _lose_networks(self, error: Exception) -> None:
        self._done.clear()
        self._editor.set_cues(None)
        self.networks_failed.emit(error)
