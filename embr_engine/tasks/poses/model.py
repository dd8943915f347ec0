"""The models, as plain arrays: a tree of P parts of T types each, and what scores the parts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from embr_engine.networks.cues import DeepCues

CHANNELS = 32
DEEP_CELL = 7  # pixels of the frame that the network looks at


class Tree(NamedTuple):
    """How parts attach. Part 0 is the root, and every other comes after its parent.

    With (dx, dy) = parent's cell + anchor − child's cell, the spring (a, b, c, d) of the child's
    type scores −(a·dx² + b·dx + c·dy² + d·dy).
    """

    parents: np.ndarray  # P int64; −1 for the root
    anchors: np.ndarray  # P × T × 2 int64
    springs: np.ndarray  # P × T × 4 float32
    biases: np.ndarray  # P × parent's type × child's type, float32; the root's are [0, 0]


@dataclass(frozen=True, eq=False, kw_only=True)
class PoseModel:
    tree: Tree
    joint_parts: np.ndarray  # the part at each joint of BODY; −1 leaves the joint unlabelled
    threshold: float  # a pose that scores less is probably not a person
    image_sides_only: bool
    """True: it cannot tell front from back, so people are assumed to face the camera."""
    cues: DeepCues | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class DeepModel(PoseModel):
    """Chen and Yuille's model. A pose's score is a mean over its parts, in nats."""

    cues: DeepCues
    backbone_signature: np.ndarray  # of the weights that the head was trained on
    head: Mapping[str, np.ndarray]
    relation_weight: float  # of the image-dependent pairwise relations; 0 leaves the plain tree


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
