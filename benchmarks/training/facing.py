"""Fits the probe that tells whether a person is seen from behind, and then its calibration.

The probe learns from clear views in their true frames. The calibration takes other people, seen
from any side and found as the product finds them. ``accuracy.poses_deep facing`` tests both.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV

from benchmarks.public_data import DATA
from embr_engine.base.cache import cache_key, cached
from embr_engine.imaging.image import load_image
from embr_engine.imaging.pose_measures import joint_errors
from embr_engine.imaging.skeleton import BODY
from embr_engine.networks.cues import DeepCues
from embr_engine.tasks.poses.data_sets import read_joint_file
from embr_engine.tasks.poses.deep.backbone import encode
from embr_engine.tasks.poses.deep.facing import PROBE_FILE, pooled, swap_terms, torso_widths
from embr_engine.tasks.poses.deep.framing import close_frame
from embr_engine.tasks.poses.deep.head import apply_head
from embr_engine.tasks.poses.deep.levels import close_in, first_sight
from embr_engine.tasks.poses.model import DeepModel, body_size
from embr_engine.tasks.poses.model_file import load_pose_model
from embr_engine.tasks.poses.training.sources import MIN_JOINTS

TRAINING, TUNING = slice(0, 3400), slice(3400, 3700)  # of LSP extended
MOST = 900
MARGIN, MOST_ZOOM = 26, 6
LEAST_WIDTH = 0.15  # of the torso's length: in a view from the side, labellers mix the sides up


def turn_of(joints: np.ndarray) -> float:
    """The torso's width over its length, which is negative from behind. NaN if it is unclear."""
    widths = torso_widths(joints)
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


def own_sided_people(part: slice) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """With left and right as LSP labels them: the person's own."""
    table = read_joint_file(DATA / "lspet" / "joints.mat")
    for photo, joints in zip(table.photos[part], table.joints[part], strict=True):
        if photo and np.count_nonzero(~np.isnan(joints[:, 0])) >= MIN_JOINTS:
            yield load_image(photo), joints


def fit_curve(model: DeepModel) -> np.ndarray:
    """A person counts with each joint that is right one way round, and not the other."""
    terms, counts = [], []
    for image, truth in own_sided_people(TUNING):
        photo = Image.fromarray(image)
        close = close_in(photo, first_sight(photo, model))
        assert close.look.behind_odds is not None
        plain, swapped = joint_errors(close.joints[[range(14), BODY.mirror_order]], truth) <= 1
        terms.append(swap_terms(close.look.behind_odds, close.joints))
        counts.append([(plain & ~swapped).sum(), (swapped & ~plain).sum()])
    curve = LogisticRegression(C=100, fit_intercept=False)
    curve.fit(np.repeat(terms, 2, axis=0), np.tile([0, 1], len(terms)), np.ravel(counts))
    print(f"Calibrated on {len(terms)} people: {curve.coef_[0].round(2)}")
    return curve.coef_[0]


def main() -> None:
    model = load_pose_model(cues=DeepCues())
    assert isinstance(model, DeepModel)
    strengths = np.logspace(-3, 0, 7)
    probe = LogisticRegressionCV(Cs=strengths, scoring="neg_log_loss", max_iter=500)
    probe.fit(*(training := people(TRAINING, model)))
    print(f"Fitted on {len(training[1])} people, of whom {training[1].sum()} face away.")
    arrays = {"weights": probe.coef_[0].astype(np.float32), "bias": probe.intercept_[0]}
    np.savez(PROBE_FILE, **arrays)  # the calibration runs the probe from its file
    np.savez(PROBE_FILE, **arrays, curve=fit_curve(model))


if __name__ == "__main__":
    main()
