"""What pre-labelling saves and what the audit finds, through the jobs that the commands run.

A photo is wrong below an F1 of 0.8 (nuclei) or a mean IoU of 0.5 (VOC).
"""

import argparse
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from benchmarks.public_data import DATA
from benchmarks.table import at_least, at_most, beside, figure, print_table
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
    return {e.photo: [Known(o.label, o.mask) for o in e.objects if o.mask] for e in found}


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
    for label in {each.label for each in (*truth, *document.masks)}:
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


def actions_to_mend(truth: Truth, found: Mapping[Path, Document]) -> int:
    """From the riskiest photo on, until the mean F1 is reached: one action to open a photo, and one
    for each object that is removed, added or given another card."""
    true = {photo: [known.mask for known in truth[photo]] for photo in found}
    scores = {photo: instance_f1(true[photo], masks_of(found[photo])) for photo in found}
    actions = 0
    for photo in sorted(found, key=lambda photo: -(found[photo].risk or 0)):
        if np.mean(list(scores.values())) >= WANTED_F1:
            break
        missed, actions = true[photo], actions + 1
        for item in found[photo].masks:
            readings = [(item.mask,) if item.mask else (), *(card.masks for card in item.cards)]
            tables = (ious(missed, masks) >= MATCH_IOU for masks in readings)
            right = next((t for t in tables if t.size and t.any(axis=0).all()), None)
            actions += not (ious(missed, readings[0]) >= MATCH_IOU).any()
            if right is not None:
                missed = [mask for mask, row in zip(missed, right, strict=True) if not row.any()]
        actions, scores[photo] = actions + len(missed), 1
    return actions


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


def report_prelabels(seed: int) -> None:
    random, cells = np.random.default_rng(seed), nuclei()
    taught = examples_of_each_class(cells, 5, random)
    rest = {photo: cells[photo] for photo in cells if photo not in taught}
    things = voc("test") | dict(list(voc("val").items())[:45])
    found = {
        "nuclei": prelabel(taught, rest),
        "voc2007": prelabel(examples_of_each_class(voc("train"), 5, random), things),
    }
    scores = {
        "nuclei": [
            instance_f1([known.mask for known in cells[photo]], masks_of(document))
            for photo, document in found["nuclei"].items()
        ],
        "voc2007": [class_iou(things[p], document) for p, document in found["voc2007"].items()],
    }
    clicks, mending = sum(map(len, cells.values())), actions_to_mend(cells, found["nuclei"])
    share = (sum(map(len, taught.values())) + mending) / clicks
    print_table(
        [
            ("`nuclei`, F1", *beside(100 * np.mean(scores["nuclei"]), "{:.1f}", at_least(88))),
            ("actions to F1 0.95, over objects", *beside(share, "{:.1%}", at_most(0.1))),
            ("without those on the five photos", figure(mending / clicks, "{:.1%}"), ""),
        ]
    )
    rows = []
    for name, documents in found.items():
        order = np.argsort([document.risk or 0 for document in documents.values()])
        rows.append(guarantee_row(f"`{name}`", np.array(scores[name])[order] < WRONG_BELOW[name]))
    rows += [guarantee_row(*folder) for folder in synthetic_folders()]
    print_table(rows, ("folder", "drafts", "wrong", "judged", "accepted", "broken", "target"))


def report_audits(seed: int) -> None:
    half = slice(seed % 2, None, 2)
    cells, things = (
        dict(list(truth.items())[half]) for truth in (nuclei(), voc("val") | voc("test"))
    )
    rows = [audit_row("`nuclei`", cells, seed), audit_row("`voc2007`", things, seed)]
    print_table(rows, ("folder", "spoiled ones in the riskiest fifth", "target", "by fault"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("labels", "audit"))
    parser.add_argument("--seed", type=int, default=0, help="odd ones audit the other half")
    options = parser.parse_args()
    (report_prelabels if options.part == "labels" else report_audits)(options.seed)


if __name__ == "__main__":
    main()
