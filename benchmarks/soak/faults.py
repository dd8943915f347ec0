"""What can go wrong, and the watch for the two kinds that can happen at any moment."""

import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from unittest.mock import patch

from PySide6.QtCore import QtMsgType, qInstallMessageHandler

from embr_engine.base.errors import EmbrError
from embr_gui.jobs.worker import Job, Worker

KINDS = EXCEPTION, HANG, STALE, LOST = "exception", "hang", "stale result", "lost edit"

# Qt says these of drawing with no screen, and of a click of the monkey’s that misses the window.
_HARMLESS = "This plugin does not support", "Mouse event at"

Complain = Callable[[str, str], None]  # the kind, and what was seen


@dataclass(frozen=True)
class Fault:
    kind: str
    text: str
    seed: int
    action: int
    last_actions: tuple[str, ...]

    def __str__(self) -> str:
        heading = f"{self.kind.capitalize()} at action {self.action} with --seed {self.seed}:"
        return "\n".join([heading, self.text.rstrip(), "The last actions:", *self.last_actions])


class Hung(BaseException):
    """Unwinds the GUI thread from wherever it is stuck."""


@contextmanager
def catching_exceptions(complain: Complain) -> Iterator[None]:
    """In slots, jobs, other threads and finalisers. Warnings, Python's or Qt's, count too."""

    def note(error: BaseException | None) -> None:
        if error and not isinstance(error, Hung):
            complain(EXCEPTION, "".join(traceback.format_exception(error)))

    def hear_qt(kind: QtMsgType, context: object, message: str) -> None:
        is_chatter = kind in (QtMsgType.QtDebugMsg, QtMsgType.QtInfoMsg)
        if not (is_chatter or message.startswith(_HARMLESS)):
            complain(EXCEPTION, "".join([*traceback.format_stack()[-6:-1], f"Qt: {message}"]))

    def hear_warning(message: object, category: type, file: str, line: int, *_: object) -> None:
        stack = "".join(traceback.format_stack()[-10:-2])
        complain(EXCEPTION, f"{stack}{file}:{line}: {category.__name__}: {message}")

    submit = Worker.submit

    def submit_watched(worker: Worker, slot: object, run: Callable, *rest, **named) -> None:  # type: ignore[no-untyped-def]
        """The window never hears of a failure in a job that was cancelled meanwhile."""

        def watched(job: Job) -> object:
            try:
                return run(job)
            except Exception as error:
                note(None if isinstance(error, EmbrError) else error)
                raise

        submit(worker, slot, watched, *rest, **named)

    with ExitStack() as stack:
        for hook in (
            patch.object(sys, "excepthook", lambda _, error, __: note(error)),
            patch.object(sys, "unraisablehook", lambda event: note(event.exc_value)),
            patch.object(threading, "excepthook", lambda event: note(event.exc_value)),
            patch.object(Worker, "submit", submit_watched),
            warnings.catch_warnings(),
        ):
            stack.enter_context(hook)
        warnings.showwarning = hear_warning  # type: ignore[assignment]
        stack.callback(qInstallMessageHandler, qInstallMessageHandler(hear_qt))
        yield


class Watchdog:
    """Raises Hung, whether the GUI thread is stuck itself or waits for ever for another."""

    def __init__(self, complain: Complain) -> None:
        self.has_barked = False
        self._complain = complain

    @contextmanager
    def allowing(self, seconds: float) -> Iterator[None]:
        self.has_barked = False
        before = signal.signal(signal.SIGALRM, self._bark)
        left, _ = signal.setitimer(signal.ITIMER_REAL, seconds)  # a move may rest
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, left)
            signal.signal(signal.SIGALRM, before)
        self.check()

    def check(self) -> None:
        """A slot swallows what is raised in it, so whoever runs an event loop asks again."""
        if self.has_barked:
            raise Hung

    def _bark(self, *_: object) -> None:
        self.has_barked = True
        self._complain(HANG, f"{_stacks()}The window did not come to rest.")
        raise Hung


def _stacks() -> str:
    frames = sys._current_frames()
    return "".join(
        f"{thread.name}:\n{''.join(traceback.format_stack(frames[thread.ident], 8))}"
        for thread in threading.enumerate()
        if thread.ident in frames
    )
