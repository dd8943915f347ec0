"""The panels, docked around the canvas."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMainWindow

from embr_gui.commands.objects import ObjectCommands
from embr_gui.look.theme import Themes
from embr_gui.modes.base import Controls, Mode
from embr_gui.panels.chart import RiskChart
from embr_gui.panels.files import FilesPanel
from embr_gui.panels.gallery import Gallery
from embr_gui.panels.objects import ObjectsPanel
from embr_gui.panels.parts import Dock, Legend
from embr_gui.panels.sliders import SteeringPanel
from embr_gui.state.studio import Studio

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


class Panels:
    def __init__(
        self,
        window: QMainWindow,
        themes: Themes,
        studio: Studio,
        objects: ObjectCommands,
        controls: Controls,
        mode: Mode,
    ) -> None:
        self._window = window
        self.objects = ObjectsPanel(themes, studio, objects)
        self.files = FilesPanel(themes, studio)
        self.gallery = Gallery(themes, studio.explorer, mode.cards, mode.invitation)
        self.chart = RiskChart(themes, studio.explorer)
        self.steering = SteeringPanel(studio.editor, controls)
        tints = Legend(themes, lambda: mode.cards.legend)
        tints.setToolTip("Each card is tinted where it differs from EMBR’s pick")
        docks = (
            Dock("Objects", self.objects),
            Dock("Photos", self.files, self.files.progress),
            Dock("Candidates", self.gallery, tints, self.gallery.order),
            Dock("Chart", self.chart, Legend(themes, self.chart.legend)),
            Dock("Steering", self.steering, self.steering.generator),
        )
        self.docks = {dock.objectName(): dock for dock in docks}
        self.arrange()

    def arrange(self) -> None:
        docks = [self.docks[name] for name in LAYOUT]
        sides, heights = zip(*LAYOUT.values(), strict=True)
        for dock, side in zip(docks, sides, strict=True):
            self._window.addDockWidget(side, dock)
            dock.show()
        self._window.resizeDocks(docks, [WIDTHS[side] for side in sides], Qt.Orientation.Horizontal)
        self._window.resizeDocks(docks, heights, Qt.Orientation.Vertical)

    def begin_renaming(self) -> None:
        self.docks["Objects"].show()
        self.objects.begin_renaming()
