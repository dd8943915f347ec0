"""Making moves, and checking the window between them."""

import gc
import math
import random
import re
import threading
import time
import traceback
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QEvent, QPoint, QPointF, QTimer
from PySide6.QtWidgets import QApplication, QDialog, QWidget

from benchmarks.soak import hands
from benchmarks.soak.faults import (
    EXCEPTION,
    LOST,
    STALE,
    Fault,
    Watchdog,
    catching_exceptions,
)
from benchmarks.soak.leave import leave_for
from benchmarks.soak.ledger import Ledger
from benchmarks.soak.recall import recalling_results
from benchmarks.soak.shown import stale_views
from benchmarks.soak.stand_ins import follow_masks_without_networks, hurried, standing_in_for_models
from benchmarks.soak.work import is_frame
from benchmarks.soak.world import World
from benchmarks.window.driver import Driver, Point
from embr_engine.networks.cues import kind_of

WINDOW_SIZE = 1100, 640  # most of an action's time goes on drawing
PATIENCE_SECONDS = 300  # the first pose compiles its kernels, perhaps on a busy machine
POLL_SECONDS = 0.004
ACTIONS_TOLD = 25
MAX_CHORES = 20  # in a row
REST_CHANCE = 0.08  # so that most moves meet the solver at work
REAL_SHARE = 0.1  # of the lessons and of the tracking jobs
CLOSE_ON_SCREEN = 2.5  # pixels
Do = Callable[["Monkey", random.Random], str | None]


@dataclass(frozen=True)
class Move:
    do: Do
    weight: float
    kinds: tuple[str, ...]  # of the modes that have it; empty for all


class _WatchedDriver(Driver):
    def __init__(self, settings_file: Path, watchdog: Watchdog) -> None:
        self._watchdog = watchdog
        super().__init__(settings_file, WINDOW_SIZE)

    def wait_until(self, condition: Callable[[], object], seconds: float = math.inf) -> None:
        """Or until its dialog closes, as one does when a folder that was slow to open arrives."""

        def is_over() -> bool:
            is_closed = isinstance(self.window, QDialog) and self.window.isHidden()
            if not (has_come := self._watchdog.has_barked or is_closed or bool(condition())):
                time.sleep(POLL_SECONDS)
            return has_come

        super().wait_until(is_over, seconds)
        self._watchdog.check()

    def press(self, *shortcuts: str) -> None:
        """With no screen, nothing gives the keys back when a tooltip or a sheet has closed."""
        for shortcut in shortcuts:
            if QApplication.activeWindow() is None and self.window.isVisible():
                self.activate()
            super().press(shortcut)

    def close(self) -> None:
        """PySide never frees the slot of a single shot whose receiver is deleted before it."""
        self.window.close()
        self.wait_until(self.window.isHidden)
        self.pause(0.03)
        self.window.deleteLater()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


