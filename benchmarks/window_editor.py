"""The real window as an editor to be killed.

``python -m benchmarks.crash --editor "python -m benchmarks.window_editor"``
"""

import random
import sys
from pathlib import Path

from benchmarks.timing import on_photo, running_window

PAUSE_SECONDS = 0.05  # quicker than any hand

if __name__ == "__main__":
    with running_window() as (driver, _):
        driver.open(Path(sys.argv[1]))
        while True:
            driver.press(random.choice("AD"))
            driver.wait_until(lambda: driver.canvas.pyramid)
            points = on_photo(driver, [(random.random(), random.random()) for _ in range(3)])
            with driver.holding([driver.at(point) for point in points]):
                print(driver.studio.navigator.key, flush=True)
            driver.pause(PAUSE_SECONDS)
