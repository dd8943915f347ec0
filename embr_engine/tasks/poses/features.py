"""What the re-ranker sees of a whole pose: that which a tree of parts cannot.

No feature knows where or how large the person is in the photo, nor any colour of skin.
"""

import numpy as np

from embr_engine.decision.problem import Features
from embr_engine.imaging.pose_measures import pose_size
from embr_engine.tasks.poses.prepared import ColourCrop, PreparedPerson

# As indices into BODY's joints. A limb is its right one's two ends, and then its left one's.
_LIMBS = {
    "shins": ((0, 1), (5, 4)),
    "thighs": ((1, 2), (4, 3)),
    "forearms": ((6, 7), (11, 10)),
    "upper arms": ((7, 8), (10, 9)),
}
_GROUPS = {"head": [12, 13], "torso": [2, 3, 8, 9], "legs": [0, 1, 4, 5], "arms": [6, 7, 10, 11]}
_ENDS = np.array(list(_LIMBS.values()))  # limb × side × end
_ALONG = np.linspace(0.15, 0.85, 4)[:, None]
_BESIDE, _NEAR = 0.07, 0.1  # of the person's size
_JUST_SEEN, _LOOK_ALIKE = 5, 6  # differences in colour


def pose_features(person: PreparedPerson, labellings: np.ndarray) -> Features:
    """A joint that the model lacks is taken to lie at the pose's centre."""
    joints = person.joints(labellings)
    joints = np.where(np.isnan(joints), np.nanmean(joints, axis=1, keepdims=True), joints)
    size = float(pose_size(joints[0]))
    features = _responses(person, labellings) | _shape(joints, size)
    assert person.backdrop is not None
    return features | _looks(person.backdrop.blurred_for(size), joints, size)


def _responses(person: PreparedPerson, labellings: np.ndarray) -> dict[str, np.ndarray]:
    parts, model = np.arange(labellings.shape[1]), person.model
    unaries = np.array(
        [
            person.levels[levels[0]].unary[parts, kinds, y, x]
            for levels, kinds, x, y in labellings.swapaxes(1, 2)
        ],
        float,
    )
    at_joints = unaries[:, model.joint_parts] * (model.joint_parts >= 0)
    return {
        "response": unaries.sum(axis=1),
        "weakest response": unaries.min(axis=1),
        **{f"response of {name}": at_joints[:, some].sum(axis=1) for name, some in _GROUPS.items()},
    }


def _shape(joints: np.ndarray, size: float) -> dict[str, np.ndarray]:
    ends = joints[:, _ENDS]
    lengths = np.log(_length(ends[..., 0, :] - ends[..., 1, :]) + 0.01 * size)
    torso = np.log(_length(joints[:, 2:4].mean(axis=1) - joints[:, 12]) + 0.01 * size)
    # A tree happily puts both legs on one.
    doubled = np.exp(-((_length(ends[:, :, 0, 0] - ends[:, :, 1, 0]) / (_NEAR * size)) ** 2))
    return {
        "lopsided": np.ptp(lengths, axis=2).sum(axis=1),
        **_by_limb("length of", lengths.mean(axis=2) - torso[:, None]),
        **_by_limb("doubled", doubled),
    }


def _looks(backdrop: ColourCrop, joints: np.ndarray, size: float) -> dict[str, np.ndarray]:
    outer, inner = np.moveaxis(joints[:, _ENDS, None], 3, 0)
    points = outer + _ALONG * (inner - outer)  # K × limb × side × 4 × 2
    across = (inner - outer)[..., ::-1] * (1, -1)
    across *= _BESIDE * size / (_length(across)[..., None] + 1e-6)
    on, one_side, other_side = backdrop.colours(
        np.stack([points, points + across, points - across])
    )
    outline = np.minimum(_difference(on, one_side), _difference(on, other_side))
    rim = backdrop.rim_colours()

    def rarity(colours: np.ndarray) -> np.ndarray:
        squares = (colours**2).sum(-1, keepdims=True) - 2 * colours @ rim.T + (rim**2).sum(-1)
        return -np.log(np.exp(-(squares / (2 * _LOOK_ALIKE**2)).clip(0, 20)).mean(axis=-1) + 0.01)

    torso = joints[:, _GROUPS["torso"]]
    torso = backdrop.colours(0.7 * torso + 0.3 * torso.mean(axis=1, keepdims=True))
    return {
        "outline of limbs": outline.mean(axis=(1, 2, 3)),
        "patchy limbs": _difference(on[..., 1:, :], on[..., :-1, :]).mean(axis=(1, 2, 3)),
        "rare colour of torso": rarity(torso).mean(axis=1),
        "rare colour of head": rarity(backdrop.colours(joints[:, 12:].mean(axis=1))),
        **_by_limb("rare colour of", rarity(on).mean(axis=(2, 3))),
        **_by_limb("unlike", _difference(on[:, :, 0], on[:, :, 1]).mean(axis=2)),
    }


def _by_limb(words: str, values: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{words} {limb}": column for limb, column in zip(_LIMBS, values.T, strict=True)}


def _difference(colours: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.log1p(_length(colours - others) / _JUST_SEEN)


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...c,...c->...", vectors, vectors))
