"""One photo's document and its undo history."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from weakref import WeakSet

from PySide6.QtCore import QObject, QSignalBlocker, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from embr_engine.project.document import Document
from embr_engine.project.review import kept
from embr_engine.project.store import DocumentFile
from embr_gui.jobs.requests import Depth, EarlyChoice, PickOverrides, SolveRequest

UNDO_STEPS = 500
NOTHING = -(2**63)  # in place of a selected id, where None stands for the object in front


@dataclass(eq=False)
class HistoryStep:
    """The state after one edit, and before the next.

    The two commands on either side share it. So an answer that arrives from the solver is written
    into the step that requested it, and is neither an undo step itself nor the end of redo.
    """

    document: Document
    requests: dict[int, SolveRequest] = field(default_factory=dict)  # of the pending objects, by id
    overrides: dict[int, PickOverrides] = field(default_factory=dict)
    # The answers that are to improve as the networks catch up, and how deep each is so far.
    provisional: dict[int, Depth] = field(default_factory=dict)
    lags: bool = False  # a track has brought an object since, of which this step knows nothing


class UndoCommand(QUndoCommand):
    """A before and an after, with the object to select in each."""

    def __init__(
        self,
        text: str,
        before: tuple[HistoryStep, int | None],
        after: tuple[HistoryStep, int | None],
        go_to: Callable[[HistoryStep, int | None], None],
    ) -> None:
        super().__init__(text)
        self._before, self._after, self._go_to = before, after, go_to

    def undo(self) -> None:
        self._go_to(*self._before)

    def redo(self) -> None:
        self._go_to(*self._after)


class Session(QObject):
    changed = Signal(object)  # itself

    def __init__(
        self, parent: QObject, path: Path, document: Document, file: DocumentFile | None = None
    ) -> None:
        super().__init__(parent)
        self.path = path
        self.file = file  # None where nothing is to be saved
        self.obstacle = ""  # why it cannot be edited
        self.history = QUndoStack(self, undoLimit=UNDO_STEPS)
        self.step = HistoryStep(document)
        self.selected: int | None = None
        self._steps = WeakSet([self.step])
        self._go_to(self.step, None)
        self.history.indexChanged.connect(self._announce)

    @property
    def document(self) -> Document:
        return self.step.document

    def push(self, text: str, step: HistoryStep, selected: int | None) -> None:
        self._steps.add(step)
        self.history.push(
            UndoCommand(text, (self.step, self.selected), (step, selected), self._go_to)
        )

    def push_status(self, document: Document, text: str) -> None:
        """An edit that leaves every object's hints, and so its request, as they are."""
        step = HistoryStep(document, dict(self.step.requests), dict(self.step.overrides))
        before, after = ({o.id: o for o in each.objects} for each in (self.document, document))
        step.provisional = {
            number: depth
            for number, depth in self.step.provisional.items()
            if number in before and before[number] == after.get(number)
        }
        self.push(text, step, self.selected)

    def amend(self, step: HistoryStep) -> None:
        """Change the present without making an undo step."""
        self.step.document, self.step.requests = step.document, step.requests
        self.step.overrides, self.step.provisional = step.overrides, step.provisional
        self.changed.emit(self)

    def amend_document(self, document: Document) -> None:
        self.amend(replace(self.step, document=document))

    @property
    def other_steps(self) -> list[HistoryStep]:
        """Those that undo and redo lead to."""
        return [step for step in self._steps if step is not self.step]

    def choose_early(self, object_id: int, choice: EarlyChoice) -> None:
        """It goes with the request, so it holds even if the user moves on before the cards come."""
        if request := self.step.requests.get(object_id):
            requests = self.step.requests | {object_id: replace(request, early_choice=choice)}
            self.amend(replace(self.step, requests=requests))

    def land(self, request: SolveRequest, fields: Mapping[str, Any] | None) -> None:
        """Store an answer in every step that waits for it. With None, they stop waiting."""
        object_id = request.problem_key.object_id
        for step in self._steps:
            if step.requests.get(object_id) is not request:
                continue
            del step.requests[object_id]
            if fields is not None:
                is_overridden = request.overrides.choice or request.overrides.answers
                is_fixed = is_overridden or step.document.status == "accepted"
                if request.early_choice and fields.get("state") == "fixed":
                    is_fixed = True
                    step.provisional.pop(object_id, None)
                update = {**fields, "state": "fixed" if is_fixed else "picked"}
                item = step.document.find(object_id).model_copy(update=update)
                is_kept = step.document.status == "accepted"
                step.document = step.document.with_object(kept(item) if is_kept else item)
        self.changed.emit(self)

    def restart(self, file: DocumentFile) -> None:
        """Take the document as it is on disk, and forget a history that led elsewhere."""
        self.file, self.obstacle = file, ""
        with QSignalBlocker(self.history):
            self.history.clear()
        step = HistoryStep(file.document)
        self._steps = WeakSet([step])
        self._go_to(step, self.selected)
        self._announce()

    def discard(self) -> None:
        self.history.indexChanged.disconnect(self._announce)
        self.history.clear()
        self.deleteLater()

    def _go_to(self, step: HistoryStep, selected: int | None) -> None:
        self.step, objects = step, step.document.objects
        if selected == NOTHING or any(item.id == selected for item in reversed(objects)):
            self.selected = selected
        else:
            self.selected = objects[-1].id if objects else None

    def _announce(self) -> None:
        self.changed.emit(self)
