"""A simulated user's clicks and keys to bring the fluorescent nuclei to a mean F1 of 0.95.

The user follows the window. They label the photo that it offers, with Find the rest, and accept it.
They correct the pre-labels of the next four that it offers, and then those at the head of the
review queue. It learns again whenever the window would. Every click and key counts, on every photo.

The user knows the truth, and stops when the folder is good enough. One click gives an object's true
mask, here and in the baseline, in which every object is clicked.
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.accuracy.prelabel import WANTED_F1, Truth, make_folder, masks_of, nuclei
from benchmarks.table import at_most, beside, print_table
from embr_engine.base.progress import no_progress
from embr_engine.base.workers import Workers
from embr_engine.fewshot.learner import DEFAULT_LIKENESS, Known
from embr_engine.fewshot.matching import MATCH_IOU, instance_f1, ious
from embr_engine.fewshot.similar import SimilarSearch
from embr_engine.folder.examples import summarise
from embr_engine.folder.next_photos import (
    Descriptors,
    is_worth_learning_again,
    most_instructive,
    taught_by,
)
from embr_engine.folder.prelabelling import prelabel_folder
from embr_engine.imaging.image import load_image
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.cues import DeepCues
from embr_engine.project.objects import MaskObject
from embr_engine.project.review import review_queue
from embr_engine.project.store import Store

LABEL = "nucleus"
OFFERED = 5  # photos, before the user turns to the queue
EXAMPLES = 2  # for Find the rest
LIKENESSES = np.arange(0.05, 1, 0.15)  # where a hand may leave the slider
ADD = 2  # a click, and N for the next
CARD = 2  # Ctrl+click, and its number
TARGET = at_most(0.1)

Masks = list[PixelMask]


def _take(masks: Sequence[PixelMask], missed: Masks) -> bool:
    """Whether each matches another of the missed objects, which then are missed no longer."""
    table = ious(missed, masks)
    if not table.size or table.max(axis=0).min() < MATCH_IOU:
        return False
    if len(rows := set(table.argmax(axis=0).tolist())) < len(masks):
        return False
    missed[:] = [mask for row, mask in enumerate(missed) if row not in rows]
    return True


def _sort_out(proposals: Masks, missed: Masks) -> tuple[Masks, Masks, Masks]:
    """The right ones, the wrong ones, and the objects that are still missed."""
    missed = list(missed)
    is_right = [_take([mask], missed) for mask in proposals]
    pairs = list(zip(proposals, is_right, strict=True))
    return [mask for mask, ok in pairs if ok], [mask for mask, ok in pairs if not ok], missed


def find_the_rest(
    image: np.ndarray, truth: Masks, cues: DeepCues | None, random: np.random.Generator
) -> tuple[Masks, int]:
    """The photo's labels, and the actions that they took."""
    order = [truth[n] for n in random.permutation(len(truth))]
    examples, missed = order[:EXAMPLES], order[EXAMPLES:]
    if len(missed) <= 1:
        return truth, ADD * len(truth)
    search, known = SimilarSearch(image, cues), [Known(LABEL, mask) for mask in examples]
    found, dropped = search.find(known), Masks()

    def shown(likeness: float) -> tuple[Masks, Masks, Masks]:
        proposals = [one.mask for one in found if one.score >= likeness]
        return _sort_out([mask for mask in proposals if mask not in dropped], missed)

    def cost(likeness: float) -> int:
        _, wrong, left = shown(likeness)
        return (likeness != DEFAULT_LIKENESS) + len(wrong) + ADD * len(left)

    likeness = min([DEFAULT_LIKENESS, *LIKENESSES], key=cost)
    while wrong := shown(likeness)[1]:
        dropped.append(wrong[0])
        found = search.find(known, dropped)
    right, _, left = shown(likeness)
    keys = 2 + int(likeness != DEFAULT_LIKENESS)  # to begin, to keep, and perhaps the slider
    return [*examples, *right, *left], keys + len(dropped) + ADD * (len(examples) + len(left))


