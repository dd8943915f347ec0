"""Pausing or stopping a network in mid-photo, from the thread that runs it."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

_thread = threading.local()


@contextmanager
def interruptible(checkpoint: Callable[[], None]) -> Iterator[None]:
    """On this thread, ``checkpoint`` is called before each layer. It may wait, or raise."""
    _thread.checkpoint = checkpoint
    try:
        yield
    finally:
        _thread.checkpoint = None


@contextmanager
def pausing_imports(pause: Callable[[], None]) -> Iterator[None]:
    """On this thread, ``pause`` is called before each new module, of which torch has thousands.

    It must not raise, nor wait without end: the thread it waits for may need the same module.
    """
    _watch_imports()
    _thread.pause = pause
    try:
        yield
    finally:
        _thread.pause = None


def before_layer(*_: object) -> None:
    if checkpoint := getattr(_thread, "checkpoint", None):
        checkpoint()


@cache
def _watch_imports() -> None:
    def hear(event: str, _: object) -> None:
        if event == "import" and (pause := getattr(_thread, "pause", None)):
            pause()

    sys.addaudithook(hear)
