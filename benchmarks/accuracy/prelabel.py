"""What a sample can vouch for and what the audit finds, through the jobs that the commands run.

A photo is wrong below an F1 of 0.8 (nuclei) or a mean IoU of 0.5 (VOC).
"""

import argparse
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from benchmarks.public_data import DATA
from benchmarks.table import at_least, at_most, beside, print_table
from embr_engine.base.workers import Workers
from embr_engine.decision.guarantee import DEFAULT_TOLERANCE, accepted_ranks, plan_sample
from embr_engine.fewshot.learner import Known
from embr_engine.fewshot.matching import MATCH_IOU, instance_f1, ious, union
from embr_engine.folder.auditing import audit_folder
from embr_engine.folder.prelabelling import prelabel_folder
from embr_engine.imaging.image import load_image
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.cues import DeepCues
from embr_engine.project.document import Document
from embr_engine.project.objects import MaskObject
from embr_engine.project.store import Store
from embr_engine.tasks.scenes.examples import read_examples

Truth = dict[Path, list[Known]]
SAMPLES = 1000
WRONG_BELOW = {"nuclei": 0.8, "voc2007": 0.5}
WANTED_F1 = 0.95
SPOILED = 0.1


def nuclei() -> Truth:
    """The fluorescent ones: grey, on a dark ground."""
    truth = {}
    for photo in sorted((DATA / "nuclei" / "images").iterdir()):
        image = load_image(photo)
        if np.ptp(image, axis=2).max() < 8 and np.median(image) < 100:
            ids = np.array(Image.open(DATA / "nuclei" / "masks" / photo.name))
            masks = (PixelMask.from_array(ids == number) for number in np.unique(ids[ids > 0]))
            truth[photo] = [Known("nucleus", mask) for mask in masks]
    return truth


def voc(split: str) -> Truth:
    found = read_examples(DATA / "voc2007", splits=[split]).examples
    return {
        each.photo: [
            Known(o.label, o.mask) for o in each.objects if isinstance(o, MaskObject) and o.mask
        ]
        for each in found
    }


def make_folder(folder: Path, photos: Sequence[Path], labels: Truth) -> Store:
    store = Store(folder)
    for photo in photos:
        shutil.copy(photo, folder)
        if photo in labels:
            objects = tuple(
                MaskObject(id=n, label=k.label, colour="#000000", mask=k.mask, state="fixed")
                for n, k in enumerate(labels[photo], 1)
            )
            file = store.open(photo.name)
            file.save(file.document.model_copy(update={"status": "accepted", "objects": objects}))
    return store


def examples_of_each_class(truth: Truth, count: int, random: np.random.Generator) -> Truth:
    chosen: Truth = {}
    for label in sorted({known.label for objects in truth.values() for known in objects}):
        photos = [photo for photo in truth if any(k.label == label for k in truth[photo])]
        chosen |= {photos[n]: truth[photos[n]] for n in random.permutation(len(photos))[:count]}
    return chosen


def prelabel(taught: Truth, rest: Truth) -> dict[Path, Document]:
    with tempfile.TemporaryDirectory() as folder:
        store = make_folder(Path(folder), [*taught, *rest], taught)
        prelabel_folder(store, DeepCues(), Workers())
        return {photo: store.open(photo.name).document for photo in rest}


def masks_of(document: Document, label: str | None = None) -> list[PixelMask]:
    return [item.mask for item in document.masks if item.mask and label in (None, item.label)]


def class_iou(truth: Sequence[Known], document: Document) -> float:
    """The mean over the classes that are true or found on this photo."""
    scores = []
    for label in {known.label for known in truth} | {item.label for item in document.masks}:
        one = union([known.mask for known in truth if known.label == label], document.shape)
        two = union(masks_of(document, label), document.shape)
        scores.append((one & two).sum() / (one | two).sum())
    return float(np.mean(scores))


def guarantee_row(name: str, is_wrong: np.ndarray) -> tuple[str, ...]:
    """``is_wrong`` is in the order of rising risk."""
    total, random = len(is_wrong), np.random.default_rng(0)
    start = name, f"{total:,}", f"{is_wrong.mean():.1%}"
    if (plan := plan_sample(total, DEFAULT_TOLERANCE)) is None:
        return *start, "too few for a sample", "", "", ""
    broken, shares = [], []
    for _ in range(SAMPLES):
        drawn = random.choice(total, plan.size, replace=False).tolist()
        verdicts = {rank: bool(is_wrong[rank]) for rank in drawn}
        accepted = accepted_ranks(plan.limits, verdicts, DEFAULT_TOLERANCE)
        broken.append(is_wrong[accepted].sum() > DEFAULT_TOLERANCE * len(accepted))
        shares.append(len(accepted) / total)
    promise = beside(float(np.mean(broken)), "{:.1%}", at_most(0.05))
    return *start, str(plan.size), f"{np.mean(shares):.0%}", *promise


