"""A seeded monkey drives the real window. Each fault is printed with the actions that led to it.

``python -m benchmarks.soak [--actions 20000] [--seed 1] [--cues deep]``

They are also kept in the cache's ``soak/faults.txt``. Ctrl+C ends it after the present action,
with the table so far.
"""

import argparse
import faulthandler
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from benchmarks.soak.faults import KINDS, Fault, Hung
from benchmarks.soak.monkey import PATIENCE_SECONDS, Monkey, monkey_at_work
from benchmarks.soak.moves import MOVES
from benchmarks.soak.stand_ins import REAL_USES
from benchmarks.soak.vitals import Vitals
from benchmarks.soak.world import World, use_own_cache
from benchmarks.table import at_most, beside, print_table
from embr_engine.base.cache import cache_folder
from embr_engine.networks.cues import CUE_KINDS
from embr_gui.app import start_application

# Closing would free what a window has leaked, so one window lasts from here to the end.
LAST_CLOSING = 0.3
WARM = 0.45  # by then that window's histories and caches have filled
READINGS = 40
ECHO_ACTIONS = 50  # a fault that ends like one so recent is taken for the same, and told in a line


def soak(monkey: Monkey, actions: int, vitals: Vitals) -> None:
    between_readings = max(round((1 - WARM) * actions / READINGS), 40)
    is_stopped = threading.Event()
    signal.signal(signal.SIGINT, lambda *_: is_stopped.set())
    for done in takewhile(lambda _: not is_stopped.is_set(), range(actions)):
        monkey.may_close = done < LAST_CLOSING * actions
        faulthandler.dump_traceback_later(3 * PATIENCE_SECONDS, exit=True)  # stuck outside Python
        monkey.act()
        if done % between_readings == 0:
            so_far = f"{len(monkey.faults)} faults, {time.process_time():.0f} CPU s"
            print(f"{done:,} actions, {so_far}", file=sys.stderr)
            if done >= WARM * actions:
                monkey.rest()
                vitals.read(monkey.driver.window)
                print(vitals, file=sys.stderr)
    faulthandler.cancel_dump_traceback_later()


def print_search_result(monkey: Monkey, vitals: Vitals) -> None:
    counts, modes = Counter(fault.kind for fault in monkey.faults), monkey.modes
    in_modes = " / ".join(f"{modes[kind]:,}" for kind in ("mask", "pose", "scene"))
    kinds_made = f"{len(MOVES.keys() & monkey.done.keys())} of {len(MOVES)}"
    real = (REAL_USES[what] for what in ("learner of masks", "learner of poses", "video network"))
    rows = [
        ("actions", f"{monkey.done.total():,}", ""),
        ("of them on masks / poses / scenes", in_modes, ""),
        ("of them begun in mid-solve", f"{monkey.in_mid_solve:,}", ""),
        (f"of them with {monkey.cues} cues switched on", f"{monkey.with_cues:,}", ""),
        ("kinds of move made", kinds_made, ""),
        ("jobs, such as pre-labelling, tracking or import", f"{monkey.jobs.total():,}", ""),
        ("uses of the real mask learner / pose learner / tracker", " / ".join(map(str, real)), ""),
        ("times closed and reopened", f"{monkey.done['close_and_reopen']:,}", ""),
        ("galleries compared with a fresh solve", f"{monkey.rests:,}", ""),
        ("stored answers compared with a fresh solve", f"{monkey.ledger.answers_checked:,}", ""),
        *((f"{kind}s", *beside(counts[kind], "{:,}", at_most(0))) for kind in KINDS),
    ]
    for name, trend in vitals.trends().items():
        what = f"rise in {name}, from {trend.early:,.0f}"
        rows.append((what, *beside(trend.rise, "{:+.0f}", at_most(trend.allowance))))
    print_table([*rows, ("CPU minutes", f"{time.process_time() / 60:.0f}", "")])
    print(f"Never made: {sorted(MOVES.keys() - monkey.done.keys())}", file=sys.stderr)
    for what, each in ("Moves", monkey.done), ("Jobs", monkey.jobs):
        listed = ", ".join(f"{name} {count:,}" for name, count in each.most_common())
        print(f"{what}: {listed}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--actions", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cues", choices=CUE_KINDS, default="deep")
    parser.add_argument("--keep", type=Path, help="copy the photos' folder here at each fault")
    options = parser.parse_args()
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    faulthandler.enable()
    start_application()
    vitals, told = Vitals(), dict[str, int]()

    def tell(fault: Fault) -> None:
        gist = fault.text.strip().splitlines()[-1]
        is_news = gist not in told or fault.action > told[gist] + ECHO_ACTIONS
        told[gist] = fault.action
        if not is_news:
            print(f"Again at {fault.action}: {gist}", file=sys.stderr)
            return
        print(f"\n{fault}\n", file=sys.stderr)
        with log.open("a", encoding="utf-8") as file:
            print(fault, end="\n\n", file=file)
        if options.keep:
            with suppress(OSError):  # files come and go meanwhile
                shutil.copytree(Path(scratch, "photos"), options.keep / str(fault.action))

    use_own_cache()
    (log := cache_folder().with_name("faults.txt")).parent.mkdir(parents=True, exist_ok=True)
    log.unlink(missing_ok=True)
    with (
        tempfile.TemporaryDirectory() as scratch,
        suppress(Hung),
        monkey_at_work(
            World.made_in(Path(scratch)), options.seed, MOVES, options.cues, tell
        ) as monkey,
    ):
        soak(monkey, options.actions, vitals)
    print_search_result(monkey, vitals)


if __name__ == "__main__":
    main()
