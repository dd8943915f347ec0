"""Train the three small networks behind classic proposals, and write them to resources/models."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from rich.progress import track
from scipy.special import logit
from threadpoolctl import threadpool_limits

from benchmarks.public_data import DATA
from benchmarks.training.cues import fit, ship
from benchmarks.training.photos import drawing
from embr_engine.imaging.image import load_image
from embr_engine.networks.perceptron import Perceptron
from embr_engine.tasks.scenes.classic.cuts import CutGraph, seed_measurements, segment_pool
from embr_engine.tasks.scenes.classic.hierarchy import (
    OUTLINE,
    RegionGraph,
    build_hierarchy,
    edge_measurements,
    judge_with,
    summing,
    superpixel_mosaic,
)
from embr_engine.tasks.scenes.classic.proposing import segment_measurements
from embr_engine.tasks.scenes.examples import Example, read_examples
from embr_engine.tasks.scenes.proposals import Proposals, at_working_size, object_overlaps

EDGES_A_LEVEL = 60
SEEDS_AN_OBJECT = 5
SEGMENTS_A_PHOTO = 500
DRAWINGS = 50


@dataclass(frozen=True)
class ProposalPhoto:
    mosaic: RegionGraph
    counts: np.ndarray  # each superpixel's pixels of the background, and of each object


def study(image: np.ndarray, objects: np.ndarray) -> ProposalPhoto:
    mosaic, labels = superpixel_mosaic(image)
    regions = Proposals(labels, np.zeros((0, len(mosaic)), bool))
    return ProposalPhoto(mosaic, regions.label_counts(objects, int(objects.max()) + 1))


def study_example(example: Example) -> ProposalPhoto:
    image = at_working_size(load_image(example.photo))
    return study(image, example.object_map(image.shape[:2]))


def train_merging(
    photos: list[ProposalPhoto], earlier: Perceptron | None, rng: np.random.Generator
) -> Perceptron:
    """On the regions that ``earlier`` leads to, since those are what it will meet."""
    rows, answers = [], []

    def judge(photo: ProposalPhoto, level: RegionGraph, region_of: np.ndarray) -> np.ndarray:
        measurements = edge_measurements(level)
        counts = summing(region_of, len(level)) @ photo.counts
        owners = counts.argmax(axis=1)[level.edges]
        is_judged = counts.any(axis=1)[level.edges].all(axis=1)
        # Which parts of the background merge first matters little.
        chances = is_judged * np.where(owners.any(axis=1), 1, 0.15)
        kept = rng.random(len(owners)) * max(chances.sum() / EDGES_A_LEVEL, 1) < chances
        rows.append(measurements[kept])
        answers.append((owners[:, 0] != owners[:, 1])[kept])
        if earlier is None:
            return logit(level.edge_means[:, OUTLINE].clip(1e-4, 1 - 1e-4))
        return earlier(measurements)

    for photo in track(photos, "Merging"):
        build_hierarchy(photo.mosaic, partial(judge, photo))
    return fit(rows, answers, (64, 24))


def terrain_of(photo: ProposalPhoto, merging: Perceptron) -> tuple[CutGraph, np.ndarray]:
    hierarchy = build_hierarchy(photo.mosaic, judge_with(merging))
    return CutGraph(hierarchy), summing(hierarchy.tile_of, len(hierarchy.tiles)) @ photo.counts


def train_figure(
    photos: list[ProposalPhoto], merging: Perceptron, rng: np.random.Generator
) -> Perceptron:
    rows, answers = [], []
    for photo in track(photos, "Figures"):
        terrain, counts = terrain_of(photo, merging)
        seeds, owners, areas = terrain.seeds(), counts.argmax(axis=1), counts.sum(axis=1)
        under = seeds @ counts
        for number in range(1, counts.shape[1]):
            on_object = np.flatnonzero(under[:, number] > 0.6 * under.sum(axis=1))
            chances = np.minimum(25 * areas / (counts[:, number].sum() + 1), 0.3)
            for seed in seeds[rng.permutation(on_object)[:SEEDS_AN_OBJECT]]:
                kept = (rng.random(len(areas)) < chances) & ~seed
                rows.append(seed_measurements(terrain, seed)[kept])
                answers.append(owners[kept] == number)
    return fit(rows, answers, (48, 16))


def train_ranker(
    photos: list[ProposalPhoto], merging: Perceptron, figure: Perceptron, rng: np.random.Generator
) -> Perceptron:
    """A segment is called good with its IoU for a chance, so the network learns the mean IoU."""
    rows, answers = [], []
    for photo in track(photos, "Ranking"):
        terrain, counts = terrain_of(photo, merging)
        segments, log_odds = segment_pool(terrain, figure)
        segments = rng.permutation(segments)[:SEGMENTS_A_PHOTO]
        best = object_overlaps(segments, counts).max(axis=1, initial=0)
        measurements = segment_measurements(terrain, segments, log_odds)
        for _ in range(2):
            rows.append(measurements)
            answers.append(rng.random(len(best)) < best**2)
    return fit(rows, answers, (48, 16))


def main() -> None:
    rng = np.random.default_rng(0)
    train, val = (
        read_examples(DATA / "voc2007", splits=[name]).examples for name in ("train", "val")
    )
    del val[::4]  # the settings of the cuts and of the short list are chosen on these
    examples = train + val
    photos = [study_example(example) for example in track(examples, "Superpixels")]
    merging = train_merging(photos, train_merging(photos[::3], None, rng), rng)
    figure = train_figure(photos, merging, rng)
    rng = np.random.default_rng(0)
    # From photos alone, the ranker would learn that plain shapes are never objects.
    drawings = [study(*drawing(rng)) for _ in range(DRAWINGS)]
    ranker = train_ranker(photos[::2] + drawings, merging, figure, rng)
    ship("paste", merging=merging, figure=figure, ranker=ranker)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
