import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from embr_engine.imaging.skeleton import BODY, COCO_SKELETON
from tests.test_released_examples import person


def coco_truth(joints, number):
    """The twelve joints that both layouts have, as COCO's own files hold a person."""
    points = COCO_SKELETON.arrange(dict(zip(BODY.joints, joints, strict=True)))
    rows = [[0, 0, 0] if np.isnan(x) else [x, y, 2] for x, y in points.tolist()]
    label = {"id": 1, "image_id": number, "category_id": 1, "iscrowd": 0, "num_keypoints": 12}
    label |= {"keypoints": np.ravel(rows).tolist(), "area": 5000, "bbox": [0, 0, 100, 200]}
    truth = COCO()
    truth.dataset = {"images": [{"id": number}], "categories": [{"id": 1}], "annotations": [label]}
    truth.createIndex()
    return truth


def precision(truth, path):
    found = COCO(path)
    for label in found.anns.values():
        label.setdefault("score", 1)
    evaluation = COCOeval(truth, found, "keypoints")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation.stats[0]


def test_cocoeval_and_ultralytics_take_people_in_17_joints(run):
    Path("photos").mkdir()
    Image.fromarray(person()).save("photos/000000000139.png")
    run("pose photos -o 14")
    run("pose photos -o 17 --joints 17")
    joints = json.loads(Path("17/report.json").read_text())["images"][0]["joints"]
    assert precision(coco_truth(joints, 139), "17/keypoints.json") == pytest.approx(1)
    assert precision(coco_truth(np.add(joints, 40), 139), "17/keypoints.json") == 0

    run("import photos --from 14/keypoints.json")
    run("export photos --format coco-keypoints-17 -o coco")
    assert precision(coco_truth(joints, 1), "coco/keypoints.json") == pytest.approx(1)
    run("export photos --format yolo-pose-17 -o yolo")
    settings = yaml.safe_load(Path("yolo/data.yaml").read_text())
    assert settings["kpt_shape"] == [17, 3]
    assert settings["flip_idx"] == [0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15]
    row = np.loadtxt(next(Path("yolo/labels").glob("*.txt")))[5:].reshape(17, 3)
    assert row[5, :2] * person().shape[1::-1] == pytest.approx(joints[9], abs=0.01)
    assert not row[:5].any()


def test_all_finds_everyone(run):
    Image.fromarray(np.hstack([person(), person()])).save("two.png")
    run("pose two.png -o out --all")
    boxes = [each["bbox"] for each in COCO("out/keypoints.json").anns.values()]
    assert sorted(left > person().shape[1] for left, *_ in boxes) == [False, True]
