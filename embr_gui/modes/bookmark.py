"""The folder, photo and mode that are open, to go back to after a tour on the sample."""

from embr_gui.commands.opening import Opener
from embr_gui.modes.switch import Modes
from embr_gui.state.app_state import AppState


class Bookmark:
    def __init__(self, app: AppState, modes: Modes, opener: Opener) -> None:
        self._app, self._modes, self._opener = app, modes, opener
        editor, workspace = app.editor, app.workspace
        self._kind, self._key = editor.kind, app.navigator.key
        self._folder = workspace.folder, workspace.store, workspace.keys, workspace.is_whole_folder
        self._unsaved = editor.session and (editor.session.path, editor.session.document)

    def restore(self) -> None:
        app, (_, store, *_) = self._app, self._folder
        app.editor.set_kind(self._kind)
        if store and self._key:
            app.workspace.show(*self._folder)
            app.navigator.go_to(self._key)
            self._opener.opened.emit()
        elif self._unsaved and self._unsaved[1].objects:
            path, document = self._unsaved
            self._opener.open_sample(path, lambda _: document)
        else:
            self._modes.open_sample()
