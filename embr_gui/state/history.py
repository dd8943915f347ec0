"""The steps of one photo's undo history."""

from collections.abc import Callable
from dataclasses import dataclass, field

from PySide6.QtGui import QUndoCommand

from embr_engine.project.document import Document
from embr_gui.jobs.requests import Depth, PickOverrides, SolveRequest


@dataclass(eq=False)
class HistoryStep:
    """The state after one edit, and before the next.

    The two commands on either side share it. So an answer that arrives from the solver is written
    into the step that ordered it, and is neither an undo step itself nor the end of redo.
    """

    document: Document
    requests: dict[int, SolveRequest] = field(default_factory=dict)  # of the pending objects, by id
    overrides: dict[int, PickOverrides] = field(default_factory=dict)
    # The answers that are to improve as the networks catch up, and how deep each is so far.
    provisional: dict[int, Depth] = field(default_factory=dict)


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