class Monkey:
    def __init__(self, world: World, seed: int, moves: dict[str, Move], cues: str) -> None:
        self.world, self.seed, self._moves, self.cues = world, seed, moves, cues
        self.faults: list[Fault] = []
        self.on_fault: Callable[[Fault], None] = lambda fault: None
        self.done: Counter[str] = Counter()  # by move
        self.modes: Counter[str] = Counter()  # the actions in each
        self.jobs: Counter[str] = Counter()  # on the folder, by title
        self.rests = self.in_mid_solve = self.with_cues = self.background_jobs = 0
        self._chores = 0
        self._running: list[object] = []
        self._dialog: QWidget | None = None  # that a move is at work in
        self.may_close, self.delay = True, float(PATIENCE_SECONDS)
        self.ledger, self.watchdog = Ledger(world.folder, self.complain), Watchdog(self.complain)
        self._last_actions: deque[str] = deque(maxlen=ACTIONS_TOLD)
        self._must_rest = self._has_moved_on = False
        self._aimed_at: list[Point] = []  # by the present move

    def complain(self, kind: str, text: str) -> None:
        way = *self._last_actions, *self._circumstances()
        fault = Fault(kind, text, self.seed, self.done.total(), way)
        self.faults.append(fault)
        self.on_fault(fault)

    def expect(self, holds: object, otherwise: str) -> None:
        """Unless the photo changed or moved under the pointer, or something came to cover it."""
        is_covered = not all(self.is_on_canvas(self.driver.at(each)) for each in self._aimed_at)
        if not (holds or self._has_moved_on or is_covered or self.driver.app.jobs.modal):
            self.complain(LOST, otherwise)

    def launch(self) -> None:
        self.driver = driver = _WatchedDriver(self.world.root / "settings.ini", self.watchdog)
        # A window freezes all that exists once it is warm, and would so keep the one before it.
        gc.unfreeze()
        gc.collect()
        app, editor, window = driver.app, driver.editor, driver.window
        window.cues.preset(self.cues)
        if self.cues == "classic":
            follow_masks_without_networks(window)
        app.sessions.changed.connect(lambda session: self.ledger.observe(editor, session))
        editor.changed.connect(lambda: self.ledger.observe(editor, editor.session))
        self.ledger.watch_rewrites(app.workspace)
        app.autosave.conflicted.connect(  # nothing else writes here
            lambda _, copy: self.complain(
                LOST, f"{copy.name}\nThe window is in conflict with itself."
            )
        )
        for signal in (window.commands.opener.opened, driver.canvas.view_changed):
            signal.connect(lambda: setattr(self, "_has_moved_on", True))
        for signal in (app.jobs.changed, app.jobs.advanced):
            signal.connect(self._note_jobs)
        # A dialog that runs its own event loop would keep the move that opened it waiting.
        doorman = QTimer(window, interval=50)
        # By another timer, since an answer may open a dialog too, and a timer never nests.
        doorman.timeout.connect(lambda: QTimer.singleShot(0, window, self._answer_dialog))
        doorman.start()
        driver.open(self.world.folder)

    def close(self) -> None:
        """At once, whatever is under way, and then see what reached the disk."""
        self.driver.close()
        self.ledger.audit(None)

    def act(self, name: str = "") -> None:
        """One move: the named one, or one drawn by this action's own random numbers."""
        number = self.done.total() + 1
        rng = self.world.rng = random.Random(f"{self.seed}/{number}")
        self._has_moved_on = self.driver.window.player.is_playing  # a key opens the frame on show
        with self._guarded():
            app, kind = self.driver.app, self.driver.editor.kind
            self.in_mid_solve += not (app.is_settled and app.workers.solver.is_idle)
            self.modes[kind] += 1
            self.with_cues += kind_of(app.editor.depths.cues) == self.cues
            self.note(place := f"{number:6} {app.navigator.key} {kind}:")
            is_free = name or self._chores >= MAX_CHORES
            move, told = "chore", None if is_free else self._moves["chore"].do(self, rng)
            while told is None:
                move, self._aimed_at = name or _draw(self._moves, kind, rng), []
                self._last_actions[-1] = f"{place} {move}"
                told = self._moves[move].do(self, rng)
                assert told is not None or not name, f"{name} cannot be done now"
            if self._last_actions[-1].startswith(place):
                self._last_actions.pop()
            self.note(f"{place} {move} {told}")
            self.tidy(rng)
            self.done[move] += 1
            self._chores = self._chores + 1 if move == "chore" else 0
            if self._chores == MAX_CHORES:
                self.complain(LOST, f"However often it is tried, this does nothing: {told}")
        if self.done.total() < number:
            self.done["broken off"] += 1
        if self._must_rest or (not name and rng.random() < REST_CHANCE):
            self.rest()

    def rest(self) -> None:
        """Let the window finish, and compare what it shows and has stored with fresh solves."""
        self._must_rest = False
        self._last_actions.append("       rest")
        with self._guarded():
            driver, window = self.driver, self.driver.window

            def is_busy() -> bool:
                has_jobs = bool(driver.app.jobs.running)
                return has_jobs or window.tracks.is_busy or window.player.is_playing

            self.tidy(self.world.rng)
            driver.settle_fully()
            self.tidy(self.world.rng)
            driver.settle_fully()
            while is_busy():
                driver.wait_until(lambda: not is_busy())
                driver.settle_fully()
            self.ledger.observe(driver.editor, driver.editor.session)
            self.ledger.audit(driver.editor)
            for text in stale_views(driver):
                self.complain(STALE, text)
            self.rests += 1

    def note(self, text: str) -> None:
        self._last_actions.append(text)

    @contextmanager
    def working_in(self, dialog: QWidget) -> Iterator[Driver]:
        """Gives a driver of that dialog, which is not answered at random meanwhile."""
        driver, self._dialog = copy(self.driver), dialog
        driver.window = dialog  # type: ignore[assignment]
        try:
            driver.paint()
            driver.activate()
            yield driver
        finally:
            self._dialog = None

    def answer_all_but(self, dialog: QWidget, rng: random.Random) -> None:
        while hands.answer_what_is_open(rng, but=dialog):
            self.driver.paint()

    def rest_soon(self) -> None:
        self._must_rest = True

    def tidy(self, rng: random.Random) -> None:
        """Answer whatever a move has opened, and give the keys back to the window."""
        driver = self.driver
        while True:
            driver.wait_until(lambda: not driver.app.jobs.modal)
            driver.paint()
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
            if not hands.answer_what_is_open(rng):
                break
        driver.activate()
        self.leave_the_box(rng.choice(("Return", "Return", "Esc")))
        if driver.window.class_prompt.isVisible():  # it would take the letters of the next move
            driver.press("Esc", "Esc")
        driver.activate()  # with no screen, even a closed list of completions stays active
        self.ledger.observe(driver.editor, driver.editor.session)

    def leave_the_box(self, key: str) -> None:
        driver = self.driver
        if hands.is_typing(driver):
            driver.press(key)
            driver.paint()
        if not driver.canvas.hasFocus():
            driver.canvas.setFocus()

    @property
    def is_editable(self) -> bool:
        session = self.driver.editor.session
        return session is not None and not session.obstacle

    @property
    def is_on_frame(self) -> bool:
        session = self.driver.editor.session
        return session is not None and is_frame(session.path)

    def points(self, rng: random.Random, count: int) -> list[Point]:
        """On the photo and in sight, or none."""
        driver, view = self.driver, self.driver.canvas.view
        if driver.canvas.pyramid is None or not self.is_editable:
            return []
        points = [
            (
                round(rng.uniform(1, view.photo_width - 1), 1),
                round(rng.uniform(1, view.photo_height - 1), 1),
            )
            for _ in range(count)
        ]
        is_in_sight = all(self.is_on_canvas(driver.at(point)) for point in points)
        self._aimed_at = points if is_in_sight else []
        return list(self._aimed_at)

    def aim_at(self, place: QPoint) -> bool:
        """Whether it is in sight. A notice may come to cover it, as it may the ``points``."""
        canvas = self.driver.canvas
        point = canvas.view.to_photo(QPointF(canvas.mapFrom(self.driver.window, place)))
        self._aimed_at.append((point.x(), point.y()))
        return self.is_on_canvas(place)

    def is_on_canvas(self, place: QPoint) -> bool:
        return self.driver.window.childAt(place) is self.driver.canvas

    def is_at(self, one: Point, other: Point) -> bool:
        return math.dist(one, other) <= 0.2 + CLOSE_ON_SCREEN / self.driver.canvas.view.zoom

    def _circumstances(self) -> Iterator[str]:
        with suppress(AttributeError, RuntimeError):  # there is no window, or no more
            window, editor = self.driver.window, self.driver.editor
            yield f"Selected on {window.app.navigator.key}: {editor.item!r:.600}"
            yield f"Tool: {type(window.canvas.tool).__name__}. Card: {window.app.search.hovered}"
            yield f"Jobs: {[job.title for job in window.app.jobs.running]}"
            if threading.current_thread() is threading.main_thread():
                yield f"Focus: {window.focusWidget()}. Active: {QApplication.activeWindow()}"
                yield f"Notices: {window.notices.texts}"
                if session := editor.session:
                    steps = list(map(session.history.text, range(session.history.count())))
                    at = session.history.index()
                    yield f"To undo: {steps[:at][-6:]}. To redo: {steps[at:][:3]}"

    def _note_jobs(self) -> None:
        jobs = self.driver.app.jobs
        for job in jobs.running:
            self.ledger.allow(leave := leave_for(job.title))
            if job not in self._running:
                self.jobs[re.sub(r" \d+ objects?", " objects", job.title)] += 1
                self.background_jobs += job is not jobs.modal
                self._must_rest |= bool(leave) and job is jobs.modal
        self._running = list(jobs.running)

    def _answer_dialog(self) -> None:
        if QApplication.activeModalWidget():
            hands.answer_what_is_open(self.world.rng, but=self._dialog)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self.watchdog.allowing(self.delay):
            try:
                yield
            except Exception:
                self.complain(EXCEPTION, traceback.format_exc())


def _draw(moves: dict[str, Move], kind: str, rng: random.Random) -> str:
    weights = {name: each.weight for name, each in moves.items() if kind in (each.kinds or [kind])}
    return rng.choices(list(weights), list(weights.values()))[0]


@contextmanager
def monkey_at_work(
    world: World,
    seed: int,
    moves: dict[str, Move],
    cues: str,
    on_fault: Callable[[Fault], None] = lambda fault: None,
) -> Iterator[Monkey]:
    """With a window open on its photos. Closing it is the last check."""
    monkey = Monkey(world, seed, moves, cues)
    monkey.on_fault = on_fault
    with (
        world.standing_in(),
        standing_in_for_models(REAL_SHARE if cues == "deep" else 0),
        hurried(),
        recalling_results(world.root / "recalled"),
        catching_exceptions(monkey.complain),
    ):
        with monkey.watchdog.allowing(PATIENCE_SECONDS):
            monkey.launch()
        try:
            yield monkey
        finally:
            with monkey.watchdog.allowing(PATIENCE_SECONDS):
                monkey.close()
