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
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.weights import UnreachableError
from embr_engine.tasks.poses.deep.head import apply_head, weight_shapes
from embr_engine.tasks.poses.model_file import load_pose_model
from embr_engine.tasks.poses.person import prepare_person
from embr_engine.tasks.poses.problem import build_pose_problem
from embr_engine.tasks.poses.training import view_features
from tests.engine.networks import variants

torch = pytest.importorskip("torch", reason="the extra embr[train] is not installed")

from embr_engine.tasks.poses.training.head_torch import part_scores, summarise  # noqa: E402
from embr_engine.tasks.poses.training.head_trainer import HeadTrainer  # noqa: E402


@pytest.fixture(scope="module")
def backbones(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backbones")
    variants.make("dino_registers", folder / "own")
    variants.make("dino_giant", folder / "other")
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
    with pytest.raises(EmbrError, match="other weights"):
        pose_with(backbones / "other")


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
    monkeypatch.setattr("embr_engine.cli.models.fetch_networks", unreachable)
    assert "--cues classic" in refusal()


def test_the_head_that_is_trained_is_the_head_that_is_applied():
    rng = np.random.default_rng(0)
    weights = {name: rng.normal(0, 0.1, shape) for name, shape in weight_shapes(6).items()}
    patches = rng.normal(size=(2, 5, 3, 6))
    tensors = {name: torch.tensor(value).float() for name, value in weights.items()}
    summary = summarise(tensors, torch.tensor(patches).float(), torch.ones(2, 5, 3).bool())
    trained = part_scores(tensors, summary).numpy()
    assert apply_head(weights, patches)[0] == pytest.approx(trained, abs=1e-4)