def synthetic_folders() -> Iterator[tuple[str, np.ndarray]]:
    random, rank = np.random.default_rng(1), np.linspace(0, 1, 5000)
    yield "synthetic, the risk ranks well", random.random(5000) < 0.005 + 0.5 * rank**6
    yield "synthetic, the risk tells nothing", random.random(5000) < 0.01
    yield "synthetic, just too many wrong", np.arange(5000) % 19 == 0


def spoil(
    objects: list[Known], classes: Sequence[str], shape: tuple[int, int], rng: np.random.Generator
) -> tuple[list[Known], list[tuple[str, PixelMask]]]:
    """The labels, and each fault with the pixels that an audit should point at."""
    labels, faults = dict(enumerate(objects)), []
    kinds = ["missing", "outline", "merged", *["class"] * (len(classes) > 1)]
    for index in np.flatnonzero(rng.random(len(objects)) < SPOILED).tolist():
        if (known := labels.pop(index, None)) is None:
            continue
        kind, label, whole = str(rng.choice(kinds)), known.label, known.mask.to_array(shape)
        around = ndimage.binary_dilation(whole, iterations=max(known.mask.width // 2, 1))
        near = [n for n in labels if n > index and (labels[n].mask.to_array(shape) & around).any()]
        if kind == "merged" and near:
            whole |= labels.pop(near[0]).mask.to_array(shape)
        elif kind == "class":
            label = str(rng.choice([name for name in classes if name != label]))
        elif kind != "missing":  # shifted by a third of its size
            axis = int(rng.integers(2))
            step = max((known.mask.height, known.mask.width)[axis] // 3, 1) * rng.choice([-1, 1])
            kind, whole = "outline", ndimage.shift(whole, np.eye(2)[axis] * step, order=0)
        faults.append((kind, mask := PixelMask.from_array(whole)))
        if kind != "missing":
            labels[-1 - index] = Known(label, mask)
    return list(labels.values()), faults


def audit_row(name: str, truth: Truth, seed: int) -> tuple[str, ...]:
    random = np.random.default_rng(seed)
    classes = sorted({known.label for objects in truth.values() for known in objects})
    spoiled = {p: spoil(truth[p], classes, load_image(p).shape[:2], random) for p in truth}
    with tempfile.TemporaryDirectory() as folder:
        store = make_folder(Path(folder), list(truth), {p: spoiled[p][0] for p in truth})
        ranked = audit_folder(store, DeepCues(), Workers()).ranked
    objects = sum(map(len, truth.values()))
    riskiest = ranked[: objects // 5]
    caught: dict[str, list[bool]] = {}
    for photo, (labels, faults) in spoiled.items():
        pointed = [
            labels[each.object_id - 1].mask if each.object_id else each.fix[0].mask
            for each in riskiest
            if each.key == photo.name and (each.object_id or each.fix)
        ]
        for kind, mask in faults:
            caught.setdefault(kind, []).append(bool((ious([mask], pointed) >= MATCH_IOU).any()))
    share = np.concatenate(list(caught.values())).mean()
    kinds = ", ".join(f"{kind} {sum(each)}/{len(each)}" for kind, each in sorted(caught.items()))
    return f"{name}, {objects:,} objects", *beside(share, "{:.0%}", at_least(0.8)), kinds


def guarantee_on(name: str, seed: int) -> tuple[str, ...]:
    random = np.random.default_rng(seed)
    if name == "nuclei":
        taught = examples_of_each_class(cells := nuclei(), 5, random)
        truth = {photo: cells[photo] for photo in cells if photo not in taught}
    else:
        taught, truth = examples_of_each_class(voc("train"), 5, random), voc("test")
    found = sorted(prelabel(taught, truth).items(), key=lambda pair: pair[1].risk or 0)
    scores = [
        instance_f1([known.mask for known in truth[photo]], masks_of(document))
        if name == "nuclei"
        else class_iou(truth[photo], document)
        for photo, document in found
    ]
    return guarantee_row(f"`{name}`", np.array(scores) < WRONG_BELOW[name])


def report_guarantees(names: Sequence[str], seed: int) -> None:
    rows = [guarantee_on(name, seed) for name in names]
    rows += [guarantee_row(*folder) for folder in synthetic_folders()]
    print_table(rows, ("folder", "drafts", "wrong", "judged", "accepted", "broken", "target"))


def report_audits(names: Sequence[str], seed: int) -> None:
    """An odd seed takes the photos on which the audit's settings were chosen."""
    rows, is_tuning = [], seed % 2
    for name in names:
        if name == "nuclei":
            truth = dict(list(nuclei().items())[is_tuning::2])
        else:
            truth = dict(list(voc("val").items())[::2]) if is_tuning else voc("test")
        rows.append(audit_row(f"`{name}`", truth, seed))
    print_table(rows, ("folder", "spoiled ones in the riskiest fifth", "target", "by fault"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("guarantee", "audit"))
    parser.add_argument("--sets", nargs="*", choices=list(WRONG_BELOW), default=list(WRONG_BELOW))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    report = report_guarantees if options.part == "guarantee" else report_audits
    report(options.sets, options.seed)


if __name__ == "__main__":
    main()
