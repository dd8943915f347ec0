"""Four real jobs in the window, as the guide tells them, from opening to an export.

A simulated user works with the mouse and the keys, and the default cues. The labels are scored as
pycocotools reads them from the export.
"""

import argparse
import contextlib
import io
import os
import shutil
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby, islice
from pathlib import Path

import numpy as np
from PIL import Image
from pycocotools.coco import COCO
from PySide6.QtWidgets import QWidget

from benchmarks.accuracy.prelabel import nuclei
from benchmarks.animal_sets import read_set
from benchmarks.public_data import DATA
from benchmarks.table import print_table
from benchmarks.window.annotator import SHIFT, Annotator, Sheet, Wanted, innermost, iou
from benchmarks.window.driver import PLAIN, Driver, Point
from benchmarks.window.timing import running_window
from embr_engine.fewshot.matching import MATCH_IOU, instance_f1, ious, union
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.weights import fetch_weights
from embr_engine.project.objects import MaskObject

PHOTOS = 20
SLIDES, LABELLED_SLIDES, MOST_NUCLEI = 12, 5, 30
ROUGH_IOU = 0.2  # from here on, a mask is seen to be of that nucleus
CLIP, FRAMES = "horsejump-low", 12
RIDERS = {"horse": ((240, 260), (385, 240)), "rider": ((318, 155), (312, 200), (333, 240))}
JOINTS = "snout", "left ear", "right ear", "tail base"
LIMBS = (0, 1), (0, 2), (0, 3)
PCK_SHARE = 0.1  # of the longer side of the box around the true joints

Look = Callable[..., None]  # a step's name, and its dialog if it has one


def export(user: Annotator, out: Path, look: Look, is_all: bool = False) -> COCO:
    """In the format that the dialog offers first."""

    def choose(dialog: Sheet) -> None:
        if is_all:
            dialog.push("Everything")
        look("export", dialog.widget)
        dialog.press("Return")

    def read(report: Sheet) -> None:
        look("report", report.widget)
        report.press("Return")

    out.mkdir()
    with user.answering(choose, lambda dialog: dialog.type(str(out))):
        user.press("Ctrl+E")
    with user.answering(read):
        user.driver.pause(0.2)
    with contextlib.redirect_stdout(io.StringIO()):
        return COCO(*out.glob("*.json"))


def by_photo(coco: COCO) -> dict[str, list[dict]]:
    return {image["file_name"]: coco.imgToAnns[number] for number, image in coco.imgs.items()}


def corners(mask: np.ndarray) -> tuple[Point, Point]:
    box = PixelMask.from_array(mask)
    return (box.left, box.top), (box.left + box.width, box.top + box.height)


def everyday(user: Annotator, folder: Path, look: Look) -> tuple[str, str]:
    """Every other photo's objects get plain boxes."""
    source, wanted = DATA / "coco-objects", dict[str, list[Wanted]]()
    masks = groupby(sorted((source / "masks").iterdir()), lambda path: path.stem.split("_")[0])
    for stem, paths in islice(masks, PHOTOS):
        shutil.copy(source / "images" / f"{stem}.jpg", folder)
        wanted[f"{stem}.jpg"] = [
            Wanted(path.stem.split("_")[1][:-2], np.array(Image.open(path).convert("L")) > 127)
            for path in paths
        ]
    user.open("Ctrl+U", folder)
    look("opened")
    for number, objects in enumerate(wanted.values()):
        if number:
            user.press("Shift+R" if number % 2 else "B")
        for each in objects:
            if number % 2:
                user.click(*corners(each.mask))
            else:
                user.outline(each.mask)
            if number in (2, PHOTOS - 1):
                look(f"photo {number}")
            user.name(each.label, accepts=each is objects[-1])
    look("done")
    coco, scores = export(user, folder.with_name("everyday export"), look), []
    for number, (name, objects) in enumerate(wanted.items()):
        for each, found in zip(objects, by_photo(coco)[name], strict=True):
            if coco.cats[found["category_id"]]["name"] != each.label:
                raise SystemExit(f"The {each.label} of {name} has another class.")
            if number % 2 == 0:
                scores.append(iou(coco.annToMask(found) > 0, each.mask))
            elif not np.allclose(found["bbox"][:2], corners(each.mask)[0], atol=2):
                raise SystemExit(f"The box of {name} is not where it was drawn.")
    return f"{len(coco.imgs)}, {len(coco.anns)}", f"IoU {np.mean(scores):.2f} of the masks"


