"""The blocks of a Markdown page that hold a benchmark's output."""

import re
from collections.abc import Iterator
from pathlib import Path

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, read_text, write_atomically

MARKER = re.compile(r"^<!-- (?:benchmark: (?P<command>\S.*?)|end) --> *$", re.MULTILINE)
MAX_PAGE_MEGABYTES = 10


def commands_in(page: Path) -> list[str]:
    """Each "NAME ARGS" once, in the page's order."""
    return list(dict.fromkeys(start["command"] for start, _ in _blocks(page, _read(page))))


def fill(page: Path, command: str, content: str) -> None:
    """Reads the page afresh, since its prose may have been edited while the benchmark ran."""
    text = _read(page)
    for start, end in reversed(list(_blocks(page, text))):
        if start["command"] == command:
            # Markdown needs the empty lines to see a table beside a comment.
            text = f"{text[: start.end()]}\n\n{content}\n\n{text[end.start() :]}"
    with naming_failures("write", page):
        write_atomically(page, text.encode())


def _read(page: Path) -> str:
    return read_text(page, MAX_PAGE_MEGABYTES).replace("\r\n", "\n")


def _blocks(page: Path, text: str) -> Iterator[tuple[re.Match[str], re.Match[str]]]:
    markers = MARKER.finditer(text)
    for start in markers:
        end = next(markers, None)
        if not start["command"] or end is None or end["command"]:
            line = text.count("\n", 0, start.start()) + 1
            raise EmbrError(f"{page}, line {line}: {start[0]} lacks the other marker of its pair.")
        yield start, end
