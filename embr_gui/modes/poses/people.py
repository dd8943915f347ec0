"""Who is on the photo: the pose that it opens with, and the search for more people."""

from functools import partial

from embr_engine.base.wording import counted
from embr_engine.project.document import Document
from embr_engine.project.objects import Box, PoseObject
from embr_engine.tasks.poses.task import POSES, new_people
from embr_gui.jobs.worker import Job
from embr_gui.modes.poses.edits import PoseEdits
from embr_gui.modes.poses.live import problem_of
from embr_gui.state.app_state import AppState
from embr_gui.state.editor import Editor
from embr_gui.state.encoder import Encoder
from embr_gui.state.search import SearchController
from embr_gui.widgets.notices import Notices

FINDING = "Looking for people"


class Suggestion:
    """Another model, or deep cues once they are ready, get a look of their own."""

    def __init__(
        self, editor: Editor, search: SearchController, encoder: Encoder, edits: PoseEdits
    ) -> None:
        self._editor, self._search, self._encoder, self._edits = editor, search, encoder, edits
        self._empty: object = None  # the session, model and cues that last showed nobody
        editor.suggesters[POSES.kind] = self._suggest
        search.changed.connect(self._withdraw_if_empty)

    @property
    def sees_nobody(self) -> bool:
        editor = self._editor
        return self._empty == (editor.session, editor.model, self._encoder.present_cues)

    def _suggest(self, document: Document) -> PoseObject | None:
        return None if self.sees_nobody else self._edits.boxed(document, source="model")

    def _withdraw_if_empty(self) -> None:
        editor, gallery = self._editor, self._search.gallery
        if gallery and editor.task is POSES and editor.is_suggesting:
            problem_key = gallery.search_result.problem_key
            if problem_key == editor.problem_key and problem_of(gallery).has_no_answer:
                model, cues = problem_key.model.stand_in, self._encoder.present_cues
                self._empty = editor.session, model, cues
                editor.suggest_again()


class PeopleFinder:
    def __init__(self, app: AppState, edits: PoseEdits, notices: Notices) -> None:
        self._app, self._editor = app, app.editor
        self._edits, self._notices = edits, notices
        app.editor.mode_changed.connect(self._stop_finding)
        app.navigator.moved.connect(self._stop_finding)

    def start(self) -> None:
        session, document = self._editor.session, self._editor.document
        if session is None or document is None:
            return
        known = [item for item in document.poses if not self._edits.is_placeholder(item)]
        model = self._editor.wanted_model if self._app.encoder.has_networks else self._editor.model

        def find(job: Job) -> list[Box]:
            image = self._app.photos.load(session.path).image
            return new_people(image, model.parameters, known)

        self._stop_finding()
        add = partial(self._add_people, bool(known))
        self._app.jobs.start(FINDING).step(find, add, uses_networks=model.is_deep)

    def _add_people(self, has_others: bool, boxes: list[Box]) -> None:
        self._app.jobs.end(FINDING)
        more = " more" * has_others
        text = f"Found nobody{' else' * has_others}. Drag a box around a person."
        if boxes:
            self._edits.add_people("Find people", boxes, "model")
            found = counted(len(boxes), f"{more} person".strip()).replace("persons", "people")
            text = f"Found {found}. W and S select one, and Del removes a wrong one."
        self._notices.show_news(text, topic="people")

    def _stop_finding(self) -> None:
        self._app.jobs.end(FINDING)
        self._notices.withdraw("people")
