"""Train the three small networks of the deep scribble cues, and write them to resources/models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import torch
from PIL import Image
from rich.progress import track
from scipy.special import softmax
from torch.nn import functional

from benchmarks.training.cues import ship
from benchmarks.training.fusion_samples import (
    FusionSample,
    encoded_voc_samples,
    tuning_samples,
    voc_samples,
)
from embr_engine.base.threads import single_threaded_blas
from embr_engine.networks.perceptron import Perceptron
from embr_engine.tasks.masks.deep.encoding import MASK_SIDE
from embr_engine.tasks.masks.deep.fusion import cell_measurements, guessed_chances
from embr_engine.tasks.masks.deep.proposals import (
    SamProposals,
    ask_about_strokes,
    mask_measurements,
    propose,
    read_marks,
)

SUPERPIXELS_A_LESSON, CELLS_A_LESSON = 300, 800
IOU_SCALE = 0.03  # a mask that is this much worse should get 1/e of the belief

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]  # measurements, answers, weights


@dataclass(frozen=True, eq=False)
class PromptedSample:
    """A lesson with SAM's answers."""

    sample: FusionSample
    guess: np.ndarray
    proposals: SamProposals
    measurements: np.ndarray
    right: np.ndarray  # the share of each cell that is known to be the object
    counted: np.ndarray

    def ious(self, masks: np.ndarray) -> np.ndarray:
        flags = masks.reshape(len(masks), -1).astype(np.float32)
        shared = flags @ self.right
        return shared / (flags @ self.counted + self.right.sum() - shared)


def fit(
    rows: Sequence[Rows],
    hidden: tuple[int, ...],
    loss: Callable[..., torch.Tensor],
    steps: int,
    decay: float,
) -> Perceptron:
    inputs, answers, weights = (
        torch.from_numpy(np.concatenate(part, dtype=np.float32)) for part in zip(*rows, strict=True)
    )
    flat = inputs.flatten(0, -2)
    mean, deviation = flat.mean(dim=0), flat.std(dim=0) + 1e-6
    inputs, weights = (inputs - mean) / deviation, weights / weights.mean()
    torch.manual_seed(0)
    layers = [torch.nn.Linear(*sizes) for sizes in pairwise((len(mean), *hidden, 1))]
    network = torch.nn.Sequential(*chain(*((layer, torch.nn.ReLU()) for layer in layers)))[:-1]
    optimiser = torch.optim.Adam(network.parameters(), weight_decay=decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=steps)
    for _ in range(steps):
        batch = torch.randint(len(inputs), (1024 * len(inputs) // len(flat),))
        optimiser.zero_grad()
        losses = loss(network(inputs[batch])[..., 0], answers[batch], reduction="none")
        (losses * weights[batch]).mean().backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():  # the first layer takes the standardisation in
        layers[0].weight /= deviation
        layers[0].bias -= layers[0].weight @ mean
        matrices = [torch.vstack([layer.weight.T, layer.bias]).numpy() for layer in layers]
    return Perceptron(tuple(np.where(np.abs(matrix) < 1e-8, 0, matrix) for matrix in matrices))


def draw_rows(
    measurements: np.ndarray,
    right: np.ndarray,
    counted: np.ndarray,
    doubtful: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> Rows:
    """Mostly doubtful rows, weighted back. As in IoU, a pixel counts more in a small object."""
    chances = counted * (0.05 + doubtful)
    chances = chances / chances.sum(dtype=float)
    drawn = rng.choice(len(chances), count, p=chances)
    weights = counted[drawn] / chances[drawn] / max(right.sum(), 0.02 * counted.sum())
    return measurements[drawn], right[drawn] / counted[drawn], weights


def guess_rows(sample: FusionSample, rng: np.random.Generator) -> Rows:
    regions = sample.photo.scene.superpixels.regions
    right, counted = regions.means([sample.truth & sample.counted, sample.counted]).T
    doubtful = (sample.looks[:, 0] > -2) | (right > 0)
    return draw_rows(sample.looks, right, counted, doubtful, SUPERPIXELS_A_LESSON, rng)


def train_guess(rows: Sequence[Rows]) -> Perceptron:
    return fit(rows, (32, 16), functional.binary_cross_entropy_with_logits, 2500, 2e-4)


def ask_sam(sample: FusionSample, guesser: Perceptron) -> PromptedSample:
    scene, encoding = sample.photo.scene, sample.photo.encoding
    assert encoding is not None
    guess = guessed_chances(guesser(sample.looks), sample.seeds)
    marks = read_marks(sample.hints, sample.seeds.object[scene.superpixels.regions.labels])
    first = ask_about_strokes(encoding.sam, marks)
    proposals = propose(encoding.sam, marks, guess[encoding.owners], first)
    measurements = mask_measurements(proposals, marks, guess, encoding, scene)
    right, counted = _cell_shares(sample.truth & sample.counted), _cell_shares(sample.counted)
    return PromptedSample(sample, guess, proposals, measurements, right, counted)


def _cell_shares(flags: np.ndarray) -> np.ndarray:
    picture = Image.fromarray(flags.astype(np.float32))
    return np.asarray(picture.resize((MASK_SIDE, MASK_SIDE), Image.Resampling.BOX)).ravel()


def ranking_rows(asked: PromptedSample) -> Rows:
    wanted = softmax(asked.ious(asked.proposals.logits > 0) / IOU_SCALE)
    return asked.measurements[None], wanted[None], np.ones(1)


def train_ranking(rows: Sequence[Rows]) -> Perceptron:
    return fit(rows, (16,), functional.cross_entropy, 600, 1e-2)


def measure_cells(asked: PromptedSample, ranker: Perceptron) -> np.ndarray:
    sample, beliefs = asked.sample, softmax(ranker(asked.measurements))
    scene, encoding = sample.photo.scene, sample.photo.encoding
    assert encoding is not None
    logits = asked.proposals.logits
    return cell_measurements(logits, beliefs, sample.looks, asked.guess, encoding, scene)


def fusion_rows(asked: PromptedSample, cells: np.ndarray, rng: np.random.Generator) -> Rows:
    mean = cells[:, 0]
    doubtful = (np.abs(mean) < 3) | ((mean > 0) != (asked.right > 0.5))
    return draw_rows(cells, asked.right, asked.counted, doubtful, CELLS_A_LESSON, rng)


def train_fusion(rows: Sequence[Rows]) -> Perceptron:
    return fit(rows, (24, 12), functional.binary_cross_entropy_with_logits, 1500, 1.5e-3)


def main() -> None:
    rng = np.random.default_rng(0)
    samples = list(track(tuning_samples(rng), "Tuning half"))
    all_samples = chain(samples, track(voc_samples(rng), "VOC 2007"))
    guesser = train_guess([guess_rows(sample, rng) for sample in all_samples])
    samples += track(encoded_voc_samples(np.random.default_rng(2)), "VOC 2007, encoded")
    answers = [ask_sam(sample, guesser) for sample in track(samples, "SAM")]
    ranker = train_ranking([ranking_rows(asked) for asked in answers])
    rng = np.random.default_rng(1)
    fuser = train_fusion([fusion_rows(one, measure_cells(one, ranker), rng) for one in answers])
    ship("scribble_deep", guess=guesser, ranking=ranker, fusion=fuser)


if __name__ == "__main__":
    with single_threaded_blas():
        main()
