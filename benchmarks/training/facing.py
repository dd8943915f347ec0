"""Fits the probe that tells whether a person is seen from behind, and tests it on other people."""

from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.linear_model import LogisticRegressionCV

from benchmarks.public_data import DATA
from benchmarks.table import print_table
from embr_engine.base.cache import cache_key, cached
from embr_engine.imaging.image import load_image
from embr_engine.networks.cues import DeepCues
from embr_engine.tasks.poses.data_sets import read_joint_file
from embr_engine.tasks.poses.deep.backbone import encode
from embr_engine.tasks.poses.deep.facing import PROBE_FILE, pooled
from embr_engine.tasks.poses.deep.framing import close_frame
from embr_engine.tasks.poses.deep.head import apply_head
from embr_engine.tasks.poses.model import DeepModel, body_size
from embr_engine.tasks.poses.model_file import load_pose_model

TRAINING, TEST = slice(0, 3400), slice(3700, 4000)  # of LSP extended
MOST = 900
MARGIN, MOST_ZOOM = 26, 6
LEAST_WIDTH = 0.15  # of the torso's length: in a view from the side, labellers mix the sides up


def turn_of(joints: np.ndarray) -> float:
    """The torso's width over its length, which is negative from behind. NaN if it is unclear."""
    down = joints[[2, 3]].mean(axis=0) - joints[[8, 9]].mean(axis=0)
    widths = (joints[[9, 3]] - joints[[8, 2]]) @ (down[1], -down[0]) / max(down @ down, 1)
    is_clear = widths.prod() > 0 and abs(widths.mean()) > LEAST_WIDTH
    return float(widths.mean()) if is_clear else np.nan


def features_of(photo: Path, joints: np.ndarray, model: DeepModel) -> np.ndarray:
    def compute() -> dict[str, np.ndarray]:
        picture = Image.fromarray(load_image(photo))
        filled = np.where(np.isnan(joints), np.nanmean(joints, axis=0), joints)
        frame = close_frame(filled + 0.5, picture.size, MARGIN, MOST_ZOOM)
        patches = encode([frame.render(picture)], model.cues.dino)
        return {"features": pooled(patches[0], apply_head(model.head, patches)[0][0])}

    return cached(cache_key("facing", photo.name, joints), compute)["features"]


def people(part: slice, model: DeepModel) -> tuple[np.ndarray, np.ndarray]:
    table = read_joint_file(DATA / "lspet" / "joints.mat")
    clear = [
        (photo, joints)
        for photo, joints in zip(table.photos[part], table.joints[part], strict=True)
        if photo and np.isnan(joints[:, 0]).sum() <= 2 and abs(turn_of(joints)) > 0
        if body_size(joints) > 0
    ][:MOST]
    features = np.array([features_of(photo, joints, model) for photo, joints in clear])
    return features, np.array([turn_of(joints) < 0 for _, joints in clear])


def main() -> None:
    model = load_pose_model(cues=DeepCues())
    assert isinstance(model, DeepModel)
    strengths = np.logspace(-3, 0, 7)
    probe = LogisticRegressionCV(Cs=strengths, scoring="neg_log_loss", max_iter=500)
    probe.fit(*(training := people(TRAINING, model)))
    np.savez(PROBE_FILE, weights=probe.coef_[0].astype(np.float32), bias=probe.intercept_[0])
    features, from_behind = people(TEST, model)
    chances = probe.predict_proba(features)[:, 1]
    print(f"Fitted on {len(training[1])} people, of whom {training[1].sum()} face away.")
    rows = [
        (name, *(str((own >= least).sum()) for least in (0, 0.1, 0.5)))
        for name, own in (("away", chances[from_behind]), ("the camera", chances[~from_behind]))
    ]
    print_table(rows, ("held-out people who face", "count", "chance 10% or more", "50% or more"))


if __name__ == "__main__":
    main()
