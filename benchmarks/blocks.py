"""The blocks of a Markdown page that hold a benchmark's output, and the note under each."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, read_text, write_atomically

MARKER = re.compile(r"^<!-- (?:benchmark: (?P<command>\S.*?)|end) --> *$", re.MULTILINE)
MAX_PAGE_MEGABYTES = 10


@dataclass(frozen=True)
class Block:
    page: Path
    command: str  # "NAME ARGS", for python -m benchmarks.NAME ARGS
    content: str

    @property
    def module(self) -> str:
        return self.command.split()[0]

    @property
    def commit(self) -> str | None:
        """None unless the figures are of exactly one commit."""
        found = re.search(r"^<sub>`.*` at ([0-9a-f]{7,}), in ", self.content, re.MULTILINE)
        return found[1] if found else None

    @property
    def seconds(self) -> int:
        """What its run took, or what its note says that one takes. 0 if that is unknown."""
        found = re.search(r"^<sub>.* (?:in|about) (\d+) (s|min)\b", self.content, re.MULTILINE)
        return int(found[1]) * (60 if found[2] == "min" else 1) if found else 0

    def fill(self, content: str) -> None:
        """Reads the page afresh, since its prose may have been edited while the benchmark ran."""
        text = _read(self.page)
        for start, end in reversed(list(_markers(self.page, text))):
            if start["command"] == self.command:
                # Markdown needs the empty lines to see a table beside a comment.
                text = f"{text[: start.end()]}\n\n{content}\n\n{text[end.start() :]}"
        with naming_failures("write", self.page):
            write_atomically(self.page, text.encode())


def blocks_in(page: Path) -> list[Block]:
    text = _read(page)
    return [
        Block(page, start["command"], text[start.end() : end.start()].strip())
        for start, end in _markers(page, text)
    ]


def blocks_of_docs(root: Path) -> list[Block]:
    return [block for page in sorted((root / "docs").rglob("*.md")) for block in blocks_in(page)]


def note(command: str, revision: str, seconds: float, machine: str) -> str:
    return f"<sub>`{command}` at {revision}, in {duration(seconds)}, on {machine}</sub>"


def duration(seconds: float) -> str:
    return f"{max(seconds, 1):.0f} s" if seconds < 180 else f"{seconds / 60:.0f} min"


def _read(page: Path) -> str:
    return read_text(page, MAX_PAGE_MEGABYTES).replace("\r\n", "\n")


def _markers(page: Path, text: str) -> Iterator[tuple[re.Match[str], re.Match[str]]]:
    markers = MARKER.finditer(text)
    for start in markers:
        end = next(markers, None)
        if not start["command"] or end is None or end["command"]:
            line = text.count("\n", 0, start.start()) + 1
            raise EmbrError(f"{page}, line {line}: {start[0]} lacks the other marker of its pair.")
        yield start, end
