"""Write the README's figures, by quoting the tables of the docs in the text of headline.md.

There, {COMMAND | ROW | COLUMN} stands for the first number in that cell, and a fourth part
for a later one, counted from 1. ROW and COLUMN are how the row's cells, joined by commas, and
the column's heading begin.
"""

import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.blocks import Block, blocks_in, blocks_of_docs
from embr_engine.base.errors import EmbrError

QUOTE = re.compile(r"\{([^{}]+)\}")
NUMBER = re.compile(r"[+−]?\d+(?:,\d{3})*(?:\.\d+)?%?")


def headline(root: Path) -> str:
    blocks, text = blocks_of_docs(root), (root / "benchmarks" / "headline.md").read_text("utf-8")
    return QUOTE.sub(lambda found: _quoted(blocks, *found[1].split(" | ")), text).strip()


def write_headline(root: Path) -> None:
    for block in blocks_in(root / "README.md"):
        block.fill(headline(root))


def _quoted(blocks: Sequence[Block], command: str, row: str, column: str, place: str = "1") -> str:
    cells = [
        cell
        for block in blocks
        if block.command == command
        for its_row, its_column, cell in _cells(block.content)
        if its_row.startswith(row) and its_column.startswith(column)
    ]
    if len(cells) != 1 or len(numbers := NUMBER.findall(cells[0])) < int(place):
        raise EmbrError(
            f"benchmarks/headline.md quotes {{{command} | {row} | {column}}}, which must be one "
            f"cell with a number, but finds {cells}. Mend it, and run python -m benchmarks.headline"
        )
    return numbers[int(place) - 1]


def _cells(content: str) -> Iterator[tuple[str, str, str]]:
    for table in re.findall(r"(?:^\|.*\n?)+", content, re.MULTILINE):
        heading, _, *rows = (
            [cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()
        )
        for row in rows:
            yield from ((", ".join(row), *pair) for pair in zip(heading, row, strict=True))


if __name__ == "__main__":
    try:
        write_headline(Path(__file__).parents[1])
    except EmbrError as error:
        sys.exit(f"Error: {error}")