def label_slide(user: Annotator, truth: list[PixelMask], look: Look) -> None:
    """Two clicks, Find the rest, a click on each wrong proposal, and one on each missed nucleus."""
    driver = user.driver
    finder = driver.window.prelabelling.finder

    def middle(mask: PixelMask) -> Point:
        x, y = innermost(mask.crop())
        return mask.left + x, mask.top + y

    def add(mask: PixelMask) -> None:
        user.click(middle(mask), held=SHIFT if driver.editor.item else PLAIN)
        item = driver.editor.item_of(MaskObject)
        if item and item.mask and item.mask.iou(mask) >= ROUGH_IOU:
            user.name("nucleus")
        else:  # a click on a sliver at the edge may take the whole ground
            user.press("Del", kind="corrections")

    by_size = sorted(truth, key=lambda mask: mask.area)
    for mask in by_size[len(truth) // 2 :][:2]:
        add(mask)
    user.press("Shift+F")
    look("find the rest")
    for _ in truth:
        shown = [found.mask for found in finder.shown]
        wrong = np.flatnonzero(ious(truth, shown).max(axis=0) < MATCH_IOU)
        if not len(wrong):
            break
        user.click(middle(shown[wrong[0]]), kind="corrections")
    user.press("Return" if finder.shown else "Esc")
    assert driver.editor.document is not None
    labelled = [item.mask for item in driver.editor.document.masks if item.mask]
    for number in np.flatnonzero(ious(truth, labelled).max(axis=1) < ROUGH_IOU):
        add(truth[number])
    look("labelled")
    user.accept()


def cells(user: Annotator, folder: Path, look: Look) -> tuple[str, str]:
    few = (each for each in nuclei().items() if 2 < len(each[1]) <= MOST_NUCLEI)
    truth = {}
    for photo, objects in islice(few, SLIDES):
        shutil.copy(photo, folder)
        truth[photo.name] = [known.mask for known in objects]
    user.open("Ctrl+U", folder)
    for _ in range(LABELLED_SLIDES):
        user.press("Ctrl+T")
        label_slide(user, truth.pop(user.driver.app.navigator.key or ""), look)
    user.press("Ctrl+L")
    look("pre-labelled")
    user.press("Ctrl+G")
    grid = user.driver.window.prelabelling.by_object
    assert grid is not None
    user.driver.wait_until(lambda: grid.index.is_idle and grid.grid.crops.is_idle)
    look("by object", grid)
    user.sheet(grid).press("Esc")
    coco = export(user, folder.with_name("nuclei export"), look, is_all=True)
    found = by_photo(coco)
    scores = [
        instance_f1(masks, [PixelMask.from_array(coco.annToMask(a) > 0) for a in found[name]])
        for name, masks in truth.items()
    ]
    return f"{len(coco.imgs)}, {len(coco.anns)}", f"F1 {np.mean(scores):.2f} of the pre-labels"


def clip(user: Annotator, folder: Path, look: Look) -> tuple[str, str]:
    def shorten(dialog: Sheet) -> None:
        dialog.press("Tab")
        look("sampling", dialog.widget)
        dialog.type(str(FRAMES))

    user.open("Ctrl+Shift+O", Path(shutil.copy(DATA / "davis" / f"{CLIP}.mp4", folder)))
    look("opened")
    with user.answering(shorten):
        user.choose("Track", "Sample the frames")
        user.driver.pause(0.2)
    for label, stroke in RIDERS.items():
        user.click(*stroke)
        user.name(label)
    look("labelled")
    user.press("T")
    look("tracked")
    user.press("M")
    look("riskiest")
    user.press("End", "Shift+A")
    look("accepted")
    coco, scores = export(user, folder.with_name("clip export"), look), []
    for number, (_, found) in enumerate(sorted(by_photo(coco).items())):
        truth = np.array(Image.open(DATA / "davis" / CLIP / f"{number:05}.png")) > 0
        masks = [PixelMask.from_array(coco.annToMask(each) > 0) for each in found]
        scores.append(iou(union(masks, truth.shape), truth))
    return f"{len(coco.imgs)}, {len(coco.anns)}", f"IoU {np.mean(scores):.2f} of the two together"


def draw_skeleton(user: Annotator, label: str, points: list[Point]) -> Sheet:
    """Up to saving it."""
    user.push("Draw a skeleton")
    dialog = user.driver.mode("pose").skeletons.dialog
    sheet, board = user.sheet(dialog), dialog.board
    sheet.type(label)
    places = [board.view.to_screen(*point).toPoint() for point in points]
    for name, place in zip(JOINTS, places, strict=True):
        sheet.click(board, place)
        sheet.type(name)
    for first, second in LIMBS:
        sheet.click(board, places[first], places[second])
    return sheet


def mouse(user: Annotator, folder: Path, look: Look) -> tuple[str, str]:
    """On every other frame of the open field."""
    mice, driver = read_set("openfield", folder), user.driver
    truth = {name: mice.truth[name][0] for name in list(mice.photos)[::2]}

    def take_joints() -> list[Point]:
        return [(x + 0.5, y + 0.5) for x, y in truth.pop(driver.app.navigator.key or "")]

    user.open("Ctrl+U", mice.copy(list(truth), folder))
    user.press("Ctrl+2")
    look("opened")
    sheet = draw_skeleton(user, "mouse", take_joints())
    look("skeleton", sheet.widget)
    sheet.press("Ctrl+Return")
    user.wait()
    look("first pose")
    frames = len(driver.app.listing.keys)
    user.press("Return")
    for _ in range(frames - 1):
        for point in take_joints():
            user.click(point)
        user.press("Return")
    look("labelled")
    user.press("Ctrl+L")
    look("pre-labelled")
    user.press("Ctrl+R")
    look("queue")
    coco, hits = export(user, folder.with_name("mouse export"), look, is_all=True), []
    for name, joints in truth.items():
        poses = np.reshape([each["keypoints"] for each in by_photo(coco)[name]], (-1, 4, 3))
        gaps = np.linalg.norm(poses[..., :2] - joints, axis=2)
        is_near = (gaps <= PCK_SHARE * np.ptp(joints, axis=0).max()) & (poses[..., 2] > 0)
        hits.append(is_near.mean(axis=1).sum() / max(len(poses), 1))
    return f"{len(coco.imgs)}, {len(coco.anns)}", f"PCK {np.mean(hits):.2f} of the pre-labels"


JOBS = {"everyday": everyday, "nuclei": cells, "clip": clip, "mouse": mouse}


def save_picture(driver: Driver, stem: Path | None, step: str, part: QWidget | None = None) -> None:
    if stem:
        driver.paint()
        (part or driver.window).grab().save(f"{stem} {step}.png")


def rows(names: list[str], keep: Path | None, theme: str) -> Iterator[tuple[str, ...]]:
    with running_window() as (driver, scratch):
        os.environ["EMBR_CACHE"] = str(scratch / "cache")  # or the networks' time is left out
        driver.window.cues.preset("deep")
        driver.window.themes.choose(theme)
        for name in names:
            driver.open(None, "mask")
            Annotator(driver).press("B")  # the first tool again; starting up does not count
            (folder := (keep or scratch) / name).mkdir(parents=True)
            user, start = Annotator(driver), time.process_time()
            exported, score = JOBS[name](
                user, folder, partial(save_picture, driver, keep and folder)
            )
            if not driver.app.encoder.has_networks:
                raise SystemExit(f"The deep cues failed: {driver.window.notices.texts}")
            times = sum(user.waits), max(user.waits), time.process_time() - start
            yield name, str(user.actions.total()), *(f"{t:.0f} s" for t in times), exported, score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--keep", type=Path, help="a folder for the work and each step's picture")
    parser.add_argument("--theme", choices=("light", "dark"), default="light")
    options = parser.parse_args()
    for name in (DeepCues.sam, DeepCues.dino):
        fetch_weights(name)
    heading = "job", "actions", "waiting", "longest wait", "CPU time", "photos, objects", "quality"
    print_table(rows(options.jobs, options.keep, options.theme), heading)


if __name__ == "__main__":
    main()
