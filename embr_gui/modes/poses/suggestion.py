"""The pose that a photo is opened with, unless nobody is on it."""

from embr_engine.project.document import Document
from embr_engine.project.pose_object import PoseObject
from embr_gui.modes.poses.edits import PoseEdits
from embr_gui.modes.poses.task import TASK, problem_of
from embr_gui.state.app_state import Studio


class Suggestion:
    """Another model, or deep cues once they are ready, get a look of their own."""

    def __init__(self, studio: Studio, edits: PoseEdits) -> None:
        self._studio, self._editor, self._edits = studio, studio.editor, edits
        self._empty: object = None  # the session, model and cues that last showed nobody
        studio.editor.suggesters[TASK.kind] = self._suggest
        studio.explorer.changed.connect(self._withdraw_if_empty)

    @property
    def sees_nobody(self) -> bool:
        editor = self._editor
        return self._empty == (editor.session, editor.model, self._studio.encoder.present_cues)

    def _suggest(self, document: Document) -> PoseObject | None:
        return None if self.sees_nobody else self._edits.boxed(document, source="model")

    def _withdraw_if_empty(self) -> None:
        editor, board = self._editor, self._studio.explorer.board
        if board and editor.task is TASK and editor.is_suggesting:
            subject = board.findings.subject
            if subject == editor.subject and problem_of(board).has_no_answer:
                self._empty = editor.session, subject.model, self._studio.encoder.present_cues
                editor.suggest_again()
