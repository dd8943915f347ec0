import json

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat
from typer.testing import CliRunner

from embr_engine.base.errors import EmbrError
from embr_engine.cli.main import app
from embr_engine.imaging.pose_measures import pck
from embr_engine.imaging.skeleton import BODY
from embr_engine.project.objects import PoseObject
from embr_engine.project.store import Store
from embr_engine.tasks.poses.hog import hog
from embr_engine.tasks.poses.inference import Messages, placement_score
from embr_engine.tasks.poses.model_file import load_pose_model
from embr_engine.tasks.poses.person import prepare_person
from embr_engine.tasks.poses.problem import build_pose_problem
from embr_engine.tasks.poses.responses import FilterBank
from embr_engine.tasks.poses.training.mining import WeightLayout
from embr_engine.tasks.poses.training.sources import from_named_joints, read_people
from embr_engine.tasks.poses.training.trainer import PoseTrainer
from embr_engine.tasks.poses.training.views import person_patch, person_view

PEOPLE = 12


@pytest.fixture
def figures(tmp_path, stick_figure):
    """Writes im0001.png and so on, and returns their N×14×2 joints."""
    drawn = [stick_figure(seed) for seed in range(PEOPLE)]
    for number, (picture, _) in enumerate(drawn, 1):
        Image.fromarray(picture).save(tmp_path / f"im{number:04}.png")
    return np.array([joints for _, joints in drawn])


def write_parse(path, joints):
    savemat(path, {"ptsAll": joints.transpose(1, 2, 0) + 1})
    return path


def read(path):
    return read_people(path, None, False, lambda done, total: None)


def test_a_pose_scores_its_features_times_the_weights(stick_figure):
    random = np.random.default_rng(0)
    layout = WeightLayout(random.integers(-3, 4, (26, 2, 2)))
    weights = np.maximum(random.normal(0, 0.02, len(layout.floors)), layout.floors)
    model, features = layout.model(weights), hog(stick_figure(0)[0], 4, 4)
    unary = FilterBank(model.filters).responses(features)
    placement = Messages(model.tree, unary).best()
    starts, values = layout.features(model.tree, features, placement)
    indices = [start + np.arange(n) for start, n in zip(starts, layout.run_lengths, strict=True)]
    expected = placement_score(model.tree, unary, placement)
    assert weights[np.concatenate(indices)] @ values == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_view_carries_its_joints_along(stick_figure, mirrored):
    picture, joints = stick_figure(0)
    x, y = np.rint(joints[6]).astype(int)
    picture[y - 2 : y + 3, x - 2 : x + 3] = (255, 0, 0)
    view = person_view(person_patch(picture, joints), np.random.default_rng(0), mirrored)
    pixels = view.render(zoom=2)
    dot = np.argwhere((pixels[..., 0] > 150) & (pixels[..., 1] < 80)).mean(axis=0)[::-1] + 0.5
    assert dot / 2 == pytest.approx(view.joints[11 if mirrored else 6], abs=1)
    assert view.joints[6, 0] < view.joints[11, 0]


def test_every_format_gives_the_same_people_whichever_way_they_face(tmp_path, figures):
    own = figures.copy()
    own[::2] = own[::2, BODY.mirror_order]
    flagged = np.dstack([own + 1, np.ones((PEOPLE, 14))])
    savemat(tmp_path / "extended.mat", {"joints": flagged.transpose(1, 2, 0)})
    savemat(tmp_path / "lsp.mat", {"joints": (flagged - (0, 0, 1)).transpose(2, 1, 0)})
    coco = {
        "images": [{"id": n, "file_name": f"im{n + 1:04}.png"} for n in range(PEOPLE)],
        "categories": [{"id": 7, "name": "person", "keypoints": BODY.joints[::-1]}],
        "annotations": [
            {"image_id": n, "category_id": 7, "keypoints": (row[::-1] - (1, 1, 0)).ravel().tolist()}
            for n, row in enumerate(flagged)
        ],
    }
    (tmp_path / "coco.json").write_text(json.dumps(coco))
    expected = [patch.joints for patch in read(write_parse(tmp_path / "parse.mat", figures))[0]]
    for name in ("extended.mat", "lsp.mat", "coco.json"):
        patches, notes = read(tmp_path / name)
        np.testing.assert_allclose([patch.joints for patch in patches], expected)
        assert notes == []


def test_only_accepted_poses_are_taken_from_a_folder(tmp_path, figures):
    with pytest.raises(EmbrError, match="no pose to train on"):
        read(tmp_path)
    for number, status in enumerate(("accepted", "draft", "flagged")):
        file = Store(tmp_path).open(f"im{number + 1:04}.png")
        pose = PoseObject.blank(1, "person", "#ff0000", BODY).with_pins(
            dict(enumerate(map(tuple, figures[number].tolist())))
        )
        file.save(file.document.with_object(pose).model_copy(update={"status": status}))
    (patch,), notes = read(tmp_path)
    assert notes == ["Left out, because the photo is not accepted: 2."]
    expected = read(write_parse(tmp_path / "parse.mat", figures))[0][0]
    np.testing.assert_allclose(patch.joints, expected.joints)


def test_a_neck_and_head_top_come_from_the_face(tmp_path):
    points = {"left_shoulder": (20, 50), "right_shoulder": (0, 50), "nose": (10, 40)}
    assert from_named_joints(tmp_path, points).joints[12:].tolist() == [[10, 47], [10, 34]]


def test_what_cannot_be_used_is_counted_and_parse_test_images_never_are(tmp_path, figures):
    figures[0] = 0
    figures[1] += 1000
    (tmp_path / "im0003.png").write_text("no picture")
    patches, notes = read(write_parse(tmp_path / "labels.mat", np.resize(figures, (305, 14, 2))))
    assert len(patches) == PEOPLE - 3
    for cause in ("test images: 205", "not found: 88", "fewer than 10", "outside", "im0003.png"):
        assert cause in "\n".join(notes)
    with pytest.raises(EmbrError, match="neither PARSE"):
        read(tmp_path / "im0001.png")


def test_training_learns_and_resumes_exactly(tmp_path, figures, stick_figure, monkeypatch):
    data = write_parse(tmp_path / "labels.mat", figures)

    def train(name, *more):
        flags = "-o", tmp_path / name, "--views", 36, "--rounds", 2, *more
        return CliRunner().invoke(app, ["train", "pose", *map(str, (data, *flags))])

    assert train("whole.npz").exit_code == 0
    whole = load_pose_model(tmp_path / "whole.npz")
    picture, joints = stick_figure(99)
    problem = build_pose_problem(prepare_person(picture, whole))
    assert pck(problem.joints(problem.open_solver().solve()), joints) > 0.9

    advance, started = PoseTrainer.advance, []

    def interrupted_once(trainer):
        started.append(trainer.batches_done)
        if len(started) == 2:
            raise KeyboardInterrupt
        return advance(trainer)

    monkeypatch.setattr(PoseTrainer, "advance", interrupted_once)
    monkeypatch.setattr("embr_engine.tasks.poses.training.learning._SECONDS_BETWEEN_SAVES", 0)
    assert train("broken.npz").exit_code != 0 and not (tmp_path / "broken.npz").exists()
    assert "other data or settings" in str(train("broken.npz", "--seed", 1).exception)
    assert train("broken.npz").exit_code == 0
    assert started[:4] == [0, 1, 1, 2]
    assert (load_pose_model(tmp_path / "broken.npz").filters == whole.filters).all()
    assert not list(tmp_path.glob("*.unfinished"))
