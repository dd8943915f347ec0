"""Whether what the process holds stays flat."""

import gc
from collections import Counter, defaultdict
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
        self._first: Counter[str] = Counter()
        self._last: Counter[str] = Counter()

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
        self._last = Counter(type(each).__qualname__ for each in gc.get_objects())
        self._last.update(f"live {type(each).__name__}" for each in window.findChildren(QObject))
        self._first = self._first or self._last

    def __str__(self) -> str:
        """The last reading, and where to look for a leak."""
        latest = ", ".join(f"{values[-1]:,.0f} {name}" for name, values in self.readings.items())
        grown = (self._last - self._first).most_common()
        shown = [*grown[:12], *(each for each in grown[12:] if each[0].startswith("live "))]
        return f"{latest}. Grown: " + ", ".join(f"{name} +{count:,}" for name, count in shown)

    def trends(self) -> dict[str, Trend]:
        """A leak lifts the troughs above the earlier peaks, and mere ups and downs do not."""
        return {
            name: Trend(max(values[:quarter]), min(values[-quarter:]), ALLOWANCES[name])
            for name, values in self.readings.items()
            if (quarter := len(values) // 4)
        }
