"""Figures as a Markdown table, ready for docs/benchmarks.md."""

from collections.abc import Iterable, Sequence


def print_table(
    rows: Iterable[Sequence[str]], heading: Sequence[str] = ("what", "measured", "target")
) -> None:
    print(f"\n| {' | '.join(heading)} |\n|{'---|' * len(heading)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
