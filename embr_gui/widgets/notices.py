"""Messages that float over the canvas, so that none interrupts or shifts the work."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtWidgets import QFrame, QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from embr_engine.base.errors import EmbrError
from embr_gui.widgets.controls import text_button
from embr_gui.widgets.text import plain_label

Offers = Mapping[str, Callable[[], object]]
MAX_SHOWN = 3
NEWS_MS = 6000
WIDEST = 560
MARGIN = 14


class Notices(QObject):
    """A notice replaces the earlier one of its topic. News without an offer fades by itself.

    Other news is put aside once the user has had time to read it and works on. Errors stay.
    """

    arranged = Signal()

    def __init__(self, host: QWidget) -> None:
        super().__init__(host)
        self._host = host
        self._shown: dict[str, _Notice] = {}
        host.installEventFilter(self)

    @property
    def texts(self) -> list[str]:
        return [notice.label.text() for notice in self._shown.values()]

    @property
    def aside(self) -> int:
        return sum(notice.isHidden() for notice in self._shown.values())

    def put_aside(self) -> None:
        read = time.monotonic() - NEWS_MS / 1000
        for notice in self._shown.values():
            if notice.property("role") == "notice" and notice.shown_at <= read:
                self._hide(notice)
        self._arrange()

    def bring_back(self) -> None:
        for notice in self._shown.values():
            notice.show()
        self._arrange()

    def show_news(
        self, text: str, offers: Offers | None = None, topic: str = "news", stays: bool = False
    ) -> None:
        notice = self._show(text, "notice", offers or {}, topic)
        if not (offers or stays):
            QTimer.singleShot(NEWS_MS, notice, partial(self._fade, topic, notice))

    def show_error(
        self, error: BaseException | str, offers: Offers | None = None, topic: str = "error"
    ) -> None:
        text = str(error)
        if not isinstance(error, str | EmbrError | OSError):
            text = f"Something went wrong: {type(error).__name__}: {error}"
        self._show(text, "error", offers or {}, topic)

    def reword(self, topic: str, text: str) -> None:
        """Change a notice where it stands, so that a click on its buttons is not lost."""
        if notice := self._shown.get(topic):
            notice.label.setText(text)
            self._arrange()

    def withdraw(self, topic: str) -> None:
        if notice := self._shown.pop(topic, None):
            self._hide(notice)
            notice.deleteLater()
            self._arrange()

    def clear(self) -> None:
        for topic in list(self._shown):
            self.withdraw(topic)

    def guard(self, do: Callable[[], object]) -> None:
        """Run a command, and show why if it refuses."""
        try:
            do()
        except EmbrError as error:
            self.show_error(error)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._arrange()
        elif event.type() == QEvent.Type.MouseButtonPress:
            self.put_aside()
        return False

    def _hide(self, notice: "_Notice") -> None:
        if notice.isAncestorOf(self._host.window().focusWidget()):
            self._host.setFocus()
        notice.hide()

    def _show(self, text: str, role: str, offers: Offers, topic: str) -> "_Notice":
        self.withdraw(topic)
        if len(self._shown) == MAX_SHOWN:
            # The oldest goes, but one that is put aside before one that may be unread.
            self.withdraw(min(self._shown, key=lambda each: not self._shown[each].isHidden()))
        buttons = {title: partial(self._take_up, topic, do) for title, do in offers.items()}
        buttons["Close"] = partial(self.withdraw, topic)
        notice = self._shown[topic] = _Notice(self._host, text, role, buttons)
        notice.show()
        self._arrange()
        return notice

    def _take_up(self, topic: str, do: Callable[[], object]) -> None:
        self.withdraw(topic)
        self.guard(do)

    def _fade(self, topic: str, notice: "_Notice") -> None:
        if self._shown.get(topic) is notice:
            self.withdraw(topic)

    def _arrange(self) -> None:
        bottom = self._host.height() - MARGIN
        for notice in reversed(self._shown.values()):
            if notice.isHidden():
                continue
            width = min(notice.natural_width(), WIDEST, self._host.width() - 2 * MARGIN)
            height = notice.heightForWidth(width)
            notice.setGeometry((self._host.width() - width) // 2, bottom - height, width, height)
            bottom -= height + 6
        self.arranged.emit()


class _Notice(QFrame):
    def __init__(self, host: QWidget, text: str, role: str, buttons: Offers) -> None:
        super().__init__(host)
        self.shown_at = time.monotonic()
        self.setProperty("role", role)
        self.setCursor(Qt.CursorShape.ArrowCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self.label = plain_label(text)
        self.label.setWordWrap(True)
        self.label.setMinimumWidth(1)
        self._row = QHBoxLayout()
        self._row.addStretch()
        for title, do in buttons.items():
            self._row.addWidget(text_button(title, do))
        layout = QVBoxLayout(self) if len(buttons) > 2 or len(text) > 70 else QHBoxLayout(self)
        layout.setContentsMargins(12, 7, 7, 7)
        layout.setSpacing(2)
        layout.addWidget(self.label, 1)
        layout.addLayout(self._row)
        for before, after in pairwise([host, *self.findChildren(QPushButton)]):
            QWidget.setTabOrder(before, after)

    def natural_width(self) -> int:
        text = self.label.fontMetrics().horizontalAdvance(self.label.text())
        return text + self._row.sizeHint().width() + 40
