"""How many actions ten everyday objects take in the window, with the default deep cues.

A simulated user labels the largest COCO objects of three photos, ten in all: once in a folder that
has no classes yet, and once in one that has them. It clicks the middle of an object, takes the best
card if the pick is not good enough, corrects it with more clicks, names it, and accepts each photo.

A click or a key is one action, with or without Shift or Alt, and so is a class's name typed with
the Enter that ends it. The second count takes the name and its Enter as two. Waiting, moving the
mouse and opening the folder are free.
"""

import argparse
import json
import shutil
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pycocotools import mask as coco_masks

from benchmarks.public_data import DATA
from benchmarks.table import at_most, figure, print_table
from benchmarks.window.annotator import Annotator, Wanted, iou
from benchmarks.window.driver import Driver
from benchmarks.window.timing import running_window
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.weights import fetch_weights
from embr_engine.project.store import Store

OBJECTS_PER_PHOTO = 4, 3, 3
MIN_AREA = 0.015  # of the photo
TARGET = at_most(25)


def folders() -> Iterator[dict[str, list[Wanted]]]:
    """The photos that have enough large objects, three at a time in the order of their names."""
    coco = json.loads((DATA / "coco" / "instances_train2017.json").read_text("utf-8"))
    names = {category["id"]: category["name"] for category in coco["categories"]}
    annotations = defaultdict(list)
    for each in sorted(coco["annotations"], key=lambda each: -each["area"]):
        annotations[each["image_id"]].append(each)
    folder: dict[str, list[Wanted]] = {}
    for image in sorted(coco["images"], key=lambda image: image["file_name"]):
        size, count = (image["height"], image["width"]), OBJECTS_PER_PHOTO[len(folder)]
        large = [
            each
            for each in annotations[image["id"]]
            if not each["iscrowd"] and each["area"] >= MIN_AREA * size[0] * size[1]
        ]
        if len(large) >= count:
            folder[image["file_name"]] = [
                Wanted(names[each["category_id"]], _decoded(each["segmentation"], size))
                for each in large[:count]
            ]
        if len(folder) == len(OBJECTS_PER_PHOTO):
            yield folder
            folder = {}


def _decoded(polygons: list[list[float]], size: tuple[int, int]) -> np.ndarray:
    return coco_masks.decode(coco_masks.merge(coco_masks.frPyObjects(polygons, *size))) > 0


def label_folder(
    driver: Driver, folder: Path, photos: dict[str, list[Wanted]], has_classes: bool
) -> list[float]:
    """The figures of one row, for which what is stored must be what was wanted."""
    folder.mkdir()
    if has_classes:
        names = sorted(wanted.label for objects in photos.values() for wanted in objects)
        Store(folder).update_classes(lambda old: old.with_names(names))
    for name in photos:
        shutil.copy(DATA / "coco" / "train2017" / name, folder)
    driver.open(folder)
    user, scores = Annotator(driver), []
    for name, objects in photos.items():
        user.label_photo(objects)
        document = Store(folder).open(name).document
        labels = [item.label for item in document.masks]
        if document.status != "accepted" or labels != [wanted.label for wanted in objects]:
            raise SystemExit(f"{name} is {document.status}, with the objects {labels}.")
        for item, wanted in zip(document.masks, objects, strict=True):
            scores.append(iou(item.mask.to_array(document.shape), wanted.mask) if item.mask else 0)
    if driver.app.encoder.present_cues is None:
        raise SystemExit(f"The deep cues failed: {driver.window.notices.texts}")
    actions, total = user.actions, user.actions.total()
    parts = [actions[kind] for kind in ("names", "clicks", "keys", "corrections")]
    return [*parts, total, total + actions["names"], float(np.mean(scores))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folders", type=int, default=3, help="how many, of ten objects each")
    count = parser.parse_args().folders
    for name in (DeepCues.sam, DeepCues.dino):
        fetch_weights(name)
    with running_window() as (driver, scratch):
        driver.window.cues.preset("deep")
        rows: dict[str, list[float]] = {}
        for has_classes, title in ((False, "no classes yet"), (True, "classes known")):
            results = {
                f"{title}: folder {number}": label_folder(
                    driver, scratch / f"{title} {number}", photos, has_classes
                )
                for number, photos in zip(range(1, count + 1), folders(), strict=False)
            }
            rows |= results | {f"{title}: mean": np.mean([*results.values()], axis=0).tolist()}
    heading = "ten objects", "classes typed", "first clicks", "keys", "cards and more clicks"
    print_table(
        (
            (
                name,
                *(f"{value:.3g}" for value in row[:4]),
                figure(row[4], "{:.3g}", TARGET),
                f"{row[5]:.3g}",
                f"{row[6]:.2f}",
            )
            for name, row in rows.items()
        ),
        (*heading, f"actions ({TARGET.text()})", "with Enter apart", "mean IoU"),
    )


if __name__ == "__main__":
    main()
