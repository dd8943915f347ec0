"""The Track menu's questions. Each returns None if the user cancels."""

from collections.abc import Sequence

from PySide6.QtWidgets import QFormLayout, QSpinBox, QWidget

from embr_engine.base.wording import counted
from embr_engine.imaging.video import FrameRange
from embr_gui.tracking.state import OpenTrack
from embr_gui.widgets.controls import drop_down
from embr_gui.widgets.dialogs import ask
from embr_gui.widgets.text import plain_label


def ask_track(
    parent: QWidget, verb: str, question: str, explanation: str, tracks: Sequence[OpenTrack]
) -> OpenTrack | None:
    choice = drop_down("Track", [track.title for track in tracks])
    parts = [plain_label(question, "heading"), choice, plain_label(explanation, "muted")]
    return tracks[choice.currentIndex()] if ask(parent, f"{verb} tracks", verb, parts) else None


def ask_sample(parent: QWidget, count: int, taken: FrameRange) -> FrameRange | None:
    fields, form, total = QWidget(), QFormLayout(), plain_label(role="muted")
    values = {"From frame": taken.first, "To frame": taken.last or count, "Step": taken.every}
    first, last, every = boxes = [QSpinBox(minimum=1, maximum=count) for _ in values]

    def chosen() -> FrameRange:
        end = max(last.value(), first.value())
        return FrameRange(first.value(), None if end == count else end, every.value())

    def show_total() -> None:
        frames = counted(len(chosen().among(count)), "frame")
        total.setText(f"{frames} of {count:,}. Frames that have labels stay in the list too.")

    for box, (title, value) in zip(boxes, values.items(), strict=True):
        box.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        box.setValue(value)
        box.valueChanged.connect(show_total)
        form.addRow(title, box)
    form.setContentsMargins(0, 0, 0, 0)
    fields.setLayout(form)
    show_total()
    parts = [plain_label("Which frames do you want to label?", "heading"), fields, total]
    return chosen() if ask(parent, "Sample the frames", "Sample", parts) else None
