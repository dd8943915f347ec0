"""Pausing or stopping a network or a solver in mid-photo, from the thread that runs it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_thread = threading.local()


@contextmanager
def interruptible(checkpoint: Callable[[], None]) -> Iterator[None]:
    """On this thread, ``checkpoint`` is called at each interruption point. It may wait or raise."""
    _thread.checkpoint = checkpoint
    try:
        yield
    finally:
        _thread.checkpoint = None


def interruption_point() -> None:
    """Such as before each layer of a network."""
    if checkpoint := getattr(_thread, "checkpoint", None):
        checkpoint()
