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

from benchmarks.window.driver import LEFT, PLAIN, RIGHT, Driver
from benchmarks.window.screenshots import IMAGES, PINS
from benchmarks.window.timing import running_window
from embr_engine.project.marks import Stroke
from embr_engine.tasks.samples import mask_sample
from embr_gui.widgets.text import sized_font

FRAME_MS = 70
CAPTION_HEIGHT = 46
HEAD = (228, 40), (226, 100), (224, 165)  # a stroke on the sample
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


def draw_strokes(film: Film) -> None:
    driver = film.driver
    driver.open(None)
    driver.press("Del")
    film.caption = "Mark the object with the left button, and the background with the right"
    film.hold(700)
    for stroke in mask_sample().marks:
        assert isinstance(stroke, Stroke)
        film.drag(*map(driver.at, stroke.points), button=LEFT if stroke.ink == "object" else RIGHT)
        film.hold(500)
    film.caption = "Where the mask is wrong, draw there"
    film.hold(900)
    film.drag(*map(driver.at, HEAD))
    film.caption = "EMBR makes fifty diverse masks, and picks the least risky"
    film.hold(1800)


def move_slider(film: Film) -> None:
    driver = film.driver
    film.caption = "The candidates follow the sliders"
    slider = driver.panels.steering.sliders["diversity"]
    share = slider.value() / slider.maximum()
    places = (driver.on_slider("diversity", each) for each in (share, 0.15, 0.75))
    film.drag(*places, milliseconds=280)
    film.hold(800)


def browse_gallery(film: Film) -> None:
    film.caption = "Point at a card to see what else it could be; a click chooses it"
    for row in (2, 4, 5):
        film.glide(film.driver.card(row), 2)
        film.hold(900)


def mend_pose(film: Film) -> None:
    driver = film.driver
    film.caption = "Poses work the same way: drag a joint, and the body follows"
    driver.press("Ctrl+2")
    film.hold(1300)
    for joint, point in PINS.items():
        film.drag(driver.handle(joint), driver.at(point), steps=5, milliseconds=120)
        film.hold(900)
    film.hold(1200)


def main() -> None:
    os.environ |= {"QT_SCALE_FACTOR": "1", "QT_QPA_PLATFORM": "offscreen"}
    with running_window() as (driver, _):
        driver.window.themes.choose("dark")
        film = Film(driver)
        for scene in (draw_strokes, move_slider, browse_gallery, mend_pose):
            scene(film)
        film.save("tour.webp")


if __name__ == "__main__":
    main()
