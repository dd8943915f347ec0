"""Record the README's animation from the real window: ``python -m benchmarks.window.animation``.

Each frame is taken once the window has answered, so the film does not show how fast it is. Only
the pointer and the caption are drawn in.
"""

import os
from pathlib import Path

import numpy as np
from PIL import Image, ImageQt
from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtGui import QColor, QPainter, QPixmap, QPolygon
from PySide6.QtTest import QTest

from benchmarks.window.annotator import Annotator
from benchmarks.window.drawn import write_slide
from benchmarks.window.driver import LEFT, PLAIN, Driver
from benchmarks.window.screenshots import IMAGES, PINS
from benchmarks.window.timing import running_window
from embr_engine.tasks.samples import SAMPLE_CLICK
from embr_gui.modes.masks.overlay import problem_of
from embr_gui.widgets.text import sized_font

FRAME_MS = 70
CAPTION_HEIGHT = 46
SIGHTS = (400, 440), (410, 170)  # on the sample: the helmet and the shuttle
SLEEVE, HAIR = (80, 380), (225, 40)
READINGS = {  # whether the card holds the sleeve, and the hair
    "The patch…": [False, False],
    "…the suit…": [True, False],
    "…or the astronaut": [True, True],
}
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
            quality=80,
            kmax=0,  # no key frames: each holds only what changed
        )


def point_and_click(film: Film, folder: Path) -> None:
    driver = film.driver
    driver.open(None)
    driver.press("Del")
    driver.settle_fully()
    film.caption = "Point at an object to preview it"
    for place in (*SIGHTS, SAMPLE_CLICK):
        film.glide(driver.at(place), 3)
        film.hold(800)
    film.drag(driver.at(SAMPLE_CLICK))
    driver.settle_fully()
    film.caption = "One click can mean several things. Each card is one, with its chance and risk"
    film.hold(2600)


def choose_a_card(film: Film, folder: Path) -> None:
    driver, gallery = film.driver, film.driver.gallery
    problem = problem_of(gallery)
    masks = [problem.coarse_mask(gallery.labelling(card)) > 0 for card in gallery.cards]
    scale = masks[0].shape[0] / driver.canvas.view.photo_height
    held = [[mask[int(y * scale), int(x * scale)] for x, y in (SLEEVE, HAIR)] for mask in masks]
    for caption, wanted in READINGS.items():
        if wanted not in held:
            raise SystemExit(f"No card shows “{caption}”: choose another click for the sample.")
        film.glide(card := driver.card(held.index(wanted)), 3)
        film.caption = caption
        film.hold(1300)
    film.drag(card)
    film.caption = "Take the one that you meant, with a click or its key"
    film.hold(1800)


def find_the_rest(film: Film, folder: Path) -> None:
    driver = film.driver
    centres = write_slide(folder / "slide.png", 1)
    driver.open(folder)
    user = Annotator(driver)
    user.wait()
    user.click(centres[0])
    user.name("nucleus")
    film.caption = "Label two of a kind, and Shift+F finds the rest"
    film.drag(driver.at(centres[1]))
    user.wait()
    film.hold(1500)
    user.press("Shift+F")
    film.hold(2400)
    user.press("Return")


def mend_pose(film: Film, folder: Path) -> None:
    driver = film.driver
    film.caption = "Poses work the same way: drag a joint, and the body follows"
    driver.open(None)
    driver.press("Ctrl+2")
    driver.settle_fully()
    film.hold(1300)
    for joint, point in PINS.items():
        film.drag(driver.handle(joint), driver.at(point), steps=5, milliseconds=120)
        film.hold(900)
    film.hold(1200)


def main() -> None:
    os.environ |= {"QT_SCALE_FACTOR": "1", "QT_QPA_PLATFORM": "offscreen"}
    with running_window() as (driver, scratch):
        driver.window.themes.choose("dark")
        driver.window.cues.preset("deep")
        film = Film(driver)
        (folder := scratch / "slides").mkdir()
        for scene in (point_and_click, choose_a_card, find_the_rest, mend_pose):
            scene(film, folder)
        film.save("tour.webp")


if __name__ == "__main__":
    main()
