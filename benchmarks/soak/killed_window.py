"""Kill the real window at random moments while the monkey edits, and go on with what is left.

The window tells each state of each document as it comes about, and whether it counts as saved.
"""

import argparse
import multiprocessing
import os
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from benchmarks.soak.faults import Fault
from benchmarks.soak.ledger import stored_documents
from benchmarks.soak.monkey import PATIENCE_SECONDS, monkey_at_work
from benchmarks.soak.moves import MOVES, editing
from benchmarks.soak.work import is_same_work
from benchmarks.soak.world import World, use_own_cache
from benchmarks.table import at_most, beside, print_table
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.loading import load_network
from embr_engine.project.document import Document
from embr_engine.tasks.registry import TASKS
from embr_gui.app import start_application
from embr_gui.state.autosave import Autosave
from embr_gui.state.session import Session

EDITS = {
    name: move
    for name, move in MOVES.items()
    if move.do.__module__ == editing.__name__ or name in ("switch_photo", "switch_mode", "chore")
}
PAUSE_SECONDS = 0.05  # between two actions: quicker than any hand
LONGEST_SECONDS = 1.5  # from the first edit to the kill


class State(NamedTuple):
    path: Path
    document: Document
    action: int = 0  # that led to it
    is_saved: bool = True


def edit_for_ever(root: Path, seed: int, cues: str, pipe: Connection) -> None:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    start_application()
    watch, action = Autosave.watch, 0

    def tell_and_watch(autosave: Autosave, session: Session) -> None:
        pipe.send(State(session.path, session.document, action, is_saved=False))
        watch(autosave, session)

    with (
        patch.object(Autosave, "watch", tell_and_watch),
        monkey_at_work(World(root), seed, EDITS, cues, pipe.send) as monkey,
    ):
        app = monkey.driver.app

        def tell_saved() -> None:
            for session in filter(app.autosave.is_saved, app.sessions):
                pipe.send(State(session.path, session.document, action))

        app.autosave.changed.connect(tell_saved)
        for name in "switch_photo", "switch_photo", "switch_mode":
            monkey.act(name)
        while True:
            action += 1
            monkey.act()
            monkey.driver.pause(PAUSE_SECONDS)


def told_until_killed(root: Path, seed: int, cues: str) -> Iterator[State | Fault]:
    processes = multiprocessing.get_context("fork")  # so that the networks are loaded only once
    ours, theirs = processes.Pipe(duplex=False)
    child = processes.Process(target=edit_for_ever, args=(root, seed, cues, theirs))
    child.start()
    theirs.close()
    end, seconds = time.monotonic() + PATIENCE_SECONDS, random.Random(seed).random()
    while ours.poll(max(end - time.monotonic(), 0)) and time.monotonic() < end:
        yield (told := ours.recv())
        if isinstance(told, State) and told.action and not told.is_saved:
            end = min(end, time.monotonic() + seconds * LONGEST_SECONDS)
    child.kill()
    child.join()
    with suppress(EOFError, OSError):  # the last may be cut short
        while True:
            yield ours.recv()


def missing_actions(states: list[State], stored: Document) -> set[int] | None:
    """Of one photo. None if the disk has no state since the last that counted as saved."""
    for place in reversed(range(len(states))):
        path, document, _, is_saved = states[place]
        if (document.status, document.objects) == (stored.status, stored.objects):
            later = states[place:]
            return {each.action for each in later if not is_same_work(path, stored, each.document)}
        if is_saved:
            break
    return None


def kill_repeatedly(root: Path, kills: int, cues: str) -> Counter[str]:
    """An unreadable document or list of classes raises."""
    counts, folder = Counter[str](), World.made_in(root).folder
    documents = stored_documents(folder)
    for seed in range(kills):
        states = {path: [State(path, document)] for path, document in documents.items()}
        for told in told_until_killed(root, seed, cues):
            if isinstance(told, Fault):
                counts["faults"] += 1
                print(told, file=sys.stderr)
            else:
                states[told.path].append(told)
        documents = stored_documents(folder)
        missing = [missing_actions(states[path], stored) for path, stored in documents.items()]
        behind = len(set().union(*filter(None, missing)))
        counts["actions"] += max(state.action for each in states.values() for state in each)
        counts["lost"] += None in missing
        counts["behind"] += bool(behind)
        counts["most behind"] = max(counts["most behind"], behind)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    kills = parser.parse_args().kills
    os.environ["OMP_NUM_THREADS"] = "1"  # a fork takes no pool of threads along
    use_own_cache()
    for name, family in (DeepCues.sam, "SAM 2"), (DeepCues.dino, "DINOv2"):
        load_network(name, family)
    for task in TASKS.values():
        task.warm_up()
    with tempfile.TemporaryDirectory() as scratch:
        counts = kill_repeatedly(Path(scratch), kills, "deep")
    rows = (
        ("kills that lost what counted as saved", counts["lost"], at_most(0)),
        ("kills that lost an action that was still being saved", counts["behind"], None),
        ("most actions lost by one kill", counts["most behind"], at_most(1)),
        ("exceptions, hangs, stale results or lost edits in between", counts["faults"], at_most(0)),
    )
    heading = f"{kills} kills of the window in {counts['actions']:,} actions", "measured", "target"
    print_table(((what, *beside(count, "{}", goal)) for what, count, goal in rows), heading)


if __name__ == "__main__":
    main()
