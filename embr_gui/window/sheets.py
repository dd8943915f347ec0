"""Windows that only inform: About, and an import's or export's report."""

from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QMessageBox, QWidget

from embr_engine.base.version import VERSION
from embr_engine.base.wording import counted
from embr_engine.formats.exchange import Report
from embr_gui.widgets.dialogs import show_message

MAX_PROBLEMS = 3  # the others are among the details


def show_about(parent: QWidget, credit: str) -> None:
    show_message(
        parent,
        "About EMBR",
        f"EMBR {VERSION}\n\nEmpirical Minimum Bayes Risk prediction, after Premachandran, Tarlow, "
        f"Yuille and Batra (TPAMI 2017).\n\nFree software: GPL 3.0 or later.\n\nSamples: {credit}",
    )


def show_report(parent: QWidget, report: Report, out: Path | None = None) -> None:
    """``out`` is the folder that an export has written to."""
    lines, problems = report.lines(), report.problems
    if out:
        lines.insert(1, f"They are in {out}.")
    if problems:
        lines += ["", f"{counted(len(problems), 'problem')}:", *problems[:MAX_PROBLEMS]]
    details = "\n".join(problems) if len(problems) > MAX_PROBLEMS else ""
    box = show_message(parent, report.action, "\n".join(lines), details)
    if out:
        show = box.addButton("Show the folder", QMessageBox.ButtonRole.ActionRole)
        show.clicked.connect(lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(out)))
