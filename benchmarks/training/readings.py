"""Train the networks that weigh and rate the masks which a click, strokes or a correction may mean.

It prints their cross-validated figures. Afterwards, ``benchmarks.accuracy.clicks --keep`` checks
the ratings on held-out photos.
"""

from collections.abc import Sequence
from itertools import chain, islice

import numpy as np
import torch
import typer
from rich.progress import track
from scipy.special import expit, softmax
from scipy.stats import pearsonr

from benchmarks.table import print_table
from benchmarks.training import reading_samples
from benchmarks.training.cues import ship
from benchmarks.training.reading_samples import KINDS, ReadingSample, samples_of
from embr_engine.base.threads import single_threaded_blas
from embr_engine.networks.perceptron import Perceptron
from embr_engine.tasks.masks.deep.weighing import chances_from, rating_table

FOLDS = 3
IOU_SCALE = 0.025  # a mask that is this much worse is the one meant 1/e as often
CARDS = 6
MEMBERS = 4  # networks whose log-odds are averaged


def fit(
    tables: Sequence[np.ndarray],
    answers: Sequence[np.ndarray],
    weights: Sequence[np.ndarray] | None = None,
    hidden: int = 16,
    decay: float = 0.04,
    steps: int = 80,
) -> Perceptron:
    """Of softmax over each table's rows or, given the rows' ``weights``, of a sigmoid for each."""
    inputs, wanted = (torch.tensor(np.concatenate(x, dtype=np.float32)) for x in (tables, answers))
    owners = torch.tensor(np.repeat(np.arange(len(tables)), list(map(len, tables))))
    mean, deviation = inputs.mean(dim=0), inputs.std(dim=0) + 0.02
    inputs = (inputs - mean) / deviation
    torch.manual_seed(0)
    first = torch.nn.Linear(len(mean), MEMBERS * hidden)
    last = torch.nn.Parameter(0.1 * torch.randn(MEMBERS, hidden))
    bias = torch.nn.Parameter(torch.zeros(MEMBERS))
    groups = [
        {"params": [first.weight, last], "weight_decay": decay},
        {"params": [first.bias, bias]},
    ]
    optimiser = torch.optim.Adam(groups)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.04, total_steps=steps)
    for _ in range(steps):
        odds = (first(inputs).relu().view(-1, MEMBERS, hidden) * last).sum(dim=2) + bias
        if weights is None:
            totals = torch.zeros(len(tables), MEMBERS).index_add(0, owners, odds.exp())
            loss = (totals.log().sum() - (wanted @ odds).sum()) / len(tables)
        else:
            shares = torch.tensor(np.concatenate(weights, dtype=np.float32))
            losses = torch.nn.functional.softplus(odds) - wanted[:, None] * odds
            loss = (shares @ losses).sum() / shares.sum()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():  # the first layer takes the standardisation in
        scaled = first.weight / deviation
        layers = (
            torch.vstack([scaled.T, first.bias - scaled @ mean]),
            torch.cat([last.ravel() / MEMBERS, bias.mean()[None]])[:, None],
        )
    return Perceptron(tuple(np.where(one.abs() < 1e-8, 0, one.numpy()) for one in layers))


def fit_chances(samples: Sequence[ReadingSample]) -> Perceptron:
    wanted = [softmax(sample.truths / IOU_SCALE) for sample in samples]
    return fit([sample.masks.table for sample in samples], wanted)


def left_out_chances(samples: Sequence[ReadingSample]) -> list[np.ndarray]:
    """Each from a network that did not see its photo."""
    folds = folds_of(samples)
    networks = [
        fit_chances([one for one, own in zip(samples, folds, strict=True) if own != fold])
        for fold in range(FOLDS)
    ]
    return [
        chances_from(networks[fold](one.masks.table), one.masks)
        for one, fold in zip(samples, folds, strict=True)
    ]


