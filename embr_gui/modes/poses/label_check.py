"""Rating a folder's fixed poses by how far the candidates disagree with them."""

from collections import deque
from functools import cache, partial

from PySide6.QtCore import QObject

from embr_engine.base.errors import EmbrError
from embr_engine.base.wording import counted
from embr_engine.decision.steering import Steering
from embr_engine.imaging.image import load_image
from embr_engine.project.document import Document
from embr_engine.project.objects import PoseObject
from embr_engine.project.store import Store
from embr_engine.tasks.poses.task import POSES, can_solve, label_risk
from embr_engine.tasks.task import Model
from embr_gui.commands.all import Commands
from embr_gui.jobs.worker import Job
from embr_gui.modes.poses.placing import solved_skeleton
from embr_gui.state.app_state import AppState
from embr_gui.widgets.notices import Notices

TITLE = "Comparing labels"

Ratings = list[tuple[PoseObject, float]]


class LabelCheck(QObject):
    """Goes photo by photo while the user works on. It stores a risk, and changes no label."""

    def __init__(self, app: AppState, commands: Commands, notices: Notices) -> None:
        super().__init__(app)
        self._app, self._notices, self._review = app, notices, commands.review
        self._waiting: deque[str] = deque()
        self._total, self._rates_all = 0, False
        self._problems: list[str] = []
        self._tried: set[str] = set()  # so that a stop, or a pose that cannot be rated, holds
        self._is_wanted = False
        commands.opener.opened.connect(self._forget)
        app.workspace.store_changed.connect(self._forget)
        app.jobs.modal_started.connect(self.stop)
        app.listing.changed.connect(self._start_if_needed)
        app.editor.mode_changed.connect(self._start_if_needed)
        app.editor.cues_changed.connect(self._follow_cues)

    def start(self) -> None:
        """Rate the unrated poses, also on the photos whose summaries are yet to be read."""
        self._is_wanted = True
        self._tried.clear()
        self._start_if_needed()

    def rate_all(self) -> None:
        """Again, as after a change of model."""
        self.stop()
        summaries = self._app.workspace.summaries.items()
        if keys := [key for key, each in summaries if each.poses and each.status != "accepted"]:
            self._begin(keys, rates_all=True)
        else:
            self._notices.show_news("No photo that waits for review has a pose to compare.")

    def stop(self) -> None:
        self._is_wanted = False
        self._waiting.clear()
        self._app.jobs.end(TITLE)
        self._notices.withdraw(TITLE)

    def _forget(self) -> None:
        self.stop()
        self._tried.clear()

    def _follow_cues(self) -> None:
        """The photo in hand starts again, since its networks may never come."""
        if self._waiting:
            self._next()

    def _start_if_needed(self) -> None:
        app = self._app
        is_wanted = self._is_wanted or app.listing.filter == "queue"
        if is_wanted and app.editor.task is POSES:
            has_model = cache(self._has_model)
            keys = [
                key
                for key, each in app.workspace.summaries.items()
                if each.unrated and each.status != "accepted" and key not in self._tried
                if any(map(has_model, each.labels))
            ]
            self._begin(keys, rates_all=False)

    def _has_model(self, label: str) -> bool:
        blank = POSES.new_object(0, label, "#000000", self._app.workspace.classes)
        return solved_skeleton(blank, self._app.editor.model) is not None

    def _begin(self, keys: list[str], rates_all: bool) -> None:
        """Or add these to the photos that are being gone through."""
        if not (keys and self._app.workspace.store):
            return
        is_running = bool(self._waiting)
        self._tried.update(keys)
        self._waiting.extend(keys)
        if is_running:
            self._total += len(keys)
        else:
            self._total, self._rates_all, self._problems = len(keys), rates_all, []
            self._job = self._app.jobs.start(TITLE, self._stop_and_sort)
            self._next()

    def _next(self) -> None:
        app, store = self._app, self._app.workspace.store
        if store is None or not self._waiting:
            self._finish()
            return
        key, setting = self._waiting[0], app.editor.settings[POSES.kind]
        run = partial(_rate, store, key, setting.wanted, setting.steering, self._rates_all)
        self._job.progress = TITLE, self._total - len(self._waiting), self._total
        keep = partial(self._keep, store, key)
        self._job.step(run, keep, self._pass_over, uses_networks=setting.wanted.is_deep)

    def _keep(self, store: Store, key: str, ratings: Ratings) -> None:
        try:
            if ratings:
                self._app.workspace.rewrite(store, key, partial(_rated, ratings))
        except EmbrError as error:
            self._problems.append(str(error))
        if not self._app.workspace.summaries[key].unrated:
            self._tried.discard(key)  # a later edit is to be rated too
        self._waiting.popleft()
        self._next()

    def _pass_over(self, error: Exception) -> None:
        self._problems.append(str(error))
        self._waiting.popleft()
        self._next()

    def _finish(self) -> None:
        self._job.end()
        self._is_wanted = False
        done = counted(self._total - len(self._problems), "photo")
        is_shown = self._app.listing.filter == "queue"
        offers = {} if is_shown else {"Show the queue": self._review.show_queue}
        self._notices.show_news(f"Compared the labels of {done}.", offers, TITLE)
        if problems := self._problems:
            self._notices.show_error(f"{counted(len(problems), 'photo')} failed. {problems[0]}")
        self._app.workspace.listed.emit()

    def _stop_and_sort(self) -> None:
        self.stop()
        self._app.workspace.listed.emit()


def _rate(
    store: Store, key: str, model: Model, steering: Steering, rates_all: bool, job: Job
) -> Ratings:
    document = store.open(key).document
    poses = [
        item
        for item in document.poses
        if item.state == "fixed" and (rates_all or item.risk is None)
        if item.labelled and can_solve(item, document.shape, model)
    ]
    if not poses:
        return []
    image, rater = load_image(store.photo_path(key)), model.parameters
    risks = (label_risk(image, rater, item, steering, job.checkpoint) for item in poses)
    return [(item, risk) for item, risk in zip(poses, risks, strict=True) if risk is not None]


def _rated(ratings: Ratings, document: Document) -> Document:
    """A pose that was edited meanwhile keeps what it has."""
    for item, risk in ratings:
        if item in document.objects:
            document = document.with_object(item.model_copy(update={"risk": risk}))
    return document
