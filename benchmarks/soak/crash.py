"""Kill a process that does nothing but save, so that many kills fall inside a write.

It adds one mark at a time to a folder's photos, and prints a photo's key as it begins each edit.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from benchmarks.table import at_most, beside, print_table
from embr_engine.base.errors import EmbrError
from embr_engine.project.marks import Stroke
from embr_engine.project.objects import MaskObject
from embr_engine.project.scan import find_photos
from embr_engine.project.store import Store

EDITOR = (sys.executable, "-m", "benchmarks.soak.crash", "--edit")
PHOTOS, SIDE = 4, 200
MAX_RUN_SECONDS = 0.1


@dataclass
class CrashOutcome:
    edits: int = 0
    unreadable: int = 0
    most_missing: int = 0
    inside_a_write: int = 0


def edit_for_ever(folder: Path) -> None:
    store, dice = Store(folder), random.Random(0)
    files = {key: store.open(key) for key in find_photos(folder)}
    while True:
        key = dice.choice(list(files))
        document = files[key].document
        item = next(iter(document.masks), MaskObject(id=1, label="thing", colour="#e69f00"))
        points = tuple((dice.randrange(SIDE), dice.randrange(SIDE)) for _ in range(5))
        marks = (*item.marks, Stroke(ink="object", points=points, radius=3))
        print(key, flush=True)
        files[key].save(document.with_object(item.model_copy(update={"marks": marks})))


def count_marks(folder: Path) -> Counter[str]:
    store = Store(folder)
    documents = {key: store.open(key).document for key in find_photos(folder)}
    return Counter(
        {key: sum(len(item.marks) for item in found.masks) for key, found in documents.items()}
    )


def edit_until_killed(folder: Path, seconds: float) -> Counter[str]:
    """How many edits the editor began on each photo."""
    root = Path(__file__).parents[2]
    with subprocess.Popen([*EDITOR, folder], stdout=subprocess.PIPE, text=True, cwd=root) as child:
        assert child.stdout
        first = child.stdout.readline()
        time.sleep(seconds)
        if child.poll() is not None:
            raise RuntimeError("The editor stopped before it was killed.")
        child.kill()
        return Counter((first + child.stdout.read()).splitlines())


def kill_repeatedly(folder: Path, kills: int) -> CrashOutcome:
    """Each editor starts from what the last one left, stale locks and temporary files included."""
    for number in range(PHOTOS):
        Image.new("RGB", (SIDE, SIDE), "grey").save(folder / f"{number}.png")
    outcome, dice = CrashOutcome(), random.Random(0)
    before = count_marks(folder)
    for _ in range(kills):
        begun = edit_until_killed(folder, dice.uniform(0, MAX_RUN_SECONDS))
        try:
            after = count_marks(folder)
        except EmbrError:
            outcome.unreadable += 1
            break
        outcome.edits += begun.total()
        outcome.most_missing = max(outcome.most_missing, (before + begun - after).total())
        before = after
    outcome.inside_a_write = len(list(folder.rglob("*.tmp")))
    return outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--edit", type=Path, help="be the editor of this folder")
    options = parser.parse_args()
    if options.edit:
        edit_for_ever(options.edit)
    with tempfile.TemporaryDirectory() as folder:
        outcome = kill_repeatedly(Path(folder), options.kills)
    rows = [
        ("kills that left a document unreadable", *beside(outcome.unreadable, "{}", at_most(0))),
        ("most edits missing after a kill", *beside(outcome.most_missing, "{}", at_most(1))),
        ("kills that fell inside a write", *beside(outcome.inside_a_write, "{}")),
    ]
    heading = f"{options.kills} kills during {outcome.edits:,} edits", "measured", "target"
    print_table(rows, heading)


if __name__ == "__main__":
    main()