def folds_of(samples: Sequence[ReadingSample]) -> np.ndarray:
    return np.unique([sample.photo for sample in samples], return_inverse=True)[1] % FOLDS


def cards(sample: ReadingSample, chances: np.ndarray) -> np.ndarray:
    """As the gallery would choose them, the pick first."""
    chosen, reach = [], np.zeros(len(chances))
    for _ in range(CARDS):
        chosen.append((np.maximum(sample.masks.ious, reach) @ chances).argmax())
        reach = np.maximum(reach, sample.masks.ious[chosen[-1]])
    return np.array(chosen)


def fit_ratings(
    samples: Sequence[ReadingSample], chances: Sequence[np.ndarray]
) -> list[Perceptron]:
    """The accuracy is mostly asked of the pick, and the outline of the card that is best."""
    tables, truths, of_accuracy, of_outline = [], [], [], []
    for sample, own in zip(samples, chances, strict=True):
        shown = cards(sample, own)
        tables.append(rating_table(sample.masks, own)[shown])
        truths.append(sample.truths[shown])
        of_accuracy.append(np.where(np.arange(CARDS), 0.06, 1))
        of_outline.append(softmax(truths[-1] / 0.01))
    return [fit(tables, truths, each, 4, 0.006, 80) for each in (of_accuracy, of_outline)]


def report(samples: Sequence[ReadingSample], chances: Sequence[np.ndarray]) -> None:
    folds, rows = folds_of(samples), np.empty((len(samples), 7))
    for fold in range(FOLDS):
        others = np.flatnonzero(folds != fold).tolist()
        raters = fit_ratings([samples[n] for n in others], [chances[n] for n in others])
        for n in np.flatnonzero(folds == fold).tolist():
            shown, truths = cards(samples[n], chances[n]), samples[n].truths
            table, best = rating_table(samples[n].masks, chances[n]), shown[truths[shown].argmax()]
            reached = np.maximum.accumulate(truths[shown])[[0, 2, -1]]
            expected = expit(raters[0](table)[shown[0]]), expit(raters[1](table)[best])
            rows[n] = truths[0], *reached, truths.max(), *expected
    lines = []
    for kind in KINDS:
        if len(some := rows[[sample.kind == kind for sample in samples]]):
            ious = (f"{100 * mean:.1f}" for mean in some[:, :5].mean(axis=0))
            pairs = some[:, [5, 1]].T, some[:, [6, 3]].T
            fits = (f"{pearsonr(*p).statistic:.2f}, {(p[0] - p[1]).mean():+.3f}" for p in pairs)
            lines.append([f"{kind} ({len(some)})", *ious, *fits])
    heading = "first", "pick", "best of 3", "of 6", "of all", "pick: r, bias", "best card: r, bias"
    print_table(lines, ("cross-validated", *heading))


def train(samples: Sequence[ReadingSample]) -> None:
    previews = [sample for sample in samples if sample.kind == "preview"]
    samples = [sample for sample in samples if sample.kind != "preview"]
    chances = left_out_chances(samples)
    report(samples, chances)
    accuracy, outline = fit_ratings(samples, chances)
    # A preview shows one mask, so it goes by the expected IoU.
    tables, truths = [one.masks.table for one in previews], [one.truths for one in previews]
    preview = fit(tables, [softmax(each / 0.1) for each in truths], hidden=8, decay=0.02)
    networks = {"accuracy": accuracy, "outline": outline, "preview": preview}
    ship("scribble_deep", chance=fit_chances(samples), **networks)


def main(photos: int | None = None) -> None:
    """``photos`` limits each data set."""
    sources = (
        reading_samples.coco_photos(),
        reading_samples.click_photos(),
        reading_samples.scribble_photos(),
        reading_samples.voc_photos(),
    )
    every = list(chain.from_iterable(islice(source, photos) for source in sources))
    with single_threaded_blas():
        train([sample for cases in track(every, "Asking SAM") for sample in samples_of(cases)])


if __name__ == "__main__":
    typer.run(main)
