"""Record the README's animation from the real window: ``python -m benchmarks.window.animation``.

Each frame is taken once the window has answered, so the film does not show how fast it is. Only
the pointer and the caption are drawn in.
"""

import os

import numpy as np
from PIL import Image, ImageQt
from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtGui import QColor, QPainter, QPixmap, QPolygon
from PySide6.QtTest import QTest

from benchmarks.window.driver import LEFT, PLAIN, Driver
from benchmarks.window.screenshots import IMAGES, PINS
from benchmarks.window.timing import running_window
from embr_gui.widgets.text import sized_font

FRAME_MS = 70
CAPTION_HEIGHT = 46
SIGHTS = (400, 440), (410, 170), (170, 385)  # on the sample: the helmet, the shuttle, the patch
ARROW = ((0, 0), (0, 21), (5, 16), (9, 25), (13, 23), (9, 15), (16, 15))


class Film:
    def __init__(self, driver: Driver) -> None:
        self.driver, self.caption = driver, ""
        self._pointer = driver.within(driver.canvas)
        self._frames: list[Image.Image] = []
        self._durations: list[int] = []

    def take(self, milliseconds: int = FRAME_MS) -> None:
        self.driver.settle()
        shot, theme = self.driver.window.grab(), self.driver.window.themes.current
        frame = QPixmap(shot.width(), shot.height() + CAPTION_HEIGHT)
        frame.fill(theme.accent_wash)
        with QPainter(frame) as painter:
            painter.drawPixmap(0, 0, shot)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(theme.text)
            painter.setFont(sized_font(painter.font(), 22, bold=True))
            strip = QRect(0, shot.height(), shot.width(), CAPTION_HEIGHT)
            painter.drawText(strip, Qt.AlignmentFlag.AlignCenter, self.caption)
            painter.setPen("black")
            painter.setBrush(QColor("white"))
            painter.drawPolygon(QPolygon([self._pointer + QPoint(*corner) for corner in ARROW]))
        self._frames.append(ImageQt.fromqpixmap(frame).convert("RGB"))
        self._durations.append(milliseconds)

    def hold(self, milliseconds: int) -> None:
        self.driver.settle()
        self.driver.pause(0.3)  # the advice follows the candidates
        self.take(milliseconds)

    def glide(self, place: QPoint, steps: int = 4, milliseconds: int = FRAME_MS) -> None:
        start = self._pointer
        for share in np.linspace(0, 1, steps + 1)[1:].tolist():
            self._pointer = start + (place - start) * share
            self.driver.move(self._pointer)
            self.take(milliseconds)

    def drag(
        self,
        *places: QPoint,
        button: Qt.MouseButton = LEFT,
        steps: int = 3,
        milliseconds: int = FRAME_MS,
    ) -> None:
        handle = self.driver.window.windowHandle()
        self.glide(places[0], 3)
        QTest.mousePress(handle, button, PLAIN, places[0])
        for place in places[1:]:
            self.glide(place, steps, milliseconds)
        QTest.mouseRelease(handle, button, PLAIN, places[-1])

    def save(self, name: str) -> None:
        first, *rest = self._frames
        first.save(
            IMAGES / name,
            save_all=True,
            append_images=rest,
            duration=self._durations,
            loop=0,
            quality=85,
            kmax=0,  # no key frames: each holds only what changed
        )


def point_and_click(film: Film) -> None:
    driver = film.driver
    driver.open(None)
    driver.press("Del")
    driver.settle_fully()
    film.caption = "Point at an object to preview it"
    for place in SIGHTS:
        film.glide(driver.at(place), 3)
        film.hold(800)
    film.drag(driver.at(SIGHTS[-1]))
    driver.settle_fully()
    film.caption = "One click can mean several things. Each card is one of them, with its chance"
    film.hold(2600)


def step_through_cards(film: Film) -> None:
    driver = film.driver
    film.caption = "Shift and the wheel, or the keys 1 to 6, choose the one that you meant"
    for _ in range(min(len(driver.gallery.cards) - 1, 2)):
        driver.wheel(driver.within(driver.canvas), -1, Qt.KeyboardModifier.ShiftModifier)
        film.hold(1800)


def mend_pose(film: Film) -> None:
    driver = film.driver
    film.caption = "Poses work the same way: drag a joint, and the body follows"
    driver.press("Ctrl+2")
    driver.settle_fully()
    film.hold(1300)
    for joint, point in PINS.items():
        film.drag(driver.handle(joint), driver.at(point), steps=5, milliseconds=120)
        film.hold(900)
    film.hold(1200)


def main() -> None:
    os.environ |= {"QT_SCALE_FACTOR": "1", "QT_QPA_PLATFORM": "offscreen"}
    with running_window() as (driver, _):
        driver.window.themes.choose("dark")
        driver.window.cues.preset("deep")
        film = Film(driver)
        for scene in (point_and_click, step_through_cards, mend_pose):
            scene(film)
        film.save("tour.webp")


if __name__ == "__main__":
    main()
