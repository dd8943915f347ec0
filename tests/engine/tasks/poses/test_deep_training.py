"""The deep trainer, on stick figures and a tiny backbone with random weights."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat
from typer.testing import CliRunner

from embr_engine.base.errors import EmbrError
from embr_engine.cli.main import app
from embr_engine.imaging.pose_measures import pck
from embr_engine.imaging.skeleton import BODY
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.weights import UnreachableError
from embr_engine.tasks.poses.deep import relations
from embr_engine.tasks.poses.model import part_positions
from embr_engine.tasks.poses.model_file import load_pose_model
from embr_engine.tasks.poses.person import prepare_person
from embr_engine.tasks.poses.problem import build_pose_problem
from embr_engine.tasks.poses.training import view_features
from embr_engine.tasks.poses.training.deep_views import make_views, wide_patch
from embr_engine.tasks.poses.training.head_trainer import Batch, HeadTrainer


@pytest.fixture(scope="module")
def backbones(tmp_path_factory, deep_cues):
    import torch
    from transformers import Dinov2Config, Dinov2Model

    folder = tmp_path_factory.mktemp("backbones")
    for seed, (name, width) in enumerate({"own": 24, "other": 24, "wider": 32}.items()):
        torch.manual_seed(seed)
        config = Dinov2Config(hidden_size=width, num_hidden_layers=2, num_attention_heads=1)
        Dinov2Model(config).save_pretrained(folder / name)
    return folder


@pytest.fixture(scope="module")
def train(tmp_path_factory, stick_figure, backbones):
    folder = tmp_path_factory.mktemp("figures")
    pictures, joints = zip(*map(stick_figure, range(12)), strict=True)
    for number, picture in enumerate(pictures, 1):
        Image.fromarray(picture).save(folder / f"im{number}.png")
    savemat(folder / "labels.mat", {"ptsAll": np.transpose(joints, (1, 2, 0)) + 1})

    def run(out, *flags):
        words = folder / "labels.mat", "-o", out, "--dino", backbones / "own", *flags
        return CliRunner().invoke(app, ["train", "pose", *map(str, words)])

    return run


@pytest.fixture(scope="module")
def trained(train, tmp_path_factory):
    path = tmp_path_factory.mktemp("trained") / "head.npz"
    result = train(path, "--views", 36, "--rounds", 14)
    assert result.exit_code == 0, result.exception
    return path


def best_pose(picture, model):
    problem = build_pose_problem(prepare_person(picture, model))
    return problem.joints(problem.open_solver().solve())


def test_training_learns_and_leaves_only_the_model(trained, stick_figure):
    picture, joints = stick_figure(99)
    assert pck(best_pose(picture, load_pose_model(trained)), joints) > 0.8
    assert list(trained.parent.glob("[!.]*")) == [trained]


def test_a_model_takes_a_copy_of_its_backbone_and_no_other(
    trained, backbones, stick_figure, tmp_path
):
    def pose_with(folder):
        return best_pose(stick_figure(99)[0], load_pose_model(trained, DeepCues(dino=str(folder))))

    copy = shutil.copytree(backbones / "own", tmp_path / "copy")
    assert (pose_with(copy) == pose_with(backbones / "own")).all()
    for name, cause in (("other", "other weights"), ("wider", "32 channels")):
        with pytest.raises(EmbrError, match=cause):
            pose_with(backbones / name)


def test_a_run_goes_on_from_either_stage_to_the_same_model(train, tmp_path, monkeypatch):
    flags = "--views", 24, "--rounds", 2
    assert train(tmp_path / "whole.npz", *flags).exit_code == 0
    encode, advance, encoded, started = view_features.encode, HeadTrainer.advance, [], []

    def encode_with_a_break(pictures, name):
        encoded.append(len(pictures))
        if len(encoded) == 3:
            encoded[-1] = 0
            raise KeyboardInterrupt
        return encode(pictures, name)

    def advance_with_a_break(trainer):
        started.append(trainer.batches_done)
        if len(started) == 4:
            raise KeyboardInterrupt
        return advance(trainer)

    monkeypatch.setattr(view_features, "encode", encode_with_a_break)
    monkeypatch.setattr(HeadTrainer, "advance", advance_with_a_break)
    monkeypatch.setattr("embr_engine.tasks.poses.training.learning._SECONDS_BETWEEN_SAVES", 0)
    out = tmp_path / "broken.npz"
    for _ in range(2):
        assert train(out, *flags).exit_code != 0 and not out.exists()
    assert "other data or settings" in str(train(out, *flags, "--seed", 1).exception)
    assert "other data or settings" in str(train(out, *flags, "--rounds", 3).exception)
    assert train(out, *flags).exit_code == 0
    assert sum(encoded) == 24 and started == [0, 1, 2, 3, 3]
    np.testing.assert_equal(*(load_pose_model(path).head for path in (out, tmp_path / "whole.npz")))


def test_what_stops_deep_training_is_named(train, tmp_path, monkeypatch):
    def refusal(*flags):
        error = train(tmp_path / "head.npz", "--views", 12, *flags).exception
        assert isinstance(error, EmbrError)
        return str(error)

    def unreachable(*_):
        raise UnreachableError("The hub cannot be reached.")

    assert "--planes is for classic cues" in refusal("--planes", 2)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    assert "fewer --views" in refusal()
    monkeypatch.setattr("embr_engine.cli.models._fetch", unreachable)
    assert "--cues classic" in refusal()


def test_every_view_carries_its_joints_along(stick_figure):
    picture, joints = stick_figure(0)
    x, y = np.rint(joints[8]).astype(int)
    picture[y - 3 : y + 4, x - 3 : x + 4] = (255, 0, 0)
    seen_as = set()
    for view in make_views([[wide_patch(picture, joints)]], [], 16, seed=0):
        pixels = view.render()
        dot = np.argwhere((pixels[..., 0] > 150) & (pixels[..., 1] < 80)).mean(axis=0)[::-1] + 0.5
        joint = 9 if np.linalg.det(view.frame.linear) < 0 else 8
        assert dot == pytest.approx(view.joints[joint], abs=1.5)
        assert view.joints[8, 0] < view.joints[9, 0]
        seen_as.add(joint)
    assert seen_as == {8, 9}


def test_a_mirrored_batch_has_the_labels_of_the_mirrored_person(stick_figure):
    joints = stick_figure(0)[1] / 7
    cells, expected = (
        part_positions(pose[None])
        for pose in (joints, (16, 0) + joints[BODY.mirror_order] * (-1, 1))
    )
    lengths = relations.typical_lengths(cells)
    batch = Batch([np.zeros((11, 8, 3))], cells, relations.memberships(cells, lengths)).mirrored()
    np.testing.assert_allclose(batch.cells, expected)
    np.testing.assert_allclose(batch.types, relations.memberships(expected, lengths), atol=1e-9)
