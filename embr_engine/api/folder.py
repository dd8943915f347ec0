"""A folder of photos, and the jobs on it. Each imports its own code, so that none waits for all."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from embr_engine.api.outcome import Outcome
from embr_engine.api.settings import Cues, networks_of, workers_for
from embr_engine.base.errors import EmbrError, check_choice
from embr_engine.base.progress import Progress, no_progress
from embr_engine.base.wording import counted
from embr_engine.base.workers import Workers
from embr_engine.networks.cues import DeepCues
from embr_engine.project import opening
from embr_engine.project.places import remember_place
from embr_engine.project.store import Store

if TYPE_CHECKING:
    from embr_engine.api.labels import LabelledPhoto


@dataclass(frozen=True, kw_only=True, repr=False)
class Prelabelled(Outcome):
    risks: dict[str, float] = field(default_factory=dict)  # by photo, the riskiest first


@dataclass(frozen=True)
class AuditedLabel:
    photo: str
    id: int | None  # None for a missing object
    label: str
    fault: str
    risk: float
    box: tuple[float, float, float, float]


@dataclass(frozen=True, kw_only=True, repr=False)
class Audited(Outcome):
    ranked: list[AuditedLabel] = field(default_factory=list)  # every label, the riskiest first
    suspects: list[AuditedLabel] = field(default_factory=list)  # those worth a look


def open_folder(path: Path | str, annotations: Path | str | None = None) -> "Folder":
    """The photos in and below ``path``, whose labels lie beside them or in ``annotations``."""
    if not Path(path).is_dir():
        cause = "is a file, not a folder of photos" if Path(path).exists() else "does not exist"
        raise EmbrError(f"{path} {cause}.")
    return Folder(Store(path, annotations), annotations)


class Folder:
    """It holds no labels: each call reads them anew, so the window may be open meanwhile."""

    def __init__(self, store: Store, annotations: Path | str | None = None) -> None:
        self._store, self._annotations = store, annotations

    def __repr__(self) -> str:
        return f"<Folder {self._store.folder}: {counted(len(self), 'photo')}>"

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator["LabelledPhoto"]:
        return map(self.read, self._keys)

    @cached_property
    def _keys(self) -> dict[str, None]:
        return dict.fromkeys(opening.open_folder(self._store).keys)

    @property
    def photos(self) -> list[str]:
        return list(self._keys)

    @property
    def classes(self) -> list[str]:
        return list(self._store.classes().names)

    def read(self, photo: Path | str) -> "LabelledPhoto":
        from embr_engine.api.labels import LabelledPhoto

        path = self._store.folder / photo
        inside = path.is_relative_to(self._store.folder)
        key = path.relative_to(self._store.folder).as_posix() if inside else ""
        if key not in self._keys:
            raise EmbrError(f"{self._store.folder} has no photo called {photo}.")
        return LabelledPhoto.of(key, path, self._store.open(key).document)

    def import_labels(
        self,
        source: Path | str,
        *,
        existing: Literal["skip", "add", "replace"] = "skip",
        accept: bool = False,
        progress: Progress = no_progress,
    ) -> Outcome:
        from embr_engine.folder.importing import import_annotations

        check_choice("existing", existing, ("skip", "add", "replace"))
        store = self._store
        if self._annotations is None and not store.is_writable:
            raise EmbrError(
                f"{store.folder} is read-only. Name another place with --annotations DIR."
            )
        if self._annotations is not None and store.is_writable:
            remember_place(store.folder, Path(self._annotations))
        report = import_annotations(store, source, existing, progress, accept=accept)
        advice = "To import into skipped photos, use --existing add or --existing replace."
        lines = report.lines() + [advice] * bool(report.skipped)
        return Outcome(lines=lines, problems=report.problems)

    def export(
        self,
        out: Path | str,
        format: str = "coco",
        *,
        accepted_only: bool = False,
        include_unreviewed: bool = False,
        val: float | None = None,
        progress: Progress = no_progress,
    ) -> Outcome:
        from embr_engine.folder.exporting import export_annotations
        from embr_engine.formats.splits import DEFAULT_VAL_SHARE

        report = export_annotations(
            self._store,
            format.lower(),
            out,
            accepted_only,
            progress,
            include_unreviewed=include_unreviewed,
            val_share=DEFAULT_VAL_SHARE if val is None else val,
        )
        return Outcome(lines=report.lines(), problems=report.problems)

    def prelabel(
        self,
        *,
        cues: Cues = None,
        jobs: int | None = 1,
        scheduler: str | None = None,
        progress: Progress = no_progress,
    ) -> Prelabelled:
        from embr_engine.folder.prelabelling import prelabel_folder

        report = prelabel_folder(self._store, *_learning_with(cues, jobs, scheduler), progress)
        risks = dict(sorted(report.risks.items(), key=lambda pair: (-pair[1], pair[0])))
        return Prelabelled(lines=report.lines, problems=report.problems, risks=risks)

    def audit(
        self,
        *,
        cues: Cues = None,
        jobs: int | None = 1,
        scheduler: str | None = None,
        progress: Progress = no_progress,
    ) -> Audited:
        from embr_engine.folder.auditing import audit_folder

        report = audit_folder(self._store, *_learning_with(cues, jobs, scheduler), progress)
        ranked = [
            AuditedLabel(each.key, each.object_id, each.label, each.fault, each.risk, each.box)
            for each in report.ranked
        ]
        count = len(report.suspects)
        said = f"Audited {counted(report.photos, 'photo')}: {counted(count, 'label')} to check."
        return Audited(
            lines=[said, *report.lines],
            problems=report.problems,
            ranked=ranked,
            suspects=ranked[:count],
        )


def _learning_with(
    cues: Cues, jobs: int | None, scheduler: str | None
) -> tuple[DeepCues | None, Workers]:
    from embr_engine.tasks.scenes.task import SCENES

    networks = networks_of(cues)
    both = SCENES.default_model.with_cues(networks)  # as a learner, it runs both networks
    return networks, workers_for(both, jobs, scheduler)
