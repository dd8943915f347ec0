"""COCO as other tools and models bend it."""

import json

import numpy as np
import pytest

from embr_engine.folder.exporting import export_annotations
from embr_engine.project.store import Store

SQUARE = [2, 2, 12, 2, 12, 12, 2, 12]


def content(*annotations, image=None):
    fields = {"image_id": 4, "category_id": 1, "bbox": [10, 10, 20, 10]}
    return {
        "images": [{"id": 4} | (image or {"file_name": "a.png"})],
        "categories": [{"id": 1, "name": "ship"}],
        "annotations": [fields | {"id": n} | each for n, each in enumerate(annotations)],
    }


@pytest.fixture
def folder(make_photos):
    return make_photos("a.png")


def exported(folder, name="instances.json"):
    assert not export_annotations(Store(folder), "coco", folder.parent / "out").problems
    return json.loads((folder.parent / "out" / name).read_text())


@pytest.mark.parametrize("rings", [[[]], [[], []], [[1, 2]], [[1, 2, 3, 4]], [[1, 1, 2, 2, 3, 3]]])
def test_rings_without_area_leave_a_box(folder, bring, rings):
    given = content({"segmentation": rings}, {"segmentation": [*rings, SQUARE]})
    assert not bring(folder, {"x.json": given}).problems
    box, polygon = exported(folder)["annotations"]
    assert box == given["annotations"][0] | {"segmentation": []}
    assert polygon["segmentation"] == [SQUARE]


def test_a_degenerate_or_faulty_annotation_costs_only_itself(folder, bring):
    report = bring(folder, {"x.json": content({"bbox": [1, 1, 0, 5]}, {}, {"category_id": 9})})
    assert "annotation 0 of a.png: the box has no area" in report.remarks[0]
    assert "annotation 2 of a.png: the category 9" in report.problems[0]
    assert [each["id"] for each in exported(folder)["annotations"]] == [1]


@pytest.mark.parametrize(
    "turned",
    [
        {"attributes": {"rotation": 90.0}},
        {"attributes": {"rotation": -270}, "segmentation": [[]]},
        {"rotation": 90},
        {"bbox": [20, 15, 20, 10, -90]},
    ],
)
def test_a_rotated_box_gains_its_polygon_and_the_box_around_it(folder, bring, turned):
    given = content(turned)
    bring(folder, {"x.json": given})
    (item,) = Store(folder).open("a.png").document.shapes
    corners = [25, 5, 25, 25, 15, 25, 15, 5]
    assert item.form == "oriented_box" and np.ravel(item.parts).tolist() == corners
    repaired = given["annotations"][0] | {"segmentation": [corners], "bbox": [15, 5, 10, 20]}
    assert exported(folder)["annotations"] == [repaired]


def test_a_polygon_that_only_repeats_the_upright_box_is_turned_too(folder, bring):
    upright = [10, 10, 30, 10, 30, 20, 10, 20]
    turned = {"attributes": {"rotation": 30}}
    bring(folder, {"x.json": content(turned, turned | {"segmentation": [upright]})})
    first, second = exported(folder)["annotations"]
    assert first["segmentation"] == second["segmentation"] != [upright]


@pytest.mark.parametrize(
    "image",
    [
        {"coco_url": "http://example.invalid/val2017/a.png?size=2"},
        {"file_name": "COCO_val2014_a.png", "coco_url": "http://example.invalid/a.png"},
        {"file_name": "images/3f9c1a7e-a.png"},
        {"file_name": "/data/local-files/?d=sets/%61.png"},
    ],
)
def test_a_photo_is_found_by_an_address_and_named_by_its_path(folder, bring, image):
    assert not bring(folder, {"x.json": content({}, image=image)}).problems
    size = {"width": 40, "height": 30}
    assert exported(folder)["images"] == [{"id": 4, **image, "file_name": "a.png", **size}]


@pytest.mark.parametrize(("name", "image_id"), [("COCO_val2014_0042.png", 42), ("b7.png", "b7")])
def test_results_find_their_photos_and_come_back(make_photos, bring, name, image_id):
    folder = make_photos(name, "420.png")
    runs = {"size": [30, 40], "counts": [60, 30, 1110]}
    results = [
        {"image_id": image_id, "category_id": 3, "bbox": [1, 2, 3, 4], "score": 0.9},
        {"image_id": image_id, "category_id": 0, "segmentation": runs, "score": 12.5},
    ]
    assert not bring(folder, {"x.json": json.dumps(results)}).problems
    objects = Store(folder).open(name).document.objects
    assert [(item.label, item.score) for item in objects] == [("class 3", 0.9), ("class 0", 12.5)]
    assert exported(folder, "results.json") == results
    whole = exported(folder)["annotations"]
    assert [(a["id"], a["area"], a["bbox"]) for a in whole] == [
        *((1, 12, [1, 2, 3, 4]), (2, 30, [2, 0, 1, 30]))
    ]


def test_results_take_the_ids_of_an_earlier_import(folder, bring, tmp_path):
    bring(folder, {"x.json": content()})
    (tmp_path / "source" / "x.json").unlink()
    results = [{"image_id": 4, "category_id": 1, "bbox": [1, 2, 3, 4], "score": 0.9}]
    assert not bring(folder, {"y.json": json.dumps(results)}).problems
    assert Store(folder).summary("a.png").labels == ("ship",)


@pytest.mark.parametrize("name", ["{}/_annotations.coco.json", "annotations/instances_{}2017.json"])
def test_splits_with_the_same_names_and_ids_each_come_back(make_photos, bring, name):
    folder = make_photos("train/a.png", "val/a.png")
    given = {
        split: content({"area": area}) | {"info": split}
        for area, split in enumerate(("train", "val"))
    }
    assert not bring(folder, {name.format(split): given[split] for split in given}).problems
    for split in given:
        image = {"id": 4, "file_name": f"{split}/a.png", "width": 40, "height": 30}
        assert exported(folder, f"instances_{split}.json") == given[split] | {"images": [image]}
    whole = exported(folder)
    assert [(a["id"], a["image_id"]) for a in whole["annotations"]] == [(0, 4), (1, 5)]


def test_two_splits_are_not_merged_onto_one_photo(make_photos, bring):
    folder = make_photos("a.png", folder="val")
    files = {"train.json": content({}), "val.json": content({"bbox": [1, 1, 2, 2]})}
    assert "train.json: a.png was skipped" in bring(folder, files).problems[0]
    assert [item.parts for item in Store(folder).open("a.png").document.shapes] == [
        (((1, 1), (3, 3)),)
    ]


def test_accepting_covers_neither_a_flagged_photo_nor_comes_too_late(folder, bring):
    files = {"x.json": content({})}
    bring(folder, files)
    assert Store(folder).summary("a.png").status == "draft"
    bring(folder, files, accept=True)
    file = Store(folder).open("a.png")
    assert file.document.status == "accepted" and file.document.objects[0].source == "import"
    file.save(file.document.model_copy(update={"status": "flagged"}))
    bring(folder, files, accept=True)
    assert Store(folder).summary("a.png").status == "flagged"
