"""Pasting's speed and memory in the engine, with a cache of its own that starts empty."""

import os
import tempfile
from dataclasses import replace
from functools import partial

import numpy as np
import typer
from PIL import Image

from benchmarks.accuracy.scenes import VOC
from benchmarks.stopwatch import peak_gigabytes, seconds_of
from benchmarks.table import at_most, beside, figure, print_table
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.picking import settle
from embr_engine.imaging.image import load_image
from embr_engine.networks.cues import choose_cues
from embr_engine.tasks.scenes.defaults import default_steering
from embr_engine.tasks.scenes.examples import read_examples
from embr_engine.tasks.scenes.learning import learn_scorer
from embr_engine.tasks.scenes.prepared import prepare_scene
from embr_engine.tasks.scenes.problem import build_scene_problem
from embr_engine.tasks.scenes.scorer_file import load_scorer

PHOTO_TARGETS = {"classic": at_most(2), "deep": at_most(8)}  # seconds
LEARNING_TARGET = at_most(30)

app = typer.Typer(help=__doc__, add_completion=False)


def photo_rows(cues: str, count: int) -> list[tuple[str, ...]]:
    scorer, steering = load_scorer(cues=choose_cues(cues)), default_steering(deep=cues == "deep")

    def label(image: np.ndarray) -> None:
        problem = build_scene_problem(prepare_scene(image, scorer))
        found, decision = settle(problem, find_candidates(problem, steering), steering)
        problem.label_map(found[decision.pick])

    images = (load_image(example.photo) for example in read_examples(VOC, splits=["test"]).examples)
    first, *usual = [image for image in images if image.shape[:2] == (375, 500)][: count + 1]
    large = np.asarray(Image.fromarray(first).resize((4000, 3000)))
    with tempfile.TemporaryDirectory() as os.environ["EMBR_CACHE"]:
        label(first)
        *times, on_large = (seconds_of(partial(label, image)) for image in (*usual, large))
    median = float(np.median(times))
    return [
        (f"500×375, {cues} cues", *beside(median, "{:.2f} s", PHOTO_TARGETS[cues])),
        (f"4000×3000, {cues} cues", *beside(on_large, "{:.2f} s")),
    ]


@app.command()
def photos(count: int = 4) -> None:
    """From a new photo's pixels to 30 candidates and the pick's label map."""
    rows = (row for cues in PHOTO_TARGETS for row in photo_rows(cues, count))
    print_table(rows, ("a new photo → its label map", "time", "target"))


@app.command()
def learning(cues: str = "classic", count: int = 50) -> None:
    """Learning from that many photos, whose features are put in the usual cache first."""
    everything = read_examples(VOC)
    learn = partial(learn_scorer, replace(everything, examples=everything.examples[:count]))
    learn(choose_cues(cues))
    seconds = seconds_of(partial(learn, choose_cues(cues)))
    time = beside(seconds, "{:.1f} s", LEARNING_TARGET)
    row = f"{count} photos", *time, figure(peak_gigabytes(), "{:.2f} GB")
    print_table([row], (f"learning, {cues} cues", "time", "target", "peak memory"))


if __name__ == "__main__":
    app()
