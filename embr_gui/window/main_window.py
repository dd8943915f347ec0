"""The main window, which joins the parts and has no logic of its own but for closing."""

from importlib.resources import files
from pathlib import Path

from PySide6.QtCore import QByteArray, QEvent, QSettings, QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QFocusEvent, QIcon, QKeyEvent
from PySide6.QtWidgets import QMainWindow

from embr_engine.base.precedence import taking_precedence
from embr_engine.tasks.task import Model
from embr_gui.canvas.canvas import Canvas
from embr_gui.canvas.key_pointer import KeyPointer
from embr_gui.commands.all import Commands
from embr_gui.inspector.context import InspectorContext
from embr_gui.inspector.research_menu import ResearchMenu
from embr_gui.modes.base import Mode
from embr_gui.modes.switch import Modes, window_tasks
from embr_gui.panels.class_prompt import ClassPrompt
from embr_gui.prelabel.all import Prelabelling
from embr_gui.state.app_state import AppState
from embr_gui.tracking.actions import TrackActions
from embr_gui.tracking.panel import TrackPanel
from embr_gui.tracking.player import Player
from embr_gui.tracking.tracks import Tracks
from embr_gui.widgets import dialogs, focus
from embr_gui.widgets.actions import make_action
from embr_gui.widgets.controls import stacked
from embr_gui.widgets.notices import Notices
from embr_gui.widgets.theme import Themes, tint_icons
from embr_gui.window.bars import JobBar, ProgressSheet
from embr_gui.window.cue_switch import CueSwitch
from embr_gui.window.docks import Docks
from embr_gui.window.hint_bar import HintBar
from embr_gui.window.invitation import Invitation
from embr_gui.window.labelling_tour import LabellingTour, Subjects
from embr_gui.window.menus import Menus
from embr_gui.window.prompts import Prompts
from embr_gui.window.status_bar import StatusBar
from embr_gui.window.tool_bar import ToolBar

FIRST_SIZE = QSize(1480, 900)
FRAME_SIZE = QSize(16, 48)  # room for the title bar and borders that the system adds
LAYOUT_VERSION = 4  # a stored layout of another version is ignored
LABELLING_TIP = "Two minutes on a sample, and then back to your work."
METHOD_TIP = "How EMBR makes its candidates, and picks one."


