import json
import shutil

import pytest
from PIL import Image
from pycocotools.coco import COCO

from embr_engine.folder.exporting import export_annotations
from embr_engine.folder.importing import import_annotations
from embr_engine.project.store import Store

SQUARE = [[2, 2, 12, 2, 12, 12, 2, 12]]


def coco_file(names=("a.png",), **changes):
    """A square on each photo, with the changes made to the first."""
    annotations = [
        {"id": n, "image_id": n, "category_id": 7, "segmentation": SQUARE}
        for n in range(len(names))
    ]
    annotations[0] |= changes
    return {
        "images": [
            {"id": n, "file_name": name, "width": 40, "height": 30} for n, name in enumerate(names)
        ],
        "categories": [{"id": 7, "name": "café"}],
        "annotations": annotations,
    }


@pytest.mark.filterwarnings("ignore:__array__ implementation")
def test_the_round_trip_keeps_everything_as_pycocotools_reads_it(shared_data, tmp_path):
    folder = shutil.copytree(shared_data / "coco" / "train2017", tmp_path / "photos")
    folder.chmod(0o755)
    original = shared_data / "coco" / "instances_train2017.json"
    assert not import_annotations(Store(folder), original).problems
    assert not export_annotations(Store(folder), "coco", tmp_path / "out").problems

    before, after = COCO(original), COCO(tmp_path / "out" / "instances.json")
    assert after.dataset == before.dataset


@pytest.mark.parametrize(
    "changes",
    [
        {"segmentation": SQUARE[0]},
        {"segmentation": [*SQUARE, [], [1, 1, 5, 5]]},
        {"segmentation": {"size": [30.0, 40.0], "counts": [50, 100, 1050]}},
        {"category_id": 7.0, "image_id": 0.0},
        {"category_id": "7", "image_id": "0", "iscrowd": None, "area": float("nan")},
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_other_tools_write_them(make_photos, bring, areas, changes, encoding):
    folder = make_photos("a.png")
    text = json.dumps(coco_file(**changes), ensure_ascii=False)
    assert not bring(folder, {"A.JSON": text.encode(encoding)}).problems
    assert areas(folder, "a.png") == [("café", 100)]


def test_a_box_alone_is_a_box(make_photos, bring, areas):
    folder = make_photos("a.png")
    bring(folder, {"a.json": coco_file(segmentation=[], bbox=[3, 4, 50, 6])})
    assert areas(folder, "a.png") == [("café", (3, 4, 53, 10))]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"segmentation": {"size": [10**6, 10**6], "counts": [10**12]}}, "the photo is 40×30"),
        ({"segmentation": {"size": [30, 40], "counts": [5, 5]}}, "do not add up"),
        ({"segmentation": {"size": [30, 40], "counts": [1300, -100]}}, "do not add up"),
        ({"segmentation": {"size": [30, 40], "counts": [10**30]}}, "too large"),
        ({"segmentation": {"size": [30, 40], "counts": "~~"}}, "not COCO's"),
        ({"segmentation": [[0, 0, 1e12, 0, 5, 5]]}, "limit"),
        ({"segmentation": [[0, 0, 900, 900] * 5000]}, "limit"),
        ({"segmentation": [[0, 0, float("nan"), 0, 5, 5]]}, "not a number"),
        ({"segmentation": [[0, 0, 9, 0, 5, 5, 1]]}, "odd number"),
        ({"segmentation": [["x"] * 6]}, "lists of numbers"),
        ({"segmentation": None}, "neither a segmentation nor a bbox"),
        ({"category_id": 8}, "category 8 is not listed"),
    ],
)
def test_a_bad_annotation_stops_only_its_photo(make_photos, bring, areas, changes, message):
    folder = make_photos("a.png", "b.png")
    (problem,) = bring(folder, {"x.json": coco_file(["a.png", "b.png"], **changes)}).problems
    assert "x.json, annotation 0 of a.png" in problem and message in problem
    assert (areas(folder, "a.png"), areas(folder, "b.png")) == ([], [("café", 100)])


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        json.dumps(coco_file())[:-9],
        '{"images": 1, "categories": 2, "annotations": 3}',
        '{"images": "categories", "annotations": ' + "[" * 100_000,
    ],
    ids=["empty", "list", "cut", "mistyped", "deep"],
)
def test_a_damaged_file_is_named_and_changes_nothing(make_photos, bring, text):
    folder = make_photos("a.png")
    (problem,) = bring(folder, {"x.json": text}).problems
    assert "x.json: " in problem and not (folder / "embr-annotations").exists()


def test_labels_that_ignore_the_rotation_are_refused(make_photos, bring):
    folder, exif = make_photos("a.png"), Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (40, 30)).save(folder / "a.png", exif=exif)
    (problem,) = bring(folder, {"x.json": coco_file()}).problems
    assert "made at 40×30, but a.png is 30×40, so they ignore its EXIF rotation" in problem


def test_no_name_leads_outside_the_folder(make_photos, bring, tmp_path):
    folder, outside = make_photos("a.png"), make_photos("b.png", folder="outside")
    names = ["../outside/b.png", str(outside / "b.png"), "..\\outside\\b.png", "\0", ""]
    report = bring(folder, {"x.json": coco_file(names)})
    assert report.photos == 0 and "5 photos not found" in report.problems[0]
    assert not list(tmp_path.rglob("embr-annotations"))
