"""``report.json``: what a command found, the settings that made it, and which results still hold.

A result's fingerprint covers all that made it, its entry and its file. Fingerprints stand in the
report, and until that is written in a journal, which a killed command leaves behind.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from embr_engine.base import fingerprints
from embr_engine.base.cache import cache_key
from embr_engine.base.files import naming_failures, save_file
from embr_engine.base.version import VERSION
from embr_engine.tasks.photo_job import REPORT_NAME, Entry

FORMAT_VERSION = 1

JOURNAL_NAME = ".embr-journal"

# What is unreadable or foreign only fails to vouch for a result, which is then made again.
_UNREADABLE = OSError, ValueError, LookupError, TypeError, RecursionError
# They say where an entry came from, and are no part of the result.
_PROVENANCE = "task", "settings", "source"


def write_report(out: Path, task: str, settings: dict[str, Any], **findings: Any) -> None:
    report = {
        "format_version": FORMAT_VERSION,
        "version": VERSION,
        "task": task,
        "settings": settings,
        **findings,
    }
    save_file(out / REPORT_NAME, json.dumps(report, indent=1, allow_nan=False).encode())


def fingerprint_of(recipe: str, entry: Entry, output: Path | None) -> str:
    result = {field: value for field, value in entry.items() if field not in _PROVENANCE}
    return cache_key(recipe, json.dumps(result), output and fingerprints.of_file(output))


class Journal:
    def __init__(self, out: Path) -> None:
        self._report, self._path = out / REPORT_NAME, out / JOURNAL_NAME

    def earlier(self) -> dict[str, tuple[str, Entry]]:
        """The latest fingerprint and entry for each photo's name, with its task and settings."""
        found = {}
        for record in self._records():
            with suppress(*_UNREADABLE):
                fingerprint, entry = json.loads(record) if isinstance(record, bytes) else record
                found[entry["file"]] = fingerprint, entry
        return found

    def add(self, fingerprint: str, entry: Entry) -> None:
        with naming_failures("write", self._path), self._path.open("ab") as file:
            # The line break comes first, to end a line that a kill cut short.
            file.write(b"\n" + json.dumps([fingerprint, entry]).encode())

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)

    def _records(self) -> Iterator[bytes | tuple[str, Entry]]:
        with suppress(*_UNREADABLE):
            report = json.loads(self._report.read_bytes())
            shared = {"task": report["task"], "settings": report["settings"]}
            for fingerprint, entry in zip(report["fingerprints"], report["images"], strict=True):
                with suppress(TypeError):
                    yield fingerprint, shared | entry
        with suppress(OSError), self._path.open("rb") as file:
            yield from file
