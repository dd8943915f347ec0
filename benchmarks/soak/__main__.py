"""A seeded monkey drives the real window. Each fault is printed with the actions that led to it.

``python -m benchmarks.soak [--actions 20000] [--seed 1] [--cues deep]``
"""

import argparse
import faulthandler
import os
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

from benchmarks.soak.faults import KINDS, Fault, Hung
from benchmarks.soak.monkey import PATIENCE_SECONDS, Monkey, monkey_at_work
from benchmarks.soak.moves import MOVES
from benchmarks.soak.vitals import Vitals
from benchmarks.table import at_most, beside, print_table
from embr_engine.base.cache import cache_folder
from embr_engine.networks.cues import CUE_KINDS
from embr_gui.app import start_application

# Closing would free what a window has leaked, so one window lasts from here to the end.
LAST_CLOSING = 0.3
WARM = 0.45  # by then that window's histories and caches have filled
READINGS = 40


def soak(monkey: Monkey, actions: int, vitals: Vitals) -> None:
    between_readings = max(round((1 - WARM) * actions / READINGS), 10)
    for done in range(actions):
        monkey.may_close = done < LAST_CLOSING * actions
        faulthandler.dump_traceback_later(3 * PATIENCE_SECONDS, exit=True)  # stuck outside Python
        monkey.act()
        if done % between_readings == 0:
            print(f"{done:,} actions, {len(monkey.faults)} faults", file=sys.stderr)
            if done >= WARM * actions:
                monkey.rest()
                vitals.read(monkey.driver.window)
    faulthandler.cancel_dump_traceback_later()


def print_search_result(monkey: Monkey, vitals: Vitals) -> None:
    counts, modes = Counter(fault.kind for fault in monkey.faults), monkey.modes
    in_modes = " / ".join(f"{modes[kind]:,}" for kind in ("mask", "pose", "scene"))
    rows = [
        ("actions", f"{monkey.done.total():,}", ""),
        ("of them on masks / poses / scenes", in_modes, ""),
        ("of them begun in mid-solve", f"{monkey.in_mid_solve:,}", ""),
        (f"of them with {monkey.cues} cues switched on", f"{monkey.with_cues:,}", ""),
        ("times closed and reopened", f"{monkey.done['close_and_reopen']:,}", ""),
        ("galleries compared with a fresh solve", f"{monkey.rests:,}", ""),
        ("stored answers compared with a fresh solve", f"{monkey.ledger.answers_checked:,}", ""),
        *((f"{kind}s", *beside(counts[kind], "{:,}", at_most(0))) for kind in KINDS),
    ]
    for name, trend in vitals.trends().items():
        what = f"rise in {name}, from {trend.early:,.0f}"
        rows.append((what, *beside(trend.rise, "{:+.0f}", at_most(trend.allowance))))
    print_table(rows)
    for what, each in ("Moves", monkey.done), ("Jobs", monkey.jobs):
        listed = ", ".join(f"{name} {count:,}" for name, count in each.most_common())
        print(f"{what}: {listed}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--actions", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cues", choices=CUE_KINDS, default="deep")
    options = parser.parse_args()
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    faulthandler.enable()
    start_application()
    vitals, told = Vitals(), set()

    def tell_once(fault: Fault) -> None:
        if (gist := fault.text.strip().splitlines()[-1]) not in told:
            told.add(gist)
            print(f"\n{fault}\n", file=sys.stderr)

    # The encodings outlast the run, but what the stand-ins learn must never meet real work.
    os.environ["EMBR_CACHE"] = str(cache_folder().parent / "soak")
    with (
        tempfile.TemporaryDirectory() as scratch,
        suppress(Hung),
        monkey_at_work(Path(scratch), options.seed, MOVES, options.cues) as monkey,
    ):
        monkey.on_fault = tell_once
        soak(monkey, options.actions, vitals)
    print_search_result(monkey, vitals)


if __name__ == "__main__":
    main()
