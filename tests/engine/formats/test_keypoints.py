import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from pycocotools.coco import COCO

from embr_engine.base.errors import EmbrError
from embr_engine.folder.exporting import export_annotations
from embr_engine.folder.importing import import_annotations
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.skeleton import BODY, COCO_SKELETON, Skeleton
from embr_engine.project.objects import MaskObject, PoseObject
from embr_engine.project.store import Store

FROZEN = Path(__file__).parents[1] / "project" / "version1_poses.json"
JOINTS = ["Nose", "LWing", "RWing", "tail"]
KEYPOINTS = [10, 4, 2, 20.25, 9, 1, 0, 0, 0, 0, 0, 2]


def birds(category=None, **annotation):
    entry = {"id": 1, "image_id": 5, "category_id": 3, "keypoints": KEYPOINTS, **annotation}
    bird = {"id": 3, "name": "bird", "keypoints": JOINTS, "skeleton": [[1, 2], [1, 4]]}
    content = {
        "images": [{"id": 5, "file_name": "a.png"}],
        "categories": [bird | (category or {})],
        "annotations": [entry],
    }
    return {"birds.json": content}


def add(folder, key, item):
    file = Store(folder).open(key)
    file.save(file.document.with_object(item).model_copy(update={"status": "draft"}))


def export(folder, format_name):
    report = export_annotations(Store(folder), format_name, out := folder.parent / format_name)
    assert not report.problems
    return out, " ".join(report.lines())


@pytest.fixture
def folder(make_photos):
    return make_photos("a.png", "b.png")


def test_version_1_poses_still_read(folder):
    (folder / "embr-annotations").mkdir()
    shutil.copy(FROZEN, folder / "embr-annotations" / "a.png.json")
    (item,) = Store(folder).open("a.png").document.poses
    assert item.labelled == {"nose": (10, 4), "left_wrist": (-3.25, 12)}
    assert item.keypoints()[:, 2].tolist() == [2, 1, 0, 0]
    assert (item.pins, item.swapped, item.risk, item.outline.area) == ((1,), True, 0.25, 6)


@pytest.mark.filterwarnings("ignore:__array__:DeprecationWarning")
def test_cocos_own_keypoints_come_back_whole(shared_data, tmp_path):
    source = shared_data / "coco" / "person_keypoints_train2017.json"
    store = Store(shared_data / "coco" / "train2017", tmp_path / "kept")
    report = import_annotations(store, source)
    assert not report.problems and "have a mask" in " ".join(report.lines())
    assert not export_annotations(store, "coco-keypoints", tmp_path / "out").problems
    given, written = COCO(source), COCO(tmp_path / "out" / "keypoints.json")
    assert written.cats == given.cats and written.imgs.keys() == given.imgs.keys()
    assert tuple(given.cats[1]["keypoints"]) == COCO_SKELETON.joints
    assert len(written.anns) == len(given.anns) == report.poses
    for image_id in given.imgs:
        for old, new in zip(given.imgToAnns[image_id], written.imgToAnns[image_id], strict=True):
            for field in ("keypoints", "num_keypoints", "iscrowd", "bbox", "area", "category_id"):
                assert new[field] == old[field]
            assert np.array_equal(written.annToMask(new), given.annToMask(old))
    assert import_annotations(store, tmp_path / "out", "add").objects == 0


@pytest.mark.parametrize("format_name", ["coco-keypoints", "yolo-pose"])
def test_any_skeleton_and_all_three_states_survive(format_name, folder, make_photos, bring):
    assert not bring(folder, birds()).problems
    out, _ = export(folder, format_name)
    copy = make_photos("a.png", folder="copy")
    assert not import_annotations(Store(copy), out).problems
    (item,) = Store(copy).open("a.png").document.poses
    assert item.keypoints().ravel().tolist() == KEYPOINTS
    assert item.skeleton == Skeleton(joints=JOINTS, limbs=[(0, 1), (0, 3)])
    assert Store(copy).classes().skeleton_of("bird") == item.skeleton


