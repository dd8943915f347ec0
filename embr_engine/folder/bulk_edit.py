"""Changing many documents as one step: all or none, and undoably.

    edit = edit_documents(store, keys, lambda key, document: accept(document))
    redo = undo_edit(store, edit)

If ``progress`` cancels, a write fails or the process dies, no document has changed.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Progress, no_progress
from embr_engine.project.document import Document
from embr_engine.project.journal import FileChange, Journal
from embr_engine.project.reverting import reverted
from embr_engine.project.store import Store, is_class_list, serialised
from embr_engine.project.summary import Summary

DocumentChange = Callable[[str, Document], Document | None]  # None leaves the document alone


class DocumentEdit(NamedTuple):
    key: str
    before: Document
    after: Document


@dataclass(frozen=True)
class BulkEdit:
    journal: Journal
    summaries: dict[str, Summary]  # of the documents that changed, by key
    problems: list[str]  # one for each that could not be read, and was left out


def edit_documents(
    store: Store, keys: Sequence[str], change: DocumentChange, progress: Progress = no_progress
) -> BulkEdit:
    """A photo that has no document yet gives ``change`` an empty one."""

    def plan(key: str) -> FileChange | None:
        before = store.read(key)[1]
        file = store.open(key)
        changed = change(key, file.document)
        if changed is None or changed == file.document:
            return None
        return FileChange(key, before, file.serialise(changed))

    return edit_files(store, (partial(plan, key) for key in keys), len(keys), progress)


def undo_edit(store: Store, edit: BulkEdit, progress: Progress = no_progress) -> BulkEdit:
    """Work that was done since is kept. Undoing the result does the edit again."""
    plans = (partial(_undoing, store, change) for change in edit.journal)
    return edit_files(store, plans, len(edit.journal.keys), progress)


def undo_documents(
    store: Store, edits: Sequence[DocumentEdit], progress: Progress = no_progress
) -> BulkEdit:
    """As ``undo_edit``, for documents that were changed one by one."""

    def plan(edit: DocumentEdit) -> FileChange | None:
        path = store.document_path(edit.key)
        sides = (serialised(document, path) for document in (edit.before, edit.after))
        return _undoing(store, FileChange(edit.key, *sides))

    return edit_files(store, (partial(plan, edit) for edit in edits), len(edits), progress)


def _undoing(store: Store, change: FileChange) -> FileChange | None:
    path, now = store.read(change.key)
    earlier = reverted(*change, now, path)
    return None if earlier == now else FileChange(change.key, now, earlier)


def edit_files(
    store: Store, plans: Iterable[Callable[[], FileChange | None]], total: int, progress: Progress
) -> BulkEdit:
    """Each plan works out one file's change. Nothing is written until all have."""
    summaries: dict[str, Summary] = {}
    problems: list[str] = []

    def changes() -> Iterator[FileChange]:
        for done, plan in enumerate(plans):
            progress(done, total)
            try:
                change = plan()
            except EmbrError as error:
                problems.append(str(error))
                continue
            if change is None:
                continue
            if not is_class_list(key := change.key):
                data, path = change.after, store.document_path(key)
                summaries[key] = Summary.parse(data, path) if data else Summary()
            yield change

    journal = Journal(changes())
    journal.commit(store, progress)
    return BulkEdit(journal, summaries, problems)
