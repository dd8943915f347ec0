"""Run by test_shell.py, since Qt fixes the screen's scale when it starts.

Clicks where the photo's one magenta pixel is seen, and prints what was marked, and how many of
the window's pixels nothing paints.
"""

import sys
from pathlib import Path

import numpy as np
from PySide6.QtCore import QPoint
from PySide6.QtGui import QColor, QImage

from benchmarks.window.driver import Driver
from embr_gui.app import start_application
from embr_gui.widgets.theme import INSIDE


def where_seen(user, colour):
    shot = user.canvas.grab().toImage()
    pixels = np.array(shot.constBits()).view(np.uint32).reshape(shot.height(), -1)
    y, x = np.median(np.nonzero(pixels == QColor(colour).rgb()), axis=1) / shot.devicePixelRatio()
    return user.within(user.canvas, QPoint(round(x), round(y)))


def unpainted(window):
    ratio = window.devicePixelRatioF()
    shot = QImage(window.size() * ratio, QImage.Format.Format_RGB32)
    shot.setDevicePixelRatio(ratio)
    shot.fill(QColor("lime"))
    window.render(shot)
    return int((np.array(shot.constBits()).view(np.uint32) == QColor("lime").rgb()).sum())


start_application()
photo = Path(sys.argv[1])
user = Driver(photo.with_suffix(".ini"))
user.window.commands.opener.open([photo])
user.wait_until(lambda: user.canvas.pyramid)
user.wheel(user.at((60, 50)), 4)
target = where_seen(user, "magenta")
user.press("X", *["["] * 9)
user.click(target)
mask = user.editor.item.mask
user.press("B")
user.click(target)
user.move(user.within(user.window.menuBar()))
is_drawn_there = (where_seen(user, INSIDE) - target).manhattanLength() <= 2
print(
    user.canvas.view.ratio, mask.left, mask.top, mask.area, is_drawn_there, unpainted(user.window)
)
user.close()
