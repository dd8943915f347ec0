"""The panels, docked around the canvas."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMainWindow, QStackedWidget, QVBoxLayout, QWidget

from embr_gui.commands.objects import ObjectCommands
from embr_gui.modes.registry import Modes
from embr_gui.panels.files import FilesPanel
from embr_gui.panels.gallery import Gallery
from embr_gui.panels.objects import ObjectsPanel
from embr_gui.panels.redraw_delay import RedrawDelay
from embr_gui.panels.sliders import SteeringPanel
from embr_gui.state.app_state import AppState
from embr_gui.widgets.controls import Dock, Legend
from embr_gui.widgets.theme import Theme, Themes

if TYPE_CHECKING:
    from embr_gui.panels.chart import RiskChart

LEFT, RIGHT = Qt.DockWidgetArea.LeftDockWidgetArea, Qt.DockWidgetArea.RightDockWidgetArea
# Each dock's side and its share of the height.
LAYOUT = {
    "Objects": (LEFT, 200),
    "Photos": (LEFT, 440),
    "Candidates": (RIGHT, 400),
    "Chart": (RIGHT, 116),
    "Steering": (RIGHT, 150),
}
WIDTHS = {LEFT: 236, RIGHT: 384}


class Docks:
    def __init__(
        self,
        window: QMainWindow,
        themes: Themes,
        app: AppState,
        objects: ObjectCommands,
        modes: Modes,
    ) -> None:
        self._window, self._themes, self._app = window, themes, app
        self.objects = ObjectsPanel(themes, app.editor, app.workspace, objects)
        self.segments = modes.scenes.object_panel
        self.files = FilesPanel(
            themes, app.workspace, app.listing, app.navigator, app.autosave, app.workers.thumbnails
        )
        self.learning = modes.scenes.photos_footer
        self.class_key = modes.scenes.gallery_header
        self.gallery = Gallery(themes, app.search, lambda: modes.current)
        self.chart: RiskChart | None = None
        self._chart_place = QStackedWidget()
        self._chart_place.setMinimumHeight(80)
        self.steering = SteeringPanel(app.editor, modes.current.controls)
        self._modes = modes
        self._tints = tints = Legend(themes, lambda: modes.current.cards.legend)
        tints.setToolTip("Each card is coloured where it differs from EMBR’s pick")
        docks = (
            Dock("Objects", _column(self.objects, self.segments)),
            Dock("Photos", _column(self.files, self.learning), self.files.progress),
            Dock("Candidates", _column(self.class_key, self.gallery), tints, self.gallery.order),
            Dock("Chart", self._chart_place, Legend(themes, lambda: _chart_legend(themes.current))),
            Dock("Steering", self.steering, self.steering.generator),
        )
        self.docks = {dock.objectName(): dock for dock in docks}
        RedrawDelay(
            app.search,
            [self.class_key, self.gallery, self._chart_place],
            self._is_quick,
        )
        self.segments.wanted.connect(self._show_objects)
        self.arrange()
        modes.changed.connect(self._follow_mode)
        self._follow_mode()

    def _is_quick(self) -> bool:
        """Whether the first candidate should take only a moment."""
        modes, editor = self._modes, self._app.editor
        if modes.current is modes.scenes:
            return modes.scenes.live.problem is not None
        return modes.current is modes.masks and editor.wanted_cues is None

    def _follow_mode(self) -> None:
        mode = self._modes.current
        is_pasting = mode is self._modes.scenes
        self.objects.setVisible(not is_pasting)
        self.segments.setVisible(is_pasting)
        self.class_key.setVisible(is_pasting)
        self.learning.setVisible(is_pasting)
        self.steering.adopt(mode.controls)
        self.gallery.size_cards()
        self.gallery.refresh()
        self.objects.list.placeholder = mode.wording.no_objects
        self._tints.updateGeometry()
        self._tints.update()

    def add_chart(self) -> None:
        """pyqtgraph takes as long to import as the window does to appear, so it comes after."""
        from embr_gui.panels.chart import RiskChart

        if self.chart is None:
            self.chart = RiskChart(self._themes, self._app.search)
            self._chart_place.addWidget(self.chart)

    def shut_down(self) -> None:
        if self.chart is not None:
            self.chart.shut_down()
            self.chart = None

    def arrange(self) -> None:
        docks = [self.docks[name] for name in LAYOUT]
        sides, heights = zip(*LAYOUT.values(), strict=True)
        for dock, side in zip(docks, sides, strict=True):
            self._window.addDockWidget(side, dock)
            dock.show()
        self._window.resizeDocks(docks, [WIDTHS[side] for side in sides], Qt.Orientation.Horizontal)
        self._window.resizeDocks(docks, heights, Qt.Orientation.Vertical)

    def begin_renaming(self) -> None:
        self._show_objects()
        self.objects.classes.begin_typing()

    def _show_objects(self) -> None:
        self.docks["Objects"].show()
        self.docks["Objects"].raise_()  # from behind another tab


def _column(*widgets: QWidget) -> QWidget:
    body = QWidget()
    column = QVBoxLayout(body)
    column.setContentsMargins(0, 0, 0, 0)
    column.setSpacing(0)
    for widget in widgets:
        column.addWidget(widget)
    return body


def _chart_legend(theme: Theme) -> list[tuple[str, str]]:
    return [(theme.bar, "risk ↑"), (theme.good, "weight ↓"), (theme.accent, "pick")]
