"""The models, as plain arrays: a tree of P parts of T types each, and what scores the parts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from embr_engine.imaging.skeleton import BODY, Skeleton
from embr_engine.networks.cues import DeepCues
from embr_engine.tasks.poses.placement import Window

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

CHANNELS = 32
DEEP_CELL = 7  # pixels of the frame that the network looks at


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


def is_turned(labellings: np.ndarray) -> np.ndarray:
    """Whether each has its left and right swapped, which a negative type of the root marks."""
    return np.asarray(labellings[..., 0, 1] < 0)


class Tree(NamedTuple):
    """How parts attach. Part 0 is the root, and every other comes after its parent.

    With (dx, dy) = parent's cell + anchor − child's cell, the spring (a, b, c, d) of the child's
    type scores −(a·dx² + b·dx + c·dy² + d·dy).
    """

    parents: np.ndarray  # P int64; −1 for the root
    anchors: np.ndarray  # P × T × 2 int64
    springs: np.ndarray  # P × T × 4 float32
    biases: np.ndarray  # P × parent's type × child's type, float32; the root's are [0, 0]


def checked_tree(fields: Mapping[str, Any]) -> Tree:
    """From a file's arrays. The kernels check no index, so this checks all that they rely on."""
    parts, types = np.shape(fields["anchors"])[:2]
    tree = Tree(
        checked_array(fields, "parents", np.int64, parts),
        checked_array(fields, "anchors", np.int64, parts, types, 2),
        checked_array(fields, "springs", np.float32, parts, types, 4),
        checked_array(fields, "biases", np.float32, parts, types, types),
    )
    if not (
        tree.parents[0] == -1
        and all(0 <= parent < part for part, parent in enumerate(tree.parents[1:], 1))
        and (tree.springs[1:, :, ::2] > 0).all()
        and types >= 1
    ):
        raise ValueError("the parts do not form a valid tree")
    return tree


def checked_array(fields: Mapping[str, Any], name: str, dtype: type, *shape: int) -> np.ndarray:
    values = np.array(fields[name], float)
    if values.shape != shape or not (np.abs(values) < 1e4).all():
        raise ValueError(f"{name} has the wrong shape, or impossible values")
    return np.array(values, dtype, order="C")


@dataclass(frozen=True, eq=False, kw_only=True)
class PoseModel:
    skeleton: Skeleton = BODY  # in which it answers
    tree: Tree
    joint_parts: np.ndarray  # the part at each joint; −1 leaves the joint unlabelled
    threshold: float  # a pose that scores less is probably not a person
    image_sides_only: bool
    """True: it cannot tell front from back, so people are assumed to face the camera."""
    cues: DeepCues | None = None

    @property
    def classes(self) -> "tuple[PoseModel, ...]":
        """A model for each class that it finds."""
        return (self,)

    def __getstate__(self) -> dict[str, Any]:
        """Fingerprints come from pickles, and a skeleton's own differs from process to process."""
        return vars(self) | {"skeleton": self.skeleton.model_dump_json()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, skeleton=Skeleton.model_validate_json(state["skeleton"]))


@dataclass(frozen=True, eq=False, kw_only=True)
class DeepModel(PoseModel):
    """Chen and Yuille's model. A pose's score is a mean over its parts, in nats."""

    cues: DeepCues
    backbone_signature: np.ndarray  # of the weights that the head was trained on
    head: Mapping[str, np.ndarray]
    relation_weight: float  # of the image-dependent pairwise relations; 0 leaves the plain tree


@dataclass(frozen=True, eq=False, kw_only=True)
class LearnedModel(PoseModel):
    """Of any skeleton, with a part for each joint and a tree in nats.

    One small network finds each animal, and another scores its joints in its own frame.
    """

    threshold: float = 0.0
    image_sides_only: bool = False
    label: str = ""  # the class that it was learned for
    finder: Mapping[str, np.ndarray]
    locator: Mapping[str, np.ndarray]
    contrast: float  # the grey levels that make one unit of the networks' input
    window: Window
    shape: np.ndarray  # J complex: the mean shape
    steadiness: np.ndarray  # J: each joint's weight when a placement is fitted
    mirror: np.ndarray  # each joint's counterpart; empty if the mirror image is no such animal
    sizes: tuple[float, float]  # of small and of large animals, in pixels
    upright: float  # the size of animals that never turn; 0 for those that do
    counts: tuple[int, int] = (1, 1)  # the fewest and the most animals on a labelled frame
    channels: int  # 1 for grey frames, or 3
    others: "tuple[LearnedModel, ...]" = ()  # of further classes that were learned with it

    @property
    def classes(self) -> "tuple[LearnedModel, ...]":
        return self, *self.others

    def for_class(self, label: str, skeleton: Skeleton) -> "LearnedModel | None":
        """That of this name, or else one of the same joints, since classes may be renamed."""

        def shared(model: LearnedModel) -> int:
            return sum(place is not None for place in model.skeleton.places_of(skeleton.joints))

        named = (each for each in self.classes if each.label == label and shared(each))
        alike = (
            each
            for each in self.classes
            if shared(each) == len(each.skeleton.joints) == len(skeleton.joints)
        )
        return next(named, None) or next(alike, None)


@dataclass(frozen=True, eq=False, kw_only=True)
class HogModel(PoseModel):
    """Yang and Ramanan's model."""

    filters: np.ndarray  # P × T × side × side × CHANNELS float32
    cell_size: int  # pixels
    levels_per_octave: int

    @property
    def filter_side(self) -> int:
        return self.filters.shape[2]

    @property
    def person_size(self) -> float:
        """About how many pixels long a person is who fits the model without resizing."""
        reach = np.zeros(len(self.tree.parents))
        steps = np.linalg.norm(self.tree.anchors, axis=2).mean(axis=1)
        for part, parent in enumerate(self.tree.parents[1:], 1):
            reach[part] = reach[parent] + steps[part]
        return max(float(reach.max()), self.filter_side) * self.cell_size
