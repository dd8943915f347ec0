"""What the window says is whole, and true of what the user is doing."""

from pathlib import Path

import numpy as np
from PIL import ImageQt
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QComboBox, QLabel, QMessageBox, QPushButton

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


def test_news_that_was_read_makes_way_for_the_work_and_errors_stay(user, monkeypatch):
    notices, taken = user.window.notices, []
    notices.show_news("Learned.", {"Review": lambda: taken.append(True)}, "learned")
    notices.show_error("Not saved.")
    monkeypatch.setattr("embr_gui.widgets.notices.NEWS_MS", 1e9)
    user.press("D")
    assert not notices.aside
    monkeypatch.setattr("embr_gui.widgets.notices.NEWS_MS", 0)
    for work_on in (lambda: user.press("D"), lambda: user.draw((90, 40))):
        work_on()
        user.settle()
        shown = [each.text() for each in user.canvas.findChildren(QLabel) if each.isVisible()]
        assert shown == ["Not saved."]
        user.take_offer("1 message")
    user.take_offer("Review")
    assert taken and user.window.status_bar.messages.isHidden()


def test_the_sample_leads_to_the_users_own_photos(user, folder, answer):
    output = user.window.tool_bar.output
    assert user.window.invitation.isHidden() and output.text() == "Export"
    user.menu("Open the sample")
    assert output.text() == "Save mask"
    user.take_offer("Back to photos")
    assert user.app.workspace.folder == folder and output.text() == "Export"
    user.menu("Open the sample")
    answer("ask_folder", folder / "sub")
    user.take_offer("Open your folder…")
    assert user.app.workspace.folder == folder / "sub"


def test_an_export_says_where_it_went_and_its_format_is_offered_again(
    user, tmp_path, answer, monkeypatch
):
    def choose(sheet):
        offered.append(sheet.widget.findChild(QComboBox).currentText())
        sheet.press("Down", "Return" if len(offered) == 1 else "Esc")

    offered, opened, annotator = [], [], Annotator(user)
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(url.toLocalFile()))
    answer("ask_folder", out := tmp_path / "out")
    user.scribble()
    with annotator.answering(choose):
        user.click(user.within(user.window.tool_bar.output))
    report = user.window.findChild(QMessageBox)
    assert str(out) in report.text()
    annotator.sheet(report).push("Show the folder")
    assert list(map(Path, opened)) == [out] and any(out.rglob("*.json"))
    with annotator.answering(choose):
        annotator.press("Ctrl+E")
    assert offered == ["COCO", "labelme"]


def test_the_status_bar_explains_the_menu_item_under_the_pointer(user):
    bar, verdict = user.window.menuBar(), user.window.status_bar.verdict
    entry = bar.actions()[-1]
    user.click(user.within(bar, bar.actionGeometry(entry).center()))
    user.wait_until((menu := entry.menu()).isVisible, seconds=10)
    menu.setActiveAction(menu.actions()[0])
    assert "Two minutes" in verdict.text
    menu.close()
    assert not verdict.text
