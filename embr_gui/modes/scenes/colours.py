"""The colours of classes, of which the model may know more than the folder does."""

import zlib
from collections.abc import Iterable

from embr_engine.formats.voc import PASCAL_CLASSES
from embr_gui.state.app_state import AppState
from embr_gui.state.session import Session

# In the order of PASCAL's classes, so that those which often meet look unlike. None is yellow.
SPARE_COLOURS = (
    *("#5aa9ff", "#3ddc84", "#ff9d2e", "#19c3c9", "#b8f27c", "#ff7a1a", "#3f6fff"),
    *("#ffb36b", "#2ec4ff", "#b07cff", "#a9744f", "#7d5cff", "#1fae8a", "#c9a6ff"),
    *("#ff4f87", "#2fae3b", "#e8e8f2", "#0f8f9c", "#d95cf0", "#9db4d6"),
)


class ClassColours:
    def __init__(self, app: AppState) -> None:
        self._workspace = app.workspace
        app.sessions.changed.connect(self._adopt_accepted)

    def of(self, name: str) -> str:
        known = (entry.colour for entry in self._workspace.classes.classes if entry.name == name)
        return next(known, None) or _own_colour(name)

    def adopt(self, names: Iterable[str]) -> None:
        """Into the folder's classes, where each keeps the colour that it is shown in."""
        colours = {name: self.of(name) for name in names}
        self._workspace.add_classes(colours, colours)

    def _adopt_accepted(self, session: Session) -> None:
        """Until a photo is accepted, its classes may be only the model's guesses."""
        scene, is_accepted = session.document.scene, session.document.status == "accepted"
        if scene and is_accepted and scene.state == "fixed" and self._workspace.key_of(session):
            self.adopt(segment.label for segment in (*scene.pinned, *scene.pasted))


def _own_colour(name: str) -> str:
    number = PASCAL_CLASSES.index(name) if name in PASCAL_CLASSES else zlib.crc32(name.encode())
    return SPARE_COLOURS[number % len(SPARE_COLOURS)]
