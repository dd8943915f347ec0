"""What the window says is whole, and true of what the user is doing."""

import numpy as np
from PIL import ImageQt
from PySide6.QtWidgets import QPushButton

from benchmarks.window.annotator import Annotator
from embr_engine.decision.rating import Rating
from embr_gui.state.gallery import GalleryState


def test_the_end_of_the_list_says_what_is_left_to_do(user):
    user.press("D", "D", "D")
    user.settle()
    user.press("Return")
    assert "3 photos to go. Ctrl+L learns" in user.notices
    user.press("A", "A", "A")
    assert not user.notices
    for _ in range(4):
        user.settle()
        user.press("Return")
    assert user.notices == "All 4 photos are accepted. Ctrl+E exports them."


def test_the_empty_gallery_speaks_of_the_tool_in_hand(user):
    gallery = user.panels.gallery
    user.press("Shift+R")
    assert "press B" in gallery.placeholder
    user.draw((60, 50), (10, 10))
    user.settle()
    assert "Y turns it into a mask" in gallery.placeholder
    user.press("B", "D")
    user.settle()
    assert gallery.placeholder.startswith("Click an object")


def test_the_outline_has_a_risk_of_its_own_only_if_that_reads_differently(user, monkeypatch):
    user.scribble()
    assert len(user.gallery.cards) > 1
    for outline, is_said in (0.91, False), (0.95, True):
        monkeypatch.setattr(
            GalleryState,
            "rating_if_meant",
            lambda _, card, own=outline: Rating(0.9 if card is None else own),
        )
        user.app.search.hover_changed.emit()
        assert ("outline alone" in user.window.status_bar.verdict.text) == is_said


def test_a_default_button_shows_all_its_words(user):
    def width_of_words(button):
        face = np.array(ImageQt.fromqpixmap(button.grab()).convert("L"), int)[5:-5, 5:-5]
        return np.ptp(np.flatnonzero((abs(face - face[0, 0]) > 60).any(axis=0)))

    def measure(sheet):
        dialog = sheet.widget
        (button,) = (each for each in dialog.findChildren(QPushButton) if each.isDefault())
        widths.append(width_of_words(button))
        button.setFixedWidth(2 * button.width())
        widths.append(width_of_words(button))
        dialog.reject()

    widths = []
    with Annotator(user).answering(measure):
        user.press("Ctrl+E")
    assert abs(widths[0] - widths[1]) <= 1
