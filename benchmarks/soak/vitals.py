"""Whether what the process holds stays flat."""

import gc
from collections import defaultdict
from dataclasses import dataclass

import psutil
from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QApplication, QWidget

# How far each may rise and count as flat. Notices, menus and undo steps come and go.
ALLOWANCES = {"resident MB": 15, "widgets": 10, "Qt objects": 40, "threads": 0, "open files": 0}


@dataclass(frozen=True)
class Trend:
    early: float  # the most in the first quarter of the readings
    late: float  # the least in the last quarter
    allowance: float

    @property
    def rise(self) -> float:
        return self.late - self.early

    @property
    def is_flat(self) -> bool:
        return self.rise <= self.allowance


class Vitals:
    def __init__(self) -> None:
        self.readings: dict[str, list[float]] = defaultdict(list)

    def read(self, window: QWidget) -> None:
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        gc.collect()
        process = psutil.Process()
        values = (
            process.memory_info().rss / 1e6,
            len(QApplication.allWidgets()),
            len(window.findChildren(QObject)),
            process.num_threads(),
            process.num_fds(),
        )
        for name, value in zip(ALLOWANCES, values, strict=True):
            self.readings[name].append(value)

    def trends(self) -> dict[str, Trend]:
        """A leak lifts the troughs above the earlier peaks, and mere ups and downs do not."""
        return {
            name: Trend(max(values[:quarter]), min(values[-quarter:]), ALLOWANCES[name])
            for name, values in self.readings.items()
            if (quarter := len(values) // 4)
        }
