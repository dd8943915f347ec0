"""One person's pose, with any pinned joints, as a decision problem."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.decision.cards import CardWeighing
from embr_engine.decision.losses import zero_one_loss
from embr_engine.decision.problem import Features, Labelling, Loss, Origin, Solvable
from embr_engine.decision.risk import TIE_TOLERANCE
from embr_engine.imaging.pose_measures import (
    PCK_SHARE,
    pck,
    pck_loss,
    pcp,
    pcp_loss,
    pose_size,
    soft_pck_loss,
)
from embr_engine.imaging.skeleton import Point, Skeleton
from embr_engine.networks.cues import DeepCues, kind_of
from embr_engine.tasks.poses import enumeration
from embr_engine.tasks.poses.defaults import CARD_WEIGHINGS
from embr_engine.tasks.poses.features import pose_features
from embr_engine.tasks.poses.inference import FREE, Messages, PoseSolver
from embr_engine.tasks.poses.learned.animals import NAT, PreparedAnimal
from embr_engine.tasks.poses.learned.solver import HerdingSolver
from embr_engine.tasks.poses.model import is_turned
from embr_engine.tasks.poses.model_file import load_pose_model
from embr_engine.tasks.poses.prepared import PreparedPerson
from embr_engine.tasks.poses.presence import presence_of

# A network's scores are smooth, so a penalty on one cell and type would only jog a part.
_DEEP_REACH = 1.5
_LEAST_SIZE = 0.25  # of an animal's: the tolerance of a pose with few joints in view goes by it

MAX_VOTERS = 64
SHIFTS = 2
REACH = 1.4  # of PCK's tolerance: a place between two groups of votes may be right for both


@dataclass(frozen=True, eq=False)
class PoseProblem:
    person: PreparedPerson
    pins: np.ndarray  # J×2, NaN where the joint is free
    joint_order: list[int]  # for each joint, the model's joint that stands for it

    @property
    def skeleton(self) -> Skeleton:
        return self.person.model.skeleton

    @property
    def from_behind(self) -> bool:
        return self.joint_order != sorted(self.joint_order)

    @property
    def losses(self) -> Mapping[str, Loss]:
        return {
            "pck": lambda labellings: self._pck_loss(self.joints(labellings)),
            "pcp": lambda labellings: pcp_loss(self.joints(labellings), self.skeleton),
            "zero-one": zero_one_loss,
        }

    def open_solver(self) -> PoseSolver:
        return self.solver_on(self.person.levels)

    def solver_on(self, levels: Sequence[Messages]) -> PoseSolver:
        if isinstance(self.person, PreparedAnimal):
            return HerdingSolver(levels, self._pinned_cells(), NAT / len(self.pins))
        reach = _DEEP_REACH if self.person.model.cues else 0
        return PoseSolver(levels, self._pinned_cells(), reach)

    def score(self, labelling: Labelling) -> float:
        labelling = self.turned(labelling) if is_turned(labelling) else labelling
        return self.person.levels[labelling[0, 0]].score(labelling[:, 1:])

    def ranked(self) -> Iterator[Labelling]:
        return enumeration.ranked(self.person.levels, self._pinned_cells())

    def max_diverse(self) -> Iterator[Labelling]:
        return enumeration.max_diverse(self.person, self._pinned_cells())

    def variants(self) -> Sequence[tuple[Solvable, float]]:
        return cue_sets(self)

    @property
    def card_weighing(self) -> CardWeighing:
        return CARD_WEIGHINGS[kind_of(self.person.model.cues)]

    @property
    def origin(self) -> Origin:
        model = self.person.model
        if isinstance(self.person, PreparedAnimal):
            return Origin("pose", kind_of(None), is_shipped=False, has_reranker=False)
        is_shipped = np.array_equal(model.tree.springs, _shipped_springs(model.cues is not None))
        is_shipped &= model.cues is None or model.cues.dino == DeepCues.dino
        return Origin("pose", kind_of(model.cues), is_shipped)

    @cached_property
    def presence(self) -> float:
        """Below 0, the model sees nobody here, and any pose is a forced one."""
        person = self.person
        return person.presence if isinstance(person, PreparedAnimal) else presence_of(person)

    def why_unchecked(self, labelling: Labelling) -> str | None:
        if not np.isnan(self.pins).all():
            return "it has pinned joints"
        return "no person is seen here" if self.presence < 0 else None

    def features(self, labellings: np.ndarray) -> Features:
        if isinstance(self.person, PreparedAnimal):
            return {"score": np.array(list(map(self.score, labellings)))}
        return pose_features(self.person, labellings)

    def consensus(
        self, labellings: np.ndarray, weights: np.ndarray, safest: int, loss: str, alpha: float
    ) -> Labelling:
        if loss == "zero-one":
            return labellings[safest]
        poses = self.joints(labellings)

        def risk_of(labelling: Labelling) -> float:
            pose = self.joints(labelling)
            if loss == "pcp":
                right = pcp(pose, poses, self.skeleton)
            elif isinstance(self.person, PreparedAnimal):
                right = 1 - soft_pck_loss(pose[None], poses, self.least_size)[0]
            else:
                right = (pck(pose, poses) + pck(poses, pose)) / 2
            return float(np.minimum(1 - right, alpha) @ weights)

        return blend_poses(self.person, labellings, weights, safest, risk_of)

    def joints(self, labelling: Labelling) -> np.ndarray:
        """J×2 (x, y) in the skeleton's order, or K×J×2 for stacked labellings.

        Pins are exact. A joint that the model lacks is NaN unless it is pinned.
        """
        joints = self.person.joints(labelling)[..., self.joint_order, :]
        if (flags := is_turned(labelling)[..., None, None]).any():
            joints = np.where(flags, joints[..., self.skeleton.mirror_order, :], joints)
        return np.where(np.isnan(self.pins), joints, self.pins)

    def turned(self, labelling: Labelling) -> Labelling:
        """The same places with left and right swapped."""
        turned = labelling.copy()
        turned[0, 1] = ~labelling[0, 1]
        return turned

    @property
    def least_size(self) -> float:
        return _LEAST_SIZE * self.person.size if isinstance(self.person, PreparedAnimal) else 0

    def _pck_loss(self, poses: np.ndarray) -> np.ndarray:
        if isinstance(self.person, PreparedAnimal):
            return soft_pck_loss(poses, poses, self.least_size)
        return pck_loss(poses)

    def _pinned_cells(self) -> list[np.ndarray] | None:
        model = self.person.model
        parts = model.joint_parts[self.joint_order]
        binding = (parts >= 0) & ~np.isnan(self.pins[:, 0])
        if not binding.any():
            return None
        pinned = [np.full((len(model.tree.parents), 2), FREE) for _ in self.person.levels]
        for level, cells in enumerate(pinned):
            cells[parts[binding]] = self.person.nearest_cells(self.pins[binding], level)
        return pinned


@cache
def _shipped_springs(is_deep: bool) -> np.ndarray:
    return load_pose_model(cues=DeepCues() if is_deep else None).tree.springs


def build_pose_problem(
    person: PreparedPerson, pins: Mapping[str, Point] | None = None, *, from_behind: bool = False
) -> PoseProblem:
    """Takes no time to speak of.

    Args:
        person: From ``prepare_person``.
        pins: Joint name -> (x, y) in 0-based photo pixels, (0, 0) being the centre of the top left
            pixel. Each is a hard constraint, and may lie anywhere. Unknown names are ignored.
        from_behind: The person faces away, so the model's left and right are swapped.
    """
    if not np.isfinite(list((pins or {}).values())).all():
        raise EmbrError("A pinned joint's position must be two numbers.")
    skeleton = person.model.skeleton
    order = skeleton.mirror_order if from_behind else list(range(len(skeleton.joints)))
    points = skeleton.arrange(pins or {})
    return PoseProblem(person.reaching(points[order]), points, order)


def cue_sets(problem: "PoseProblem") -> list[tuple[Solvable, float]]:
    """The model at two λ; trusting the photo more than its springs; and trusting it less."""
    return [(problem, 1), (problem, 0.4), (_Sprung(problem, 0.4), 1), (_Sprung(problem, 2.5), 1)]


@dataclass(frozen=True, eq=False)
class _Sprung:
    """With springs of another stiffness. To be quick, it keeps to the MAP's level."""

    plain: "PoseProblem"
    stiffness: float

    def open_solver(self) -> PoseSolver:
        levels, level = list(self.plain.person.levels), self.plain.open_solver().solve()[0, 0]
        old = levels[level]
        tree = old.tree._replace(springs=old.tree.springs * np.float32(self.stiffness))
        levels[level] = Messages(tree, old.unary, relations=old.relations)
        return self.plain.solver_on(levels).kept_to(level)


