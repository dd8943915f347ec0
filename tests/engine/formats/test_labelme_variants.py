"""labelme's keypoints, regions to ignore, stray shapes and other encodings."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from embr_engine.base.record import parse_stored
from embr_engine.folder.exporting import export_annotations
from embr_engine.formats.provenance import Header, name_in, number_in
from embr_engine.project.store import Store


def shape(label, kind, *points, **fields):
    return {"label": label, "shape_type": kind, "points": list(points), **fields}


LEAF = shape("leaf", "polygon", [2, 2], [12, 2], [12, 12])


@pytest.fixture
def folder(make_photos):
    return make_photos("a.png", "b.png")


def export(folder, format_name, name):
    assert not export_annotations(Store(folder), format_name, folder.parent / "out").problems
    return folder.parent / "out" / name


def test_grouped_points_are_poses_with_the_joints_of_all_files(folder, bring):
    first = [
        shape("head", "point", [5, 6], group_id=0),
        shape("fish", "rectangle", [1, 2], [21, 12], group_id=0),
        shape("seed", "point", [9, 9]),
    ]
    second = [
        shape("fish", "polygon", [1, 1], [9, 1], [9, 9], group_id=7),
        shape("tail", "point", [7, 8], group_id=7, difficult=True),
    ]
    bring(folder, {"a.json": {"shapes": first}, "b.json": {"shapes": second}})
    assert [item.form for item in Store(folder).open("a.png").document.shapes] == ["point"]
    content = json.loads(export(folder, "coco-keypoints", "keypoints.json").read_text())
    assert [(c["name"], c["keypoints"]) for c in content["categories"]] == [
        ("fish", ["head", "tail"])
    ]
    assert [(a["bbox"], a["keypoints"]) for a in content["annotations"]] == [
        ([1, 2, 20, 10], [5, 6, 2, 0, 0, 0]),
        ([1, 1, 8, 8], [0, 0, 0, 7, 8, 1]),
    ]

    file = Store(folder).open("a.png")
    file.save(file.document.with_object(file.document.poses[0].with_pins({1: (10, 10)})))
    *old, new = json.loads(export(folder, "labelme", "a.json").read_text())["shapes"]
    assert old == first and new.items() >= shape("tail", "point", [10, 10], group_id=0).items()


def test_a_region_to_ignore_is_no_class_but_vocs_void(folder, bring):
    void = shape("__ignore__", "rectangle", [20, 20], [25, 25])
    bring(folder, {"a.json": {"shapes": [LEAF, void]}})
    assert Store(folder).classes().names == ["leaf"]
    content = json.loads(export(folder, "coco", "instances.json").read_text())
    assert len(content["annotations"]) == len(content["categories"]) == 1
    assert "ignore" not in export(folder, "yolo", "data.yaml").read_text()
    assert np.asarray(Image.open(export(folder, "voc", "SegmentationClass/a.png")))[22, 22] == 255


def test_the_background_is_no_class_but_cuts_a_hole_in_what_lies_behind(folder, bring):
    shapes = [
        shape("ring", "rectangle", [2, 2], [21, 21]),
        shape("_background_", "polygon", [7, 7], [16, 7], [16, 16], [7, 16]),
        shape("stone", "rectangle", [10, 10], [13, 13]),
    ]
    bring(folder, {"a.json": {"shapes": shapes}})
    assert Store(folder).classes().names == ["ring", "stone"]
    content = json.loads(export(folder, "coco", "instances.json").read_text())
    assert [each["name"] for each in content["categories"]] == ["ring", "stone"]
    assert content["annotations"][0]["area"] == 300 and len(content["annotations"]) == 2
    values = np.asarray(Image.open(export(folder, "voc", "SegmentationClass/a.png")))
    assert np.bincount(values.ravel())[1:].tolist() == [300, 16]
    assert json.loads(export(folder, "labelme", "a.json").read_text())["shapes"] == shapes


@pytest.mark.parametrize("group_id", [None, 1])
@pytest.mark.parametrize(
    "stray",
    [
        shape("leaf", "polygon"),
        shape("leaf", "polygon", [1, 1], [2, 1]),
        shape("leaf", "rectangle", [1, 1]),
        shape("leaf", "circle", [1, 1], [1, 1]),
        shape("leaf", "linestrip", [1, 1]),
        shape("leaf", "mask", [1, 1], [2, 2], mask=None),
    ],
)
def test_a_stray_shape_costs_only_itself(folder, bring, stray, group_id):
    shapes = [each | {"group_id": group_id} for each in (stray, LEAF)]
    report = bring(folder, {"a.json": {"shapes": shapes}})
    assert not report.problems and "a.json, shape 1 (leaf)" in report.remarks[0]
    (item,) = Store(folder).open("a.png").document.objects
    assert item.parts == (((2, 2), (12, 2), (12, 12)),)


def test_a_local_encoding_is_refused_by_name(folder, bring):
    text = json.dumps({"shapes": [LEAF | {"label": "树叶"}]}, ensure_ascii=False)
    (problem,) = bring(folder, {"a.json": text.encode("gbk")}).problems
    assert "a.json" in problem and "iconv -f GBK" in problem


def test_the_first_version_of_an_imports_header_still_reads():
    path = Path(__file__).with_name("import_v1.json")
    header = parse_stored(Header, path.read_bytes(), path)
    assert header.record["fields"]["licenses"] == [{"id": 2}] and header.record["last_id"] == 5
    assert [(number_in(c, "coco"), name_in(c, "coco")) for c in header.classes] == [
        (3, "a"),
        (7, "a"),
    ]
