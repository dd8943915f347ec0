"""The menus whose items come and go."""

from functools import partial

from PySide6.QtWidgets import QMenu, QWidget

from embr_engine.tasks.masks.model import ScribbleModel
from embr_gui.commands.opening import Opener
from embr_gui.modes.registry import Modes
from embr_gui.state.editor import Editor
from embr_gui.widgets.actions import make_action, make_alternatives
from embr_gui.widgets.text import plain_menu_text


class RecentMenu(QMenu):
    def __init__(self, parent: QWidget, opener: Opener) -> None:
        super().__init__("Open recent", parent)
        self._opener = opener
        self.aboutToShow.connect(self._list)

    def _list(self) -> None:
        self.clear()
        for path in self._opener.recent:
            text = plain_menu_text(str(path))
            self.addAction(make_action(self, text, partial(self._opener.open, [path])))
        if self.isEmpty():
            self.addAction("Nothing yet").setEnabled(False)


class ModelMenu(QMenu):
    """The mode's own models, and one that was loaded from a file."""

    def __init__(self, parent: QWidget, editor: Editor, modes: Modes, opener: Opener) -> None:
        super().__init__("Model", parent)
        self._editor, self._modes = editor, modes
        for signal in (modes.changed, editor.model_changed, opener.opened):
            signal.connect(self._list)
        self._list()

    def _list(self) -> None:
        models, model = dict(self._modes.current.controls.models), self._editor.model
        if model not in models.values():
            name = "Adjusted" if isinstance(model, ScribbleModel) else str(model)
            models[plain_menu_text(name)] = model
        for action in self.actions():
            self.removeAction(action)
            action.deleteLater()
        self.addActions(make_alternatives(self, models, model, self._editor.set_model))
