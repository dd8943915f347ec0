"""Pre-labelling and its reviews, put together: their actions, and their bars above the canvas."""

from functools import partial

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from embr_engine.tasks.masks.task import MASKS
from embr_engine.tasks.poses.task import POSES
from embr_engine.tasks.scenes.task import SCENES
from embr_gui.canvas.canvas import Canvas
from embr_gui.commands.all import Commands
from embr_gui.modes.switch import Modes
from embr_gui.panels.files import FilesPanel
from embr_gui.prelabel.auditor import Auditor
from embr_gui.prelabel.finding import FindBar, Finder
from embr_gui.prelabel.guarantee import Guarantee, JudgingBar
from embr_gui.prelabel.object_review import ObjectReview
from embr_gui.prelabel.rounds import SHOW_QUEUE, Prelabeller
from embr_gui.prelabel.suspect_bar import FIX_KEY, KEEP_KEY, SuspectBar
from embr_gui.prelabel.teacher import Teacher
from embr_gui.state.app_state import AppState
from embr_gui.widgets.actions import Availability, make_action
from embr_gui.widgets.controls import text_button
from embr_gui.widgets.notices import Notices
from embr_gui.widgets.theme import Themes

FIND_TIP = "Proposes the objects on this photo that look like those that you have labelled."
GRID_TIP = "Shows the folder’s pre-labelled objects side by side, the riskiest first."
SAMPLE_TIP = "You judge a random sample of the drafts, and EMBR accepts those that it vouches for."
AUDIT_TIP = "Looks for wrong and missing labels in the folder, and changes nothing."


class Prelabelling:
    def __init__(
        self,
        app: AppState,
        canvas: Canvas,
        modes: Modes,
        commands: Commands,
        notices: Notices,
        themes: Themes,
        files: FilesPanel,
        hint_bar: QWidget,
    ) -> None:
        self._app, self._canvas, self._notices = app, canvas, notices
        self._make_grid = partial(ObjectReview, canvas, app, commands.folder_edits, themes)
        self.by_object: ObjectReview | None = None  # made when it is first asked for
        self.teacher = Teacher(app, notices)
        self.auditor = auditor = Auditor(app, notices)
        offers = {"Review by object": self._review_by_object, SHOW_QUEUE: auditor.show_queue}
        self.prelabeller = prelabeller = Prelabeller(app, self.teacher, notices, offers)
        self.finder = finder = Finder(app, canvas, modes, notices)
        self.guarantee = guarantee = Guarantee(canvas, app, commands, notices)
        review = commands.review
        self.find_bar = FindBar(finder)
        self.judging_bar = JudgingBar(guarantee, review.accept_and_move_on, review.toggle_flag)
        self.suspect_bar = SuspectBar(auditor, app, canvas)
        self.bars = self.find_bar, self.judging_bar, self.suspect_bar
        prelabeller.is_held = lambda: bool(self.by_object and self.by_object.isVisible())
        prelabeller.is_frozen = lambda: guarantee.sample is not None
        prelabeller.use_learned_poses = partial(modes.library.use_learned, POSES)
        guarantee.freezing.connect(prelabeller.freeze)
        finder.toggled.connect(hint_bar.setHidden)
        auditor.changed.connect(files.list.viewport().update)
        self._make_actions()
        modes[SCENES.kind].review_actions = [self.paste]
        start = self.folder_actions[0]
        assert start is not None
        files.add_footer(button := text_button(start.text(), start.trigger))
        button.setToolTip(start.toolTip())
        button.setEnabled(start.isEnabled())
        start.enabledChanged.connect(button.setEnabled)
        button.hide()  # until a folder is open
        app.workspace.store_changed.connect(lambda: button.setHidden(app.workspace.store is None))

    def _make_actions(self) -> None:
        app, auditor, guarantee = self._app, self.auditor, self.guarantee
        action, guard = partial(make_action, self._canvas), self._notices.guard
        self.find = action("Find the rest", self.finder.start, "Shift+F", tip=FIND_TIP)
        tip = "Learns from the accepted photos, and labels those that nobody has worked on."
        start = action(
            "Pre-label the folder", partial(guard, self.prelabeller.start), "Ctrl+L", tip=tip
        )
        tip = "Gives each photo that has no work on it a draft, and a risk to queue it by."
        self.paste = action(
            "Pre-label with the pasting model", partial(guard, self.prelabeller.paste), tip=tip
        )
        audit = action("Audit the labels", partial(guard, auditor.start), tip=AUDIT_TIP)
        discard = action("Discard the sample", guarantee.discard)
        anytime = teach, by_object, accept, take_back = [
            action("Go to the photo that teaches most", self.teacher.go, "Ctrl+T"),
            action("Review by object…", self._review_by_object, "Ctrl+G", tip=GRID_TIP),
            action(
                "Accept the rest, with a guarantee…",
                partial(guard, guarantee.start),
                tip=SAMPLE_TIP,
            ),
            action("Take back what samples accepted", partial(guard, guarantee.take_back)),
        ]
        on_suspect = [
            action("Apply the audit’s fix", auditor.apply_fix, FIX_KEY, "Ctrl+Enter"),
            action("Leave the doubted label", auditor.keep_label, KEEP_KEY),
        ]
        for each in on_suspect:
            each.setAutoRepeat(False)
        self.folder_actions: list[QAction | None] = [start, teach, by_object, None]
        self.folder_actions += [accept, discard, take_back, None, audit, *on_suspect]
        signals = app.editor.changed, app.jobs.changed, auditor.changed, guarantee.changed
        need, workspace = Availability(self._canvas, *signals).enable_if, app.workspace
        need(lambda: app.editor.session and app.editor.task is MASKS, self.find)
        need(lambda: workspace.store, *anytime)
        need(lambda: workspace.store and not self.prelabeller.is_running, start, self.paste)
        need(lambda: workspace.store and not auditor.is_running, audit)
        need(lambda: guarantee.sample, discard)
        need(lambda: auditor.suspects, *on_suspect)

    def _review_by_object(self) -> None:
        self.by_object = self.by_object or self._make_grid()
        self.by_object.begin()
