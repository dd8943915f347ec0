"""The pose that a photo is opened with, unless nobody is on it."""

from embr_engine.project.document import Document
from embr_engine.project.objects import PoseObject
from embr_gui.modes.poses.edits import PoseEdits
from embr_gui.modes.poses.task import TASK, problem_of
from embr_gui.state.app_state import AppState


class Suggestion:
    """Another model, or deep cues once they are ready, get a look of their own."""

    def __init__(self, app: AppState, edits: PoseEdits) -> None:
        self._app, self._editor, self._edits = app, app.editor, edits
        self._empty: object = None  # the session, model and cues that last showed nobody
        app.editor.suggesters[TASK.kind] = self._suggest
        app.search.changed.connect(self._withdraw_if_empty)

    @property
    def sees_nobody(self) -> bool:
        editor = self._editor
        return self._empty == (editor.session, editor.model, self._app.encoder.present_cues)

    def _suggest(self, document: Document) -> PoseObject | None:
        return None if self.sees_nobody else self._edits.boxed(document, source="model")

    def _withdraw_if_empty(self) -> None:
        editor, gallery = self._editor, self._app.search.gallery
        if gallery and editor.task is TASK and editor.is_suggesting:
            problem_key = gallery.search_result.problem_key
            if problem_key == editor.problem_key and problem_of(gallery).has_no_answer:
                self._empty = editor.session, problem_key.model, self._app.encoder.present_cues
                editor.suggest_again()
