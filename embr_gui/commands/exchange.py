"""Importing and exporting the open folder's annotations."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from embr_engine.base.errors import EmbrError
from embr_engine.folder.exporting import export_annotations
from embr_engine.folder.importing import Existing, import_annotations
from embr_engine.formats.exchange import Report
from embr_engine.formats.splits import DEFAULT_VAL_SHARE
from embr_engine.project.store import Store
from embr_gui.jobs.long_jobs import JobRunner
from embr_gui.state.autosave import Autosave
from embr_gui.state.navigator import Navigator
from embr_gui.state.workspace import Workspace


class ExchangeCommands(QObject):
    reported = Signal(object)  # a Report

    def __init__(
        self, workspace: Workspace, navigator: Navigator, autosave: Autosave, jobs: JobRunner
    ) -> None:
        super().__init__(workspace)
        self._workspace, self._navigator = workspace, navigator
        self._autosave, self._jobs = autosave, jobs
        self.before_solving: list[Callable[[], None]] = []  # an export that solves pending objects

    def import_from(self, source: Path, existing: Existing, accept: bool = False) -> None:
        work = partial(import_annotations, self._store(), source, existing, accept=accept)
        self._jobs.run_modal("Import", work, self._show_imported)

    def export_to(
        self,
        out: Path,
        format_name: str,
        accepted_only: bool,
        include_unreviewed: bool = False,
        val_share: float = DEFAULT_VAL_SHARE,
    ) -> None:
        store = self._store()
        if include_unreviewed:
            for prepare in self.before_solving:
                prepare()
        work = partial(
            export_annotations,
            store,
            format_name,
            out,
            accepted_only,
            include_unreviewed=include_unreviewed,
            val_share=val_share,
        )
        self._jobs.run_modal("Export", work, self._report)

    def _store(self) -> Store:
        store = self._workspace.store
        if store is None:
            raise EmbrError("Open a folder first.")
        if self._autosave.failures:
            raise EmbrError("Some of your work is not saved yet, and would be left out.")
        return store

    def _show_imported(self, report: Report | None) -> None:
        self._navigator.reread()
        self._report(report)

    def _report(self, report: Report | None) -> None:
        if report:
            self.reported.emit(report)
