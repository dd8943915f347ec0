"""The Research menu: the choice of method, the inspector and the tour."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QDockWidget, QMainWindow, QMenu, QWidget

from embr_engine.decision.picks import PICKS
from embr_gui.canvas.canvas import Canvas
from embr_gui.commands.opening import Opener
from embr_gui.inspector.context import InspectorContext
from embr_gui.inspector.dock import InspectorDock
from embr_gui.inspector.exports import Exports
from embr_gui.inspector.presets import TUNING, Presets
from embr_gui.inspector.rerankers import Rerankers
from embr_gui.inspector.tour import Tour
from embr_gui.inspector.truth import AcceptedWork, TruthFiles
from embr_gui.modes.switch import Modes
from embr_gui.panels.gallery import Gallery
from embr_gui.panels.sliders import SteeringPanel
from embr_gui.state.editor import Editor
from embr_gui.widgets import dialogs
from embr_gui.widgets.actions import Availability, add_items, make_action, make_alternatives
from embr_gui.widgets.controls import StatusButton
from embr_gui.widgets.text import plain_menu_text, plain_tooltip

TRUTH_FILES = "Labels (*.png *.bmp *.tif *.tiff *.json *.txt *.mat);;All files (*)"


class MethodMenus(QMenu):
    """The Research menu has its items too. ``indicator`` opens it from the status bar."""

    def __init__(
        self, parent: QWidget, editor: Editor, modes: Modes, sliders: SteeringPanel
    ) -> None:
        super().__init__(parent)
        self._editor, self._modes, self._sliders = editor, modes, sliders
        self._shown: object = None
        self.generators = self.addMenu("Generator")
        self.picks = self.addMenu("Pick rule")
        self.models = self.addMenu("Model")
        for menu in (self.generators, self.picks):
            menu.setToolTipsVisible(True)
        self.addAction(make_action(self, "Use the default settings", sliders.follow_the_defaults))
        self.addAction(make_action(self, "Use the paper’s plain EMBR", sliders.follow_the_paper))
        self.indicator = StatusButton(self)
        for signal in (editor.changed, modes.library.changed, modes.changed):
            signal.connect(self.refresh)

    def refresh(self) -> None:
        editor, controls = self._editor, self._modes.current.controls
        steering, default = editor.steering, editor.default_steering(None)
        setting = editor.settings[editor.kind]
        has_reranker = setting.wanted.cue_kind in setting.rerankers
        models = self._modes.library.models_of(editor.task)
        shown = steering.generator, steering.pick, editor.model, has_reranker, default, models
        generators = {choice.name: choice for choice in controls.generators}
        if shown == self._shown:
            return
        self._shown = shown
        generator = _fill(
            self.generators,
            {choice.title: name for name, choice in generators.items()},
            steering.generator,
            lambda name: self._sliders.switch_to(self._sliders.steering_for(generators[name])),
            lambda name: generators[name].explanation,
        )
        pick = _fill(
            self.picks,
            {_pick_title(name, has_reranker): name for name in controls.picks},
            steering.pick,
            lambda name: editor.steer(replace(editor.steering, pick=name)),
            lambda name: PICKS[name].explanation,
        )
        model = _fill(self.models, models, editor.model, editor.set_model)
        is_own_pick = has_reranker and PICKS[steering.pick].reranks
        changes = [
            ("Generator", generator, steering.generator != default.generator),
            ("Pick rule", pick, steering.pick != default.pick or is_own_pick),
            ("Model", model.replace("&&", "&"), model != next(iter(models))),
        ]
        titles = {name: title for name, title, differs in changes if differs}
        text = f"In use: {'  ·  '.join(titles.values())}" if titles else ""
        tip = ["These are not the defaults. Click to change them.", *map(": ".join, titles.items())]
        self.indicator.show_text(text, "\n".join(tip))


def _pick_title(name: str, has_reranker: bool) -> str:
    title = PICKS[name].title
    return f"My {title[0].lower()}{title[1:]}" if has_reranker and PICKS[name].reranks else title


def _fill(
    menu: QMenu,
    values: Mapping[str, Any],
    current: object,
    choose: Callable[[Any], object],
    explain: Callable[[Any], str] | None = None,
) -> str:
    """Replace the menu's items, and return the title of the checked one."""
    for action in menu.actions():
        menu.removeAction(action)
        action.deleteLater()
    actions = make_alternatives(menu, values, current, choose)
    menu.addActions(actions)
    if explain:
        for action, value in zip(actions, values.values(), strict=True):
            action.setToolTip(plain_tooltip(explain(value)))
    return next(action.text() for action in actions if action.isChecked())


class ResearchMenu(QObject):
    def __init__(
        self,
        window: QMainWindow,
        context: InspectorContext,
        canvas: Canvas,
        opener: Opener,
        gallery: Gallery,
        chart: QDockWidget,
    ) -> None:
        super().__init__(window)
        self._window, self.context, self._gallery = window, context, gallery
        self.methods = MethodMenus(window, context.editor, context.modes, context.sliders)
        self.exports = Exports(window, context, gallery, context.app.jobs)
        self.presets = Presets(window, context)
        self.rerankers = Rerankers(window, context)
        self.dock = InspectorDock(context, canvas, self.exports.plot)
        bottom = Qt.DockWidgetArea.BottomDockWidgetArea
        window.addDockWidget(bottom, self.dock, Qt.Orientation.Vertical)  # under the classes
        self.dock.hide()
        self.tour = Tour(context, opener, self.dock)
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
