"""Files as particular tools write them, beside the forms that their formats define."""

import numpy as np
import pytest

from embr_engine.folder.exporting import export_annotations
from embr_engine.formats.yolo_rows import layout_of
from embr_engine.project.store import Store
from tests.engine.formats.round_trips import Trip, blocks
from tests.engine.formats.samples import VOC_XML

ROW, ROW_BOX = "1 0.5 0.5 0.25 0.2\n", ((15, 12), (25, 18))
BOX, TRIANGLE = {"bbox": [4, 4, 10, 8]}, ((4, 4), (14, 4), (14, 12))
ANNOTATOR = {"id": 1, "file_name": "a.jpg", "path": "/datasets/x/train_images/a.jpg"}


def coco(*annotations, images=({"id": 1, "file_name": "a.jpg"},), **category):
    start = {"image_id": 1, "category_id": 1}
    return {
        "images": list(images),
        "categories": [{"id": 1, "name": "c"} | category],
        "annotations": [start | {"id": n} | each for n, each in enumerate(annotations, 1)],
    }


@pytest.mark.parametrize(
    "files",
    [
        {"classes.txt": "a\nb", "notes.json": {"categories": [], "info": {"year": 2024}}},
        {"classes.txt": "a\nb", "stats.json": {"images": 1, "categories": 2}},
        {"_darknet.labels": "a\nb"},
        {"birds.names": "a\nb"},
        {"classes.txt": "a\n\nb\n"},
        {"classes.txt": "a\n\nb\n", "a.txt": "2" + ROW[1:]},  # labelImg counts the blank line
        {"classes.txt": "a\nb", "a.txt": ROW.replace(".", ",")},
        {"classes.txt": "a\nb", "a.txt": ROW + "0 0.71\n"},
    ],
)
def test_yolo_labels_get_their_names(tmp_path, files):
    assert not (trip := Trip(tmp_path)).bring({"a.txt": ROW} | files).problems
    assert trip.found() == [("b", ROW_BOX)]


def test_a_repeated_name_keeps_its_numbers_through_two_imports(tmp_path):
    trip = Trip(tmp_path, "train/a.jpg", "val/a.jpg")
    rows = {"labels/train/a.txt": "0" + ROW[1:], "labels/val/a.txt": ROW}
    trip.bring(rows | {"data.yaml": "names: [crane, crane]"}, "labels/train")
    trip.bring({}, "labels/val")
    trip.export("yolo")
    assert {name: trip.text(name) for name in rows} == rows


@pytest.mark.parametrize("ending", ["", " 0.88", " 0.88 12"])
def test_a_models_poses_need_no_settings(tmp_path, ending):
    joints = " 0.45 0.3 0.93 0.55 0.35 0.99 0 0 0.12 0.6 0.6 0.87 0.4 0.7 0.71"
    (trip := Trip(tmp_path)).bring({"a.txt": f"0 0.5 0.5 0.3 0.5{joints}{ending}"})
    (pose,) = trip.document().poses
    assert pose.points[:3] == ((18, 9), (22, 10.5), None)
    assert [pose.score, pose.track] == [*map(float, ending.split()), None, None][:2]


def test_no_outline_passes_for_a_models_pose():
    rng = np.random.default_rng(0)
    for corners in rng.integers(5, 40, 300):
        turn = np.sort(rng.uniform(0, 2 * np.pi, corners))
        reach = rng.uniform(0.02, 0.3) * rng.uniform(0.5, 1, (corners, 1))
        ring = rng.uniform(0.3, 0.7, 2) + reach * np.column_stack([np.cos(turn), np.sin(turn)])
        assert not layout_of([["0", *map(str, ring.ravel())]], None).joints


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"train_labels/a.txt": ROW, "x.yaml": "names: [a, b]"}, ""),
        ({"train_labels/a.txt": ROW, "obj.names": "a\nb"}, "obj.names"),
        (
            {"../../../photos/train_images/a.txt": ROW, "x.yaml": "names: [a, b]\nval: gone"},
            "x.yaml",
        ),
        ({"instances.json": coco({"bbox": [15, 12, 10, 6]}, images=[ANNOTATOR], name="b")}, ""),
    ],
)
def test_labels_find_one_of_two_namesakes(tmp_path, files, named):
    trip = Trip(tmp_path, "train_images/a.jpg", "val_images/a.jpg")
    captions = {"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": [{"caption": "x"}]}
    assert not trip.bring(files | {"captions.json": captions}, named).problems
    assert (trip.found(), trip.found("val_images/a.jpg")) == ([("b", ROW_BOX)], [])


def test_a_caption_is_no_label_file(tmp_path):
    (trip := Trip(tmp_path)).bring({"captions/a.txt": "a dog", "masks/a.png": blocks(255)})
    assert trip.found() == [("object", 64)]


def test_empty_names_leave_the_count(tmp_path):
    (trip := Trip(tmp_path)).bring({"a.txt": ROW, "x.yaml": "nc: 2\nnames: {}"})
    assert trip.found() == [("class 1", ROW_BOX)]


def test_cvat_names_its_splits_with_capitals(tmp_path):
    trip = Trip(tmp_path, "day/a.jpg", "night/a.jpg")
    files = {"labels/day/a.txt": ROW, "labels/night/a.txt": ROW}
    trip.bring(files | {"data.yaml": "Train: images/day\nValidation: images/night\nnc: 2"})
    trip.export("yolo")
    assert trip.text("data.yaml") == "train: images/day\nval: images/night\nnc: 2\n"


