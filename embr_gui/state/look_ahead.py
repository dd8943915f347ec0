"""Which encodings the next photos will want."""

from contextlib import suppress
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

from embr_engine.base.errors import EmbrError
from embr_gui.jobs.requests import EncodingKey

if TYPE_CHECKING:
    from embr_gui.state.app_state import AppState

PHOTOS_AHEAD = 3
SETTLE_MS = 300  # by then the navigator has loaded the next photo


class LookAhead(QObject):
    changed = Signal()

    def __init__(self, app: "AppState") -> None:
        super().__init__(app)
        self.encoding_keys: list[EncodingKey] = []  # the nearest first
        self.on_disk: set[EncodingKey] = set()
        self._app, editor = app, app.editor
        self._timer = QTimer(self, singleShot=True, interval=SETTLE_MS)
        self._timer.timeout.connect(self._list)
        for signal in (app.navigator.moved, app.listing.changed):
            signal.connect(self._timer.start)
        for signal in (editor.mode_changed, editor.model_changed, editor.cues_changed):
            signal.connect(self._start_over)

    @property
    def is_due(self) -> bool:
        return self._timer.isActive()

    def _start_over(self) -> None:
        self.encoding_keys = []
        self._timer.start()

    def _list(self) -> None:
        """An accepted photo is seldom worked on again, and a bad one is reported when shown."""
        app, editor, self.encoding_keys = self._app, self._app.editor, []
        store = app.workspace.store
        for offset in range(1, 1 + PHOTOS_AHEAD) if editor.wanted_cues else ():
            if store and (key := app.listing.neighbour(app.navigator.key, offset)):
                with suppress(EmbrError):
                    document = store.open(key).document
                    items = [item for item in document.objects if item.kind == editor.kind]
                    item = items[-1] if items else None
                    encoding_key = editor.wanted_encoding_key(store.photo_path(key), document, item)
                    if encoding_key and document.status != "accepted":
                        self.encoding_keys.append(encoding_key)
        self.on_disk.intersection_update(self.encoding_keys)
        self.changed.emit()
