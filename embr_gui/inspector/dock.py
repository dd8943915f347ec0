"""The inspector's dock. Its pages are made when first seen, and only the one in sight works."""

from collections.abc import Callable
from functools import partial
from importlib import import_module

from PySide6.QtCore import QSignalBlocker, QSize, Qt, QTimer
from PySide6.QtGui import QAction, QHideEvent, QShowEvent
from PySide6.QtWidgets import QComboBox, QMainWindow, QMenu, QStackedWidget, QToolButton

from embr_engine.base.precedence import taking_precedence
from embr_gui.canvas.canvas import Canvas
from embr_gui.inspector.context import InspectorContext
from embr_gui.inspector.page import Exportable, Page
from embr_gui.widgets.actions import as_alternatives, make_action
from embr_gui.widgets.controls import Dock, drop_down, small_button
from embr_gui.widgets.text import plain_label, plain_tooltip

PAGES = {
    "Decision": "The loss matrix, a map of the candidates, and the winner at each T and α.",
    "Search": "Score, distance and true accuracy, in the order that the candidates were found.",
    "Estimates": "Marginals, entropy, the partition function, and how far the risk can be trusted.",
    "Generators": "Two generators side by side.",
    "Model": "The model’s settings and layers.",
}
LOSS_TITLES = {
    "iou": "IoU",
    "hamming": "Hamming",
    "mean-iou": "Mean IoU",
    "pck": "PCK",
    "pcp": "PCP",
    "zero-one": "0/1",
}
MODULES = ("embr_gui.inspector.comparison", "embr_gui.inspector.plots.pages")
HEIGHT = 280
REFRESH_MS = 40  # the canvas and the gallery follow a slider first


class _Stack(QStackedWidget):
    def sizeHint(self) -> QSize:
        return QSize(900, HEIGHT)

    def minimumSizeHint(self) -> QSize:
        return QSize(480, 170)


