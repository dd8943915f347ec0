"""Interactions and waiting on the way to a good mask, beside the peers, by a simulated user."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import cv2
import numpy as np
from rich.progress import track
from threadpoolctl import threadpool_limits

from benchmarks.accuracy.effort_ours import Ours
from benchmarks.accuracy.effort_peers import GrabCut, RandomWalker, Sam, peer_turns
from benchmarks.accuracy.effort_user import GOAL, LESSER_GOAL, Turn, annotate, interactions
from benchmarks.public_data import DATA
from benchmarks.scribble_sets import ScribbleCase, read_scribble_cases
from benchmarks.table import at_least, figure, gain, print_table
from embr_engine.cli.console import console
from embr_engine.imaging.image import load_image
from embr_engine.networks.cues import DeepCues
from embr_engine.tasks.masks.photo import prepare_photo

SETS = {"sparse": "grabcut", "voc": "voc-objects"}
PEERS = {"grabCut": GrabCut, "random walker": RandomWalker, "SAM 2.1": Sam}
CUES = {"classic": None, "deep": DeepCues()}
WAYS = "pick", "cards"
RIVALS = {"classic": ("grabCut", 0.5), "deep": ("SAM 2.1", 0.25)}  # and the share to save
PREPARED_PHOTOS = 2

Runs = Mapping[str, Sequence[list[Turn]]]  # by method: the turns on each case


@contextmanager
def empty_cache() -> Iterator[None]:
    """So that each encoder costs what it does on a new photo."""
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, EMBR_CACHE=folder):
        yield


def our_turns(case: ScribbleCase, cues: DeepCues | None) -> list[list[Turn]]:
    """In each of the ways."""
    photo = prepare_photo(load_image(case.photo), cues=cues)
    runs = []
    for way in WAYS:
        with empty_cache():
            runs.append(list(annotate(case, Ours(replace(photo)), cards=way == "cards")))
    return runs


def preparing_seconds(
    prepare: Callable[[np.ndarray], object], cases: Sequence[ScribbleCase]
) -> float:
    """The mean for a photo, once the networks are loaded."""
    images = [load_image(case.photo) for case in cases[-PREPARED_PHOTOS:]]
    prepare(images[0])
    with empty_cache():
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


def saving_rows(runs: Runs, sets: np.ndarray) -> Iterator[list[str]]:
    def saving(pairs: np.ndarray) -> float:
        return 1 - pairs[:, 0].sum() / pairs[:, 1].sum()

    for cues, (rival, share) in RIVALS.items():
        for way in WAYS:
            pairs = np.c_[interactions(runs[f"{cues}, {way}"]), interactions(runs[rival])]
            groups, target = [*(pairs[sets == name] for name in SETS), pairs], at_least(share)
            cells = (gain(group, "{:.0%}", target, saving) for group in groups)
            yield [f"{cues}, {way}", rival, *cells, target.text("{:.0%}")]


def main() -> None:
    cases = [case for case in read_scribble_cases(DATA, "held-out") if case.set_name in SETS]
    runs: dict[str, Sequence[list[Turn]]] = {}
    preparing = {}
    for name, peer in PEERS.items():
        runs[name] = [peer_turns(peer, case) for case in track(cases, name, console=console)]
        preparing[name] = preparing_seconds(peer, cases)
    for kind, cues in CUES.items():
        results = [our_turns(case, cues) for case in track(cases, kind, console=console)]
        seconds = preparing_seconds(partial(prepare_photo, cues=cues), cases)
        for way, turns in zip(WAYS, zip(*results, strict=True), strict=True):
            runs[f"{kind}, {way}"], preparing[f"{kind}, {way}"] = turns, seconds

    sets = np.array([case.set_name for case in cases])
    groups = [f"{title} ({np.sum(sets == name)})" for name, title in SETS.items()] + ["all"]
    reaching = f"reach {GOAL:.2f}", f"all, to {LESSER_GOAL:.2f}"
    print_table(
        ([name, *method_row(runs[name], sets, preparing[name])] for name in runs),
        ("mean interactions", *groups, *reaching, "preparing", "wait a turn", "wait an object"),
    )
    print_table(saving_rows(runs, sets), ("interactions saved (95%)", "against", *groups, "target"))


if __name__ == "__main__":
    cv2.setNumThreads(1)
    os.environ["OMP_NUM_THREADS"] = "1"
    with threadpool_limits(1):
        main()
