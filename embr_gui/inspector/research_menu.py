"""The Research menu, with the inspector's dock and the tour that it opens."""

from functools import partial

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QDockWidget, QMainWindow, QMenu, QWidget

from embr_gui.canvas.canvas import Canvas
from embr_gui.commands.opening import Opener
from embr_gui.inspector.context import InspectorContext
from embr_gui.inspector.dock import InspectorDock
from embr_gui.inspector.exports import Exports
from embr_gui.inspector.method_menus import MethodMenus
from embr_gui.inspector.presets import TUNING, Presets
from embr_gui.inspector.references import AcceptedWork, TruthFiles
from embr_gui.inspector.rerankers import Rerankers
from embr_gui.inspector.tour import Tour
from embr_gui.panels.gallery import Gallery
from embr_gui.widgets import dialogs
from embr_gui.widgets.actions import Availability, add_items, make_action
from embr_gui.widgets.text import plain_menu_text

TRUTH_FILES = "Labels (*.png *.bmp *.tif *.tiff *.json *.txt *.mat);;All files (*)"


class ResearchMenu(QObject):
    def __init__(
        self,
        window: QMainWindow,
        context: InspectorContext,
        canvas: Canvas,
        opener: Opener,
        gallery: Gallery,
        chart: QDockWidget,
        hint_bar: QWidget,
    ) -> None:
        super().__init__(window)
        self._window, self.context, self._gallery = window, context, gallery
        self.methods = MethodMenus(window, context.editor, context.modes, context.sliders)
        self.exports = Exports(window, context, gallery, context.app.jobs)
        self.presets = Presets(window, context)
        self.rerankers = Rerankers(window, context)
        self.dock = InspectorDock(context, canvas, self.exports.plot)
        # The gallery and the sliders keep their full height beside it.
        window.setCorner(Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea)
        window.addDockWidget(Qt.DockWidgetArea.BottomDockWidgetArea, self.dock)
        self.dock.hide()
        self.tour = Tour(context, opener, self.dock, hint_bar)
        self._add_menu(chart)
        context.grader.changed.connect(self._show_grades)

    @property
    def is_busy(self) -> bool:
        """With something that no worker knows of yet."""
        return self.dock.is_behind or self.exports.is_drawing

    def _add_menu(self, chart: QDockWidget) -> None:
        window, action = self._window, partial(make_action, self)
        inspector = self.dock.toggleViewAction()
        inspector.setShortcuts([QKeySequence("F9"), QKeySequence("Ctrl+Shift+I")])
        self._truth, self._export = self._truth_menu(), QMenu("Export", window)
        self._sheet = action("Contact sheet of the gallery…", self.exports.contact_sheet)
        self._candidates = action("Candidates as NPZ…", self.exports.candidates)
        self._export.aboutToShow.connect(self._list_exports)
        self._list_exports()
        self.dock.add_menus({"Truth": self._truth, "Export": self._export})
        load = action("Load a preset…", self.presets.load)
        save = action("Save a preset…", self.presets.save)
        tune = action("Tune on my accepted images", self.presets.tune)
        app, modes = self.context.app, self.context.modes
        self.menu = add_items(
            QMenu("Re&search", window.menuBar()),
            *(*self.methods.actions(), None),
            *self.rerankers.make_actions(),
            *(each for mode in modes.all for each in mode.research_actions),
            *(None, load, save, tune, None),
            *(inspector, chart.toggleViewAction(), self._truth, self._export),
            action("Open a candidates file…", modes.ask_candidates_file),
            None,
            action("Guided tour", self.tour.start),
        )
        need = Availability(self, app.editor.switched, modes.changed, app.jobs.changed).enable_if
        need(lambda: modes.current.is_editable, load, save)
        need(lambda: app.workspace.store and not app.jobs.find(TUNING), tune)
        need(lambda: app.editor.session, *self._loaders)

    def _truth_menu(self) -> QMenu:
        action, grader = partial(make_action, self), self.context.grader
        menu = QMenu("Ground truth", self._window)
        self._loaders = [
            action("From a file…", partial(self._load_truth, is_folder=False)),
            action("From a folder…", partial(self._load_truth, is_folder=True)),
        ]
        self._accepted = action("From the accepted objects", lambda: grader.use(AcceptedWork()))
        self._no_truth = action("None", partial(grader.use, None))
        for each in (self._accepted, self._no_truth):
            each.setCheckable(True)
        self._loaded = action("")
        self._loaded.setCheckable(True)
        self._loaded.setEnabled(False)
        menu.addActions([*self._loaders, self._accepted, self._loaded, self._no_truth])
        menu.aboutToShow.connect(self._show_source)
        return menu

    def _show_source(self) -> None:
        source = self.context.grader.source
        self._accepted.setChecked(isinstance(source, AcceptedWork))
        self._no_truth.setChecked(source is None)
        self._loaded.setChecked(True)
        self._loaded.setVisible(isinstance(source, TruthFiles))
        self._loaded.setText(plain_menu_text(source.title) if source else "")

    def _load_truth(self, is_folder: bool) -> None:
        folder, title = self.context.app.workspace.dialog_folder, "Load the ground truth"
        ask = dialogs.ask_folder if is_folder else partial(dialogs.ask_file, kinds=TRUTH_FILES)
        if path := ask(self._window, title, folder):
            self.context.grader.load(path)

    def _list_exports(self) -> None:
        menu, page = self._export, self.dock.page
        menu.clear()
        for exhibit in page.exhibits if page else ():
            export = partial(self.exports.plot, exhibit)
            menu.addAction(make_action(menu, f"Picture of “{exhibit.title}”…", export))
        menu.addSeparator()
        menu.addActions([self._sheet, self._candidates])
        for each in menu.actions():
            each.setEnabled(self.context.search.gallery is not None)

    def _show_grades(self) -> None:
        grader = self.context.grader
        self._gallery.show_grades(grader.grades, grader.source is not None)
