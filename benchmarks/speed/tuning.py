"""``embr tune`` over the full grid on PARSE 101–305, from start to exit: cold, then cached."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.accuracy.paper import PARSE
from benchmarks.stopwatch import run_embr
from benchmarks.table import at_most, beside, print_table

RUNS = (("cold", "pck", 600), ("cached", "pck", 20), ("cached", "apk", 20))  # with most seconds


def rows(scratch: str) -> Iterator[tuple[str, ...]]:
    os.environ["EMBR_CACHE"] = scratch
    for state, measure, most in RUNS:
        cost = run_embr("tune", *PARSE, "--measure", measure, "-o", Path(scratch, "preset.json"))
        name = f"{state}, tuned for {measure.upper()}"
        yield name, *beside(cost.seconds, "{:.1f} s", at_most(most))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print_table(rows(folder), ("10 λ × 20 T × 50 M × 10 α", "time", "target"))
