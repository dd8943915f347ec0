"""Which part stands for which joint, in the published models and in ours."""

import numpy as np

# Head top and neck, then for the image's left and right in turn: the arm from the shoulder, two
# points down the torso, and the leg from the hip. Each limb has a part at its middle.
FULL_BODY_PARENTS = np.array(
    [-1, 0, 1, 2, 3, 4, 5, 2, 7, 8, 9, 10, 11, 12, 1, 14, 15, 16, 17, 14, 19, 20, 21, 22, 23, 24]
)
FULL_BODY_JOINTS = np.array([13, 11, 9, 21, 23, 25, 6, 4, 2, 14, 16, 18, 1, 0])
FULL_BODY_MIRROR = np.r_[:2, 14:26, 2:14]  # each part's counterpart

UPPER_BODY_PARENTS = np.array([-1, 0, 1, 2, 3, 4, 5, 2, 7, 8, 1, 10, 11, 12, 13, 10, 15, 16])
UPPER_BODY_JOINTS = np.array([-1, -1, 9, 17, -1, -1, 6, 4, 2, 10, 12, 14, 1, 0])

STANDING_HEIGHT = 125  # pixels, for a person of body size 1
# (joint, joint, pixels) for body size 1, where the limb is not foreshortened.
_LIMB_LENGTHS = np.array(
    [
        *((0, 1, 29), (5, 4, 29), (1, 2, 29), (4, 3, 29), (2, 8, 40), (3, 9, 40)),
        *((6, 7, 20), (11, 10, 20), (7, 8, 22), (10, 9, 22), (12, 13, 20)),
    ]
)


def body_size(joints: np.ndarray) -> float:
    """How large the person with these 14×2 joints is, whatever the pose."""
    lengths = np.linalg.norm(joints[_LIMB_LENGTHS[:, 0]] - joints[_LIMB_LENGTHS[:, 1]], axis=1)
    return float(np.nanquantile(lengths / _LIMB_LENGTHS[:, 2], 0.7))


def part_positions(joints: np.ndarray) -> np.ndarray:
    """N×14×2 joints as the N×26×2 parts of the full body, spaced evenly between the joints."""
    parts = np.empty((len(joints), len(FULL_BODY_PARENTS), 2))
    parts[:, FULL_BODY_JOINTS] = joints
    for end in FULL_BODY_JOINTS[FULL_BODY_JOINTS > 0]:
        between, start = [], FULL_BODY_PARENTS[end]
        while start not in FULL_BODY_JOINTS:
            between.append(start)
            start = FULL_BODY_PARENTS[start]
        for step, part in enumerate(between, 1):
            share = step / (len(between) + 1)
            parts[:, part] = (1 - share) * parts[:, end] + share * parts[:, start]
    return parts
