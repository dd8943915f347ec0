"""What EMBR exported into a folder: such pictures are not photos."""

from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from embr_engine.base.files import naming_failures, read_bounded
from embr_engine.base.outputs import RECORD_NAME, read_record
from embr_engine.base.record import Record, parse_stored

EXPORT_LIST = ".embr-export.json"  # earlier versions wrote it, with no digests
EXPORT_LISTS = EXPORT_LIST, RECORD_NAME
EXPORT_JOB = "export"


class _ExportList(Record):
    version: Literal[1] = 1
    files: tuple[str, ...]  # percent-encoded, because a file's name need not be valid Unicode


def exported_files(folder: Path) -> set[str]:
    """POSIX paths relative to ``folder``."""
    recorded = read_record(folder).items()
    exported = {name for name, written in recorded if written.job.startswith(EXPORT_JOB)}
    return exported | exported_without_digests(folder)


def exported_without_digests(folder: Path) -> set[str]:
    path = folder / EXPORT_LIST
    with naming_failures("read", path):
        if not path.exists():
            return set()
        listing = parse_stored(_ExportList, read_bounded(path, max_megabytes=200), path)
    return {unquote(name, errors="surrogateescape") for name in listing.files}
