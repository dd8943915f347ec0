"""The commands that every mode shares, put together."""

from PySide6.QtCore import QSettings

from embr_gui.commands.classes import ClassCommands
from embr_gui.commands.exchange import ExchangeCommands
from embr_gui.commands.folder_edits import FolderEdits
from embr_gui.commands.objects import ObjectCommands
from embr_gui.commands.opening import Opener
from embr_gui.commands.recovery import Recovery
from embr_gui.commands.review import ReviewCommands
from embr_gui.state.app_state import AppState
from embr_gui.state.class_guesser import ClassGuesser
from embr_gui.widgets.notices import Notices

GUESSING = (
    "This looks like your “{}”. From now on, a new object gets the class that it looks like. "
    "N starts one of the last class."
)


class Commands:
    def __init__(self, app: AppState, notices: Notices, settings: QSettings) -> None:
        editor, workspace, listing, jobs = app.editor, app.workspace, app.listing, app.jobs
        navigator, sessions, autosave = app.navigator, app.sessions, app.autosave
        browsing = workspace, listing, navigator, sessions
        self.opener = Opener(*browsing, app.photos, app.workers.folder, jobs, notices, settings)
        guesser = ClassGuesser(editor, workspace, app.photos)
        guesser.began.connect(lambda label: notices.show_news(GUESSING.format(label)))
        self.objects = ObjectCommands(editor, workspace, guesser)
        self.folder_edits = edits = FolderEdits(
            editor, workspace, navigator, sessions, autosave, jobs, notices
        )
        self.classes = ClassCommands(workspace, self.objects, edits)
        self.review = ReviewCommands(editor, workspace, listing, navigator, notices)
        self.exchange = ExchangeCommands(workspace, navigator, autosave, jobs)
        self.recovery = Recovery(editor, workspace, navigator, sessions, autosave, jobs, notices)
        self.opener.opened.connect(self.recovery.check_folder)
