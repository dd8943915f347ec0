"""The commands that every mode shares, put together."""

from PySide6.QtCore import QSettings

from embr_gui.commands.classes import ClassCommands
from embr_gui.commands.exchange import ExchangeCommands
from embr_gui.commands.folder_jobs import FolderJobs
from embr_gui.commands.objects import ObjectCommands
from embr_gui.commands.opening import Opener
from embr_gui.commands.recovery import Safekeeping
from embr_gui.commands.review import ReviewCommands
from embr_gui.state.app_state import Studio
from embr_gui.widgets.notices import Notices


class Commands:
    def __init__(self, studio: Studio, notices: Notices, settings: QSettings) -> None:
        self.jobs = FolderJobs(studio)
        self.opener = Opener(studio, self.jobs, notices, settings)
        self.objects = ObjectCommands(studio.editor, studio.workspace)
        self.classes = ClassCommands(studio, self.jobs, notices)
        self.review = ReviewCommands(studio, self.jobs, notices)
        self.exchange = ExchangeCommands(studio, self.jobs)
        self.safekeeping = Safekeeping(studio, self.jobs, notices)
        self.opener.opened.connect(self.safekeeping.check_folder)
