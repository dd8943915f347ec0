"""Solving every photo of a folder for a task's command, with a report. A run can be resumed."""

import json
import os
from collections.abc import Collection, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from embr_engine.base import fingerprints
from embr_engine.base.cache import cache_key
from embr_engine.base.errors import EmbrError
from embr_engine.base.files import (
    UnwritableError,
    naming_failures,
    refuse_to_overwrite,
    write_atomically,
)
from embr_engine.base.outputs import CARDS_SUFFIX, OutputConflictError, Outputs, read_record
from embr_engine.base.progress import Progress, no_progress
from embr_engine.base.wording import counted, first_few
from embr_engine.base.workers import Compute, Workers, naming
from embr_engine.decision.presets import steering_flags
from embr_engine.decision.steering import Steering
from embr_engine.folder.report import Journal, fingerprint_of, write_report
from embr_engine.formats.target import folded
from embr_engine.imaging.clips import file_of, photo_digest
from embr_engine.imaging.image import load_image
from embr_engine.tasks.photo_job import REPORT_NAME, Entry, PhotoJob
from embr_engine.tasks.task import Model

Done = tuple[str, Entry]  # with its fingerprint


@dataclass(frozen=True)
class BatchItem:
    inputs: tuple[Path, ...]  # the photo first
    output: Path | None


@dataclass(frozen=True)
class BatchPlan:
    job: PhotoJob
    out: Path
    items: list[BatchItem]
    failures: list[str]  # of the photos that are left out

    @property
    def files(self) -> list[Path]:
        """Those that it writes, whatever the model."""
        names = filter(None, (self.job.summary_name, REPORT_NAME))
        results = [item.output for item in self.items if item.output]
        cards = (path for result in results for path in self.job.card_paths(result))
        return [*results, *cards, *(self.out / name for name in names)]


@dataclass
class BatchResult:
    lines: list[str] = field(default_factory=list)  # for the user
    failures: list[str] = field(default_factory=list)


def plan_batch(
    job: PhotoJob, images: Path, out: Path, settings_files: Iterable[Path] = ()
) -> BatchPlan:
    """Quick, so that a run that would overwrite its own inputs is refused before any download."""
    inputs = job.list_inputs(images)
    items = [
        BatchItem(files, out / f"{files[0].stem}{job.suffix}" if job.suffix else None)
        for files in inputs.groups
    ]
    batch = BatchPlan(job, out, items, inputs.failures)
    refuse_to_overwrite([*inputs.files, *settings_files], batch.files)
    return batch


def solve_batch(
    batch: BatchPlan,
    model: Model,
    steering: Steering,
    workers: Workers,
    progress: Progress = no_progress,
) -> BatchResult:
    """A photo that fails is listed, and the rest go on. Results that still hold are kept."""
    extra_files = batch.job.extra_files(model, batch.out)
    with Outputs(batch.out, model.task.name, [*batch.files, *extra_files]) as outputs:
        return _BatchRun(batch, model, steering, extra_files, outputs).run(workers, progress)


