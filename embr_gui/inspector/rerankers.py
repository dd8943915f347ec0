"""The user's own re-rankers: learning, loading and keeping them."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from embr_engine.base.errors import EmbrError
from embr_engine.base.outputs import WINDOW_JOB, Outputs, output_file
from embr_engine.decision.reranker import Reranker
from embr_engine.decision.reranker_file import load_reranker, save_reranker
from embr_engine.project.store import Store
from embr_gui.inspector.context import InspectorContext
from embr_gui.inspector.fitting import run_on_accepted
from embr_gui.widgets import dialogs
from embr_gui.widgets.actions import Availability, make_action

if TYPE_CHECKING:
    from embr_engine.evaluation.reranking import LearnedReranker


FILES = "Re-rankers (*.json);;All files (*)"
TITLE = "Learning a re-ranker"
LEARN_TIP = "Learns which candidates you prefer, from the answers that you chose or accepted."


class Rerankers(QObject):
    """The one in use is kept with the folder's annotations, and comes back with the folder."""

    def __init__(self, parent: QWidget, context: InspectorContext) -> None:
        super().__init__(parent)
        self._parent, self._context = parent, context
        self._store: Store | None = None
        tasks = [mode.task for mode in context.modes.all if mode.is_editable]
        self._kinds = {task.name: task.kind for task in tasks}
        # This comes before a folder's first photo is opened, and so before anything is solved.
        context.app.workspace.classes_changed.connect(self._recall)

    def make_actions(self) -> list[QAction]:
        action, context = partial(make_action, self._parent), self._context
        editor, jobs = context.editor, context.app.jobs
        learn = action("Learn from my choices", self.learn, tip=LEARN_TIP)
        load = action("Load a re-ranker…", self._ask_file)
        forget = action("Forget my re-ranker", partial(context.notices.guard, self.forget))
        enable_if = Availability(self, editor.changed, jobs.changed).enable_if
        enable_if(lambda: context.modes.current.is_editable, load)
        enable_if(lambda: load.isEnabled() and self._store and not jobs.find(TITLE), learn)
        enable_if(lambda: editor.settings[editor.kind].rerankers, forget)
        return [learn, load, forget]

    def learn(self) -> None:
        run_on_accepted(self._context, TITLE, _learn, self._hear)

    def forget(self) -> None:
        context, task = self._context, self._context.editor.task.name
        context.editor.set_reranker(None, self._kinds[task])
        if left := [str(path) for path in self._kept(task) if not _remove(path)]:
            raise EmbrError(
                "The built-in re-ranker is back until this folder is opened again. To keep it so, "
                f"move or delete {' and '.join(left)}. EMBR deletes only files that it recorded "
                "writing, and that nobody has changed since."
            )
        context.notices.show_news("The built-in re-ranker is back.", topic=TITLE)

    def _ask_file(self) -> None:
        folder = self._context.app.workspace.dialog_folder
        if path := dialogs.ask_file(self._parent, "Load a re-ranker", folder, FILES):
            task, words = self._context.editor.task.name, f"Using {path.name}."
            self._context.notices.guard(lambda: self._use(load_reranker(path, task), words))

    def _hear(self, learned: "LearnedReranker") -> None:
        notices = self._context.notices
        use = partial(self._use, learned.reranker, f"Using your re-ranker. {learned.summary}")
        if learned.is_better:
            notices.guard(use)
        else:
            text = f"Your re-ranker does no better than the built-in one. {learned.summary}"
            notices.show_news(text, {"Use mine anyway": partial(notices.guard, use)}, TITLE)

    def _use(self, reranker: Reranker, words: str) -> None:
        context, kind = self._context, self._kinds[reranker.task]
        context.editor.set_reranker(reranker, kind)
        if reranker not in context.editor.settings[kind].rerankers.values():
            return  # it failed on the cards on show, and that has been reported
        if kind == context.editor.kind and reranker.cues != context.editor.wanted_model.cue_kind:
            words += f" It is for {reranker.cues} cues, and waits until you switch to them."
        context.notices.show_news(words, topic=TITLE, stays=True)
        if self._store:
            path = self._store.place_to_keep(_file_name(reranker.task, reranker.cues))
            with output_file(path, WINDOW_JOB, advice=""):
                save_reranker(path, reranker)

    def _kept(self, task: str) -> list[Path]:
        names = (_file_name(task, cues) for cues in ("classic", "deep"))
        return list(filter(None, map(self._store.find_kept, names))) if self._store else []

    def _recall(self) -> None:
        if (store := self._context.app.workspace.store) is self._store:
            return
        self._store = store
        self._context.notices.withdraw(TITLE)
        for task, kind in self._kinds.items():
            self._context.editor.set_reranker(None, kind, is_recalled=True)
            for path in self._kept(task):
                self._context.notices.guard(partial(self._take_up, path, task))

    def _take_up(self, path: Path, task: str) -> None:
        reranker = load_reranker(path, task)
        self._context.editor.set_reranker(reranker, self._kinds[task], is_recalled=True)


def _remove(path: Path) -> bool:
    with Outputs(path.parent, WINDOW_JOB, exclusive=False) as outputs:
        return outputs.remove(path)


def _file_name(task: str, cues: str) -> str:
    return f"rerank-{task}-{cues}.json"


def _learn(*arguments: Any) -> "LearnedReranker":
    from embr_engine.evaluation.reranking import learn_from_choices

    return learn_from_choices(*arguments)
