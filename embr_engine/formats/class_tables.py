"""The text files that name the numbers or colours of a map of classes."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from embr_engine.project.classes import BACKGROUND, IGNORE, clean_name

LABELMAP, NAME_LIST = "labelmap.txt", "class_names.txt"
FILES = (
    *(LABELMAP, NAME_LIST, "classification.txt", "labels.txt", "classes.txt"),
    *("label_colors.txt", "class_dict.csv", "_classes.csv"),
)

_RGB = r"(?P<r>\d{1,3})[\s,;]+(?P<g>\d{1,3})[\s,;]+(?P<b>\d{1,3})"
_CVAT_LINE = re.compile(rf"(?P<name>.*?):\s*(?:{_RGB})?\s*(?P<rest>(?::[^:]*){{0,2}})")
_CAMVID_LINE = re.compile(rf"{_RGB}[\s,;]+(?P<name>.+)")
_MAX_LINE = 2000
_LINES_ABOVE_ROWS = 20  # a title, remarks and the heading
_WHOLE_NUMBER = re.compile(r"(\d{1,18})(?:[.,]0*)?")
_NAME = "name", "class", "class name", "label", "category"
_COLOUR_COLUMNS = _NAME, ("r", "red"), ("g", "green"), ("b", "blue")
_NUMBER_COLUMNS = ("pixel value", "value", "id", "class id", "index", "number"), _NAME

Row = tuple[int, list[str]]  # a line's number, and its cells


@dataclass
class ClassTable:
    """By the class's number, of which 0 is the background."""

    names: dict[int, str] = field(default_factory=dict)
    colours: dict[int, int] = field(default_factory=dict)  # R + 256 G + 65536 B
    rests: dict[int, str] = field(default_factory=dict)  # CVAT's parts and actions

    @property
    def classes(self) -> dict[int, str]:
        return {number: name for number, name in self.names.items() if number}


def parse_table(file_name: str, text: str) -> ClassTable:
    """Raises ValueError that names the line."""
    lines = [(n, line.strip()) for n, line in enumerate(text.splitlines(), 1) if clean_name(line)]
    if long := next((n for n, line in lines if len(line) > _MAX_LINE), None):
        raise ValueError(f"line {long} is too long to name a class")
    if file_name.endswith(".csv"):
        return _from_csv(text)
    if file_name == "label_colors.txt":
        lines = [(n, line.replace('"', "")) for n, line in lines]  # as a spreadsheet quotes cells
        return _numbered([_matched(_CAMVID_LINE, "R G B name", *line) for line in lines])
    if file_name == LABELMAP and any(":" in line for _, line in lines):
        lines = [(n, line) for n, line in lines if not _is_comment(line)]
        return _numbered([_matched(_CVAT_LINE, "name:R,G,B::", *line) for line in lines])
    return _numbered([{"name": line} for _, line in lines if clean_name(line) != IGNORE])


def _is_comment(line: str) -> bool:
    return line.startswith("#") and not re.search(rf":{_RGB}:", line)


def _matched(pattern: re.Pattern[str], form: str, number: int, line: str) -> dict[str, str]:
    match = pattern.fullmatch(line)
    if not match or any(int(match[channel] or 0) > 255 for channel in "rgb"):
        raise ValueError(f"line {number} should be “{form}”, with values up to 255")
    return match.groupdict("")


def table_rows(text: str) -> Iterator[Row]:
    """Each row that is not blank, with its line. Spreadsheets save with any of three separators."""
    lines = text.lstrip().split("\n", _LINES_ABOVE_ROWS)[:_LINES_ABOVE_ROWS]
    # The one that most lines hold. Of equals the comma comes last, as names may hold it too.
    separator = max("\t;,", key=lambda mark: sum(mark in line for line in lines))
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for row in rows:
            if any(cells := [cell.strip() for cell in row]):
                yield rows.line_num, cells
    except csv.Error as error:
        raise ValueError(f"line {rows.line_num} is damaged ({error})") from error


