"""The commands that every mode shares, put together."""

from PySide6.QtCore import QSettings

from embr_gui.commands.classes import ClassCommands
from embr_gui.commands.exchange import ExchangeCommands
from embr_gui.commands.objects import ObjectCommands
from embr_gui.commands.opening import Opener
from embr_gui.commands.recovery import Recovery
from embr_gui.commands.review import ReviewCommands
from embr_gui.state.app_state import AppState
from embr_gui.widgets.notices import Notices


class Commands:
    def __init__(self, app: AppState, notices: Notices, settings: QSettings) -> None:
        self.opener = Opener(app, app.jobs, notices, settings)
        self.objects = ObjectCommands(app.editor, app.workspace)
        self.classes = ClassCommands(app, app.jobs, notices)
        self.review = ReviewCommands(app, app.jobs, notices)
        self.exchange = ExchangeCommands(app, app.jobs)
        self.recovery = Recovery(app, app.jobs, notices)
        self.opener.opened.connect(self.recovery.check_folder)
