"""Make the pictures in docs/images from the real window.

Run ``python -m benchmarks.window.screenshots``.

The photos are the samples, and scikit-image's, which are in the public domain or CC0.
"""

import os
from pathlib import Path

from PIL import Image, ImageQt
from skimage import data

from benchmarks.window.driver import Driver
from benchmarks.window.timing import on_photo, running_window
from embr_engine.tasks.samples import mask_sample

IMAGES = Path(__file__).parents[2] / "docs" / "images"
SCALE = "1.5"

# For each photo, a click on each of its objects, as shares of the width and height.
WORK = {
    "chelsea": {"cat": (0.5, 0.45)},
    "rocket": {"rocket": (0.503, 0.6)},
    "coffee": {"spoon": (0.6, 0.72), "cup": (0.6, 0.17)},
}
PINS = {"right_wrist": (146, 241), "left_shoulder": (190, 160)}  # on the pose sample
SEGMENTS = {"shuttle": ((355, 48), (460, 280)), "helmet": ((280, 345), (506, 510))}  # boxes


def shoot(driver: Driver, name: str) -> None:
    driver.move(driver.within(driver.window.menuBar()))
    for _ in range(2):  # the advice follows the candidates
        driver.settle()
        driver.pause(0.3)
    IMAGES.mkdir(exist_ok=True)
    picture = ImageQt.fromqpixmap(driver.window.grab()).convert("RGB")
    picture.save(IMAGES / name, optimize=True, quality=88, subsampling=0)


def label_folder(driver: Driver, folder: Path) -> None:
    folder.mkdir()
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


def mend_pose(driver: Driver) -> None:
    driver.open(None, "pose")
    driver.settle_fully()
    for joint, point in PINS.items():
        driver.click(driver.handle(joint), driver.at(point))
        driver.settle()


def inspect_sample(driver: Driver) -> None:
    """With the tour's strokes and classic cues, under which the settings change the pick."""
    driver.mode("mask").sample = mask_sample()
    driver.open(None)
    driver.press("F9", "0")
    driver.set_number("alpha", "0.5")
    shoot(driver, "inspector.jpg")
    driver.set_number("alpha", "1")
    driver.press("F9", "0")


def paste_scene(driver: Driver) -> None:
    driver.open(None, "scene")
    driver.settle_fully()
    for label, corners in SEGMENTS.items():
        driver.draw(*corners)
        driver.settle_fully()
        driver.fill_in(driver.window.mode.object_panel.classes, label)
        driver.settle_fully()


def main() -> None:
    os.environ |= {"QT_SCALE_FACTOR": SCALE, "QT_QPA_PLATFORM": "offscreen"}
    with running_window() as (driver, scratch):
        driver.window.themes.choose("dark")
        inspect_sample(driver)
        driver.window.cues.preset("deep")
        driver.window.themes.choose("light")
        label_folder(driver, scratch / "photos")
        shoot(driver, "folder.jpg")
        driver.press("Ctrl+R", "Q")
        shoot(driver, "review.jpg")
        driver.window.themes.choose("dark")
        mend_pose(driver)
        shoot(driver, "poses.jpg")
        driver.window.themes.choose("light")
        paste_scene(driver)
        shoot(driver, "scenes.jpg")


if __name__ == "__main__":
    main()
