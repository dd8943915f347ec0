"""Training the pose head on the frozen backbone. It can stop at any batch and go on later."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from embr_engine.networks.cues import DeepCues
from embr_engine.networks.dino import signature
from embr_engine.tasks.poses.deep import relations
from embr_engine.tasks.poses.deep.backbone import TAPS
from embr_engine.tasks.poses.deep.framing import CLOSE_SIZE
from embr_engine.tasks.poses.deep.head import CELLS_A_PATCH, PARTS, weight_shapes
from embr_engine.tasks.poses.deep.relations import TYPES
from embr_engine.tasks.poses.model import (
    DEEP_CELL,
    FULL_BODY_JOINTS,
    FULL_BODY_PARENTS,
    DeepModel,
    body_size,
    part_positions,
)
from embr_engine.tasks.poses.training.checkpoint import (
    fingerprint_run,
    load_checkpoint,
    save_checkpoint,
)
from embr_engine.tasks.poses.training.deep_views import Batch, make_views
from embr_engine.tasks.poses.training.head_torch import device, part_scores, short_floats, summarise
from embr_engine.tasks.poses.training.part_types import require_whole_bodies
from embr_engine.tasks.poses.training.view_features import ViewFeatures
from embr_engine.tasks.poses.training.views import TrainingPatch

_BLUR = 0.8  # cells; labels are about this uncertain
_RELATION_SHARE = 0.4
_DROPPED_CHANNELS = 0.2
_MIRRORED_SHARE = 0.4

_BATCH = 12
_RATE, _DECAY, _MOMENTUM = 0.0014, 0.6, 0.9
_WARM_UP = 0.02  # of the steps
_FIRST_ODDS = -3.0  # of a part at a cell
# Against a unary's weight of 1. They were chosen on people that training did not see.
_SPRING_WEIGHT, _BIAS_WEIGHT, _RELATION_WEIGHT = 0.5, 0.05, 1.0
_THRESHOLD = 0.0


def head_loss(weights: Mapping[str, Any], batch: Batch, random: np.random.Generator) -> Any:
    if random.random() < _MIRRORED_SHARE:
        # A mirrored picture's features are nearly a linear map of the mirrored features.
        # Learning that map doubles the views, with no more work for the backbone.
        batch = batch.mirrored()
        weights = {**weights, "input": weights["input"] + weights["input_mirrored"]}
    shape = len(batch.features), *np.max([view.shape for view in batch.features], axis=0)
    padded, is_real = np.zeros(shape, np.float16), np.zeros(shape[:3], bool)
    for index, view in enumerate(batch.features):
        padded[index, : len(view), : view.shape[1]] = view
        is_real[index, : len(view), : view.shape[1]] = True
    kept = (random.random((shape[0], 1, 1, shape[3])) > _DROPPED_CHANNELS) / (1 - _DROPPED_CHANNELS)
    patches = _tensor(padded).mul_(_tensor(kept))
    with short_floats():
        summary = summarise(weights, patches, torch.from_numpy(is_real).to(device()))
    summary = summary.float()
    in_view = ((batch.cells >= 0) & (batch.cells <= batch.extents[:, None])).min(axis=2)
    placing = _placing_loss(part_scores(weights, summary), batch, in_view)
    return placing + _RELATION_SHARE * _relation_loss(weights, summary, batch, in_view)


def _placing_loss(scores: Any, batch: Batch, in_view: np.ndarray) -> Any:
    """Cross-entropy over the cells and one more outcome, "not in view", whose score is 0."""
    profiles, is_real = [], []
    for axis, length in enumerate(scores.shape[:1:-1]):
        centres = np.arange(length) + 0.5
        is_real.append(centres < batch.extents[:, axis, None, None])
        profile = np.exp(-np.square(centres - batch.cells[..., axis, None]) / (2 * _BLUR**2))
        profile = np.where(in_view[..., None] & is_real[axis] & (profile > 1e-4), profile, 0)
        profiles.append(_tensor(profile / profile.sum(axis=2, keepdims=True).clip(1e-9)))
    truth = ((scores * profiles[0][:, :, None]).sum(dim=3) * profiles[1]).sum(dim=2)
    padding = _tensor(np.where(is_real[1][..., None] & is_real[0][:, :, None], 0, -50))
    total = torch.nn.functional.softplus((scores + padding).logsumexp(dim=(2, 3)))
    return ((total - truth) * _tensor(~np.isnan(batch.cells[..., 0]))).mean()


def _relation_loss(
    weights: Mapping[str, Any], summary: Any, batch: Batch, in_view: np.ndarray
) -> Any:
    """Cross-entropy of each part's type, as seen from where it is and from where its parent is."""
    extent = CELLS_A_PATCH * np.array(summary.shape[2:0:-1])
    places = _tensor(2 * np.nan_to_num(batch.cells) / extent - 1)[:, None]
    seen = torch.nn.functional.grid_sample(
        summary.permute(0, 3, 1, 2), places, padding_mode="border", align_corners=False
    )[:, :, 0]
    ends = np.stack([np.arange(PARTS), FULL_BODY_PARENTS.clip(0)])
    matrices = weights["relations"].reshape(2, PARTS, TYPES, -1)
    logits = torch.einsum("ncep,eptc->nept", seen[:, :, ends], matrices)
    logits = logits + weights["relations_bias"].reshape(2, PARTS, TYPES)
    truth = _tensor(batch.types[:, None] * in_view[:, ends, None])
    return -(truth * logits.log_softmax(dim=3)).sum(dim=3).mean()


