from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from embr_engine.base.errors import EmbrError
from embr_engine.networks.cues import DeepCues
from embr_engine.tasks.poses.deep.head import apply_head
from embr_engine.tasks.poses.model_file import load_pose_model, save_pose_model

FROZEN = Path(__file__).parent / "version1" / "model.npz"
FROZEN_DEEP = Path(__file__).parent / "version2" / "model.npz"


def test_version_1_stays_readable_and_survives_saving(tmp_path):
    save_pose_model(tmp_path / "copy", load_pose_model(FROZEN))
    model = load_pose_model(tmp_path / "copy")
    assert model.tree.parents.tolist() == [-1, 0]
    assert model.tree.anchors[1].tolist() == [[1, 3]]
    assert model.tree.springs[1].tolist() == [[0.5, -0.25, 0.125, 0]]
    assert model.tree.biases.ravel().tolist() == [-1, 0.5]
    assert model.filters.ravel().tolist() == list(range(64))
    assert model.joint_parts.tolist() == [-1] * 12 + [1, 0]
    assert (model.cell_size, model.levels_per_octave, model.threshold) == (4, 10, -0.5)
    assert model.image_sides_only


@pytest.mark.parametrize(
    "change",
    [
        {"parents": [-1, 1]},
        {"joint_parts": [2] * 14},
        {"springs": np.zeros((2, 1, 4))},
        {"biases": np.full((2, 1, 1), np.nan)},
        {"anchors": np.zeros((2, 2, 2))},
        {"cell_size": 0},
        {"filters": np.array([{}], object)},
    ],
)
def test_an_inconsistent_model_is_refused(tmp_path, change):
    np.savez(tmp_path / "m.npz", **dict(np.load(FROZEN)) | change)
    with pytest.raises(EmbrError, match="not a pose model"):
        load_pose_model(tmp_path / "m.npz")


def test_version_2_stays_readable_and_its_head_computes_the_same(tmp_path, deep_cues):
    save_pose_model(tmp_path / "copy", load_pose_model(FROZEN_DEEP))
    model = load_pose_model(tmp_path / "copy")
    assert model.cues == DeepCues(dino="some/backbone")
    assert model.backbone_signature.tolist() == [2, 1.5]
    assert model.tree.anchors[1, 0].tolist() == [1, 3]
    assert model.tree.springs[1, 0].tolist() == [0.5, -0.25, 0.125, 0]
    assert (model.threshold, model.relation_weight) == (0.25, 0.75)
    odds, relations = apply_head(model.head, np.sin(np.arange(72)).reshape(1, 4, 3, 6))
    assert odds[0, 5, 2:5, 3] == pytest.approx([1.7020, 1.5673, 1.5192], abs=1e-3)
    assert relations[0, 1, 7, :3, 6, 1] == pytest.approx([0.3598, 0.8370, -0.4102], abs=1e-3)


@pytest.mark.parametrize(
    "change",
    [
        {"head_input": np.zeros((112, 7))},
        {"head_parts_bias": np.full(104, np.inf)},
        {"backbone_signature": []},
        {"relation_weight": np.nan},
        {"joint_parts": range(14)},
    ],
)
def test_an_inconsistent_deep_model_is_refused(tmp_path, change):
    np.savez(tmp_path / "m.npz", **dict(np.load(FROZEN_DEEP)) | change)
    with pytest.raises(EmbrError, match="not a pose model"):
        load_pose_model(tmp_path / "m.npz")


def test_other_files_are_named_as_such(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "text.mat").write_text("words " * 100)
    (tmp_path / "cut.npz").write_bytes(FROZEN.read_bytes()[:900])
    savemat(tmp_path / "labels.mat", {"ptsAll": np.zeros((14, 2, 3))})
    savemat(tmp_path / "number.mat", {"model": 3})
    np.savez(tmp_path / "arrays.npz", a=[1])
    for path in tmp_path.iterdir():
        with pytest.raises(EmbrError, match=f"{path.name} is not a pose model"):
            load_pose_model(path)
    with pytest.raises(EmbrError, match="Cannot read the pose model"):
        load_pose_model(tmp_path / "missing")


def test_a_newer_model_asks_for_an_update(tmp_path):
    np.savez(tmp_path / "m.npz", embr_pose_model_version=4)
    with pytest.raises(EmbrError, match="newer EMBR"):
        load_pose_model(tmp_path / "m.npz")
