"""How long work reports its progress, and how it is cancelled: the callback raises."""

from collections.abc import Callable
from typing import Protocol


class Cancelled(Exception):
    """Raised by a ``Progress`` or a ``Checkpoint`` to stop the work that called it."""


class Progress(Protocol):
    def __call__(self, done: int = 0, total: int = 0, stage: str = "") -> None:
        """A total of 0 reports nothing, and only offers the chance to cancel."""


Checkpoint = Callable[[], None]
"""For a step that has nothing to count. Any ``Progress`` is one."""


def no_progress(done: int = 0, total: int = 0, stage: str = "") -> None:
    """The default ``Progress`` and ``Checkpoint``."""


def in_stage(progress: Progress, name: str) -> Progress:
    """For a part of the work that does not name its own stage."""
    return lambda done=0, total=0, stage="": progress(done, total, stage or name)


def in_fold(progress: Progress, fold: int, folds: int) -> Progress:
    """For work that is done once for each fold, counted from 0."""
    return lambda done=0, total=0, stage="": progress(
        done, total, stage and f"{stage} ({fold + 1} of {folds})"
    )
