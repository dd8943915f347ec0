"""Letting the thread that a person waits for run alone.

Threads that share the GIL take turns, so beside two busy ones a frame takes three times as long.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

MAX_WAIT_SECONDS = 0.05

_is_free = threading.Event()
_is_free.set()


@contextmanager
def taking_precedence() -> Iterator[None]:
    """For the main thread. The others wait in ``give_way`` meanwhile."""
    was_free = _is_free.is_set()
    _is_free.clear()
    try:
        yield
    finally:
        if was_free:
            _is_free.set()


def give_way() -> None:
    """Call it in long loops of Python. It costs nothing where there is no window."""
    if not (_is_free.is_set() or threading.current_thread() is threading.main_thread()):
        _is_free.wait(MAX_WAIT_SECONDS)
