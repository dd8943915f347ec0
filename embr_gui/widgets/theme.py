"""The light and dark themes. Meaning is carried by Okabe and Ito's colour-blind-safe hues."""

from dataclasses import asdict, dataclass
from functools import cache
from importlib.resources import files
from string import Template

from PySide6.QtCore import QObject, QRect, Qt, Signal
from PySide6.QtGui import QAction, QColor, QIcon, QPainter, QPalette, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QAbstractButton, QApplication

# These lie on photos, so they are the same in both themes.
INSIDE = "#2f9bf0"
OUTSIDE = "#f0a11a"
DOUBT = "#f0e442"
THEME_CHOICES = {"system": "Follow the system", "light": "Light", "dark": "Dark"}

ICON_SIZE = 20


@dataclass(frozen=True, kw_only=True)
class Theme:
    window: str
    raised: str
    backdrop: str
    line: str
    hover: str
    text: str
    muted: str
    accent: str
    accent_wash: str
    on_accent: str
    choice: str
    bar: str
    good: str
    warning: str


LIGHT = Theme(
    window="#f6f7f9",
    raised="#ffffff",
    backdrop="#dfe2e8",
    line="#d5d9e0",
    hover="#e7eaef",
    text="#1b2028",
    muted="#5f6977",
    accent="#0069b0",
    accent_wash="#dbebf8",
    on_accent="#ffffff",
    choice="#a63d7f",
    bar="#98a2b1",
    good="#007d5b",
    warning="#b84a00",
)
DARK = Theme(
    window="#1d2026",
    raised="#282c34",
    backdrop="#121418",
    line="#373c46",
    hover="#323740",
    text="#e6e9ee",
    muted="#9aa3b0",
    accent="#56b4e9",
    accent_wash="#223a4c",
    on_accent="#0b1822",
    choice="#e293c1",
    bar="#76808f",
    good="#3cc79f",
    warning="#f5a04a",
)


class Themes(QObject):
    """Applies the chosen theme to the whole application."""

    changed = Signal()

    def __init__(self, parent: QObject, choice: str) -> None:
        super().__init__(parent)
        self.choice = choice if choice in THEME_CHOICES else "system"
        self.current = LIGHT
        QApplication.styleHints().colorSchemeChanged.connect(self._apply)
        self._apply()

    def choose(self, choice: str) -> None:
        self.choice = choice
        self._apply()

    def _apply(self) -> None:
        system_is_dark = QApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        is_dark = system_is_dark if self.choice == "system" else self.choice == "dark"
        self.current = DARK if is_dark else LIGHT
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        icons = files("embr_resources") / "icons"
        sheet = Template((icons / "style.qss").read_text("utf-8")).substitute(
            asdict(self.current), icons=str(icons).replace("\\", "/")
        )
        if sheet != application.styleSheet():
            application.setStyle("Fusion")
            application.setPalette(_palette(self.current))
            application.setStyleSheet(sheet)
        self.changed.emit()


def translucent(colour: str, opacity: float) -> QColor:
    result = QColor(colour)
    result.setAlphaF(opacity)
    return result


def _palette(theme: Theme) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(theme.raised), QColor(theme.window))
    for colour, roles in (
        (theme.text, (role.WindowText, role.Text, role.ButtonText, role.ToolTipText)),
        (theme.raised, (role.Base, role.ToolTipBase)),
        (theme.hover, (role.AlternateBase,)),
        (theme.muted, (role.PlaceholderText,)),
        (theme.accent, (role.Highlight, role.Link, role.Accent)),
        (theme.on_accent, (role.HighlightedText,)),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(theme.bar))
    return palette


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
