"""Changing a class throughout the folder."""

from embr_engine.base.wording import counted
from embr_engine.folder.bulk_edit import BulkEdit
from embr_engine.folder.class_edits import delete_class, recolour_class, rename_class
from embr_gui.commands.folder_edits import FolderEdits
from embr_gui.commands.objects import ObjectCommands
from embr_gui.state.workspace import Workspace


class ClassCommands:
    def __init__(self, workspace: Workspace, objects: ObjectCommands, edits: FolderEdits) -> None:
        self._workspace, self._objects, self._edits = workspace, objects, edits

    def add(self, name: str) -> str:
        """Returns how it is spelt."""
        if name := self._workspace.classes.spelling(name):
            self._workspace.add_classes([name])
        return name

    def set_key(self, name: str, key: str) -> None:
        self._workspace.change_classes(lambda old: old.with_names([name]).changed(name, key=key))

    def rename(self, old: str, new: str) -> None:
        """To another class's name, that is a merge."""
        others = self._workspace.classes.without([old])
        new = others.spelling(new)
        is_merge = new != old and new in self._workspace.labels()

        def report(edit: BulkEdit) -> str:
            self._objects.follow_rename(old, new)
            done = f"Merged “{old}” into" if is_merge else f"Renamed “{old}” to"
            return f"{done} “{new}”{_where(edit)}."

        self._edits.run_job(
            "Merge classes" if is_merge else "Rename class",
            lambda store, progress: rename_class(store, old, new, progress),
            report,
        )

    def recolour(self, name: str, colour: str) -> None:
        self._workspace.add_classes([name])
        self._edits.run_job(
            "Recolour class",
            lambda store, progress: recolour_class(store, name, colour, progress),
            lambda edit: f"Recoloured “{name}”{_where(edit)}.",
        )

    def delete(self, name: str) -> None:
        self._edits.run_job(
            "Delete class",
            lambda store, progress: delete_class(store, name, progress),
            lambda edit: f"Deleted “{name}”{_where(edit, ', with its objects')}.",
        )


def _where(edit: BulkEdit, lead: str = "") -> str:
    return f"{lead} on {counted(len(edit.summaries), 'photo')}" if edit.summaries else ""