def correct(objects: Sequence[MaskObject], truth: Masks) -> tuple[Masks, int]:
    """The photo's labels, and the actions that they took. A right outline is left as it is."""
    missed, labels, actions, deleted = list(truth), Masks(), 0, 0
    wrong = []
    for item in objects:
        if item.mask and _take([item.mask], missed):
            labels.append(item.mask)
        else:
            wrong.append(item)
    for item in wrong:
        cards = sorted((card.masks for card in item.cards), key=len, reverse=True)
        if masks := next((masks for masks in cards if _take(masks, missed)), None):
            labels, actions = [*labels, *masks], actions + CARD
        else:
            deleted += 1
    actions += deleted + bool(deleted) + ADD * len(missed)  # each is selected, and Del takes all
    if actions > (afresh := 2 + ADD * len(truth)):  # Ctrl+A and Del
        return truth, afresh
    return [*labels, *missed], actions


def accept(store: Store, key: str, masks: Masks) -> None:
    objects = tuple(
        MaskObject(id=number, label=LABEL, colour="#e69f00", mask=mask, state="fixed")
        for number, mask in enumerate(masks, 1)
    )
    file = store.open(key)
    file.save(file.document.model_copy(update={"status": "accepted", "objects": objects}))


def simulate(
    cells: Truth, cues: DeepCues | None, seed: int, max_lessons: int | None = None
) -> Counter[str]:
    """The actions on the offered photos and in the queue, the photos seen, and the lessons."""
    truth = {photo.name: [known.mask for known in cells[photo]] for photo in cells}
    random, tally, learned_from = np.random.default_rng(seed), Counter[str](), set[str]()
    described: Descriptors = {}
    with tempfile.TemporaryDirectory() as folder:
        store, scores = make_folder(Path(folder), list(cells), {}), dict.fromkeys(truth, 0.0)
        while np.mean(list(scores.values())) < WANTED_F1:
            summaries = summarise(store, list(truth), no_progress)
            if is_offered := tally["photos"] < OFFERED:
                key = most_instructive(store, summaries, cues, described)
            else:
                key = review_queue(summaries)[0]
            assert key is not None
            if (document := store.open(key).document).prelabel:
                masks, actions = correct(document.masks, truth[key])
            else:
                image = load_image(store.photo_path(key))
                masks, actions = find_the_rest(image, truth[key], cues, random)
            accept(store, key, masks)
            # Enter, and one action to reach the photo, unless Enter led there through the queue.
            tally["offered" if is_offered else "queue"] += (
                actions + 1 + (learned_from == taught_by(summaries))
            )
            tally["photos"] += 1
            accepted, changed = taught_by(summaries) | {key}, [key]
            if is_worth_learning_again(learned_from, accepted) and tally["lessons"] != max_lessons:
                changed += prelabel_folder(store, cues, Workers()).risks
                tally["offered"] += not learned_from  # Ctrl+L, once
                tally["lessons"], learned_from = tally["lessons"] + 1, accepted
            for each in changed:
                scores[each] = instance_f1(truth[each], masks_of(store.open(each).document))
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, help="a random few, and not all")
    parser.add_argument("--lessons", type=int, help="learn at most so many times")
    parser.add_argument("--cues", choices=("deep", "classic"), default="deep")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    cells = list(nuclei().items())
    drawn = np.random.default_rng(options.seed).permutation(len(cells))[: options.photos]
    chosen, cues = dict(cells[n] for n in drawn), DeepCues() if options.cues == "deep" else None
    tally = simulate(chosen, cues, options.seed, options.lessons)
    objects, ours = sum(map(len, chosen.values())), tally["offered"] + tally["queue"]
    # The baseline too may stop at that F1, and its Enter on each photo counts.
    recall = WANTED_F1 / (2 - WANTED_F1)
    clicked = recall * objects
    by_hand = ADD * clicked + recall * len(chosen)
    print_table(
        [
            ("photos, and their objects", f"{len(chosen):,}, {objects:,}", ""),
            ("photos corrected, and times learned", f"{tally['photos']}, {tally['lessons']}", ""),
            ("actions on the five offered photos", f"{tally['offered']:,}", ""),
            ("actions in the review queue", f"{tally['queue']:,}", ""),
            ("all, over clicking each object and N", *beside(ours / by_hand, "{:.1%}", TARGET)),
            ("all, over those clicks alone", *beside(ours / clicked, "{:.1%}", TARGET)),
        ]
    )


if __name__ == "__main__":
    main()
