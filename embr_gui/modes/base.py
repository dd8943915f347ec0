"""What the window asks of a mode. The defaults are such that a small mode is small."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QRectF, Signal
from PySide6.QtGui import QAction, QPainter
from PySide6.QtWidgets import QWidget

from embr_engine.project.document import Document
from embr_engine.tasks.samples import Sample, mask_sample
from embr_engine.tasks.task import Task
from embr_gui.canvas.canvas import Canvas
from embr_gui.canvas.tool import Overlay, Tool
from embr_gui.commands.all import Commands
from embr_gui.modes.adapter import Adapter
from embr_gui.modes.library import ModelLibrary
from embr_gui.panels.mode import CardArtist, Controls, Wording
from embr_gui.state.app_state import AppState
from embr_gui.state.session import Session
from embr_gui.state.workspace import refuse_photo
from embr_gui.widgets import dialogs
from embr_gui.widgets.actions import Availability, as_alternatives, make_action
from embr_gui.widgets.notices import Notices
from embr_gui.widgets.theme import Themes


@dataclass(frozen=True)
class ModeContext:
    """The parts of the window that a mode is built from."""

    app: AppState
    canvas: Canvas
    commands: Commands
    notices: Notices
    themes: Themes
    library: ModelLibrary


class Mode(QObject):
    """The half of a task that is on screen. Its actions and panels show only while it is current.

    A subclass gives ``task``, ``wording``, ``cards`` and ``overlay``, and calls ``set_tools``.
    """

    hint_changed = Signal()
    replaced = Signal()  # its controls and cards are other ones now

    task: Task
    wording: Wording
    cards: CardArtist
    overlay: Overlay
    adapter = Adapter()  # for the inspector
    sample: Sample = mask_sample()  # the photo that the window opens on

    is_editable = True
    has_tracks = False

    tool_actions: Sequence[QAction]
    tool_groups: Sequence[Sequence[QAction]] = ()  # each shares one button of the tool bar
    selection_actions: Sequence[QAction] = ()  # these two are in the Object menu
    folder_actions: Sequence[QAction] = ()
    option_actions: Sequence[QAction] = ()  # these two: those with an icon are on the tool bar too
    view_actions: Sequence[QAction] = ()
    review_actions: Sequence[QAction] = ()
    research_actions: Sequence[QAction] = ()
    file_actions: Sequence[QAction] = ()  # the first saves the selected object's result

    tool_options: QWidget  # for the tool bar
    object_panel: Any = None  # a widget in place of the list of objects
    gallery_header: QWidget | None = None

    def __init__(self, context: ModeContext) -> None:
        super().__init__(context.canvas)
        self._app, self._editor = context.app, context.app.editor
        self._canvas, self._notices = context.canvas, context.notices
        self._objects, self._library = context.commands.objects, context.library
        self._library.add(self.task, self.check_model)
        self.controls = Controls.of(self.task)
        self.tool_options = QWidget()
        self.enable_if = Availability(self, self._editor.changed, self._app.jobs.changed).enable_if

    @property
    def is_current(self) -> bool:
        return self._editor.task is self.task

    @property
    def is_quick(self) -> bool:
        """Whether the first candidate should take only a moment."""
        return False

    @property
    def invitation(self) -> str:
        """What the gallery says while it has no cards."""
        return self.wording.invitation

    @property
    def waiting(self) -> str:
        """Why the first candidates will be slow to come, if they will."""
        return ""

    @property
    def may_follow_pick(self) -> bool:
        """Whether the hint bar may offer to hand the selected object back to the sliders."""
        return True

    def activate(self) -> None:
        self._canvas.overlay = self.overlay
        self.tool_actions[0].trigger()
        self._canvas.redraw_all()

    def welcome(self) -> str:
        """The hint over the untouched sample."""
        return self.wording.welcome

    def hint(self) -> str:
        """What to say in place of the first tool's hint, if anything."""
        return ""

    def tool_hint(self) -> str:
        """What to say in place of any other tool's hint, if anything."""
        return ""

    def card_choices(self, card: int) -> Mapping[str, Callable[[], None]]:
        """What a right click on a card offers, by title."""
        return {}

    def draw_stored_card(self, painter: QPainter, target: QRectF, card: int) -> None:
        """One of the cards that the selected object came with, if this mode's may have any."""

    def sample_objects(self, document: Document) -> Document:
        """Add the work that is already done on the sample."""
        item = self._objects.fresh_object(document)
        return document.with_object(item.model_copy(update={"state": "pending"}))

    def check_model(self, model: Any) -> str:
        """On a worker: raise if a model from a file cannot be used, or give any remark on it."""
        return ""

    def model_action(self, title: str, kinds: str) -> QAction:
        """One that asks for a model file and loads it."""

        def ask() -> None:
            folder = self._app.workspace.dialog_folder
            if path := dialogs.ask_file(self._canvas, title, folder, f"{kinds};;All files (*)"):
                self._library.load(self.task, path)

        return make_action(self, f"{title}…", ask)

    def set_tools(self, *tools: tuple[str, str, str, Tool]) -> None:
        """Each is a title, a key, an icon's name and the tool. The first is the default."""
        self.tool_actions = as_alternatives(
            [
                make_action(
                    self, title, partial(self.use, tool), *key.split(), icon=icon, tip=tool.hint
                )
                for title, key, icon, tool in tools
            ]
        )

    def use(self, tool: Tool) -> None:
        self._canvas.set_tool(tool)

    def ask_to_save(
        self, title: str, ending: str, kinds: str, write: Callable[[Path, Path, Document], Any]
    ) -> None:
        """Ask for a file, and write it on a worker once every answer is stored.

        ``write`` gets the file, the photo and its document, and may return words for the notice.
        """
        if session := self._editor.session:
            folder = session.path.parent if self._app.workspace.store else Path.home()
            suggestion = folder / f"{session.path.stem}-{ending}"
            if path := dialogs.ask_to_save(self._canvas, title, suggestion, kinds):
                self._notices.guard(partial(self._save, path, session, write))

    def _save(self, path: Path, session: Session, write: Callable[..., Any]) -> None:
        app, editor = self._app, self._editor
        refuse_photo(path, session, app.workspace)
        suggested = editor.document if editor.is_suggesting else None
        if suggested and not editor.edit(f"Keep the {self.wording.noun}", suggested):
            return

        def start() -> None:
            document = session.document
            app.workers.pictures.submit(
                path,
                lambda _: write(path, session.path, document),
                lambda words: self._notices.show_news(f"Saved {path}. {words or ''}".strip()),
            )

        app.answer_queue.when_settled(session, start)
