"""Run the benchmarks, and write their figures into the docs.

A page names a benchmark in a line <!-- benchmark: NAME ARGS -->. What lies between that and the
line <!-- end --> is replaced by the output of python -m benchmarks.NAME ARGS.
"""

import argparse
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.blocks import MARKER, commands_in, fill
from benchmarks.hardware import describe_machine
from embr_engine.base.errors import EmbrError

ROOT = Path(__file__).parents[1]


def choose(pages: Sequence[Path], names: Sequence[str]) -> list[tuple[Path, str]]:
    """A name stands for each command that starts with its words."""
    blocks = [(page, command) for page in pages for command in commands_in(page)]

    def is_named(command: str, name: str) -> bool:
        return command.split()[: len(name.split())] == name.split()

    for name in names:
        if not any(is_named(command, name) for _, command in blocks):
            raise EmbrError(f"No page has the benchmark {name!r}. See --list.")
    return [block for block in blocks if not names or any(is_named(block[1], n) for n in names)]


def measure(command: str) -> str:
    """The benchmark's tables."""
    name, *arguments = shlex.split(command)
    run = subprocess.run(
        [sys.executable, "-X", "utf8", "-m", f"benchmarks.{name}", *arguments],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        encoding="utf-8",
    )
    tables = run.stdout.strip()
    if run.returncode:
        raise EmbrError(f"it ended with status {run.returncode}")
    if not tables.startswith("|") or MARKER.search(tables):
        raise EmbrError(f"it printed something other than tables: {tables[:200]!r}")
    return tables


def note_for(page: Path, command: str) -> str:
    """Names the machine, unless the page gives it as the one for all its figures."""
    machine = describe_machine()
    is_stated = f"the machine is: {machine}." in page.read_text("utf-8")
    return f"<sub>`{command}`{'' if is_stated else f' on {machine}'}</sub>"


def run_all(blocks: Sequence[tuple[Path, str]]) -> None:
    failures = []
    for number, (page, command) in enumerate(blocks, 1):
        print(f"[{number}/{len(blocks)}] {command}", file=sys.stderr, flush=True)
        start = time.perf_counter()
        try:
            content = measure(command)
        except EmbrError as error:
            failures.append(f"{command}: {error}")
            print(f"Failed: {error}", file=sys.stderr)
            continue
        fill(page, command, f"{content}\n\n{note_for(page, command)}")
        print(f"{content}\n", flush=True)
        print(f"Saved in {page.name} after {time.perf_counter() - start:.0f} s.", file=sys.stderr)
    if failures:
        raise EmbrError("\n  ".join(["These failed, and keep their earlier figures:", *failures]))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help='such as speed.masks or "accuracy.paper pose"'
    )
    parser.add_argument("--list", action="store_true", help="name the benchmarks, and run none")
    parser.add_argument("--page", type=Path, help="fill this page instead of those in docs")
    options = parser.parse_args(arguments)
    pages = [options.page] if options.page else sorted((ROOT / "docs").rglob("*.md"))
    try:
        blocks = choose(pages, options.names)
        if options.list:
            print(*(command for _, command in blocks), sep="\n")
        else:
            run_all(blocks)
    except EmbrError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("Stopped. The finished benchmarks are saved.")


if __name__ == "__main__":
    main()
