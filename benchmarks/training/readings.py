"""Train the networks that weigh and rate the masks which a click, strokes or a correction may mean.

It prints their cross-validated figures. Afterwards, ``benchmarks.accuracy.clicks --keep`` checks
the ratings on held-out photos.
"""

from collections.abc import Sequence
from itertools import islice, product

import numpy as np
import torch
import typer
from rich.progress import track
from scipy.special import expit, softmax
from scipy.stats import pearsonr

from benchmarks.table import print_table
from benchmarks.training.cues import ship
from benchmarks.training.reading_samples import KINDS, ReadingSample, samples_of, training_photos
from embr_engine.base.threads import single_threaded_blas
from embr_engine.cli.console import console
from embr_engine.networks.perceptron import Perceptron
from embr_engine.tasks.masks.deep.weighing import chances_from, rating_table

FOLDS = 3
# A mask whose IoU is this much lower is the one meant 1/e as often: at first, and in a correction.
IOU_SCALES = {False: 0.025, True: 0.012}
CARDS = 6
MEMBERS = 4  # networks whose log-odds are averaged


def fit(
    tables: Sequence[np.ndarray],
    answers: Sequence[np.ndarray],
    weights: Sequence[np.ndarray] | None = None,
    hidden: int = 16,
    decay: float = 0.015,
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
        scaled = first.weight / deviation * (inputs.std(dim=0) > 0)
        layers = (
            torch.vstack([scaled.T, first.bias - scaled @ mean]),
            torch.cat([last.ravel() / MEMBERS, bias.mean()[None]])[:, None],
        )
    return Perceptron(tuple(np.where(one.abs() < 1e-8, 0, one.numpy()) for one in layers))


def fit_chances(samples: Sequence[ReadingSample], of_changes: bool) -> Perceptron:
    samples = [sample for sample in samples if sample.masks.has_changes == of_changes]
    wanted = [softmax(sample.truths / IOU_SCALES[of_changes]) for sample in samples]
    return fit([sample.masks.table for sample in samples], wanted)


def left_out_chances(samples: Sequence[ReadingSample]) -> list[np.ndarray]:
    """Each from a network that did not see its photo."""
    folds, networks = folds_of(samples), {}
    for fold, of_changes in product(range(FOLDS), IOU_SCALES):
        others = [one for one, own in zip(samples, folds, strict=True) if own != fold]
        networks[fold, of_changes] = fit_chances(others, of_changes)
    return [
        chances_from(networks[fold, one.masks.has_changes](one.masks.table), one.masks)
        for one, fold in zip(samples, folds.tolist(), strict=True)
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
    networks |= {"chance": fit_chances(samples, False), "change": fit_chances(samples, True)}
    ship("scribble_deep", **networks)


def main(part: int = 0, parts: int = 1) -> None:
    """SAM's answers are cached photo by photo. Several ``parts``, each a process of its own, only
    fill that cache."""
    photos = track(islice(training_photos(), part, None, parts), "Asking SAM", console=console)
    with single_threaded_blas():
        samples = [sample for cases in photos for sample in samples_of(cases)]
        if parts == 1:
            train(samples)


if __name__ == "__main__":
    typer.run(main)
