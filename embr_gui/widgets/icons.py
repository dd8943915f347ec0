"""Line icons, tinted by the theme."""

from functools import cache
from importlib.resources import files

from PySide6.QtCore import QObject, QRect, Qt
from PySide6.QtGui import QAction, QIcon, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QAbstractButton

from embr_gui.widgets.theme import Theme

ICON_SIZE = 20


def name_icon(owner: QAction | QAbstractButton, name: str) -> None:
    """Say which icon this has. ``tint_icons`` draws it."""
    owner.setProperty("icon_name", name)


def tint_icons(root: QObject, theme: Theme, pixel_ratio: float) -> None:
    owners: list[QAction | QAbstractButton] = [*root.findChildren(QAction)]
    for owner in owners + root.findChildren(QAbstractButton):
        if name := owner.property("icon_name"):
            side = round(ICON_SIZE * pixel_ratio)
            icon = QIcon(icon_pixmap(name, theme.text, side))
            icon.addPixmap(icon_pixmap(name, theme.accent, side), state=QIcon.State.On)
            icon.addPixmap(icon_pixmap(name, theme.line, side), QIcon.Mode.Disabled)
            owner.setIcon(icon)


@cache
def icon_pixmap(name: str, colour: str, side: int) -> QPixmap:
    source = (files("embr_resources") / "icons" / f"{name}.svg").read_text("utf-8")
    pixmap = QPixmap(side, side)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        QSvgRenderer(source.replace("currentColor", colour).encode()).render(painter)
    return pixmap


def draw_icon(painter: QPainter, area: QRect, name: str, colour: str) -> None:
    side = round(area.width() * painter.device().devicePixelRatioF())
    painter.drawPixmap(area, icon_pixmap(name, colour, side))
