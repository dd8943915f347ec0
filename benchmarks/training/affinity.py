"""Train the network that says whether two of DINOv2's patches lie on one object.

Its photos are not those of ``benchmarks.training.readings``, which must be run afterwards: that
learns how far to trust it on photos that it has not seen.
"""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from rich.progress import track
from torch.nn import functional

from benchmarks.click_sets import CLICKED_PHOTOS, click_photos, voc_objects, voc_photos
from benchmarks.training.cues import MODELS
from embr_engine.imaging.image import load_image
from embr_engine.imaging.resample import stretched
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.dino import patch_features, signature
from embr_engine.tasks.masks.deep import affinity

HIDDEN = 64
STEPS, PHOTOS_A_STEP, QUERIES = 1100, 2, 24
DROPOUT, DECAY = 0.3, 0.5
SCALE = 2.5  # about the deviation of a feature

Example = tuple[torch.Tensor, ...]  # P×C features, K×P masks, P×P cosines and P×P distances


def example(path: Path, masks: list[np.ndarray]) -> Example:
    patches = patch_features(load_image(path), DeepCues.dino)
    covers = [stretched(mask, patches.shape[:2]).ravel() for mask in masks]
    arrays = patches.reshape(-1, patches.shape[2]) / SCALE, np.array(covers)
    return tuple(torch.tensor(one).half() for one in (*arrays, *affinity.plain_relations(patches)))


def examples() -> Iterator[Example]:
    for path in voc_photos("val"):
        if masks := voc_objects(path):
            yield example(path, masks)
    for cases in islice(click_photos(), CLICKED_PHOTOS, None):
        yield from 2 * [example(cases[0].photo, [case.truth for case in cases])]


def loss_on(network: torch.nn.Module, features: torch.Tensor, *rest: torch.Tensor) -> torch.Tensor:
    masks, cosines, distances = rest
    wanted = masks[torch.randint(len(masks), (QUERIES,))].float()
    queries = torch.multinomial(wanted**3 + 1e-9, 1)[:, 0]
    outputs = network(features * functional.dropout(torch.ones(features.shape[1]), DROPOUT))
    asked, embedding = outputs[queries], outputs[:, affinity.EMBEDDING]
    locality = 2 * affinity.DISTANCE_WEIGHT * asked[:, affinity.LOCALITY, None].sigmoid()
    odds = (
        asked[:, affinity.AS_QUERY, None]
        + outputs[:, affinity.OBJECTNESS]
        - torch.cdist(embedding[queries], embedding) ** 2
        + affinity.COSINE_WEIGHT * cosines[queries].float()
        - locality * distances[queries].float()
    )
    shared = (odds.sigmoid() * wanted).sum(dim=1)
    ious = shared / ((odds.sigmoid() + wanted).sum(dim=1) - shared)
    return 3 * functional.binary_cross_entropy_with_logits(odds, wanted) - ious.mean()


def main() -> None:
    photos = list(track(examples(), "DINOv2"))
    torch.manual_seed(0)
    first = torch.nn.Linear(photos[0][0].shape[1], HIDDEN)
    last = torch.nn.Linear(HIDDEN, affinity.OUTPUTS)
    network = torch.nn.Sequential(first, torch.nn.ReLU(), last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, total_steps=STEPS)
    for batch in track(torch.randint(len(photos), (STEPS, PHOTOS_A_STEP)), "Fitting"):
        optimiser.zero_grad()
        for index in batch:
            loss_on(network, *photos[index]).backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        np.savez(
            MODELS / "scribble_deep_affinity.npz",
            first=torch.vstack([first.weight.T / SCALE, first.bias]).numpy(),
            last=torch.vstack([last.weight.T, last.bias]).numpy(),
            backbone=signature(DeepCues.dino),
            version=affinity.FORMAT_VERSION,
        )


if __name__ == "__main__":
    main()
