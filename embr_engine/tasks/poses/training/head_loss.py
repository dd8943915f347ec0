"""What the pose head learns: where each part is, and how it lies from its parent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from embr_engine.networks.loading import device, short_floats
from embr_engine.tasks.poses.deep.head import CELLS_A_PATCH, PARTS, part_scores, summarise
from embr_engine.tasks.poses.deep.relations import MIRRORED_TYPES, TYPES
from embr_engine.tasks.poses.layout import FULL_BODY_MIRROR, FULL_BODY_PARENTS

_BLUR = 0.8  # cells; labels are about this uncertain
_RELATION_SHARE = 0.4
_DROPPED_CHANNELS = 0.2
_MIRRORED_SHARE = 0.4


@dataclass(frozen=True, eq=False)
class Batch:
    features: Sequence[np.ndarray]  # N of rows × columns × channels
    cells: np.ndarray  # N×P×2, from the view's corner; NaN where unlabelled
    types: np.ndarray  # N×P×T shares

    @property
    def extents(self) -> np.ndarray:
        """N×2 cells."""
        return CELLS_A_PATCH * np.array([view.shape[1::-1] for view in self.features])

    def mirrored(self) -> "Batch":
        cells = self.cells[:, FULL_BODY_MIRROR]
        cells[..., 0] = self.extents[:, :1] - cells[..., 0]
        types = self.types[:, FULL_BODY_MIRROR][..., MIRRORED_TYPES]
        return Batch([view[:, ::-1] for view in self.features], cells, types)


def head_loss(weights: Mapping[str, Any], batch: Batch, random: np.random.Generator) -> Any:
    import torch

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
    import torch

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
    import torch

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
    import torch

    return torch.from_numpy(array).to(device(), torch.float32)