def blend_poses(
    person: PreparedPerson,
    labellings: np.ndarray,
    weights: np.ndarray,
    safest: int,
    risk_of: Callable[[np.ndarray], float],
) -> np.ndarray:
    """Each part goes to the densest point of its marginal, on the level of the safest pose."""
    best, heaviest = labellings[safest], np.argsort(-weights, kind="stable")[:MAX_VOTERS]
    voters = heaviest[weights[heaviest] > 0]
    points = person.part_points(labellings[voters]).swapaxes(0, 1)  # P × K × 2
    tolerance = REACH * PCK_SHARE * weights[voters] @ pose_size(points.swapaxes(0, 1))

    def pull(places: np.ndarray) -> np.ndarray:
        """P × N × 2 places -> P × N × K: the weight of each voter that would call it right."""
        x, y = (places[:, :, None, axis] - points[:, None, :, axis] for axis in (0, 1))
        return weights[voters] * np.exp(-(((x * x + y * y) / tolerance**2) ** 2))

    parts, donors = np.arange(len(points)), pull(points).sum(axis=2).argmax(axis=1)
    places = points[parts, donors, None]
    for _ in range(SHIFTS):
        shares = pull(places)
        places = shares @ points / shares.sum(axis=2, keepdims=True)
    blend = best.copy()
    blend[:, 1] = labellings[voters[donors], parts, 1]
    blend[:, 2:] = person.nearest_cells(places[:, 0], int(best[0, 0]))
    return blend if risk_of(blend) < risk_of(best) - TIE_TOLERANCE else best
