"""Pasting on VOC 2007: accuracy on its test photos, few examples, and the choice of steering."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import typer
from rich.progress import track

from benchmarks.fewshot_draws import draw_examples
from benchmarks.public_data import DATA
from benchmarks.table import at_least, beside, figure, print_table
from embr_engine.cli.console import console
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.picking import settle
from embr_engine.decision.risk import weigh
from embr_engine.decision.steering import Steering
from embr_engine.imaging.image import load_image
from embr_engine.imaging.mask_measures import mean_iou
from embr_engine.networks.cues import choose_cues
from embr_engine.tasks.scenes.defaults import default_steering
from embr_engine.tasks.scenes.evaluation import LabelMapTruth
from embr_engine.tasks.scenes.examples import Example, read_examples
from embr_engine.tasks.scenes.learning import learn_scorer
from embr_engine.tasks.scenes.prepared import prepare_scene
from embr_engine.tasks.scenes.problem import build_scene_problem
from embr_engine.tasks.scenes.proposals import object_overlaps
from embr_engine.tasks.scenes.scorer import Scorer
from embr_engine.tasks.scenes.scorer_file import load_scorer

VOC = DATA / "voc2007"
TARGETS = {"classic": (at_least(0.65), at_least(20)), "deep": (None, at_least(78))}
TEMPERATURES = (0.02, 0.05, 0.1, 0.2, 0.5, 2.0)
STRENGTHS = {
    "divmbest": (0.001, 0.002, 0.005, 0.01, 0.02, 0.08),
    "perturb": (0.005, 0.01, 0.02, 0.04, 0.08),
}

app = typer.Typer(help=__doc__, add_completion=False)


def truths(examples: Sequence[Example], scorer: Scorer) -> Iterator[LabelMapTruth]:
    for example in track(examples, "Photos", console=console):
        problem = build_scene_problem(prepare_scene(load_image(example.photo), scorer))
        yield LabelMapTruth.of(problem, example.class_map(scorer.classes))


def outcomes(truth: LabelMapTruth, steering: Steering, temperatures: Sequence[float]) -> np.ndarray:
    """The overlaps of the MAP, of the oracle, and of EMBR at each temperature."""
    found = find_candidates(truth.problem, steering)
    overlaps = truth.overlaps(found.labellings)
    oracle = mean_iou(*overlaps.swapaxes(0, 1)).argmax()
    picks = [found.sequence[weigh(found, each, 1.0).pick] for each in temperatures]
    return overlaps[np.array([0, oracle, *picks])]


def answered(truth: LabelMapTruth, steering: Steering) -> np.ndarray:
    """The overlaps of the MAP and of the steering's answer."""
    found, decision = settle(truth.problem, find_candidates(truth.problem, steering), steering)
    return truth.overlaps(np.array([found[0], found[decision.pick]]))


def corpus_iou(overlaps: np.ndarray) -> np.ndarray:
    """Photos × answers × 2 × classes -> VOC's measure of each answer, in percent."""
    return 100 * mean_iou(*overlaps.sum(axis=0).swapaxes(0, 1))


@app.command()
def accuracy(cues: str = "classic") -> None:
    """The shipped model with its default steering."""
    scorer = load_scorer(cues=choose_cues(cues))
    steering, test = default_steering(deep=cues == "deep"), read_examples(VOC, splits=["test"])
    results, best, counts = [], [], []
    for example, truth in zip(test.examples, truths(test.examples, scorer), strict=True):
        results.append(answered(truth, steering))
        proposals = truth.problem.proposals
        objects = example.object_map(proposals.regions.shape)
        pixels = proposals.label_counts(objects, len(example.objects) + 1)
        best += object_overlaps(proposals.members, pixels).max(axis=0).tolist()
        counts.append(len(proposals))
    reach, target = TARGETS[cues]
    rows = [
        ("proposals a photo", figure(float(np.mean(counts)), "{:.0f}"), ""),
        (
            f"their mean best IoU with the {len(best)} objects",
            *beside(float(np.mean(best)), "{:.3f}", reach),
        ),
        ("mean IoU", *beside(corpus_iou(np.array(results))[1], "{:.1f}", target)),
    ]
    print_table(rows, (f"{cues} cues", "measured", "target"))


@app.command()
def few(cues: str = "deep") -> None:
    """Learning from photos that hold 1, 5 and 20 objects of each class."""
    everything, test = read_examples(VOC), read_examples(VOC, splits=["test"]).examples
    steering, rows = default_steering(deep=cues == "deep"), []
    for wanted in (1, 5, 20):
        chosen = replace(everything, examples=draw_examples(everything.examples, wanted, 0))
        scorer = learn_scorer(chosen, choose_cues(cues)).scorer
        found = [answered(truth, steering) for truth in truths(test, scorer)]
        first, picked = corpus_iou(np.array(found))
        sizes = wanted, len(chosen.examples), int(np.median(scorer.examples))
        rows.append((*map(str, sizes), f"{first:.1f}", f"{picked:.1f}"))
    print_table(
        rows, ("least examples of a class", "photos", "median examples", "MAP", "default pick")
    )


@app.command()
def tune(cues: str = "classic", every: int = 1) -> None:
    """λ against T on val, or on every n-th of its photos, for a scorer that learned from train."""
    scorer = learn_scorer(read_examples(VOC, splits=["train"]), choose_cues(cues)).scorer
    cases = list(truths(read_examples(VOC, splits=["val"]).examples[::every], scorer))
    for generator, strengths in STRENGTHS.items():
        rows = []
        for strength in strengths:
            steering = default_steering(generator, cues == "deep").changed(diversity=strength)
            found = np.array([outcomes(truth, steering, TEMPERATURES) for truth in cases])
            rows.append((str(strength), *(f"{value:.1f}" for value in corpus_iou(found))))
        print_table(rows, (generator, "MAP", "oracle", *(f"T {each}" for each in TEMPERATURES)))


if __name__ == "__main__":
    app()
