"""What ``segment``, ``pose`` and ``paste`` do alike: each photo's errand, then the report."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from embr_engine.base import fingerprints
from embr_engine.base.cache import cache_key
from embr_engine.base.errors import EmbrError
from embr_engine.base.files import UnwritableError
from embr_engine.base.outputs import OutputConflictError, Outputs, read_record
from embr_engine.base.wording import counted, first_few
from embr_engine.base.workers import Compute, Workers
from embr_engine.cli.console import console, exit_on_failures, progress_bar
from embr_engine.cli.methods import describe
from embr_engine.decision.presets import steering_flags
from embr_engine.decision.steering import Steering
from embr_engine.folder.report import REPORT_NAME, Entry, Journal, fingerprint_of, write_report
from embr_engine.formats.target import folded
from embr_engine.networks.cues import kind_of
from embr_engine.tasks.registry import Method

Done = tuple[str, Entry]  # with its fingerprint


@dataclass(frozen=True)
class Item:
    inputs: tuple[Path, ...]  # the photo first
    output: Path | None
    errand: Callable[[Compute], Entry]  # writes the output


@dataclass(frozen=True, eq=False, kw_only=True)
class PhotoBatch:
    method: Method
    model_file: Path | None = None
    steering: Steering
    options: Entry = field(default_factory=dict)  # the command's own flags that change its results
    workers: Workers
    out: Path
    action: str  # such as "Segmenting"
    product: str  # such as "mask"
    # Writes the ``summaries``, from the entries of this run and of earlier ones into the folder.
    sum_up: Callable[[list[Entry]], None] = lambda entries: None
    summaries: Sequence[Path] = ()

    def run(self, items: Sequence[Item], failures: Sequence[str] = ()) -> None:
        """A photo that fails is listed at the end, and the rest go on."""
        results = [item.output for item in items if item.output]
        planned = [*results, *self.summaries, self.out / REPORT_NAME]
        with Outputs(self.out, self.method.task.name, planned):
            self._run(items, failures)

    def _run(self, items: Sequence[Item], failures: Sequence[str]) -> None:
        journal = Journal(self.out)
        earlier = self._earlier_results(journal)
        self._refuse_namesakes(items, earlier)
        done = self._still_valid(items, earlier)
        if done:
            console.print(f"Keeping {counted(len(done), self.product)} from an earlier run.")
        waiting = [number for number in range(len(items)) if number not in done]
        errands = [partial(self._make, items[number]) for number in waiting]
        failed: dict[int, str] = {}
        try:
            with (
                progress_bar(self.action) as advance,
                closing(self.workers.attempt(errands)) as attempts,
            ):
                advance(len(done), len(items))
                for index, outcome in attempts:
                    if isinstance(outcome, UnwritableError):
                        raise outcome
                    if isinstance(outcome, EmbrError):
                        failed[waiting[index]] = str(outcome)
                    else:
                        done[waiting[index]] = outcome
                        journal.add(*outcome)
                    advance(len(done) + len(failed), len(items))
        finally:
            # After Ctrl+C too, the report describes what was written.
            failures = [*failures, *(failed[number] for number in sorted(failed))]
            if done:
                self._report(list(done.values()), earlier, failures)
                journal.remove()
        exit_on_failures(failures)

    def _earlier_results(self, journal: Journal) -> dict[str, Done]:
        """By the photo's name. A result whose file has been deleted is forgotten."""
        return {
            name: (fingerprint, entry)
            for name, (fingerprint, entry) in journal.earlier().items()
            if entry.get("task") == self.method.task.name
            and ("mask" not in entry or os.path.lexists(self.out / str(entry["mask"])))
        }

    def _refuse_namesakes(self, items: Sequence[Item], earlier: dict[str, Done]) -> None:
        """A photo that was either edited or moved is still the same photo."""
        entries = {_place_of(entry): entry for _, entry in earlier.values()}
        namesakes = []
        for item in items:
            photo = item.inputs[0]
            entry = entries.get(folded(item.output.name) if item.output else photo.name)
            if entry and entry.get("source") != _source_of(photo):
                with suppress(EmbrError):  # it is reported when its turn comes
                    if entry.get("sha256") != fingerprints.of_file(photo):
                        namesakes.append(str(photo))
        if namesakes:
            raise OutputConflictError(
                f"{self.out / REPORT_NAME} has the {self.product} of another photo of the same "
                f"name as {first_few(namesakes)}, and it would be lost. Use another -o."
            )

    def _still_valid(self, items: Sequence[Item], earlier: dict[str, Done]) -> dict[int, Done]:
        valid = {}
        for number, item in enumerate(items):
            if found := earlier.get(item.inputs[0].name):
                fingerprint, entry = found
                with suppress(EmbrError):  # a file has gone
                    if fingerprint == fingerprint_of(self._recipe(item), entry, item.output):
                        valid[number] = fingerprint, entry | self._provenance(item)
        return valid

    def _make(self, item: Item, compute: Compute) -> Done:
        photo = item.inputs[0]
        # First, in case an input changes during the work.
        recipe, digest = self._recipe(item), fingerprints.of_file(photo)
        entry = {"file": photo.name, **item.errand(compute), "sha256": digest}
        if item.output:
            entry["mask_sha256"] = fingerprints.of_file(item.output)
        return fingerprint_of(recipe, entry, item.output), entry | self._provenance(item)

    def _provenance(self, item: Item) -> Entry:
        source = _source_of(item.inputs[0])
        return {"source": source, "task": self.method.task.name, "settings": self._settings}

    def _recipe(self, item: Item) -> str:
        inputs = [(path.name, fingerprints.of_file(path)) for path in item.inputs]
        return cache_key(self._method_key, self.steering, self.options, inputs)

    @cached_property
    def _method_key(self) -> str:
        return self.method.fingerprint()

    @cached_property
    def _settings(self) -> Entry:
        """As they are when read back, so that an earlier run's can be compared with them."""
        settings = describe(self.method, self.model_file) | steering_flags(self.steering)
        return json.loads(json.dumps(settings | self.options))

    def _report(self, done: list[Done], earlier: dict[str, Done], failures: Sequence[str]) -> None:
        record = read_record(self.out)

        def is_current(entry: Entry) -> bool:
            """A run that was stopped may have replaced the file without leaving an entry."""
            if "mask" not in entry:
                return True
            written = record.get(str(entry["mask"]))
            return written is not None and entry.get("mask_sha256") in written.digests[-1:]

        kept = [result for result in earlier.values() if is_current(result[1])]
        latest = {_place_of(result[1]): result for result in (*kept, *done)}
        results = sorted(latest.values(), key=lambda result: result[1]["file"])
        entries = [self._as_reported(entry) for _, entry in results]
        self.sum_up(entries)
        write_report(
            self.out,
            self.method.task.name,
            self._settings,
            images=entries,
            failures=failures,
            fingerprints=[fingerprint for fingerprint, _ in results],
        )
        made = counted(len(done), self.product)
        console.print(f"Wrote {made} to {self.out}, with {kind_of(self.method.cues)} cues.")
        if others := len(results) - len(done):
            console.print(f"It also keeps {counted(others, self.product)} of earlier runs.")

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
