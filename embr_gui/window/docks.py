"""The panels, docked around the canvas."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QDockWidget, QMainWindow, QStackedWidget, QWidget

from embr_gui.commands.all import Commands
from embr_gui.modes.switch import Modes
from embr_gui.panels.attributes import AttributesPanel
from embr_gui.panels.chart import RiskChart
from embr_gui.panels.class_bar import ClassBar, ClassKeys
from embr_gui.panels.class_box import ClassBox
from embr_gui.panels.class_dialog import ClassDialog
from embr_gui.panels.files import FilesPanel
from embr_gui.panels.gallery import Gallery
from embr_gui.panels.objects import ObjectsPanel
from embr_gui.panels.sliders import SteeringPanel
from embr_gui.state.app_state import AppState
from embr_gui.state.search import SearchController
from embr_gui.widgets.actions import Availability, make_action
from embr_gui.widgets.controls import Dock, FoldingDock, Legend, stacked
from embr_gui.widgets.theme import Theme, Themes

LEFT, RIGHT = Qt.DockWidgetArea.LeftDockWidgetArea, Qt.DockWidgetArea.RightDockWidgetArea
# Each dock's side and its share of the height.
LAYOUT = {
    "Objects": (LEFT, 320),
    "Photos": (LEFT, 320),
    "Candidates": (RIGHT, 530),
    "Risk chart": (RIGHT, 116),
    "Attributes": (RIGHT, 28),
    "Steering": (RIGHT, 110),
}
WIDTHS = {LEFT: 236, RIGHT: 384}
REDRAW_DELAY_MS = 120


class Docks:
    def __init__(
        self,
        window: QMainWindow,
        themes: Themes,
        modes: Modes,
        app: AppState,
        commands: Commands,
    ) -> None:
        editor, search, workspace = app.editor, app.search, app.workspace
        self._window, self._themes, self._modes, self._search = window, themes, modes, search
        self._editor, self._workspace, self._commands = editor, workspace, commands
        self.objects = objects = ObjectsPanel(themes, editor, workspace, commands.objects)
        self.files = files = FilesPanel(themes, app, commands)
        self.attributes = AttributesPanel(editor, workspace, commands.objects)
        self.attributes_dock = FoldingDock("Attributes", self.attributes, self.attributes.summary)
        self.attributes_dock.fold.toggled.connect(self._let_attributes_shrink)
        self.class_keys = ClassKeys(window, workspace, self._give_class)
        self.class_dialog: ClassDialog | None = None
        edit_classes = make_action(window, "Edit classes…", self._edit_classes, "Ctrl+K")
        self.actions = [
            make_action(window, "Attributes", self._edit_attributes, "Ctrl+D"),
            edit_classes,
        ]
        Availability(window, workspace.store_changed).enable_if(
            lambda: workspace.store, edit_classes
        )
        self.class_bar = ClassBar(themes, workspace, self.class_keys, self._class_box, edit_classes)
        self._sliders_were = False, False, False  # folded, closed, and beside all the candidates
        self.gallery = Gallery(themes, search, lambda: modes.current)
        self.steering = SteeringPanel(editor, modes.current.controls)
        self.chart: RiskChart | None = None
        self._chart_place = QStackedWidget()
        self._chart_place.setMinimumHeight(80)
        self._tints = Legend(themes, lambda: modes.current.cards.legend)
        self._tints.setToolTip("Each card is coloured where it differs from EMBR’s pick")
        own_lists = [mode.object_panel for mode in modes.all if mode.object_panel]
        headers = [mode.gallery_header for mode in modes.all if mode.gallery_header]
        chart_legend = Legend(themes, lambda: _chart_legend(themes.current))
        self.chart_dock = Dock("Risk chart", self._chart_place, chart_legend)
        close = make_action(window, "Close the chart", self.chart_dock.close, icon="close")
        self.chart_dock.add_buttons([close])
        self.steering_dock = FoldingDock("Steering", self.steering, self.steering.summary)
        for signal in (self.gallery.shows_all.toggled, search.changed, search.stored.changed):
            signal.connect(self._show_tints)
        gallery_controls = self._tints, self.gallery.order, self.gallery.switch
        docks = (
            Dock("Objects", stacked(objects, *own_lists)),
            Dock("Photos", files, files.progress),
            Dock("Candidates", stacked(*headers, self.gallery), *gallery_controls),
            self.chart_dock,
            self.attributes_dock,
            self.steering_dock,
        )
        self.docks = {dock.objectName(): dock for dock in docks}
        self.docks["Classes"] = Dock("Classes", self.class_bar)
        self.docks["Classes"].setTitleBarWidget(QWidget())  # one line is all that it can have
        self.docks["Classes"].setFeatures(QDockWidget.DockWidgetFeature.DockWidgetClosable)
        window.setCorner(Qt.Corner.BottomLeftCorner, LEFT)
        window.setCorner(Qt.Corner.BottomRightCorner, RIGHT)
        for panel in (objects, *own_lists):
            panel.classes.shown.connect(self.class_bar.follow_label)
            panel.classes.accept_wanted.connect(commands.review.accept_and_move_on)
        slow_to_fill = [self.gallery, self._chart_place, *headers]
        RedrawDelay(search, slow_to_fill, lambda: modes.current.is_quick)
        for panel in own_lists:
            panel.wanted.connect(self._show_objects)
        self.chart_dock.visibilityChanged.connect(
            lambda: QTimer.singleShot(0, self.chart_dock, self._add_chart)
        )
        self.arrange()
        modes.changed.connect(self._follow_mode)
        editor.changed.connect(self._invite)
        modes.hint_changed.connect(self.gallery.invite)
        self._follow_mode()

    def arrange(self) -> None:
        """The default layout. The chart is for researchers, who open it from their menu."""
        for name, (side, _) in LAYOUT.items():
            self._window.addDockWidget(side, dock := self.docks[name])
            dock.setHidden(dock is self.chart_dock)
        bottom = Qt.DockWidgetArea.BottomDockWidgetArea  # which it shares with the inspector
        self._window.addDockWidget(bottom, self.docks["Classes"], Qt.Orientation.Vertical)
        self.docks["Classes"].show()
        self.steering_dock.fold.setChecked(False)
        self.attributes_dock.fold.setChecked(True)
        docks = [self.docks[name] for name in LAYOUT]
        sides, heights = zip(*LAYOUT.values(), strict=True)
        self._window.resizeDocks(docks, [WIDTHS[side] for side in sides], Qt.Orientation.Horizontal)
        self._window.resizeDocks(docks, heights, Qt.Orientation.Vertical)

    def begin_renaming(self) -> None:
        self._show_objects()
        self.objects.classes.begin_typing()

    def hold_sliders_open(self, is_held: bool) -> None:
        """For the tour, which is about all the candidates. Letting go puts things back."""
        dock, shows_all = self.steering_dock, self.gallery.shows_all
        if is_held:
            self._sliders_were = dock.fold.isChecked(), dock.isHidden(), shows_all.isChecked()
        was_folded, was_closed, showed_all = self._sliders_were
        shows_all.setChecked(showed_all or is_held)
        dock.fold.setChecked(was_folded and not is_held)
        dock.setHidden(was_closed and not is_held)

    def _class_box(self) -> ClassBox:
        return (self._modes.current.object_panel or self.objects).classes

    def _give_class(self, name: str, accepts: bool = False) -> None:
        if self._modes.current.is_editable:
            self._class_box().choose(name, finishes=not accepts)
            if accepts:
                self._commands.review.accept_named()

    def _edit_classes(self) -> None:
        if self.class_dialog is None:
            self.class_dialog = ClassDialog(
                self._window, self._workspace, self._commands.classes, self.class_keys
            )
        self.class_dialog.begin(self._class_box().label)

    def _edit_attributes(self) -> None:
        self.attributes_dock.show()
        self.attributes_dock.raise_()
        self.attributes_dock.fold.setChecked(False)
        self.attributes.begin_typing()

    def _let_attributes_shrink(self, is_folded: bool) -> None:
        """Or with the chart open too, the window would outgrow a small screen."""
        if not is_folded and (body := (dock := self.attributes_dock).widget()):
            body.setMinimumHeight(self.attributes.minimumSizeHint().height())
            height = self.attributes.sizeHint().height() + LAYOUT["Attributes"][1]
            grow = partial(self._window.resizeDocks, [dock], [height], Qt.Orientation.Vertical)
            QTimer.singleShot(0, dock, grow)  # once the layout knows that it may

    def _follow_mode(self) -> None:
        current = self._modes.current
        self.objects.setVisible(current.object_panel is None)
        for mode in self._modes.all:
            for widget in filter(None, (mode.object_panel, mode.gallery_header)):
                widget.setVisible(mode is current)
        self.steering.adopt(current.controls)
        self.gallery.size_cards()
        self.gallery.refresh()
        self._invite()
        self._tints.updateGeometry()
        self._tints.update()

    def _invite(self) -> None:
        """Empty lists say how to fill them, unless the photo cannot be edited."""
        is_read_only = bool((session := self._editor.session) and session.obstacle)
        advice = self._modes.current.wording.no_objects
        self.objects.list.placeholder = "" if is_read_only else advice
        if is_read_only != self.gallery.is_read_only:
            self.gallery.is_read_only = is_read_only
            self.objects.list.viewport().update()
        self.gallery.invite()

    def _show_tints(self) -> None:
        """Beside all the candidates, their order needs the room."""
        has_cards = bool(self.gallery.cards.rows or self._search.is_searching)
        self._tints.setVisible(has_cards and not self.gallery.shows_all.isChecked())

    def _add_chart(self) -> None:
        if self.chart is None and self.chart_dock.isVisible():
            self.chart = RiskChart(self._themes, self._search)
            self._chart_place.addWidget(self.chart)

    def _show_objects(self) -> None:
        self.docks["Objects"].show()
        self.docks["Objects"].raise_()  # from behind another tab


class RedrawDelay(QTimer):
    """Keeps panels from blinking empty while candidates that take only a moment are found."""

    def __init__(
        self, search: SearchController, panels: Sequence[QWidget], is_quick: Callable[[], bool]
    ) -> None:
        super().__init__(panels[0], singleShot=True, interval=REDRAW_DELAY_MS)
        self._search, self._panels, self._is_quick = search, panels, is_quick
        self.timeout.connect(lambda: self._hold(False))
        search.changed.connect(self._follow)

    def _follow(self) -> None:
        search = self._search
        self._hold(search.gallery is None and search.is_searching and self._is_quick())

    def _hold(self, is_held: bool) -> None:
        if is_held:
            self.start()
        for panel in self._panels:
            if panel.updatesEnabled() == is_held:
                panel.setUpdatesEnabled(not is_held)


def _chart_legend(theme: Theme) -> list[tuple[str, str]]:
    return [(theme.bar, "loss ↑"), (theme.good, "weight ↓"), (theme.accent, "pick")]
