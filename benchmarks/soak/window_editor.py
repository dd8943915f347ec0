"""The real window as an editor to be killed.

``python -m benchmarks.soak.crash --editor "python -m benchmarks.soak.window_editor"``
"""

import os
import random
import sys
from pathlib import Path

from benchmarks.window.driver import Driver
from benchmarks.window.timing import on_photo
from embr_gui.app import start_application

PAUSE_SECONDS = 0.05  # quicker than any hand


def edit_for_ever(folder: Path) -> None:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    start_application()
    driver = Driver(folder / "settings.ini")
    driver.window.cues.preset("classic")
    driver.open(folder)
    while True:
        driver.press(random.choice("AD"))
        driver.wait_until(lambda: driver.canvas.pyramid)
        points = on_photo(driver, [(random.random(), random.random()) for _ in range(3)])
        with driver.holding([driver.at(point) for point in points]):
            print(driver.app.navigator.key, flush=True)
        driver.pause(PAUSE_SECONDS)


if __name__ == "__main__":
    edit_for_ever(Path(sys.argv[1]))
