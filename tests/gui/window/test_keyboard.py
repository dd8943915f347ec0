"""Working without a mouse."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialog

from benchmarks.window.driver import SMALL_LAPTOP


def drag(user, key, *arrows):
    handle = user.window.windowHandle()
    QTest.keyPress(handle, key)
    user.press(*arrows)
    QTest.keyRelease(handle, key)


def pointed_at(user):
    spot = user.canvas.view.to_photo(user.window.key_pointer.place.toPointF())
    return pytest.approx((spot.x(), spot.y()), abs=0.11)


def test_the_keys_draw_strokes_and_then_choose_cards_again(user):
    user.press("V", *["Up"] * 6)
    start = pointed_at(user)
    drag(user, Qt.Key.Key_I, "Right", "Right", "Shift+Down", "Down")
    end = pointed_at(user)
    user.press(*["Left"] * 30)
    drag(user, Qt.Key.Key_O, *["Down"] * 10)
    user.settle()
    inside, outside = user.on_disk().find(user.editor.item.id).marks
    assert (inside.points[0], inside.points[-1]) == (start, end)
    assert outside.points[-1] == pointed_at(user) and inside.ink != outside.ink
    assert user.mask[42, 90] and not user.mask[60, 15]
    assert not user.editor.overrides.choice

    user.press("V", "Right")
    assert user.editor.overrides.choice


def test_the_pointer_brings_a_zoomed_photo_into_sight(user):
    user.press("Ctrl+=", "Ctrl+=", "V")
    assert user.canvas.view.x < 0
    user.press(*["Left"] * 70)
    assert user.canvas.view.x == pytest.approx(0, abs=10)
    assert user.editor.item is None


def test_tab_reaches_notices_and_panels_and_escape_leaves_them(user):
    user.scribble()
    taken = []
    user.window.notices.show_news("News", {"Take it": lambda: taken.append(True)})
    user.paint()
    user.press("Tab", "Return")
    user.wait_until(lambda: taken, seconds=10)
    assert user.editor.document.status == "draft" and user.canvas.hasFocus()
    for _ in range(40):
        if not user.panels.steering.sliders["alpha"].hasFocus():
            user.press("Tab")
    user.press("Left", "Esc")
    assert user.editor.steering.alpha < 1
    user.wait_until(user.canvas.hasFocus, seconds=10)


def test_the_shortcut_sheet_fits_a_small_screen_and_is_searched(user):
    user.app.workspace.add_classes(["<b>cup"])
    user.press("F1")
    (sheet,) = [dialog for dialog in user.window.findChildren(QDialog) if dialog.isVisible()]
    user.wait_until(sheet.isActiveWindow)
    assert sheet.width() < SMALL_LAPTOP[0] and sheet.height() < SMALL_LAPTOP[1]
    assert not sheet.page.horizontalScrollBar().maximum()
    assert "Shift+1\n<b>cup" in sheet.page.toPlainText()
    for typed, found in ("RENAME", "Object C or F2 Rename"), ("f2 c", "Object C or F2 Rename"):
        sheet.search.clear()
        for letter in typed:
            QTest.keyClick(sheet.windowHandle(), letter)
        assert sheet.page.toPlainText().split() == found.split()
