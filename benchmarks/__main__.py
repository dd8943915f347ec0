"""Run the benchmarks whose figures are outdated, and write those into the docs and the README.

A page names a benchmark in a line <!-- benchmark: NAME ARGS -->. What lies between that and the
line <!-- end --> is replaced by the output of python -m benchmarks.NAME ARGS.
"""

import argparse
import re
import signal
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from benchmarks.blocks import Block, blocks_of_docs, duration
from benchmarks.headline import write_headline
from benchmarks.revision import is_unchanged
from benchmarks.runs import expected_seconds, is_timed, run_all
from embr_engine.base.errors import EmbrError

ROOT = Path(__file__).parents[1]


def choose(blocks: Sequence[Block], names: Sequence[str]) -> list[Block]:
    """A name stands for each command that starts with its words."""

    def is_named(block: Block, name: str) -> bool:
        return bool(re.match(rf"{re.escape(name)}($|[. ])", block.command))

    for name in names:
        if not any(is_named(block, name) for block in blocks):
            raise EmbrError(f"No page has the benchmark {name!r}. See --list.")
    return [block for block in blocks if not names or any(is_named(block, n) for n in names)]


def print_list(blocks: Sequence[Block], due: Sequence[Block]) -> None:
    for block in blocks:
        state = "outdated" if block in due else "current"
        cost = duration(block.seconds) if block.seconds else "?"
        print(f"{state:9}{cost:>7} {'alone' if is_timed(block) else 'a core':7}{block.command}")
    print(f"{len(due)} of {len(blocks)} to run, in about {expected_seconds(due) / 60:.0f} min.")


def refill(blocks: Sequence[Block]) -> list[str]:
    """Saves each as it ends. Returns the failures."""
    failures = []
    with closing(run_all(ROOT, blocks)) as runs:
        for number, run in enumerate(runs, 1):
            title = f"[{number}/{len(blocks)}] {run.block.command}"
            try:
                run.block.fill(content := run.content())
            except EmbrError as error:
                failures.append(f"{run.block.command}: {error}")
                print(f"{title} failed: {error}", file=sys.stderr, flush=True)
            else:
                print(f"{title}, saved in {run.block.page.name}\n\n{content}\n", flush=True)
    return failures


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help='such as window, or "accuracy.paper pose"'
    )
    parser.add_argument("--list", action="store_true", help="say what is outdated, and run nothing")
    parser.add_argument("--again", action="store_true", help="run the current ones too")
    options = parser.parse_args()
    for stop in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(stop) == signal.SIG_DFL:  # and not ignored, as under nohup
            signal.signal(stop, signal.default_int_handler)
    try:
        blocks = choose(blocks_of_docs(ROOT), options.names)
        due = [b for b in blocks if options.again or not is_unchanged(ROOT, b.module, b.commit)]
        if options.list:
            print_list(blocks, due)
            return
        try:
            failures = refill(due)
        finally:
            write_headline(ROOT)
    except EmbrError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("Stopped. The finished benchmarks are saved, and the same command does the rest.")
    if failures:
        sys.exit("\n  ".join(["Error: These failed, and keep their earlier figures:", *failures]))


if __name__ == "__main__":
    main()
