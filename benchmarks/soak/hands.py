"""Using any widget or menu of the window as a person would, without knowing what it is for."""

import random
from collections.abc import Iterator

from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtGui import QAction
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractScrollArea,
    QAbstractSlider,
    QApplication,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QLineEdit,
    QMenu,
    QRadioButton,
    QSpinBox,
    QToolButton,
    QWidget,
)

from benchmarks.window.driver import LEFT, PLAIN, RIGHT, Driver
from embr_gui.window.bars import ProgressSheet

TYPED = ("0", "1", "3", "0.05", "0,5", "7", "inf", "-1", "nan", "1e9", "", "cat", "<i>", "dog ")
# These would download networks, or end or move the run. The slow ones have moves of their own.
AVOIDED = (
    *("deep cues", "networks", "quit", "elsewhere", "place…", "my data folder", "open recent"),
    *("open the sample", "tour", "tune", "learn", "import ann", "audit the"),
)
_USABLE = QAbstractButton, QAbstractSlider, QComboBox, QLineEdit, QAbstractScrollArea


def spot_in(widget: QWidget, rng: random.Random) -> QPoint:
    return QPoint(rng.randrange(max(widget.width(), 1)), rng.randrange(max(widget.height(), 1)))


def is_avoided(text: str) -> bool:
    return any(word in text.lower().replace("&", "") for word in AVOIDED)


def is_typing(driver: Driver) -> bool:
    return isinstance(driver.window.focusWidget(), QLineEdit | QComboBox)


def usable_widgets(root: QWidget) -> list[QWidget]:
    found = [each for kind in _USABLE for each in root.findChildren(kind) if each.isVisible()]
    return [
        each
        for each in found
        if each.isEnabled()
        and each.window() is root.window()
        and not (isinstance(each, QAbstractButton) and is_avoided(each.text()))
        and not (isinstance(each, QToolButton) and each.menu())  # the menu bar has those too
    ]


def use_widget(driver: Driver, widget: QWidget, rng: random.Random) -> str:
    name = widget.accessibleName() or widget.toolTip()[:40] or type(widget).__name__
    if isinstance(widget, QAbstractButton):
        name = widget.text() or name
        driver.click(driver.within(widget))
    elif isinstance(widget, QLineEdit):
        type_into(driver, widget, text := rng.choice(TYPED))
        name += f", typing {text!r}"
    elif isinstance(widget, QComboBox):
        name += f", choosing {choose_row(driver, widget, rng.randrange(max(widget.count(), 1)))}"
    else:
        area = widget.viewport() if isinstance(widget, QAbstractScrollArea) else widget
        places = [driver.within(area, spot_in(area, rng)) for _ in range(rng.choice((1, 1, 3)))]
        if rng.random() < 0.15:
            driver.wheel(places[0], rng.choice((-2, 1)))
        else:
            driver.click(*places, button=RIGHT if rng.random() < 0.15 else LEFT)
    return name


def type_into(driver: Driver, box: QWidget, text: str) -> None:
    driver.click(driver.within(box))
    driver.press("Ctrl+A")
    driver.type(text)


def click_button(driver: Driver, text: str) -> None:
    buttons = driver.window.findChildren(QAbstractButton)
    driver.click(driver.within(next(each for each in buttons if each.text() == text)))


def ends_dialog(widget: QWidget) -> bool:
    return isinstance(widget.parent(), QDialogButtonBox)


def choose_row(driver: Driver, box: QComboBox, row: int) -> str:
    text = box.itemText(row)
    driver.click(driver.within(box, QPoint(box.width() - 6, box.height() // 2)))
    if (popup := QApplication.activePopupWidget()) and box.view().isVisible():
        for key in (Qt.Key.Key_Home, *[Qt.Key.Key_Down] * row, Qt.Key.Key_Return):
            QTest.keyClick(popup.windowHandle(), key)
    return text


def menu_paths(driver: Driver) -> list[tuple[QAction, ...]]:
    """Each item that can be chosen now, after the menus that lead to it."""

    def walk(actions: list[QAction], path: tuple[QAction, ...]) -> Iterator[tuple[QAction, ...]]:
        for action in actions:
            if action.isVisible() and action.isEnabled() and not action.isSeparator():
                if menu := menus.get(action):
                    yield from walk(menu.actions(), (*path, action))
                else:
                    yield *path, action

    menus = {menu.menuAction(): menu for menu in driver.window.findChildren(QMenu)}
    return list(walk(driver.window.menuBar().actions(), ()))


def title_of(path: tuple[QAction, ...]) -> str:
    return " → ".join(action.text().replace("&", "") for action in path)


def choose_item(driver: Driver, path: tuple[QAction, ...]) -> None:
    bar, texts = driver.window.menuBar(), [action.text() for action in path[1:]]
    driver.click(driver.within(bar, bar.actionGeometry(path[0]).center()))
    for text in texts:  # by text, as some menus make their items afresh when they open
        if isinstance(menu := QApplication.activePopupWidget(), QMenu):
            for action in menu.actions():
                if action.text() == text and action.isVisible():
                    _click_in(menu, menu.actionGeometry(action))
                    break


def choose_titled(driver: Driver, start: str, part: str = "") -> str | None:
    """The last item whose title begins so, and has that part. None if none can be chosen now."""
    for path in reversed(menu_paths(driver)):
        if (title := title_of(path)).startswith(start) and part in title:
            choose_item(driver, path)
            return title
    return None


def answer_what_is_open(rng: random.Random, but: QWidget | None = None) -> bool:
    """One click or key for the menu or dialog in front. False if there is none to answer."""
    dialogs = (each for each in QApplication.topLevelWidgets() if isinstance(each, QDialog))
    front = QApplication.activePopupWidget() or QApplication.activeModalWidget()
    front = front or next(filter(QDialog.isVisible, dialogs), None)
    if front is None or front is but or isinstance(front, ProgressSheet):
        return False
    if isinstance(front, QMenu) and front.actions():
        action = rng.choice(front.actions())
        if action.text().startswith("Take") and rng.random() < 0.8:
            _click_in(front, front.actionGeometry(action))
            return True
    if buttons := front.findChildren(QRadioButton):
        QTest.mouseClick(rng.choice(buttons), LEFT)
    if type(front) is QDialog:  # a question
        for spin in front.findChildren(QSpinBox):
            # So few drafts get a sample only at the highest tolerance.
            spin.setValue(min(rng.randint(spin.minimum(), 3 * spin.maximum()), spin.maximum()))
        for box in front.findChildren(QComboBox):
            box.setCurrentIndex(rng.randrange(max(box.count(), 1)))
    agrees = isinstance(front, QDialog) and rng.random() < 0.7
    QTest.keyClick(front, Qt.Key.Key_Return if agrees else Qt.Key.Key_Escape)
    return True


def _click_in(menu: QMenu, area: QRect) -> None:
    QTest.mouseMove(menu.windowHandle(), area.center())
    QTest.mouseClick(menu.windowHandle(), LEFT, PLAIN, area.center())
