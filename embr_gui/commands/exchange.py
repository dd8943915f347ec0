"""Importing and exporting the open folder's annotations."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from embr_engine.errors import EmbrError
from embr_engine.formats.exchange import Report
from embr_engine.project.exporting import export_annotations
from embr_engine.project.importing import Existing, import_annotations
from embr_engine.project.store import Store
from embr_gui.commands.folder_jobs import FolderJobs
from embr_gui.state.studio import Studio


class ExchangeCommands(QObject):
    reported = Signal(object)  # a Report

    def __init__(self, studio: Studio, jobs: FolderJobs) -> None:
        super().__init__(studio)
        self._studio, self._jobs = studio, jobs

    def import_from(self, source: Path, existing: Existing) -> None:
        work = partial(import_annotations, self._store(), source, existing)
        self._jobs.run("Import", work, self._show_imported)

    def export_to(self, out: Path, format_name: str, accepted_only: bool) -> None:
        work = partial(export_annotations, self._store(), format_name, out, accepted_only)
        self._jobs.run("Export", work, self._report)

    def _store(self) -> Store:
        store = self._studio.workspace.store
        if store is None:
            raise EmbrError("Open a folder first.")
        if self._studio.autosave.failures:
            raise EmbrError("Some of your work is not saved yet, and would be left out.")
        return store

    def _show_imported(self, report: Report | None) -> None:
        self._studio.reread()
        self._report(report)

    def _report(self, report: Report | None) -> None:
        if report:
            self.reported.emit(report)
