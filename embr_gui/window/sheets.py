"""Windows that only inform: the shortcuts, About, and an import's or export's report."""

from collections.abc import Iterator, Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import (
    QDialog,
    QFormLayout,
    QHBoxLayout,
    QMenu,
    QMenuBar,
    QWidget,
)

from embr_engine.base.version import VERSION
from embr_engine.base.wording import counted
from embr_engine.formats.exchange import Report
from embr_gui.widgets.dialogs import show_message
from embr_gui.widgets.text import plain_label

MOUSE = (
    ("Wheel", "Zoom at the cursor"),
    ("Shift + wheel", "Step through the cards"),
    ("Middle or Space + drag", "Pan"),
    ("Ctrl + click", "Select the object there"),
    ("V, then arrows", "Point without a mouse"),
    ("V, then I or O", "Left or right button"),
)
ROWS_PER_COLUMN = 26  # with more, or with fewer, the sheet outgrows a screen of 1366×768


def show_shortcuts(parent: QWidget, menu_bar: QMenuBar, mouse: Sequence[tuple[str, str]]) -> None:
    sheet = QDialog(parent)
    sheet.setWindowTitle("Keyboard shortcuts")
    sheet.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    sections = {"Mouse": [*mouse, *MOUSE]}
    # By the bar's actions, since a narrow bar has a further child: its overflow menu.
    menus = {menu.menuAction(): menu for menu in menu_bar.findChildren(QMenu)}
    for entry in menu_bar.actions():
        sections[entry.iconText()] = list(_shortcuts(menus[entry]))
    columns = QHBoxLayout(sheet)
    columns.setContentsMargins(22, 8, 22, 18)
    columns.setSpacing(34)
    column = None
    for title, rows in sections.items():
        if not rows:
            continue
        if column is None or column.rowCount() + len(rows) >= ROWS_PER_COLUMN:
            columns.addLayout(column := QFormLayout(horizontalSpacing=14, verticalSpacing=5))
        heading = plain_label(title, "heading")
        heading.setContentsMargins(0, 10, 0, 0)
        column.addRow(heading)
        for keys, meaning in rows:
            column.addRow(plain_label(keys, "muted"), plain_label(meaning))
    sheet.show()


def show_about(parent: QWidget, credit: str) -> None:
    show_message(
        parent,
        "About EMBR",
        f"EMBR {VERSION}\n\nEmpirical Minimum Bayes Risk prediction, after Premachandran, Tarlow, "
        f"Yuille and Batra (TPAMI 2017).\n\nFree software: GPL 3.0 or later.\n\nSamples: {credit}",
    )


def show_report(parent: QWidget, report: Report) -> None:
    lines = report.lines()
    if problems := report.problems:
        lines += ["", f"{counted(len(problems), 'problem')}:", *problems[:3]]
    show_message(
        parent, report.action, "\n".join(lines), "\n".join(problems) if len(problems) > 3 else ""
    )


def _shortcuts(menu: QMenu) -> Iterator[tuple[str, str]]:
    for action in menu.actions():
        if isinstance(series := action.menu(), QMenu) and (rows := list(_shortcuts(series))):
            yield f"{rows[0][0]} to {rows[-1][0]}", action.iconText()
        elif action.shortcuts() and action.isVisible():
            keys = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
            yield keys.replace("Return", "Enter"), action.iconText().removesuffix("…")
