"""A result that a worker keeps up with a changing question."""

from collections.abc import Callable
from functools import partial
from typing import Generic, TypeVar

from embr_gui.jobs.worker import Job, Worker

Result = TypeVar("Result")


class Latest(Generic[Result]):
    """Each job is heard before the next starts, or a drag would cancel them all unseen.

    So ``result`` may answer an earlier question. After ``forget``, no late result arrives.
    """

    def __init__(self, worker: Worker, arrived: Callable[[], object], rank: int = 1) -> None:
        self.result: Result | None = None
        self.error: Exception | None = None
        self._worker, self._arrived, self._rank = worker, arrived, rank
        self._question: object = None
        self._next: Callable[[Job], Result] | None = None
        self._is_running = False

    def ask(self, question: object, run: Callable[[Job], Result]) -> None:
        if question != self._question:
            self._question, self._next = question, run
            self._start()

    def forget(self) -> None:
        self._worker.cancel(self)
        self.result = self.error = self._question = self._next = None
        self._is_running = False

    def _start(self) -> None:
        if self._next and not self._is_running:
            run, self._next, self._is_running = self._next, None, True
            self._worker.submit(self, run, self._hear, partial(self._hear, None), self._rank)

    def _hear(self, result: Result | None, error: Exception | None = None) -> None:
        self.result, self.error, self._is_running = result, error, False
        self._start()
        self._arrived()