@pytest.mark.parametrize(
    ("segmentation", "found", "written"),
    [
        ([list(point) for point in TRIANGLE], TRIANGLE, [[4, 4, 14, 4, 14, 12]]),
        ([{"size": [30, 40], "counts": [100, 20, 1080]}], 20, None),
        ({"size": [30, 40], "counts": ""}, ((4, 4), (14, 12)), None),
        ({"size": None, "counts": None}, ((4, 4), (14, 12)), None),
    ],
)
def test_segmentations_of_other_forms(tmp_path, segmentation, found, written):
    (trip := Trip(tmp_path)).bring({"a.json": coco(BOX | {"segmentation": segmentation})})
    assert trip.found() == [("c", found)]
    trip.export("coco")
    (annotation,) = trip.json("instances.json")["annotations"]
    assert annotation["segmentation"] == (written or segmentation)


def test_ultralytics_oriented_results_come_back_until_they_are_edited(tmp_path):
    result = {"image_id": "a", "category_id": 0, "score": 0.5, "rbox": [20, 15, 10, 4, 0.0]}
    result["poly"] = [25, 17, 25, 13, 15, 13, 15, 17]
    (trip := Trip(tmp_path)).bring({"predictions.json": [result]})
    assert [item.form for item in trip.document().objects] == ["oriented_box"]
    trip.export("coco")
    gained = {"segmentation": [result["poly"]], "bbox": [15, 13, 10, 4]}
    assert trip.json("results.json") == [result | gained]
    trip.edit(1, parts=(((1, 1), (5, 1), (5, 3), (1, 3)),))
    trip.export("coco")
    assert not {"poly", "rbox"} & trip.json("results.json")[0].keys()


def test_a_limb_that_ends_nowhere_costs_no_pose(tmp_path):
    content = coco(
        {"keypoints": [5, 5, 2, 7, 7, 2]}, keypoints=["a", "b"], skeleton=[[1, 2], [2, 3]]
    )
    report = (trip := Trip(tmp_path)).bring({"a.json": content})
    assert report.notes["Limbs that are not drawn, as they end at no joint"] == 1
    assert trip.document().poses[0].skeleton.limbs == ((0, 1),)
    trip.export("coco-keypoints")
    assert trip.json("keypoints.json")["categories"] == content["categories"]


def test_what_coco_cannot_give_back_is_counted(tmp_path):
    images = [{"id": number, "file_name": "a.jpg", "width": -1, "height": -1} for number in (1, 2)]
    content = coco(BOX, {"image_id": 2, "bbox": [1, 1, 5, 5]}, {"bbox": []}, images=images)
    report = (trip := Trip(tmp_path)).bring({"instances_val.json": content})
    assert not report.problems and len(trip.found()) == 2
    assert [n for note, n in report.notes.items() if "listed again" in note] == [1]
    assert trip.export("coco").notes["Photos whose split is not written"] == 1


def test_an_edit_leaves_vocs_other_edges_as_they_were_spelled(tmp_path):
    text = VOC_XML.replace("<xmin>3<", "<xmin>0<").replace("<ymin>2<", "<ymin>2.75<")
    (trip := Trip(tmp_path)).bring({"a.xml": text})
    trip.edit(1, parts=((trip.found()[0][1][0], (15, 21)),))
    trip.export("voc-xml")
    written = "".join(trip.text("Annotations/a.xml").split())
    assert "<xmin>0</xmin><ymin>2.75</ymin><xmax>15</xmax><ymax>21</ymax>" in written


def test_xml_in_a_local_encoding_is_refused_by_name(tmp_path):
    text = '<?xml version="1.0" encoding="GB2312"?>' + VOC_XML.replace("person", "人")
    (problem,) = Trip(tmp_path).bring({"a.xml": text.encode("gbk")}).problems
    assert "GBK" in problem


def test_the_cell_tracking_challenge_and_its_highest_id(tmp_path):
    trip = Trip(tmp_path, "01/t000.tif", "02/t000.tif")
    trip.bring({"02_GT/SEG/man_seg000.tif": blocks(255, 65535, dtype=np.uint16)})
    assert (trip.found(), trip.found("02/t000.tif")) == ([], [("object", 64)] * 2)


@pytest.mark.parametrize(
    ("files", "found"),
    [
        (
            {"gt.txt": "sep=;\nClip 3 of 2024\n\n1;3;\u22122;4;10;8;1;3;1\n"},
            ("car", ((-2, 4), (8, 12))),
        ),
        (
            {"label_colors.txt": '"250";"50";"83";"sky"', "a.png": blocks((250, 50, 83))},
            ("sky", 64),
        ),
    ],
)
def test_a_spreadsheet_saved_it(tmp_path, files, found):
    assert not (trip := Trip(tmp_path)).bring(files).problems
    assert trip.found() == [found]


@pytest.mark.parametrize("pattern", ["import-*.json", "a.jpg.json"])
def test_damage_in_what_an_import_kept_is_named(tmp_path, pattern):
    (trip := Trip(tmp_path)).bring({"a.json": coco(BOX | {"segmentation": {"counts": ""}})})
    trip.edit(1, parts=(((1, 1), (5, 3)),))
    (path,) = (trip.folder / "embr-annotations").glob(pattern)
    path.write_text(path.read_text().replace("counts", "c").replace("last_id", "l"))
    assert "damaged" in export_annotations(Store(trip.folder), "coco", trip.out).problems[0]