def _tensor(array: np.ndarray) -> Any:
    return torch.from_numpy(array).to(device(), torch.float32)


@dataclass(frozen=True, kw_only=True)
class HeadPlan:
    cues: DeepCues
    views: int  # of people
    rounds: int
    seed: int = 0


class HeadTrainer:
    """``folder`` gets the backbone's features of the views, about 0.45 MB each."""

    def __init__(
        self,
        sources: Sequence[Sequence[TrainingPatch]],
        scenery: Sequence[TrainingPatch],
        plan: HeadPlan,
        folder: Path,
    ) -> None:
        self._plan, self._signature = plan, signature(plan.cues.dino)
        views = make_views(sources, scenery, plan.views, plan.seed)
        self.features = ViewFeatures(views, plan.cues.dino, folder)
        self._shapes = np.array([view.frame.patches for view in views])

        is_person = np.array([view.joints is not None for view in views])
        joints = np.array([view.joints for view in views if view.joints is not None])
        # In scenery, every part is somewhere out of view.
        self._cells = np.full((len(views), PARTS, 2), -1e3)
        self._cells[is_person] = part_positions(joints) / DEEP_CELL
        sizes = np.array([body_size(person) for person in joints])
        standard = self._cells[is_person] * (CLOSE_SIZE / sizes)[:, None, None]
        require_whole_bodies(standard, 1)
        lengths = relations.typical_lengths(standard)
        self._types = np.zeros((len(views), PARTS, relations.TYPES), np.float32)
        self._types[is_person] = relations.memberships(standard, lengths)
        self._tree = relations.fit_tree(standard, _SPRING_WEIGHT / PARTS, _BIAS_WEIGHT / PARTS)

        first = _first_weights(len(TAPS) * int(self._signature[0]), plan.seed)
        self._weights = {
            name: torch.tensor(value, dtype=torch.float32, device=device(), requires_grad=True)
            for name, value in first.items()
        }
        self._momenta = {name: torch.zeros_like(value) for name, value in self._weights.items()}
        settings = plan.views, plan.rounds, plan.seed, self._signature.round(1).tolist()
        self._fingerprint = fingerprint_run([*sources, scenery], settings)
        self._order: tuple[int, list[np.ndarray]] = (-1, [])
        self._loss_sum = 0.0  # over this round
        self.batches_done = 0
        self.batches_a_round = math.ceil(len(views) / _BATCH)

    @property
    def model(self) -> DeepModel:
        weights = _as_arrays(self._weights)
        del weights["input_mirrored"]
        return DeepModel(
            tree=self._tree,
            joint_parts=FULL_BODY_JOINTS,
            threshold=_THRESHOLD,
            image_sides_only=True,
            cues=self._plan.cues,
            backbone_signature=self._signature,
            head=weights,
            relation_weight=_RELATION_WEIGHT,
        )

    def advance(self) -> str | None:
        """Train on one more batch. The last batch of a round returns that round's result."""
        finished_rounds, batch = divmod(self.batches_done, self.batches_a_round)
        chosen = self._batches(finished_rounds)[batch]
        features = [self.features[index] for index in chosen]
        random = np.random.default_rng([self._plan.seed, finished_rounds, batch + 1])
        loss = head_loss(
            self._weights, Batch(features, self._cells[chosen], self._types[chosen]), random
        )
        loss.backward()
        progress = (self.batches_done + 0.5) / (self._plan.rounds * self.batches_a_round)
        self._step(_RATE * min(progress / _WARM_UP, 1, 1.3 * (1 - progress)))
        self._loss_sum = self._loss_sum * bool(batch) + loss.item()
        self.batches_done += 1
        if batch + 1 < self.batches_a_round:
            return None
        return f"loss {self._loss_sum / self.batches_a_round:.3f}"

    def save(self, path: Path) -> None:
        state: dict[str, Any] = {"batches_done": self.batches_done, "loss_sum": self._loss_sum}
        save_checkpoint(path, self._fingerprint, state | _as_arrays(self._tensors()))

    def resume(self, path: Path) -> None:
        def restore(saved: Mapping[str, np.ndarray]) -> None:
            for name, tensor in self._tensors().items():
                tensor.detach().copy_(tensor.new_tensor(saved[name]))
            self.batches_done, self._loss_sum = int(saved["batches_done"]), float(saved["loss_sum"])

        load_checkpoint(path, self._fingerprint, restore)

    def _tensors(self) -> dict[str, Any]:
        return self._weights | {f"{name}_momentum": value for name, value in self._momenta.items()}

    def _batches(self, finished_rounds: int) -> list[np.ndarray]:
        """Views of about one shape go together, because a batch is padded to its largest."""
        if self._order[0] != finished_rounds:
            random = np.random.default_rng([self._plan.seed, finished_rounds])
            columns, rows = (self._shapes + random.uniform(0, 2, 2)).T
            bands = columns // 2
            order = np.lexsort(((rows + 1.5 * random.random(len(rows))) * (-1) ** bands, bands))
            batches = np.array_split(order, self.batches_a_round)
            self._order = finished_rounds, [batches[i] for i in random.permutation(len(batches))]
        return self._order[1]

    def _step(self, rate: float) -> None:
        """Muon (Jordan et al., 2024). torch's own needs bfloat16, which most CPUs only emulate."""
        for name, weights in self._weights.items():
            if weights.grad is None:
                continue
            momentum = self._momenta[name].lerp_(weights.grad, 1 - _MOMENTUM)
            step = weights.grad.lerp(momentum, _MOMENTUM)
            if weights.ndim > 1:
                step = _orthogonalised(step.flatten(1)).reshape(step.shape)
                weights.detach().mul_(1 - rate * _DECAY)
            weights.detach().sub_(rate * step / (step.square().mean().sqrt() + 1e-12))
            weights.grad = None


def _orthogonalised(matrix: Any) -> Any:
    """About the nearest matrix whose singular values are all 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(
            gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445
        )
    return matrix


def _first_weights(channels: int, seed: int) -> dict[str, np.ndarray]:
    random, weights = np.random.default_rng(seed), {}
    for name, shape in weight_shapes(channels).items():
        is_quiet = name.endswith("_out") or name in ("place", "parts", "relations")
        spread = (len(shape) > 1) * (0.2 if is_quiet else 1) / math.sqrt(math.prod(shape[1:]))
        weights[name] = random.normal(0, spread, shape)
    weights["parts_bias"] += _FIRST_ODDS
    return weights | {"input_mirrored": np.zeros_like(weights["input"])}


def _as_arrays(tensors: Mapping[str, Any]) -> dict[str, np.ndarray]:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}
