"""The sheet that lists every key of the current mode, read from the menus."""

import html
from collections.abc import Iterator, Sequence

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QKeySequence, QResizeEvent
from PySide6.QtWidgets import QDialog, QLineEdit, QMainWindow, QMenu, QTextBrowser

from embr_gui.panels.class_bar import ClassKeys
from embr_gui.widgets.actions import key_name
from embr_gui.widgets.controls import column_of

Row = tuple[str, str]  # the keys, and what they do

MOUSE = (
    ("Wheel", "Zoom at the cursor"),
    ("Shift + wheel", "Step through the cards"),
    ("Middle drag", "Pan"),
    ("Space + drag", "Pan"),
    ("Ctrl + click", "Select the object there"),
    ("V, then arrows", "Point without a mouse"),
    ("V, then I or O", "Left or right button"),
)
LARGEST = QSize(1440, 780)
BORDER = QSize(24, 24)  # by which it is smaller than the window
COLUMN_WIDTH = 320
NO_MATCH = "No key does that in this mode."


class ShortcutSheet(QDialog):
    def __init__(self, window: QMainWindow, mouse: Sequence[Row], class_keys: ClassKeys) -> None:
        super().__init__(window)
        self.setWindowTitle("Keyboard shortcuts")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._sections = {"Mouse": [*mouse, *MOUSE]}
        # By the bar's actions, since a narrow bar has a further child: its overflow menu.
        menus = {menu.menuAction(): menu for menu in window.menuBar().findChildren(QMenu)}
        for entry in window.menuBar().actions():
            self._sections[entry.iconText()] = list(_rows(menus[entry]))
        self._sections["Classes"] = list(_class_rows(class_keys))
        self.search = QLineEdit(placeholderText="Search for an action or a key")
        self.search.setAccessibleName("Search")
        self.search.textChanged.connect(self._fill)
        self.page = QTextBrowser()
        self.page.setProperty("role", "page")
        self.setLayout(column_of(self.search, self.page, margins=(14, 12, 14, 6), spacing=4))
        self.resize(LARGEST.boundedTo(window.size() - BORDER))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fill()

    def _fill(self) -> None:
        words = self.search.text().casefold().split()
        columns: list[list[str]] = [[] for _ in range(max(self.width() // COLUMN_WIDTH, 1))]
        for title, rows in self._sections.items():
            if found := [row for row in rows if _has_all(words, title, *row)]:
                min(columns, key=len).extend(self._lines(title, found))
        cells = "".join(
            f'<td width="{100 // len(columns)}%" style="padding-right: 12px">{"".join(lines)}</td>'
            for lines in columns
        )
        self.page.setHtml(f'<table width="100%">{cells}</table>' if any(columns) else NO_MATCH)

    def _lines(self, title: str, rows: Sequence[Row]) -> Iterator[str]:
        yield f'<table><tr><td colspan="2" style="padding-top: 8px"><b>{title}</b></td></tr>'
        look = f"color: {self.palette().link().color().name()}; padding-right: 10px"
        for keys, meaning in (map(html.escape, row) for row in rows):
            yield f'<tr><td style="{look}">{keys}</td><td>{meaning}</td></tr>'
        yield "</table>"


def _has_all(words: Sequence[str], title: str, keys: str, meaning: str) -> bool:
    """A single letter is taken for a key."""
    text, parts = f"{title} {keys} {meaning}".casefold(), keys.casefold().replace("+", " ").split()
    return all(word in (parts if len(word) == 1 else text) for word in words)


def _rows(menu: QMenu) -> Iterator[Row]:
    for action in menu.actions():
        if isinstance(series := action.menu(), QMenu) and (rows := list(_rows(series))):
            yield f"{rows[0][0]} to {rows[-1][0]}", action.iconText()
        elif action.shortcuts() and action.isVisible():
            yield _keys_of(action), action.iconText().removesuffix("…")


def _class_rows(keys: ClassKeys) -> Iterator[Row]:
    yield key_name("Shift+Enter"), "End a name, and go on to the next object"
    yield key_name("Alt+Enter"), "End a name, and accept the photo"
    for name, key in keys.keys.items():
        yield key_name(key), name
    for name, key in keys.accepting_keys.items():
        yield key_name(key), f"{name}, and accept"


def _keys_of(action: QAction) -> str:
    names = (key.toString(QKeySequence.SequenceFormat.NativeText) for key in action.shortcuts())
    return " or ".join(dict.fromkeys(name.replace("Return", "Enter") for name in names))