class _BatchRun:
    def __init__(
        self,
        batch: BatchPlan,
        model: Model,
        steering: Steering,
        extra_files: dict[Path, bytes],
        outputs: Outputs,
    ) -> None:
        self.job, self.out, self.items = batch.job, batch.out, batch.items
        self.model, self.steering = model, steering
        self._extra_files, self._outputs = extra_files, outputs
        self._result = BatchResult(failures=list(batch.failures))

    def run(self, workers: Workers, progress: Progress) -> BatchResult:
        items, result, journal = self.items, self._result, Journal(self.out)
        earlier = self._earlier_results(journal)
        self._refuse_unlisted_summary(earlier)
        self._refuse_namesakes(earlier)
        done = self._still_valid(earlier)
        if done:
            result.lines.append(
                f"Keeping {counted(len(done), self.job.product)} from an earlier run."
            )
        waiting = [number for number in range(len(items)) if number not in done]
        failed: dict[int, str] = {}
        try:
            with closing(workers.attempt([partial(self._make, items[n]) for n in waiting])) as ends:
                progress(len(done), len(items), self.job.action)
                for index, outcome in ends:
                    if isinstance(outcome, UnwritableError):
                        raise outcome
                    if isinstance(outcome, EmbrError):
                        failed[waiting[index]] = str(outcome)
                    else:
                        done[waiting[index]] = outcome
                        journal.add(*outcome)
                    progress(len(done) + len(failed), len(items), self.job.action)
        finally:
            # After Ctrl+C too, the report describes what was written.
            result.failures += [failed[number] for number in sorted(failed)]
            if done:
                self._report(list(done.values()), earlier)
                journal.remove()
        return result

    def _earlier_results(self, journal: Journal) -> dict[str, Done]:
        """By the photo's name. A result whose file has been deleted is forgotten."""
        return {
            name: (fingerprint, entry)
            for name, (fingerprint, entry) in journal.earlier().items()
            if entry.get("task") == self.model.task.name
            and ("mask" not in entry or os.path.lexists(self.out / str(entry["mask"])))
        }

    def _refuse_unlisted_summary(self, earlier: dict[str, Done]) -> None:
        """The summary is written afresh from the report's entries."""
        summary = self.out / self.job.summary_name
        if self.job.summary_name and not earlier and self._outputs.is_ours(summary):
            raise OutputConflictError(
                f"{summary} holds earlier results, which would be lost because {REPORT_NAME} is "
                f"missing. Put {REPORT_NAME} back, move or delete {summary.name} too, "
                "or use another -o."
            )

    def _refuse_namesakes(self, earlier: dict[str, Done]) -> None:
        """A photo that was either edited or moved is still the same photo."""
        entries = {_place_of(entry): entry for _, entry in earlier.values()}
        namesakes = []
        for item in self.items:
            photo = item.inputs[0]
            entry = entries.get(folded(item.output.name) if item.output else photo.name)
            if entry and entry.get("source") != _source_of(photo):
                with suppress(EmbrError):  # it is reported when its turn comes
                    if entry.get("sha256") != photo_digest(photo):
                        namesakes.append(str(photo))
        if namesakes:
            raise OutputConflictError(
                f"{self.out / REPORT_NAME} has the {self.job.product} of another photo of the same "
                f"name as {first_few(namesakes)}, and it would be lost. Use another -o."
            )

    def _still_valid(self, earlier: dict[str, Done]) -> dict[int, Done]:
        valid = {}
        for number, item in enumerate(self.items):
            if found := earlier.get(item.inputs[0].name):
                fingerprint, entry = found
                with suppress(EmbrError):  # a file has gone
                    holds = fingerprint == fingerprint_of(self._recipe(item), entry, item.output)
                    if holds and all(map(self._is_intact, entry.get("cards", ()))):
                        valid[number] = fingerprint, entry | self._provenance(item)
        return valid

    def _is_intact(self, card: Entry) -> bool:
        return card["mask_sha256"] == fingerprints.of_file(self.out / card["mask"])

    def _make(self, item: BatchItem, compute: Compute) -> Done:
        photo = item.inputs[0]
        # First, in case an input changes during the work.
        recipe, digest = self._recipe(item), photo_digest(photo)
        given = self.job.read(*item.inputs)
        solve = partial(self.job.solve, self.model, self.steering, load_image(photo), given)
        with naming(photo):
            result, found = compute(solve)
        named = {"mask": item.output.name} if item.output else {}
        entry = {"file": photo.name, **named, **found, "sha256": digest}
        if item.output:
            self.job.save(item.output, result)
            entry["mask_sha256"] = fingerprints.of_file(item.output)
            paths = self.job.card_paths(item.output)[: len(entry.get("cards", ()))]
            for card, path in zip(entry.get("cards", ()), paths, strict=True):
                card["mask"] = path.relative_to(self.out).as_posix()
                card["mask_sha256"] = fingerprints.of_file(path)
            self._remove_cards(item.output, keep=paths)
        return fingerprint_of(recipe, entry, item.output), entry | self._provenance(item)

    def _remove_cards(self, result: Path, keep: Collection[Path] = ()) -> None:
        """Those of an earlier run, unless somebody has changed them."""
        for path in sorted(result.with_suffix(CARDS_SUFFIX).glob("*.png")):
            if path not in keep and not self._outputs.remove(path):
                self._result.lines.append(
                    f"{path} is no card of this run. It is not ours, so it stays."
                )

    def _provenance(self, item: BatchItem) -> Entry:
        source = _source_of(item.inputs[0])
        return {"source": source, "task": self.model.task.name, "settings": self._settings}

    def _recipe(self, item: BatchItem) -> str:
        inputs = [(path.name, photo_digest(path)) for path in item.inputs]
        return cache_key(self._model_key, self.steering, self.job.options, inputs)

    @cached_property
    def _model_key(self) -> str:
        return self.model.fingerprint()

    @cached_property
    def _settings(self) -> Entry:
        """As they are when read back, so that an earlier run's can be compared with them."""
        settings = self.model.describe() | steering_flags(self.steering)
        return json.loads(json.dumps(settings | self.job.options))

    def _report(self, done: list[Done], earlier: dict[str, Done]) -> None:
        record, lines = read_record(self.out), self._result.lines

        def is_current(entry: Entry) -> bool:
            """A run that was stopped may have replaced the file without leaving an entry."""
            if "mask" not in entry:
                return True
            written = record.get(str(entry["mask"]))
            return written is not None and entry.get("mask_sha256") in written.digests[-1:]

        renamed = self._renamed(done, earlier)
        kept = [
            each for name, each in earlier.items() if name not in renamed and is_current(each[1])
        ]
        latest = {_place_of(result[1]): result for result in (*kept, *done)}
        results = sorted(latest.values(), key=lambda result: result[1]["file"])
        entries = [self._as_reported(entry) for _, entry in results]
        lines += self.job.sum_up(self.out, entries)
        for path, content in self._extra_files.items():
            with naming_failures("write", path):
                write_atomically(path, content)
        write_report(
            self.out,
            self.model.task.name,
            self._settings,
            images=entries,
            failures=self._result.failures,
            fingerprints=[fingerprint for fingerprint, _ in results],
        )
        places = {_place_of(entry) for entry in entries}
        for old, new in renamed.items():
            lines.append(f"{old} is now {new}, so its earlier {self.job.product} is dropped.")
            entry = earlier[old][1]
            if "mask" in entry and _place_of(entry) not in places:
                self._outputs.remove(self.out / str(entry["mask"]))  # unless it was edited
                self._remove_cards(self.out / str(entry["mask"]))
        made = counted(len(done), self.job.product)
        lines.append(f"Wrote {made} to {self.out}, with {self.model.cue_kind} cues.")
        if others := len(results) - len(done):
            lines.append(f"It also keeps {counted(others, self.job.product)} of earlier runs.")

    def _renamed(self, done: list[Done], earlier: dict[str, Done]) -> dict[str, str]:
        """The new name of each earlier photo that is gone, and is in its folder under another."""
        folders = {item.inputs[0].name: item.inputs[0].parent for item in self.items}
        names = {entry["sha256"]: entry["file"] for _, entry in done}
        renamed = {}
        for old, (_, entry) in earlier.items():
            if new := names.get(str(entry.get("sha256"))):
                path = folders[new] / str(old)
                if not os.path.lexists(file_of(path)) and entry.get("source") == _source_of(path):
                    renamed[old] = new
        return renamed

    def _as_reported(self, entry: Entry) -> Entry:
        """Only an entry that other settings made has its own."""
        shared = ("task", "settings") if entry.get("settings") == self._settings else ("task",)
        return {name: value for name, value in entry.items() if name not in shared}


def _place_of(entry: Entry) -> str:
    """What no two results in a folder can share."""
    return folded(str(entry["mask"])) if "mask" in entry else entry["file"]


def _source_of(photo: Path) -> str:
    """Tells paths apart without showing them to the reader of a report."""
    return cache_key(str(photo.resolve()))[:16]