class InspectorDock(Dock):
    def __init__(
        self, context: InspectorContext, canvas: Canvas, export: Callable[[Exportable], None]
    ) -> None:
        self._stack = _Stack()
        self.loss = drop_down("Loss", [])
        super().__init__("Inspector", self._stack, plain_label("Loss ", "muted"), self.loss)
        self._context, self._canvas, self._export = context, canvas, export
        area = Qt.DockWidgetArea
        self.setAllowedAreas(area.BottomDockWidgetArea | area.TopDockWidgetArea)
        self._pages: dict[str, Page] = {}
        self._timer = QTimer(self, singleShot=True, interval=REFRESH_MS)
        self._timer.timeout.connect(self._refresh)
        tabs = [
            make_action(self, name, partial(self.open_page, name), tip=tip)
            for name, tip in PAGES.items()
        ]
        self.tabs = dict(zip(PAGES, as_alternatives(tabs), strict=True))
        self._row.insertSpacing(1, 12)
        for place, action in enumerate(tabs, 2):
            self._row.insertWidget(place, _button(action, "tab"))
        self.loss.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.loss.setToolTip(
            plain_tooltip("How the difference between two candidates is measured.")
        )
        self.loss.activated.connect(lambda row: context.steer(loss=self.loss.itemData(row)))
        for signal in (context.editor.changed, context.search.changed, context.grader.changed):
            signal.connect(self._refresh_soon)
        context.themes.changed.connect(self._refresh_soon)
        context.search.hover_changed.connect(self._show_hover)
        context.editor.mode_changed.connect(self._refresh)  # a mode draws only its own gallery
        context.editor.switched.connect(self._import_pages, Qt.ConnectionType.SingleShotConnection)

    @property
    def page_name(self) -> str:
        return next(name for name, tab in self.tabs.items() if tab.isChecked())

    @property
    def page(self) -> Page | None:
        """The one in sight."""
        return self._pages.get(self.page_name) if self.isVisible() else None

    @property
    def is_behind(self) -> bool:
        return self._timer.isActive()

    def add_menus(self, menus: dict[str, QMenu]) -> None:
        for title, menu in menus.items():
            button = _button(make_action(self, title), "button")
            button.setToolTip("")
            button.setMenu(menu)
            button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
            self._row.addWidget(button)
        self._row.addSpacing(4)
        close = make_action(self, "Close the inspector", self.close, icon="close")
        self._row.addWidget(small_button(close))

    def open_page(self, name: str) -> None:
        self._rest()
        self.tabs[name].setChecked(True)
        self._refresh()
        self.show()  # if it was hidden, the page follows a moment later

    def shut_down(self) -> None:
        self._timer.stop()
        while self._pages:
            self._pages.popitem()[1].shut_down()

    def setVisible(self, is_visible: bool) -> None:
        """On a laptop, it fits only if it also runs under the left panels."""
        window, area = self.parentWidget(), Qt.DockWidgetArea
        if not isinstance(window, QMainWindow):
            super().setVisible(is_visible)
            return
        is_opening = is_visible and self.isHidden()
        corner = area.BottomDockWidgetArea if is_visible else area.LeftDockWidgetArea
        window.setCorner(Qt.Corner.BottomLeftCorner, corner)
        super().setVisible(is_visible)
        if is_opening and self.height() < HEIGHT:  # the line of classes has set their area's height
            window.resizeDocks([self], [HEIGHT], Qt.Orientation.Vertical)

    def showEvent(self, event: QShowEvent) -> None:
        self._timer.start()

    def hideEvent(self, event: QHideEvent) -> None:
        self._timer.stop()
        self._rest()

    def _rest(self) -> None:
        for page in self._pages.values():
            page.rest()

    def _refresh_soon(self) -> None:
        if self.isVisible() and not self._timer.isActive():
            self._timer.start()

    def _show_hover(self) -> None:
        if page := self.page:
            page.show_hover()

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        if (name := self.page_name) not in self._pages:
            self._pages[name] = self._make_page(name)
            self._stack.addWidget(self._pages[name])
            self._timer.start()  # making a page and drawing it each take a frame or two
            return
        with taking_precedence():
            self._pages[name].refresh()
        self._stack.setCurrentWidget(self._pages[name])
        self._show_losses()

    def _import_pages(self) -> None:
        """Ahead of time, but after the window is up."""
        # This makes PySide create all of its classes, which on a worker can crash the event loop.
        import_module("pyqtgraph.Qt")
        self._context.workers.prefetch.submit(
            self, lambda _: list(map(import_module, MODULES)), rank=9
        )

    def _make_page(self, name: str) -> Page:
        from embr_gui.inspector.comparison import ComparisonPage
        from embr_gui.inspector.model_page import ModelPage
        from embr_gui.inspector.plots.pages import DECISION, SEARCH, EstimatesPage, PlotPage

        if name == "Generators":
            return ComparisonPage(self._context)
        if name == "Estimates":
            return EstimatesPage(self._context, self._canvas, self._export)
        if name == "Model":
            return ModelPage(self._context, self._canvas)
        return PlotPage(self._context, DECISION if name == "Decision" else SEARCH, self._export)

    def _show_losses(self) -> None:
        gallery, loss = self._context.search.gallery, self._context.editor.steering.loss
        listed = [self.loss.itemData(row) for row in range(self.loss.count())]
        names = list(gallery.search_result.problem.losses) if gallery else listed
        names = names if loss in names else [loss]
        with QSignalBlocker(self.loss):
            if names != listed:
                self.loss.clear()
                for name in names:
                    self.loss.addItem(LOSS_TITLES.get(name, name), name)
            self.loss.setCurrentIndex(names.index(loss))
        self.loss.setEnabled(gallery is not None)


def _button(action: QAction, role: str) -> QToolButton:
    button = QToolButton()
    button.setDefaultAction(action)
    button.setProperty("role", role)
    button.setProperty("slim", True)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return button