class MainWindow(QMainWindow):
    def __init__(self, settings: QSettings) -> None:
        super().__init__()
        self._settings = settings
        self._is_closing = False
        self.themes = Themes(self, str(settings.value("theme")))
        self.app = app = AppState(self, window_tasks())
        self.canvas = canvas = Canvas(self.themes)
        self.notices = notices = Notices(canvas)
        self.commands = commands = Commands(app, notices, settings)
        self.prompts = prompts = Prompts(
            self, app.editor, app.workspace, commands, notices, settings
        )
        self.modes = Modes(app, canvas, commands, notices, self.themes, settings)
        modes, themes, editor, search = self.modes, self.themes, app.editor, app.search
        self.panels = panels = Docks(self, themes, modes, app, commands)
        self.key_pointer = KeyPointer(canvas)
        pointing = self.key_pointer.action
        self.hint_bar = HintBar(editor, search, app.workspace, canvas, modes, pointing)
        self.class_prompt = ClassPrompt(
            self.hint_bar, canvas, app, commands, panels.objects.classes, panels.class_keys
        )
        self.status_bar = StatusBar(
            editor,
            search,
            app.navigator,
            app.listing,
            app.autosave,
            canvas,
            modes,
            panels.gallery.shows_all,
            notices,
        )
        self.prelabelling = Prelabelling(
            app, canvas, modes, commands, notices, themes, panels.files, self.hint_bar
        )
        self.cues = CueSwitch(self, app.editor, app.search, app.encoder, notices, settings)
        self.tracks = tracks = Tracks(app, commands, notices, self.cues.choose, canvas.is_drawing)
        self.player = player = Player(app, canvas, tracks)
        self.track_actions = TrackActions(self, app.editor, tracks, player, notices)
        self.track_panel = TrackPanel(self.themes, canvas, tracks, player, self.track_actions)
        context = InspectorContext(app, modes, panels.steering, notices, themes)
        self.research = ResearchMenu(
            self, context, canvas, commands.opener, panels.gallery, panels.chart_dock
        )
        menus = Menus(
            self,
            app,
            canvas,
            modes,
            commands,
            prompts,
            panels,
            tracks,
            themes,
            pointing=pointing,
            prelabelling=self.prelabelling,
            cues=self.cues.menu,
            track_items=self.track_actions.menu,
            research=self.research.menu,
            tours=[
                make_action(self, "Learn to label", self._teach_labelling, tip=LABELLING_TIP),
                make_action(self, "Tour of the method", self._teach_method, tip=METHOD_TIP),
            ],
        )
        self.tool_bar = ToolBar(menus, modes, canvas, app.workspace)
        self.addToolBar(self.tool_bar)
        self.invitation = Invitation(app.workspace, commands.opener, menus.opening[1])
        panels.files.add_footer(self.invitation)
        subjects: Subjects = {
            "cards": panels.gallery,
            "class": panels.objects.classes,
            "objects": panels.objects.list,
            "folder": self.invitation,
        }
        self.tour = LabellingTour(app, modes, commands.opener, subjects)
        for tour in (self.tour, self.research.tour):
            tour.toggled.connect(lambda: menus.overlay.setChecked(True))
        self.job_bar = JobBar(app.jobs)
        for widget in (self.cues.indicator, self.research.methods.indicator, self.job_bar):
            self.status_bar.insertPermanentWidget(1, widget)
        self.research.methods.refresh()
        ProgressSheet(self, app.jobs)
        self._lay_out()
        self._connect()

    @property
    def mode(self) -> Mode:
        return self.modes.current

    def start(self, path: Path | None, kind: str = "", model: Model | None = None) -> None:
        """Call once the window is shown, so that nothing slow comes before that."""
        if self.canvas.pyramid is None:
            self.canvas.show_photo(None, "Drop a photo, a folder or a video here.")
        if kind:
            self.modes.preset(kind, model)
        if path is None:
            self.modes.open_sample()
        else:
            self.commands.opener.open([path])
        self.app.warm_up()

    def _lay_out(self) -> None:
        above = self.tour, self.research.tour, self.hint_bar, *self.prelabelling.bars
        parts = *above, self.canvas, self.track_panel
        self.setCentralWidget(stacked(*parts, stretch=self.canvas))
        self.setStatusBar(self.status_bar)
        self.setWindowIcon(QIcon(str(files("embr_resources") / "icons" / "embr.svg")))
        self.setAcceptDrops(True)
        self.setAnimated(False)
        if not self.restoreGeometry(self._stored_bytes("geometry")):
            room = self.screen().availableSize() - FRAME_SIZE
            self.resize(FIRST_SIZE.boundedTo(room))
            if self.size() != FIRST_SIZE:
                self.setWindowState(Qt.WindowState.WindowMaximized)
        self.restoreState(self._stored_bytes("layout"), LAYOUT_VERSION)
        is_folded = self._settings.value("sliders-folded", False, bool)
        self.panels.steering_dock.fold.setChecked(bool(is_folded))
        self.canvas.show_photo(None, "Starting…")
        # A click on anything that takes no text gives the keys back to the window.
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.canvas.setFocus()
        self._tint_icons()
        self._show_title()

    def _connect(self) -> None:
        app, commands = self.app, self.commands
        app.failed.connect(self.notices.show_error)
        app.navigator.photo_changed.connect(self.canvas.show_photo)
        app.navigator.moved.connect(self._show_title)
        app.navigator.moved.connect(self.notices.put_aside)
        app.autosave.failures_changed.connect(self._show_title)
        app.editor.switched.connect(self.canvas.cancel_tool)
        self.canvas.stepped.connect(self.panels.gallery.step)
        self.canvas.pointer_moved.connect(self._end_preview)
        commands.recovery.place_wanted.connect(self.prompts.choose_place)
        self.panels.objects.colour_clicked.connect(self.prompts.recolour)
        for panel in filter(None, [self.panels.objects, *(m.object_panel for m in self.modes.all)]):
            panel.classes.activated.connect(lambda: self.canvas.setFocus())
        self.panels.steering.refused.connect(self.notices.show_error)
        self.research.tour.toggled.connect(self.panels.hold_sliders_open)
        self.research.tour.toggled.connect(self.hint_bar.setHidden)  # the inspector needs the room
        self.tour.toggled.connect(self.hint_bar.follow_tour)
        self.hint_bar.tour.clicked.connect(self._teach_labelling)
        self.themes.changed.connect(self._tint_icons)

    def _end_preview(self) -> None:
        """Qt may not tell a card that the pointer has left. The tools act on the object itself."""
        if self.canvas.pointer is not None:
            self.app.search.end_preview()

    def _teach_labelling(self) -> None:
        self.research.tour.end()
        self.tour.start()

    def _teach_method(self) -> None:
        self.tour.end()
        self.research.tour.start()

    def _stored_bytes(self, name: str) -> QByteArray:
        value = self._settings.value(name)
        return value if isinstance(value, QByteArray) else QByteArray()

    def _tint_icons(self) -> None:
        tint_icons(self, self.themes.current, self.devicePixelRatioF())

    def _show_title(self) -> None:
        key = self.app.navigator.key
        name = key.replace("[*]", "[*][*]") + "[*] – " if key else "[*]"
        self.setWindowTitle(f"{name}EMBR")
        self.setWindowModified(bool(self.app.autosave.failures))

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.UpdateRequest:
            with taking_precedence():
                return super().event(event)
        if event.type() == QEvent.Type.DevicePixelRatioChange:
            self._tint_icons()
        elif event.type() == QEvent.Type.ShortcutOverride:
            assert isinstance(event, QKeyEvent)
            if focus.takes_key(self.focusWidget(), event, self.canvas):
                event.accept()
                return True
        return super().event(event)

    def focusInEvent(self, event: QFocusEvent) -> None:
        """Not by a focus proxy, which would turn Tab back before it reaches the panels."""
        self.canvas.setFocus()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        urls = event.mimeData().urls()
        self.commands.opener.open([Path(url.toLocalFile()) for url in urls if url.isLocalFile()])

    def closeEvent(self, event: QCloseEvent) -> None:
        """Close only once every mask is finished and written."""
        app = self.app
        self.canvas.setFocus()  # a name half typed is an edit too
        if app.jobs.modal:
            app.jobs.modal.stop()
        self.player.pause()
        self.tracks.search.stop()
        if not self._is_closing:
            app.autosave.retry()
        if app.owes_work or self.tracks.writer.owes_work or app.jobs.modal:
            event.ignore()
            if not self._is_closing:
                self.notices.show_news("Finishing your last edit…", topic="closing")
            self._is_closing = True
            QTimer.singleShot(15, self, self.close)
            return
        self._is_closing = False
        self.notices.withdraw("closing")
        failure = next(iter(app.autosave.failures.values()), "")
        if failure and not dialogs.confirm_losing_work(self, failure):
            event.ignore()
            return
        self._settings.setValue("geometry", self.saveGeometry())
        self._settings.setValue("layout", self.saveState(LAYOUT_VERSION))
        self._settings.setValue("sliders-folded", self.panels.steering_dock.fold.isChecked())
        self._settings.setValue("theme", self.themes.choice)
        self.hide()
        app.shut_down()
        self.research.dock.shut_down()  # a plot that is open when Python exits can crash it
        event.accept()