def test_yolo_rows_and_settings(folder, bring):
    bring(folder, birds(bbox=[4, 3, 20, 12], keypoints=[10, 6, 2, 20, 9, 1, 0, 0, 0, 45, 3, 2]))
    out, words = export(folder, "yolo-pose")
    settings = yaml.safe_load((out / "data.yaml").read_text())
    assert (settings["kpt_shape"], settings["flip_idx"]) == ([4, 3], [0, 2, 1, 3])
    row = [float(number) for number in (out / "labels" / "a.txt").read_text().split()]
    assert row == [0, 0.35, 0.3, 0.5, 0.4, 0.25, 0.2, 2, 0.5, 0.3, 1, 0, 0, 0, 0, 0, 0]
    assert "outside the photo, written as unlabelled: 1" in words


def test_each_format_takes_its_own_kind_and_says_so(folder, bring):
    bring(folder, birds())
    with pytest.raises(EmbrError, match=r"only poses.*coco-keypoints"):
        export(folder, "coco")
    mask = PixelMask.from_array(np.ones((3, 3), bool))
    add(folder, "b.png", MaskObject(id=1, label="rock", colour="#000000", mask=mask, state="fixed"))
    for name, file, key, other in (
        ("coco", "instances.json", "b.png", "Poses"),
        ("coco-keypoints", "keypoints.json", "a.png", "Masks"),
    ):
        out, words = export(folder, name)
        content = json.loads((out / file).read_text())
        assert [image["file_name"] for image in content["images"]] == [key]
        assert len(content["annotations"]) == 1 and f"{other} left out" in words


def test_skeletons_of_one_class_are_merged_by_name(folder, bring):
    bring(folder, birds())
    other = Skeleton(joints=("beak", "nose"), limbs=[(0, 1)])
    item = PoseObject.blank(1, "bird", "#000000", other).with_pins({0: (1, 2), 1: (3, 4)})
    add(folder, "b.png", item)
    content = json.loads((export(folder, "coco-keypoints")[0] / "keypoints.json").read_text())
    (category,) = content["categories"]
    assert category["keypoints"] == [*JOINTS, "beak"] and [5, 1] in category["skeleton"]
    first, second = (each["keypoints"] for each in content["annotations"])
    assert first == [*KEYPOINTS, 0, 0, 0] and second == [3, 4, 2, *[0] * 9, 1, 2, 2]


def test_an_edited_pose_is_not_imported_twice_but_can_be_replaced(folder, bring):
    bring(folder, birds())
    (item,) = Store(folder).open("a.png").document.poses
    add(folder, "a.png", item.with_pins({0: (1, 1)}))
    assert bring(folder, birds(), existing="add").objects == 0
    assert bring(folder, birds(), existing="replace").objects == 1
    assert Store(folder).open("a.png").document.poses == [item]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (birds(keypoints=KEYPOINTS[:-1]), "11 numbers"),
        (birds(keypoints=[1, 1, 3] * 4), "visibility is 3"),
        (birds(keypoints=[float("nan"), 1, 2] * 4), "annotation 1 of a.png"),
        (birds({"keypoints": ["a", "b", "c", "A"]}), "same name"),
        ({"a.txt": "0 .5 .5 .2 .2 .1", "data.yaml": "names: [x]\nkpt_shape: [2, 3]"}, "2 joints"),
    ],
)
def test_bad_keypoints_are_named_and_nothing_is_stored(files, words, folder, bring):
    assert words in " ".join(bring(folder, files).problems)
    assert not Store(folder).open("a.png").document.objects


def test_sides_are_found_in_any_spelling():
    joints = ("Left Eye", "right_eye", "paw_l", "paw_r", "LHip", "RHip", "lip", "tail")
    skeleton = Skeleton(joints=joints)
    assert skeleton.mirror_order == [1, 0, 3, 2, 5, 4, 6, 7]
    assert skeleton.sides == ["left", "right"] * 3 + ["middle"] * 2


def test_a_pose_left_pending_waits_for_the_window(make_photos):
    folder = make_photos("a.png", size=(60, 90))
    item = PoseObject.blank(1, "person", "#000000", BODY).with_pins({13: (30.25, 8)})
    add(folder, "a.png", item.model_copy(update={"box": (5, 5, 55, 85), "state": "pending"}))
    with pytest.raises(EmbrError, match=r"until they are opened in the window.*: 1"):
        export(folder, "coco-keypoints")
