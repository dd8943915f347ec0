"""Make the pictures in docs/images from the real window.

Run ``python -m benchmarks.window.screenshots``.

The photos are the samples, and scikit-image's, which are in the public domain or CC0.
"""

import os
from pathlib import Path

from PIL import Image, ImageQt
from skimage import data

from benchmarks.window.driver import RIGHT, Driver
from benchmarks.window.timing import on_photo, running_window

IMAGES = Path(__file__).parents[2] / "docs" / "images"
SCALE = "1.5"

Line = tuple[tuple[float, float], ...]  # as shares of the photo's width and height

# For each photo and each of its objects: strokes on the object, and on the background.
WORK: dict[str, dict[str, tuple[list[Line], list[Line]]]] = {
    "astronaut": {
        "person": (
            [((0.44, 0.08), (0.43, 0.3), (0.36, 0.6), (0.3, 0.9)), ((0.15, 0.6), (0.62, 0.62))],
            [((0.08, 0.6), (0.1, 0.1), (0.26, 0.1)), ((0.64, 0.1), (0.8, 0.55), (0.75, 0.9))],
        ),
    },
    "chelsea": {
        "cat": (
            [((0.1, 0.5), (0.4, 0.3), (0.7, 0.4), (0.6, 0.8))],
            [((0.96, 0.3), (0.95, 0.8))],
        ),
    },
    "rocket": {
        "rocket": (
            [((0.503, 0.34), (0.503, 0.6), (0.503, 0.88))],
            [((0.42, 0.9), (0.43, 0.25), (0.58, 0.25), (0.6, 0.9))],
        ),
    },
    "coffee": {
        "saucer": (
            [((0.22, 0.42), (0.18, 0.62), (0.3, 0.85), (0.5, 0.91), (0.72, 0.72), (0.74, 0.38))],
            [((0.1, 0.92), (0.06, 0.3), (0.2, 0.08)), ((0.76, 0.08), (0.9, 0.4), (0.82, 0.92))],
        ),
        "cup": (
            [
                ((0.32, 0.2), (0.4, 0.1), (0.56, 0.1), (0.64, 0.24), (0.48, 0.36), (0.34, 0.36)),
                ((0.36, 0.5), (0.46, 0.62), (0.56, 0.54)),
            ],
            [((0.2, 0.2), (0.26, 0.05)), ((0.74, 0.06), (0.8, 0.22))],
        ),
    },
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
        driver.settle()
        for label, (inside, outside) in objects.items():
            driver.press("N")
            driver.fill_in(driver.panels.objects.classes, label)
            for line in inside:
                driver.draw(*on_photo(driver, line))
            for line in outside:
                driver.draw(*on_photo(driver, line), button=RIGHT)
        if name == "astronaut":
            driver.press("Return")


def mend_pose(driver: Driver) -> None:
    driver.open(None, "pose")
    for joint, point in PINS.items():
        driver.click(driver.handle(joint), driver.at(point))
        driver.settle()


def inspect_sample(driver: Driver) -> None:
    driver.press("F9")
    driver.set_number("alpha", "0.5")
    shoot(driver, "inspector.jpg")
    driver.set_number("alpha", "1")
    driver.press("F9")


def paste_scene(driver: Driver) -> None:
    driver.window.cues.preset("deep")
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
        driver.open(None)
        inspect_sample(driver)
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
