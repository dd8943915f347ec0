"""The dialogs that ask how to import and to export."""

from functools import partial

from PySide6.QtWidgets import QCheckBox, QSpinBox, QWidget

from embr_engine.folder.importing import Existing
from embr_engine.formats.registry import READERS, WRITERS
from embr_engine.formats.splits import DEFAULT_VAL_SHARE
from embr_engine.formats.target import POSES
from embr_gui.widgets import dialogs
from embr_gui.widgets.controls import drop_down, row_of
from embr_gui.widgets.text import plain_label

_PATTERNS = sorted({f"*{suffix}" for reader in READERS for suffix in reader.SUFFIXES})
ANNOTATION_FILES = f"Annotations ({' '.join(_PATTERNS)});;All files (*)"

_heading = partial(plain_label, role="heading")


def ask_export(parent: QWidget, kind: str, last: str = "") -> tuple[str, bool, bool, float] | None:
    """The format, "accepted only", "include unreviewed" and the validation share.

    Formats for ``kind`` come first, and the one that was used ``last`` is offered.
    """
    names = sorted(WRITERS, key=lambda name: (WRITERS[name].holds == POSES) != (kind == "pose"))
    formats = drop_down("Format", [WRITERS[name].name for name in names])
    formats.setMaxVisibleItems(len(names))
    summary = plain_label(role="muted")
    photos, flags = dialogs.radio_buttons(
        {
            "Labels that people made, accepted or imported": (False, False),
            "Accepted photos only": (True, False),
            "Everything, with unreviewed machine labels and flagged photos": (False, True),
        }
    )
    percent = QSpinBox(minimum=0, maximum=99, suffix=" %")
    percent.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
    percent.setAccessibleName("Validation share")
    percent.setValue(round(100 * DEFAULT_VAL_SHARE))
    validation = QWidget()
    remark = plain_label("of the photos that have no imported split (YOLO only)")
    validation.setLayout(row_of(plain_label("Validate on"), percent, remark, stretch=remark))

    def show_format(row: int) -> None:
        writer = WRITERS[names[row]]
        summary.setText(f"{writer.summary[:1].upper()}{writer.summary[1:]}.")
        validation.setEnabled(writer.needs_splits)

    formats.currentIndexChanged.connect(show_format)
    formats.setCurrentIndex(names.index(last) if last in names else 0)
    show_format(formats.currentIndex())
    parts = [_heading("Format"), formats, summary, _heading("What to export"), photos, validation]
    if not dialogs.ask(parent, "Export", "Choose where…", parts):
        return None
    return names[formats.currentIndex()], *flags(), percent.value() / 100


def ask_import(parent: QWidget) -> tuple[bool, Existing, bool] | None:
    """Whether the source is a folder, what happens to existing work, and whether to accept."""
    sources, is_folder = dialogs.radio_buttons(
        {
            "One file, such as COCO’s JSON or a YOLO data set’s YAML": False,
            "A folder of files": True,
        }
    )
    known = plain_label(f"Recognised: {', '.join(reader.NAME for reader in READERS)}.", "muted")
    known.setWordWrap(True)
    rules: dict[str, Existing] = {
        "Skip it": "skip",
        "Add the objects that it lacks": "add",
        "Replace its objects, and keep a copy of the old ones": "replace",
    }
    choices, rule = dialogs.radio_buttons(rules)
    accept = QCheckBox("Mark the imported photos as accepted")
    question = _heading("If a photo already has annotations")
    parts = [_heading("Import from"), known, sources, question, choices, accept]
    is_confirmed = dialogs.ask(parent, "Import", "Choose the source…", parts)
    return (is_folder(), rule(), accept.isChecked()) if is_confirmed else None
