"""Keeps the encoder thread on whatever matters most: this photo first, and then the next ones."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from embr_engine.base.errors import EmbrError
from embr_engine.decision.problem import Problem
from embr_engine.networks.cues import DeepCues
from embr_gui.canvas.pyramid import Pyramid
from embr_gui.jobs import encoding
from embr_gui.jobs.encoding import FAMILIES, Download, NetworkName
from embr_gui.jobs.photo_cache import PhotoCache
from embr_gui.jobs.requests import EncodingKey, ProblemKey
from embr_gui.jobs.solver import Priority, SolverJobs
from embr_gui.jobs.worker import Job, Threads, Worker
from embr_gui.state.editor import Editor
from embr_gui.state.navigator import Listing, Navigator
from embr_gui.state.workspace import Workspace

PHOTOS_AHEAD = 3
SETTLE_MS = 300  # by then the navigator has loaded the next photo


class LookAhead(QObject):
    changed = Signal()

    def __init__(
        self, editor: Editor, workspace: Workspace, listing: Listing, navigator: Navigator
    ) -> None:
        super().__init__(editor)
        self.encoding_keys: list[EncodingKey] = []  # the nearest first
        self.on_disk: set[EncodingKey] = set()
        self._editor, self._workspace = editor, workspace
        self._listing, self._navigator = listing, navigator
        self._timer = QTimer(self, singleShot=True, interval=SETTLE_MS)
        self._timer.timeout.connect(self._list)
        for signal in (navigator.moved, listing.changed):
            signal.connect(self._timer.start)
        for signal in (editor.mode_changed, editor.model_changed, editor.cues_changed):
            signal.connect(self._start_over)

    @property
    def is_due(self) -> bool:
        return self._timer.isActive()

    def _start_over(self) -> None:
        self.encoding_keys = []
        self._timer.start()

    def _list(self) -> None:
        """An accepted photo is seldom worked on again, and a bad one is reported when shown."""
        editor, store, self.encoding_keys = self._editor, self._workspace.store, []
        for offset in range(1, 1 + PHOTOS_AHEAD) if editor.wanted_cues else ():
            if store and (key := self._listing.neighbour(self._navigator.key, offset)):
                with suppress(EmbrError):
                    document = store.open(key).document
                    items = [item for item in document.objects if item.kind == editor.kind]
                    item = items[-1] if items else None
                    encoding_key = editor.wanted_encoding_key(store.photo_path(key), document, item)
                    if encoding_key and document.status != "accepted":
                        self.encoding_keys.append(encoding_key)
        self.on_disk.intersection_update(self.encoding_keys)
        self.changed.emit()


class ZoomQueue(QObject):
    changed = Signal()
    failed = Signal(object, object)  # the encoding key and the error

    def __init__(
        self, editor: Editor, photos: PhotoCache, solver: SolverJobs, worker: Worker
    ) -> None:
        super().__init__(editor)
        self.waiting: list[tuple[ProblemKey, Problem]] = []
        self._editor, self._photos, self._solver, self._worker = editor, photos, solver, worker
        self._asked: ProblemKey | None = None

    def update(self) -> None:
        deep = [each for each in self._editor.unfinished_problem_keys() if each.depth.level]
        self.waiting = [pair for pair in self.waiting if pair[0] in deep]
        known = [problem_key for problem_key, _ in self.waiting]
        problem_key = next((each for each in deep if each not in known), None)
        if problem_key != self._asked:
            self._asked, worker = problem_key, self._worker
            worker.cancel("zoom")
            if problem_key:
                run = partial(self._solver.problem_to_zoom, problem_key)
                hear, fail = (
                    partial(self._hear, problem_key),
                    partial(self.failed.emit, problem_key.encoding_key),
                )
                worker.submit("zoom", run, hear, fail, Priority.PREVIEW)

    def _hear(self, problem_key: ProblemKey, problem: Problem | None) -> None:
        if problem is None:
            self._photos.keep_zoom(problem_key, None)
        else:
            self.waiting.append((problem_key, problem))
        self.changed.emit()


@dataclass(frozen=True)
class EncoderRequest:
    """One job. It is not started again while it stays the most urgent."""

    activity: str  # fetching, loading, encoding or zooming
    about: object
    run: Callable[[Job], Any] = field(compare=False)
    deliver: Callable[[Any], None] = field(compare=False)
    fail: Callable[[Exception], None] = field(compare=False)


class Encoder(QObject):
    changed = Signal()
    downloading = Signal(object)  # a Download, or None once it has ended
    networks_failed = Signal(object)
    photo_failed = Signal(object)
    failed = Signal(object)

    def __init__(
        self,
        editor: Editor,
        photos: PhotoCache,
        solver: SolverJobs,
        workers: Threads,
        ahead: LookAhead,
    ) -> None:
        super().__init__(editor)
        self.doing: EncoderRequest | None = None
        self.is_spared: Callable[[], bool] = lambda: False  # what is worked on needs no network
        self._editor, self._photos, self._worker = editor, photos, workers.encoder
        self._done: set[tuple[str, NetworkName]] = set()
        self._failed: set[EncodingKey] = set()
        self._ahead, self._zooms = ahead, ZoomQueue(editor, photos, solver, workers.solver)
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self._review)
        editor.changed.connect(self._soon.start)
        editor.cues_changed.connect(self._start_over)
        for signal in (self._ahead.changed, self._zooms.changed):
            signal.connect(self._review)
        self._zooms.failed.connect(self.give_up)

    @property
    def is_idle(self) -> bool:
        is_about_to = self._soon.isActive() or self._ahead.is_due
        return self.doing is None and not (is_about_to and self._editor.wanted_cues)

    @property
    def present_cues(self) -> DeepCues | None:
        """Those that a stroke would be solved with now."""
        if (encoding_key := self._present_encoding_key()) is None:
            return self._editor.wanted_cues
        return None if self._photos.encoded(encoding_key) is None else encoding_key.model.cues

    @property
    def has_networks(self) -> bool:
        return not any(self._network_needs())

    @property
    def is_enabled(self) -> bool:
        return self._editor.depths.cues is not None

    def is_computing(self) -> bool:
        """Any thread may ask."""
        return (doing := self.doing) is not None and doing.activity != "fetching"

    @property
    def has_failed(self) -> bool:
        """On the selected object, or on the photo if there is none."""
        return self._present_encoding_key() in self._failed

    def review_soon(self) -> None:
        self._soon.start()

    def _start_over(self) -> None:
        self._failed.clear()
        self._soon.start()

    def _review(self) -> None:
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

    def _needs(self) -> Iterator[EncoderRequest]:
        """The most urgent first."""
        if self.doing and self._is_worth_finishing(self.doing):
            yield self.doing
        yield from self._network_needs()
        yield from self._encoding_needs([self._present_encoding_key()])
        for problem_key, problem in self._zooms.waiting:
            assert problem_key.encoding_key is not None
            run = partial(encoding.zoom, problem_key.encoding_key, problem)
            keep, fail = (
                partial(self._keep_zoom, problem_key),
                partial(self._forgo_zoom, problem_key),
            )
            yield EncoderRequest("zooming", problem_key, run, keep, fail)
        yield from self._encoding_needs(
            problem_key.wanted_encoding_key
            for problem_key in self._editor.unfinished_problem_keys()
        )
        yield from self._encoding_needs(() if self._is_spared else self._ahead.encoding_keys)

    @property
    def _is_spared(self) -> bool:
        return self.is_spared() and not self._editor.unfinished_problem_keys()

    def _is_worth_finishing(self, need: EncoderRequest) -> bool:
        """A download, or a crop that the new strokes may share: neither can resume."""
        cues, about = self._editor.depths.cues, need.about
        if isinstance(about, ProblemKey):
            place = about.encoding_key, about.object_id
            problem_keys = self._editor.unfinished_problem_keys()
            return any((each.encoding_key, each.object_id) == place for each in problem_keys)
        if isinstance(about, NetworkName) and cues:
            return need.activity == "fetching" and about.name in astuple(cues)
        return False

    def _network_needs(self) -> Iterator[EncoderRequest]:
        if self._editor.session and not self._is_spared:
            names = self._editor.wanted_model.networks.items()
            networks = [NetworkName(name, FAMILIES[field]) for field, name in names]
            for activity, run in (("fetching", encoding.fetch), ("loading", encoding.load)):
                for network in networks:
                    if (step := (activity, network)) not in self._done:
                        note = partial(self._note_done, step)
                        yield EncoderRequest(
                            *step, partial(run, network), note, self._lose_networks
                        )

    def _encoding_needs(
        self, encoding_keys: Iterable[EncodingKey | None]
    ) -> Iterator[EncoderRequest]:
        for encoding_key in encoding_keys:
            if (
                encoding_key is None
                or encoding_key in self._failed
                or self._photos.encoded(encoding_key) is not None
            ):
                continue
            is_in_memory = self._photos.has(encoding_key.path)
            if is_in_memory or encoding_key not in self._ahead.on_disk:
                run = (
                    partial(encoding.encode, self._photos)
                    if is_in_memory
                    else encoding.encode_to_disk
                )
                keep, fail = partial(self._keep, encoding_key), partial(self.give_up, encoding_key)
                yield EncoderRequest(
                    "encoding", encoding_key, partial(run, encoding_key), keep, fail
                )

    def _present_encoding_key(self) -> EncodingKey | None:
        editor = self._editor
        if editor.session is None or editor.document is None or self._is_spared:
            return None
        return editor.wanted_encoding_key(editor.session.path, editor.document, editor.item)

    def _note_done(self, step: tuple[str, NetworkName], _: None) -> None:
        self._done.add(step)

    def _keep(self, encoding_key: EncodingKey, result: tuple[Pyramid, Any] | None) -> None:
        self._ahead.on_disk.add(encoding_key)
        if result:
            self._photos.keep_encoded(encoding_key, *result)
            self._editor.notice_depths()

    def _keep_zoom(self, problem_key: ProblemKey, problem: Problem | None) -> None:
        self._photos.keep_zoom(problem_key, problem)
        self._editor.notice_depths()

    def _forgo_zoom(self, problem_key: ProblemKey, error: Exception) -> None:
        self._keep_zoom(problem_key, None)
        self.failed.emit(error)

    def give_up(self, encoding_key: EncodingKey, error: Exception) -> None:
        """A failure ahead is met again, and reported, once that photo is shown."""
        if encoding_key in self._ahead.encoding_keys:
            self._ahead.encoding_keys.remove(encoding_key)
        session = self._editor.session
        if session and session.path == encoding_key.path and encoding_key not in self._failed:
            self._failed.add(encoding_key)
            self._photos.drop_encoded(encoding_key)
            self._editor.notice_depths()
            self.photo_failed.emit(error)

    def _lose_networks(self, error: Exception) -> None:
        self._done.clear()
        self._editor.set_cues(None)
        self.networks_failed.emit(error)