def columns_under(headings: Sequence[Sequence[str]], rows: Sequence[Row]) -> list[Row] | None:
    """The rows below a heading that names each of these columns, with only their cells, in order.

    ``headings`` has the names that each column may go by. None if there is no such heading.
    """
    for place, (_, cells) in enumerate(rows[:_LINES_ABOVE_ROWS]):
        titles = [clean_name(cell).casefold().replace("_", " ") for cell in cells]
        columns = [next((titles.index(n) for n in names if n in titles), -1) for names in headings]
        if -1 not in columns:
            return [
                (line, [row[column] if column < len(row) else "" for column in columns])
                for line, row in rows[place + 1 :]
            ]
    return None


def whole_number(cell: str) -> int | None:
    return int(match[1]) if (match := _WHOLE_NUMBER.fullmatch(cell)) else None


def _from_csv(text: str) -> ClassTable:
    """Rows of a name and its colour, or of a number and its name, in any order under a heading."""
    rows, coloured, numbered = list(table_rows(text)), [], {}
    named = columns_under(_COLOUR_COLUMNS, rows) or columns_under(_NUMBER_COLUMNS, rows)
    for place, (line, (first, *rest)) in enumerate(named or rows):
        colour, number = [whole_number(cell) for cell in rest[:3]], whole_number(first)
        if len(colour) == 3 and all(value is not None and value < 256 for value in colour):
            coloured.append({"name": first, **dict(zip("rgb", map(str, colour), strict=True))})
        elif rest and not any(rest[1:]) and number is not None and number < 2**16:
            numbered[number] = rest[0]
        elif place or named:  # or else it is a heading in other words
            raise ValueError(f"line {line} should be “name,R,G,B” or “number,name”")
    return _numbered(coloured) if coloured else ClassTable({0: BACKGROUND} | numbered)


def _numbered(rows: Sequence[Mapping[str, str]]) -> ClassTable:
    def colour(row: Mapping[str, str]) -> int | None:
        return int(row["r"]) | int(row["g"]) << 8 | int(row["b"]) << 16 if row.get("r") else None

    # Among colours the background may stand anywhere. In a plain list, a place is a number.
    leading = rows if any(row.get("r") for row in rows) else rows[:1]
    named = (row for row in leading if is_background(row["name"]))
    blank = (r for r in leading if r["name"].casefold() in ("void", "unlabeled") and not colour(r))
    background = next(named, None) or next(blank, None)
    if background is None:
        has_black = any(colour(row) == 0 for row in rows)
        background = {"name": "background"} | ({} if has_black else dict.fromkeys("rgb", "0"))
        background = background if leading is rows else {"name": BACKGROUND}
    table = ClassTable()
    for number, row in enumerate([background, *(row for row in rows if row is not background)]):
        table.names[number], table.rests[number] = row["name"], row.get("rest", "")
        if (value := colour(row)) is not None:
            table.colours[number] = value
    return table


def is_background(name: str) -> bool:
    return clean_name(name).strip("_").casefold() == "background"


def labelmap_text(table: ClassTable) -> str:
    lines = ["# label:color_rgb:parts:actions"]
    for number, name in sorted(table.names.items()):
        colour = table.colours.get(number)
        rgb = "" if colour is None else ",".join(map(str, colour.to_bytes(3, "little")))
        lines.append(f"{name}:{rgb}{table.rests.get(number) or '::'}")
    return "".join(f"{line}\n" for line in lines)


def name_lines(names: Sequence[str]) -> str:
    """The text of class_names.txt, from the names of classes 1, 2 and so on."""
    return "".join(f"{line}\n" for line in (BACKGROUND, *one_line_names(names)))


def one_line_names(names: Sequence[str]) -> list[str]:
    """Each as a line that is read back unchanged, and that no other class has."""
    taken, lines = {BACKGROUND, IGNORE, *names}, []
    for name in names:
        line = wanted = " ".join(name.replace("\0", " ").splitlines()).strip() or "unnamed"
        if line != name or name in (BACKGROUND, IGNORE):
            number = 1
            while line in taken:
                number += 1
                line = f"{wanted} {number}"
            taken.add(line)
        lines.append(line)
    return lines
