"""DeepLabCut's table: three or four rows of headings, then a row for each frame.

Its points are ours: labelled in napari or matplotlib, where 0, 0 is the first pixel's centre.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from embr_engine.base.files import read_text
from embr_engine.formats.class_tables import table_rows, whole_number
from embr_engine.formats.exchange import blaming
from embr_engine.formats.source import start_of
from embr_engine.project.classes import clean_name

FORMAT = "deeplabcut"
DATA_FOLDER = "labeled-data"
UNIQUE = "single"  # the individual that has the parts which are there only once
UNIQUE_CLASS = "landmarks"
COORDS = "x", "y", "likelihood"
_MAX_MEGABYTES = 100
_HEADING_ROWS = 24  # with a title and remarks above them
_GLANCE_BYTES = 2**18
_TITLES = {
    **{"scorer": "scorer", "individuals": "individuals", "individual": "individuals"},
    **{"bodyparts": "bodyparts", "bodypart": "bodyparts", "coords": "coords"},
}
_MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?\d{1,3}(,\d{3})+\.\d+")


class Row(NamedTuple):
    line: int
    name: str  # a photo's path, or a frame's number
    cells: list[str]


@dataclass(frozen=True)
class Table:
    path: Path
    scorer: str
    index_columns: int
    # For each individual, which is "" in a table of one animal: each part's columns of COORDS.
    columns: dict[str, dict[str, list[int]]]
    rows: list[Row]
    decimal_mark: str

    @property
    def has_likelihoods(self) -> bool:
        return any(len(at) == 3 for parts in self.columns.values() for at in parts.values())

    @property
    def is_of_video(self) -> bool:
        numbers = sum(whole_number(row.name) is not None for row in self.rows)
        return self.has_likelihoods and 2 * numbers > len(self.rows)

    def cells(self, row: Row, individual: str) -> dict[str, list[str]]:
        """Of each part that has any, as DeepLabCut spells numbers."""
        parts = self.columns[individual].items()
        cells = {part: [self._plain(row, column) for column in at] for part, at in parts}
        return {part: own for part, own in cells.items() if any(own)}

    def _plain(self, row: Row, column: int) -> str:
        cell = row.cells[column] if column < len(row.cells) else ""
        if cell.casefold() in _MISSING:
            return ""
        text = "".join(cell.lower().split()).replace("\N{MINUS SIGN}", "-")
        text = text.translate(str.maketrans(",.", ".,")) if self.decimal_mark == "," else text
        return text.replace(",", "") if _GROUPED.fullmatch(text) else text


def values_of(cells: dict[str, list[str]], parts: Sequence[str]) -> np.ndarray:
    """J×3 of ``COORDS``, NaN where there is none. Raises ValueError."""
    values = np.full((len(parts), 3), np.nan)
    for row, part in zip(values, parts, strict=True):
        for place, cell in enumerate(cells.get(part, ())):
            if cell and not (_NUMBER.fullmatch(cell) and math.isfinite(float(cell))):
                raise ValueError(
                    f"the {COORDS[place]} of {part} is not a plain number, or has another decimal "
                    "mark than the rest"
                )
            row[place] = float(cell or "nan")
        if math.isnan(row[0]) != math.isnan(row[1]):
            raise ValueError(f"{part} has only one of x and y")
    return values


def glance(path: Path) -> str:
    """The start of a table in lower case, or nothing if it is none of DeepLabCut's."""
    text = start_of(path, _GLANCE_BYTES).decode("latin-1").lower()
    has_headings = re.search(r"body.?parts?\W", text) and re.search(r"coords\W", text)
    if has_headings or path.name.lower().startswith("collecteddata"):  # it may be damaged
        return text or " "
    return ""


def read_table(path: Path) -> Table:
    with blaming(path):
        rows = table_rows(read_text(path, _MAX_MEGABYTES).replace("\r\n", "\n").replace("\r", "\n"))
        headings: dict[str, list[str]] = {}
        for _, cells in islice(rows, _HEADING_ROWS):
            if title := _title(cells):
                headings[title] = cells
            if title == "coords":
                break
        if not {"bodyparts", "coords"} <= headings.keys():
            raise ValueError(
                "a table of DeepLabCut's begins with the rows scorer, bodyparts and coords"
            )
        margin = next(place for place, cell in enumerate(headings["coords"]) if cell)
        columns = _columns(headings, margin)
        used = [at for parts in columns.values() for own in parts.values() for at in own]
        first, width = min(used), len(headings["coords"])
        found = []
        for line, cells in rows:
            if any(cells[width:]):
                raise ValueError(f"line {line} has more cells than the headings")
            if not _title(cells):
                found.append(Row(line, "/".join(filter(None, cells[margin:first])), cells))
            elif cells != headings.get(_title(cells)):  # tables that were joined repeat them
                raise ValueError(f"line {line} begins another table. Save each in its own file")
    scorer = next(filter(None, headings.get("scorer", [])[first:]), "")
    return Table(path, scorer, first - margin, columns, found, _decimal_mark(found, first))


def _title(cells: Sequence[str]) -> str:
    first = next(filter(None, cells))
    return _TITLES.get(re.sub(r"[\s_]", "", clean_name(first).casefold()), "")


def _columns(headings: dict[str, list[str]], margin: int) -> dict[str, dict[str, list[int]]]:
    coords = [clean_name(cell).casefold() for cell in headings["coords"]]

    def names(title: str) -> list[str]:
        """A spreadsheet may merge equal neighbours, and leave the name in the first."""
        cells = ["", *headings.get(title, [])[margin + 1 :], *[""] * len(coords)]
        filled = [""] * margin
        for place, cell in enumerate(cells):
            filled.append(clean_name(cell) or (filled[-1] if place else ""))
        return filled

    found: dict[str, dict[str, dict[str, int]]] = {}
    labels = zip(names("individuals"), names("bodyparts"), coords, strict=False)
    for column, (individual, part, coord) in enumerate(labels):
        if coord == "z":
            raise ValueError("it holds points in 3D. Give the table of one camera")
        if coord in COORDS:
            own = found.setdefault(individual, {}).setdefault(part, {})
            if not part or own.setdefault(coord, column) != column:
                raise ValueError(f"column {column + 1} has no body part, or repeats another")
    if not found:
        raise ValueError("its row coords should have x and y for each body part")
    for parts in found.values():
        if lacking := [part for part, own in parts.items() if not {"x", "y"} <= own.keys()]:
            raise ValueError(f"{lacking[0]} should have a column for x and one for y")
    return {
        individual: {part: [own[c] for c in COORDS if c in own] for part, own in parts.items()}
        for individual, parts in found.items()
    }


def _decimal_mark(rows: Sequence[Row], first: int) -> str:
    """The one that most numbers have last."""
    cells = (cell for row in rows[:1000] for cell in row.cells[first:])
    votes = sum(np.sign(cell.rfind(",") - cell.rfind(".")) for cell in cells)
    return "," if votes > 0 else "."
