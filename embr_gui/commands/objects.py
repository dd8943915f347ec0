"""Adding, naming, ordering and removing objects, and deleting their classes."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from embr_engine.base.progress import Progress
from embr_engine.project.classes import palette_colour, read_class_names
from embr_engine.project.document import Document
from embr_engine.project.objects import AnyObject
from embr_engine.project.review import kept
from embr_engine.project.store import Store
from embr_gui.jobs.long_jobs import JobRunner
from embr_gui.state.editor import Editor
from embr_gui.state.workspace import Workspace
from embr_gui.widgets.notices import Notices


class ObjectCommands:
    def __init__(self, editor: Editor, workspace: Workspace) -> None:
        self._editor, self._workspace = editor, workspace
        self._last_labels: dict[str, str] = {}  # by kind

    @property
    def label(self) -> str:
        """The selected object's class, or else the one that a new object gets."""
        if item := self._editor.item:
            return item.label
        classes, last = self._workspace.classes, self._last_labels.get(self._editor.kind, "")
        return last if last in classes.names else self._editor.task.first_label(classes)

    def fresh_object(self, document: Document) -> AnyObject:
        object_id = document.next_id()
        colour = self._colour_for(self.label, palette_colour(object_id))
        return self._editor.task.new_object(object_id, self.label, colour, self._workspace.classes)

    def add(self) -> None:
        if document := self._editor.document:
            item, seen = self.fresh_object(document), self._editor.item
            if seen and seen.source == "person":  # going on to the next keeps its pick
                document = document.with_object(kept(seen))
            self._editor.edit("New object", document.with_object(item), select=item.id)

    def delete(self) -> None:
        document, item = self._editor.document, self._editor.item
        if document and item:
            self._editor.edit("Delete object", document.without_object(item.id))

    def rename(self, label: str) -> None:
        if not (label := self._workspace.classes.spelling(label)):
            return
        self._last_labels[self._editor.kind] = label
        self._workspace.add_classes([label])
        if (item := self._editor.item) and item.label != label:
            self._change("Rename object", item, label=label, colour=self._colour_for(label, ""))

    def recolour(self, colour: str) -> None:
        if (item := self._editor.item) and item.colour != colour:
            self._change("Change colour", item, is_work=False, colour=colour)

    def toggle_hidden(self, object_id: int | None = None) -> None:
        document = self._editor.document
        item = self._editor.item if object_id is None else document and document.find(object_id)
        if item:
            text = "Show object" if item.hidden else "Hide object"
            self._change(text, item, is_work=False, hidden=not item.hidden)

    def move(self, offset: int) -> None:
        """Towards the front by ``offset`` places."""
        document, item, passed = self._editor.document, self._editor.item, self._neighbour(offset)
        if document and item and passed:
            objects = list(document.objects)
            objects.insert(objects.index(passed), objects.pop(objects.index(item)))
            reordered = document.model_copy(update={"objects": tuple(objects)})
            self._editor.edit("Reorder objects", reordered)

    def select_neighbour(self, offset: int) -> None:
        if neighbour := self._neighbour(offset):
            self._editor.select(neighbour.id)

    def load_classes(self, path: Path) -> int:
        """Returns how many the file names."""
        names = read_class_names(path)
        self._workspace.add_classes(map(self._workspace.classes.spelling, names))
        return len(names)

    def _neighbour(self, offset: int) -> AnyObject | None:
        objects, item = self._editor.objects, self._editor.item
        if item is None:
            return None
        place = [other.id for other in objects].index(item.id) + offset
        return objects[place] if 0 <= place < len(objects) else None

    def _colour_for(self, label: str, otherwise: str) -> str:
        classes = self._workspace.classes
        return classes.colour_of(label) if label in classes.names else otherwise

    def _change(self, text: str, item: AnyObject, is_work: bool = True, **fields: object) -> None:
        assert self._editor.document is not None
        document = self._editor.document.with_object(item.model_copy(update=fields))
        self._editor.edit(text, document, is_work=is_work)


class ClassCommands(QObject):
    counted = Signal(object)  # each class, with the keys of the photos that use it

    def __init__(self, workspace: Workspace, jobs: JobRunner, notices: Notices) -> None:
        super().__init__(workspace)
        self._workspace, self._jobs, self._notices = workspace, jobs, notices

    def count_uses(self) -> None:
        """From the disk, as the list of photos may be part of the folder, or half read."""
        if store := self._workspace.store:
            count = partial(_uses, store, self._workspace.classes.names)
            self._jobs.run_modal("Count the classes", count, self._announce)

    def delete(self, names: Sequence[str]) -> None:
        self._workspace.delete_classes(names)
        listed = ", ".join(f"“{name}”" for name in names)
        self._notices.show_news(f"Deleted {listed}.", topic="classes")

    def _announce(self, uses: dict[str, list[str]] | None) -> None:
        if uses is not None:
            self.counted.emit(uses)


def _uses(store: Store, names: Sequence[str], progress: Progress) -> dict[str, list[str]]:
    uses: dict[str, list[str]] = {name: [] for name in names}
    keys = [stored.key for stored in store.stored_documents() if not stored.is_parked]
    for done, key in enumerate(keys):
        progress(done, len(keys))
        if store.photo_path(key).exists():
            for name in uses.keys() & store.summary(key).labels:
                uses[name].append(key)
    return uses
