"""Putting off full garbage collections until the user pauses.

One stops every thread, for 60 ms beside a photo of 2,000 objects. Python would start it right in
the edit that allocates the most.
"""

import gc
import time

from PySide6.QtCore import QObject, QTimer

TICK_MS = 1000
IDLE_SECONDS = 0.01  # of the GUI thread's work in a tick
MAX_TICKS = 60  # so that work without a pause does not pile up garbage
NEVER = 2**31 - 1
_THRESHOLDS = gc.get_threshold()


class Collector(QTimer):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent, interval=TICK_MS)
        self._worked, self._ticks = time.thread_time(), 0
        self.timeout.connect(self._tick)
        gc.set_threshold(*gc.get_threshold()[:2], NEVER)
        self.start()

    def shut_down(self) -> None:
        self.stop()
        gc.set_threshold(*_THRESHOLDS)

    def _tick(self) -> None:
        is_idle = time.thread_time() - self._worked < IDLE_SECONDS
        self._ticks += gc.get_count()[2] > _THRESHOLDS[2]
        if self._ticks > (0 if is_idle else MAX_TICKS):
            gc.collect()
            self._ticks = 0
        self._worked = time.thread_time()
