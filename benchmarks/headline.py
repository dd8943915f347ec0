"""Write the README's figures, by quoting the tables of the docs in the text of headline.md.

There, {COMMAND | ROW | COLUMN} stands for the first number in that cell, as it is printed. Each of
the three is a name or its beginning, and a whole name wins. The first table that has it counts.
"""

import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from benchmarks.blocks import Block, blocks_in, blocks_of_docs
from embr_engine.base.errors import EmbrError

QUOTE = re.compile(r"\{([^{}]+)\}")
NUMBER = re.compile(r"[+−]?\d+(?:,\d{3})*(?:\.\d+)?%?")

Item = TypeVar("Item")


def headline(root: Path) -> str:
    blocks, text = blocks_of_docs(root), (root / "benchmarks" / "headline.md").read_text("utf-8")
    return QUOTE.sub(lambda found: _quoted(blocks, *found[1].split(" | ")), text).strip()


def write_headline(root: Path) -> None:
    for block in blocks_in(root / "README.md"):
        block.fill(headline(root))


def _quoted(blocks: Sequence[Block], command: str, row: str, column: str) -> str:
    for block in _named([(block.command, block) for block in blocks], command):
        for heading, *rows in _tables(block.content):
            cells = [
                cell
                for cells in _named([(cells[0], cells) for cells in rows], row)
                for cell in _named(list(zip(heading, cells, strict=True)), column)
            ]
            if len(cells) == 1 and (number := NUMBER.search(cells[0])):
                return number[0]
    raise EmbrError(
        f"benchmarks/headline.md quotes {{{command} | {row} | {column}}}, which is not one cell "
        "with a number. Mend it, and run python -m benchmarks.headline"
    )


def _named(items: Sequence[tuple[str, Item]], name: str) -> list[Item]:
    whole = [item for its_name, item in items if its_name == name]
    return whole or [item for its_name, item in items if its_name.startswith(name)]


def _tables(content: str) -> Iterator[list[list[str]]]:
    for table in re.findall(r"(?:^\|.*\n?)+", content, re.MULTILINE):
        yield [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]


if __name__ == "__main__":
    try:
        write_headline(Path(__file__).parents[1])
    except EmbrError as error:
        sys.exit(f"Error: {error}")
