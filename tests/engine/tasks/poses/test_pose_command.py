import json

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from typer.testing import CliRunner

from embr_engine.cli.main import app
from embr_engine.imaging.pose_measures import pck
from embr_engine.imaging.skeleton import BODY
from embr_engine.tasks.samples import pose_sample


@pytest.fixture
def pose(tmp_path, stick_figure, monkeypatch):
    """Runs ``embr pose -o out`` beside photos/a.png."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos").mkdir()
    Image.fromarray(stick_figure(0)[0]).save("photos/a.png")
    return lambda *arguments: CliRunner().invoke(app, ["pose", *arguments, "-o", "out"])


def test_a_folder_gives_coco_keypoints_and_names_its_failures(pose, tmp_path, stick_figure):
    Image.new("RGB", (12, 12)).save("photos/tiny.png")
    result = pose("photos", "--candidates", "6")
    assert result.exit_code == 1 and "faces the camera" in result.stderr
    assert "tiny.png: The image is too small" in result.stderr

    coco = COCO("out/keypoints.json")
    assert coco.cats[1]["keypoints"] == list(BODY.joints)
    (annotation,) = coco.anns.values()
    assert coco.imgs[annotation["image_id"]]["file_name"] == "a.png"
    triples = np.reshape(annotation["keypoints"], (14, 3))
    assert pck(triples[:, :2], stick_figure(0)[1]) > 0.8 and (triples[:, 2] == 2).all()
    report = json.loads((tmp_path / "out" / "report.json").read_text())
    (entry,) = report["images"]
    assert len(entry["scores"]) == 6 and len(report["failures"]) == 1
    assert annotation["score"] == pytest.approx(1 - min(entry["risks"]))


def test_the_map_is_scored_by_the_model(pose, person):
    assert pose("photos", "--pick", "MAP", "--candidates", "1").exit_code == 0
    (figure,) = COCO("out/keypoints.json").anns.values()
    assert figure["score"] == pytest.approx((1 + np.tanh(person.best_score)) / 2, abs=1e-4)


def test_an_empty_photo_is_listed_without_a_pose_and_earlier_poses_stay(pose, tmp_path):
    Image.new("RGB", (112, 156), "grey").save("nobody.png")
    assert pose("photos", "--candidates", "2").exit_code == 0
    result = pose("nobody.png", "--candidates", "2")
    assert result.exit_code == 0 and "nobody on 1 photo" in result.stderr
    coco = COCO("out/keypoints.json")
    counts = {image["file_name"]: len(coco.imgToAnns[id_]) for id_, image in coco.imgs.items()}
    assert counts == {"a.png": 1, "nobody.png": 0}
    entries = json.loads((tmp_path / "out" / "report.json").read_text())["images"]
    assert {each["file"]: each["person_found"] for each in entries} == counts

    assert pose("nobody.png", "--candidates", "2", "--box", "0,0,999,999").exit_code == 0
    assert len(COCO("out/keypoints.json").anns) == 2
    forced = json.loads((tmp_path / "out" / "report.json").read_text())["images"][1]
    assert (forced["person_found"], forced["expected_accuracy"]) == (False, None)


def test_an_upper_body_model_writes_unlabelled_legs(pose, shared_data):
    model = shared_data / "reference" / "pose" / "BUFFY_model.mat"
    assert pose(str(pose_sample().path), "--model", str(model)).exit_code == 0
    annotation = COCO("out/keypoints.json").anns[1]
    assert annotation["num_keypoints"] == 10 and annotation["keypoints"][:6] == [0] * 6


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--model", "photos/a.png"), "is not a pose model"),
        (("--generator", "boundary"), "divmbest, pooled, perturb"),
        (("--loss", "iou"), "pck, pcp, zero-one"),
    ],
)
def test_refusals_write_nothing(pose, tmp_path, flags, message):
    assert message in str(pose("photos", *flags).exception)
    assert not (tmp_path / "out").exists()


def test_only_its_own_keypoints_are_replaced(pose, tmp_path):
    assert [pose("photos", "--candidates", "1").exit_code for _ in range(2)] == [0, 0]
    labels = tmp_path / "out" / "keypoints.json"
    labels.write_text('{"annotations": []}')
    assert "keypoints.json was changed" in str(pose("photos").exception)
    assert labels.read_text() == '{"annotations": []}'


def test_earlier_poses_are_not_lost_with_the_report(pose, tmp_path, stick_figure):
    Image.fromarray(stick_figure(1)[0]).save("b.png")
    assert pose("photos", "--candidates", "2").exit_code == 0
    keypoints = tmp_path / "out" / "keypoints.json"
    before = keypoints.read_bytes()
    (tmp_path / "out" / "report.json").unlink()
    assert "report.json is missing" in str(pose("b.png", "--candidates", "2").exception)
    assert keypoints.read_bytes() == before
    keypoints.unlink()
    assert pose("b.png", "--candidates", "2").exit_code == 0


def test_a_renamed_photo_is_counted_once(pose, tmp_path):
    assert pose("photos", "--candidates", "2").exit_code == 0
    (tmp_path / "photos" / "a.png").rename("photos/z.png")
    assert "a.png is now z.png" in pose("photos", "--candidates", "2").stderr
    assert [image["file_name"] for image in COCO("out/keypoints.json").imgs.values()] == ["z.png"]
