"""A search that begins before the edit that will ask for it."""

from collections.abc import Callable

from embr_engine.decision.steering import Steering
from embr_gui.jobs.requests import ProblemKey
from embr_gui.jobs.solver import SearchResult


class HeadStart:
    """It keeps what the search finds to itself, until the edit is made and it is handed over."""

    def __init__(self, problem_key: ProblemKey, steering: Steering) -> None:
        self.problem_key, self.steering = problem_key, steering
        self._found: SearchResult | None = None
        self._has_failed = False
        self._receive: Callable[[SearchResult], None] | None = None
        self._give_up: Callable[[Exception], None] | None = None

    def serves(self, problem_key: ProblemKey | None) -> bool:
        """Not after a failure: the edit's own search will meet the same error, and tell of it."""
        return problem_key == self.problem_key and not self._has_failed

    def hand_over(
        self, receive: Callable[[SearchResult], None], give_up: Callable[[Exception], None]
    ) -> None:
        self._receive, self._give_up = receive, give_up

    def deliver(self) -> None:
        """What was found and not yet heard, once it is handed over."""
        if (found := self._found) and self._receive:
            self._found = None
            self._receive(found)

    def hear(self, search_result: SearchResult) -> None:
        self._found = search_result
        self.deliver()

    def fail(self, error: Exception) -> None:
        self._found, self._has_failed = None, True
        if self._give_up:
            self._give_up(error)
