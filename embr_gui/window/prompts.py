"""Menu items that ask first: each joins a dialog to a command."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QWidget

from embr_engine.base.wording import counted
from embr_engine.formats.exchange import Report
from embr_gui.commands.all import Commands
from embr_gui.state.editor import Editor
from embr_gui.state.workspace import Workspace
from embr_gui.widgets import dialogs
from embr_gui.widgets.notices import Notices
from embr_gui.window import sheets
from embr_gui.window.exchange_prompts import ANNOTATION_FILES, ask_export, ask_import


class Prompts:
    def __init__(
        self,
        parent: QWidget,
        editor: Editor,
        workspace: Workspace,
        commands: Commands,
        notices: Notices,
        settings: QSettings,
    ) -> None:
        self._parent, self._editor, self._workspace = parent, editor, workspace
        self._commands, self._notices, self._settings = commands, notices, settings
        self._out: Path | None = None  # of the latest export
        commands.exchange.reported.connect(self._show_report)

    @property
    def _folder(self) -> Path:
        """Where a dialog starts."""
        workspace = self._workspace
        if workspace.store:
            return workspace.folder
        return next(iter(self._commands.opener.recent), Path.home() / "photos").parent

    def open_photo(self) -> None:
        if path := dialogs.ask_file(self._parent, "Open a photo", self._folder, dialogs.IMAGES):
            self._commands.opener.open([path])

    def open_folder(self) -> None:
        if path := dialogs.ask_folder(self._parent, "Open a folder", self._folder):
            self._commands.opener.open([path])

    def open_video(self) -> None:
        if path := dialogs.ask_file(self._parent, "Open a video", self._folder, dialogs.VIDEOS):
            self._commands.opener.open_video(path)

    def load_classes(self) -> None:
        if path := dialogs.ask_file(self._parent, "Load classes", self._folder, dialogs.TEXT):
            self._notices.guard(partial(self._load_classes, path))

    def recolour(self) -> None:
        item = self._editor.item
        if item and (colour := dialogs.ask_colour(self._parent, item.colour)):
            self._commands.objects.recolour(colour)

    def choose_place(self) -> None:
        if place := dialogs.ask_folder(self._parent, "Keep the annotations in", Path.home()):
            self._commands.recovery.relocate(place)

    def import_annotations(self) -> None:
        if (answer := ask_import(self._parent)) is None:
            return
        is_folder, existing, accepts = answer
        ask_file = partial(dialogs.ask_file, kinds=ANNOTATION_FILES)
        ask = dialogs.ask_folder if is_folder else ask_file
        if source := ask(self._parent, "Import from", self._folder):
            import_from = self._commands.exchange.import_from
            self._notices.guard(partial(import_from, source, existing, accepts))

    def export_annotations(self) -> None:
        kind = self._editor.kind
        answer = ask_export(self._parent, kind, str(self._settings.value(f"export/{kind}", "")))
        if answer and (out := dialogs.ask_folder(self._parent, "Export into", self._folder.parent)):
            self._settings.setValue(f"export/{kind}", answer[0])
            self._out = out
            self._notices.guard(partial(self._commands.exchange.export_to, out, *answer))

    def _show_report(self, report: Report) -> None:
        has_written = report.action == "Exported" and report.photos
        sheets.show_report(self._parent, report, self._out if has_written else None)

    def _load_classes(self, path: Path) -> None:
        names = counted(self._commands.objects.load_classes(path), "class name")
        self._notices.show_news(f"Loaded {names}. Choose one under the list of objects.")
