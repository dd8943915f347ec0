"""Interactions and waiting on the way to a good mask with classic cues, by a simulated user.

``clicks`` does the same for deep cues.
"""

import time
from collections.abc import Callable, Sequence

import cv2
import numpy as np
from rich.progress import track
from threadpoolctl import threadpool_limits

from benchmarks.accuracy.effort_ours import Ours
from benchmarks.accuracy.effort_peers import GrabCut, RandomWalker, peer_turns
from benchmarks.accuracy.effort_user import GOAL, LESSER_GOAL, Turn, annotate, interactions
from benchmarks.public_data import DATA
from benchmarks.scribble_sets import ScribbleCase, read_scribble_cases
from benchmarks.table import at_least, figure, gain, print_table, share_saved
from embr_engine.cli.console import console
from embr_engine.imaging.image import load_image
from embr_engine.tasks.masks.photo import prepare_photo

SETS = {"sparse": "grabcut", "voc": "voc-objects"}
PEERS = {"grabCut": GrabCut, "random walker": RandomWalker}
OURS, RIVAL, SAVED = "classic, pick", "grabCut", at_least(0.5)
PREPARED_PHOTOS = 2


def our_turns(case: ScribbleCase) -> list[Turn]:
    return list(annotate(case, Ours(prepare_photo(load_image(case.photo))), cards=False))


def preparing_seconds(
    prepare: Callable[[np.ndarray], object], cases: Sequence[ScribbleCase]
) -> float:
    """The mean for a photo, once the kernels are loaded."""
    images = [load_image(case.photo) for case in cases[-PREPARED_PHOTOS:]]
    prepare(images[0])
    start = time.process_time()
    for image in images:
        prepare(image)
    return (time.process_time() - start) / len(images)


def method_row(runs: Sequence[list[Turn]], sets: np.ndarray, preparing: float) -> list[str]:
    counts, waits = interactions(runs), [[turn.seconds for turn in turns] for turns in runs]
    return [
        *(figure(counts[sets == name].mean()) for name in SETS),
        figure(counts.mean()),
        figure(sum(turns[-1].iou >= GOAL for turns in runs) / len(runs), "{:.0%}"),
        figure(interactions(runs, LESSER_GOAL).mean()),
        figure(preparing, "{:.2f} s"),
        figure(np.concatenate(waits).mean(), "{:.2f} s"),
        figure(preparing + np.mean([sum(each) for each in waits]), "{:.1f} s"),
    ]


def saving_row(ours: np.ndarray, theirs: np.ndarray, sets: np.ndarray) -> list[str]:
    pairs = np.c_[ours, theirs]
    groups = *(pairs[sets == name] for name in SETS), pairs
    cells = (gain(group, "{:.0%}", SAVED, share_saved) for group in groups)
    return [OURS, RIVAL, *cells, SAVED.text("{:.0%}")]


def main() -> None:
    cases = [case for case in read_scribble_cases(DATA, "held-out") if case.set_name in SETS]
    runs: dict[str, Sequence[list[Turn]]] = {}
    preparing = {}
    for name, peer in PEERS.items():
        runs[name] = [peer_turns(peer, case) for case in track(cases, name, console=console)]
        preparing[name] = preparing_seconds(peer, cases)
    runs[OURS] = [our_turns(case) for case in track(cases, OURS, console=console)]
    preparing[OURS] = preparing_seconds(prepare_photo, cases)
    sets = np.array([case.set_name for case in cases])
    groups = [f"{title} ({np.sum(sets == name)})" for name, title in SETS.items()] + ["all"]
    reaching = f"reach {GOAL:.2f}", f"all, to {LESSER_GOAL:.2f}"
    print_table(
        ([name, *method_row(runs[name], sets, preparing[name])] for name in runs),
        ("mean interactions", *groups, *reaching, "preparing", "wait a turn", "wait an object"),
    )
    saved = saving_row(interactions(runs[OURS]), interactions(runs[RIVAL]), sets)
    print_table([saved], ("interactions saved (95%)", "against", *groups, "target"))


if __name__ == "__main__":
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        main()
