"""Make the pictures in docs/images from the real window.

The photos are the samples, drawn ones, and scikit-image's, which are in the public domain or CC0.
"""

import argparse
import os
from pathlib import Path

from PIL import Image, ImageQt
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget
from skimage import data

from benchmarks.window.annotator import Annotator
from benchmarks.window.drawn import write_mouse, write_pan, write_slide
from benchmarks.window.driver import Driver
from benchmarks.window.jobs import draw_skeleton
from benchmarks.window.timing import on_photo, running_window
from embr_engine.tasks.samples import mask_sample

IMAGES = Path(__file__).parents[2] / "docs" / "images"
SCALE = "1.25"

# For each photo, a click on each of its objects, as shares of the width and height.
WORK = {
    "chelsea": {"cat": (0.5, 0.45)},
    "rocket": {"rocket": (0.503, 0.6)},
    "coffee": {"spoon": (0.6, 0.72), "cup": (0.6, 0.17)},
}
WHOLE_CUP = "4"  # the key of its card
PINS = {"right_wrist": (146, 241), "left_shoulder": (190, 160)}  # on the pose sample
SEGMENTS = {"shuttle": ((355, 2), (466, 284)), "helmet": ((280, 345), (506, 510))}  # boxes
FOLLOWED = {
    "spoon": [(360, 288)],
    "cup": [(360, 68), (290, 140), (290, 260)],
}  # marks on the clip's first frame


def shoot(driver: Driver, name: str, part: QWidget | None = None) -> None:
    driver.move(driver.within(driver.window.menuBar()))
    for _ in range(2):  # the advice follows the candidates
        driver.settle()
        driver.pause(0.3)
    IMAGES.mkdir(exist_ok=True)
    picture = ImageQt.fromqpixmap((part or driver.window).grab()).convert("RGB")
    picture.save(IMAGES / name, optimize=True, quality=80, subsampling=0)


def label_folder(driver: Driver, folder: Path) -> None:
    for name in WORK:
        Image.fromarray(getattr(data, name)()).save(folder / f"{name}.png")
    driver.open(folder)
    for name, objects in WORK.items():
        driver.app.navigator.go_to(f"{name}.png")
        driver.settle_fully()
        for label, place in objects.items():
            driver.press("N")
            driver.fill_in(driver.panels.objects.classes, label)
            driver.draw(*on_photo(driver, [place]))
            driver.settle_fully()
        if name == "chelsea":
            driver.press("Return")
    driver.press(WHOLE_CUP)
    shoot(driver, "folder.jpg")
    driver.press("Ctrl+R", "Q")
    shoot(driver, "review.jpg")
    driver.press("B")


def box_and_mask(driver: Driver, folder: Path) -> None:
    for name in ("astronaut", *WORK):
        Image.fromarray(getattr(data, name)()).save(folder / f"{name}.png")
    driver.open(folder)
    user = Annotator(driver)
    user.press("Shift+R")
    for label, corners in SEGMENTS.items():
        user.click(*corners)
        user.name(label)
    user.press("B")
    user.click((150, 330))
    user.name("astronaut")
    user.click((150, 330), held=Qt.KeyboardModifier.ControlModifier)
    shoot(driver, "everyday.jpg")


def find_nuclei(driver: Driver, folder: Path) -> None:
    centres = [write_slide(folder / f"slide {number}.png", number) for number in range(1, 4)]
    driver.open(folder)
    user = Annotator(driver)
    user.wait()
    user.click(centres[0][0])
    user.name("nucleus")
    user.click(centres[0][1])
    user.press("Shift+F")
    shoot(driver, "nuclei.jpg")
    user.press("Esc")


def follow_objects(driver: Driver, folder: Path) -> None:
    driver.open(write_pan(folder / "coffee.mp4", 8))
    user = Annotator(driver)
    user.wait()
    for label, points in FOLLOWED.items():
        user.click(*points)
        user.name(label)
    user.press("T", ".", ".", "Shift+A", "M")
    shoot(driver, "video.jpg")


def draw_mouse(driver: Driver, folder: Path) -> None:
    joints = [write_mouse(folder / f"frame {number}.png", number) for number in range(1, 4)]
    driver.open(folder, "pose")
    sheet = draw_skeleton(Annotator(driver), "mouse", joints[0])
    shoot(driver, "skeleton.jpg", sheet.widget)
    sheet.press("Ctrl+Return")
    driver.settle()
    driver.activate()


def mend_pose(driver: Driver, folder: Path) -> None:
    driver.open(None, "pose")
    driver.settle_fully()
    for joint, point in PINS.items():
        driver.click(driver.handle(joint), driver.at(point))
        driver.settle()
    shoot(driver, "poses.jpg")


def inspect_sample(driver: Driver, folder: Path) -> None:
    """With the tour's strokes and classic cues, under which the settings change the pick."""
    driver.mode("mask").sample = mask_sample()
    driver.open(None)
    driver.press("F9", "0")
    driver.draw((232, 251))  # the hint over an untouched sample speaks of a single click
    driver.press("Ctrl+Z")
    driver.set_number("alpha", "0.5")
    shoot(driver, "inspector.jpg")
    driver.set_number("alpha", "1")
    driver.press("F9", "0")


def paste_scene(driver: Driver, folder: Path) -> None:
    driver.open(None, "scene")
    driver.settle_fully()
    for label, corners in SEGMENTS.items():
        driver.draw(*corners)
        driver.settle_fully()
        driver.fill_in(driver.window.mode.object_panel.classes, label)
        driver.settle_fully()
    shoot(driver, "scenes.jpg")


SCENES = {  # with the theme and the cues
    "inspector": (inspect_sample, "dark", "classic"),
    "folder": (label_folder, "light", "deep"),
    "everyday": (box_and_mask, "light", "deep"),
    "nuclei": (find_nuclei, "dark", "deep"),
    "video": (follow_objects, "dark", "deep"),
    "skeleton": (draw_mouse, "light", "deep"),
    "poses": (mend_pose, "dark", "deep"),
    "scenes": (paste_scene, "light", "deep"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SCENES, default=list(SCENES))
    names = parser.parse_args().only
    os.environ |= {"QT_SCALE_FACTOR": SCALE, "QT_QPA_PLATFORM": "offscreen"}
    with running_window() as (driver, scratch):
        for name in names:
            act, theme, cues = SCENES[name]
            driver.window.themes.choose(theme)
            driver.window.cues.preset(cues)
            driver.press("Ctrl+1")
            (scratch / name).mkdir()
            act(driver, scratch / name)


if __name__ == "__main__":
    main()
