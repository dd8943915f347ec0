"""The paper's experiments: ``python -m benchmarks.accuracy.paper scribbles|pose|pasting``.

Each is a run of ``embr evaluate`` with the paper's own model, into build/paper/NAME. That for poses
also replaces the docs' two plots.
"""

import csv
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.accuracy.ladder import IMAGES
from benchmarks.measures import apk
from benchmarks.public_data import DATA
from benchmarks.stopwatch import run_embr
from benchmarks.table import figure, print_table
from embr_engine.evaluation.experiment import EMBR, MAP, ORACLE, PERTURB, ROBUST
from embr_engine.imaging.image import load_image
from embr_engine.tasks.poses.data_sets import PARSE_TRAINING_SIZE, read_joint_file
from embr_engine.tasks.poses.detection import detect
from embr_engine.tasks.poses.model_file import load_pose_model
from embr_engine.tasks.poses.person import prepare_person

OUT = Path("build", "paper")
PUBLISHED = DATA / "reference" / "pose" / "PARSE_model.mat"
DETECTOR_THRESHOLD = -2

HAMMING, BOUNDARY = ("--generator", "divmbest"), ("--generator", "boundary", "--no-perturb")
VOC_OBJECTS = "segment", DATA / "voc-objects", "--model", "paper"
SPARSE_STROKES = "--scribbles", DATA / "grabcut" / "scribbles-sparse"
SPARSE = "segment", DATA / "grabcut", "--model", "paper", *SPARSE_STROKES
PARSE = "pose", DATA / "parse", "--model", PUBLISHED, *HAMMING
PARSE_APK = *PARSE, "--no-perturb", "--measure", "apk"
PAPERS_RANGES = (
    *("--lambda", "0.001,0.002,0.004,0.0079,0.016,0.032,0.05"),
    *("--temperature", ",".join(str(tenths / 10) for tenths in range(11))),
)
VOC = "paste", DATA / "voc2007", "--cues", "classic", "--split", "test", *HAMMING


COLUMNS = (
    *("MAP", "EMBR: λ, T", "its gain", "λ, T, M", "robust", "Perturb-and-MAP", "oracle"),
    *("robust: mean of folds", "robust: fitted", "its α"),
)


@dataclass(frozen=True)
class PaperRun:
    name: str
    title: str
    arguments: tuple[object, ...]


@dataclass(frozen=True)
class PaperComparison:
    measure: str
    in_paper: tuple[str, ...]  # the first of COLUMNS
    robust_variant: str  # what the paper tunes before α
    runs: tuple[PaperRun, ...]


COMPARISONS = {
    "scribbles": PaperComparison(
        "IoU",
        ("about 62", "68.87", "about +7", "", "70.57"),
        "lambda-t",
        (
            PaperRun("voc-hamming", "VOC, Hamming", (*VOC_OBJECTS, *HAMMING)),
            PaperRun("voc-boundary", "VOC, boundary", (*VOC_OBJECTS, *BOUNDARY)),
            PaperRun("sparse-hamming", "GrabCut, Hamming", (*SPARSE, *HAMMING)),
            PaperRun("sparse-boundary", "GrabCut, boundary", (*SPARSE, *BOUNDARY)),
        ),
    ),
    "pose": PaperComparison(
        "APK, or PCK where named",
        ("", "71.02", "", "71.53", "72.32"),
        "lambda-t-m",
        (
            PaperRun("parse-apk", "full grid", PARSE_APK),
            PaperRun("parse-apk-narrow", "narrow grid", (*PARSE_APK, *PAPERS_RANGES)),
            PaperRun("parse-pck", "PCK", (*PARSE, "--no-perturb")),
            # Noise costs four seconds a photo.
            PaperRun("parse-perturb", "PCK, every fifth photo", (*PARSE, "--limit", 41)),
        ),
    ),
    "pasting": PaperComparison(
        "corpus mean IoU",
        ("44.8", "45.82", "+1.02", "", "46.23"),
        "lambda-t",
        (PaperRun("pasting", "ours", (*VOC, "--measure", "corpus-iou")),),
    ),
}


def evaluate(run: PaperRun) -> None:
    arguments = ["evaluate", *map(str, run.arguments), "-o", str(OUT / run.name)]
    print(f"{run.name}: embr {shlex.join(arguments)}", file=sys.stderr, flush=True)
    run_embr(*arguments)


def read_table(run: PaperRun, name: str) -> list[dict[str, str]]:
    return list(csv.DictReader((OUT / run.name / name).read_text("utf-8").splitlines()))


def result_cells(run: PaperRun, robust_variant: str) -> list[str]:
    results = {(row["method"], row["variant"]): row for row in read_table(run, "results.csv")}

    def cell(method: str, variant: str = "", column: str = "accuracy", form: str = "{:.2f}") -> str:
        row = results.get((method, variant))
        return figure(float(row[column]), form) if row else ""

    gains = (cell(EMBR, "lambda-t", name, "{:+.1f}") for name in ("gain", "gain_low", "gain_high"))
    return [
        *(run.title, cell(MAP), cell(EMBR, "lambda-t"), "{} ({} to {})".format(*gains)),
        *(cell(EMBR, "lambda-t-m"), cell(ROBUST, robust_variant)),
        *(cell(PERTURB, "lambda-t"), cell(ORACLE)),
        *(cell(ROBUST, robust_variant, column) for column in ("mean_of_folds", "fitted")),
        cell(ROBUST, robust_variant, "alpha", "{:g}"),
    ]


def print_table_one(run: PaperRun) -> None:
    """Whether it matters which measure is tuned for."""
    table = read_table(run, "table-1.csv")
    rows = (list(row.values()) for row in table)
    cells = ([name, *(figure(float(n), "{:.2f}") for n in rest)] for name, *rest in rows)
    print_table(cells, list(table[0]))


def report(task: str) -> None:
    comparison = COMPARISONS[task]
    paper = ["paper", *comparison.in_paper, *[""] * (len(COLUMNS) - len(comparison.in_paper))]
    ours = [result_cells(run, comparison.robust_variant) for run in comparison.runs]
    print_table([paper, *ours], (comparison.measure, *COLUMNS))
    if task != "scribbles":
        print_table_one(comparison.runs[0])
    if task == "pose":
        row = "APK of the ordinary detector", "64.5", f"{detector_apk():.2f}"
        print_table([row], ("what", "paper", "ours"))
        for name in "against-m.png", "sensitivity.png":
            shutil.copyfile(OUT / comparison.runs[0].name / name, IMAGES / f"paper-{name}")


def detector_apk() -> float:
    """The paper's baseline for poses is no MAP: it keeps every pose that survives suppression."""
    model, table = load_pose_model(PUBLISHED), read_joint_file(DATA / "parse" / "labels.mat")
    found = []
    for number, photo in enumerate(table.photos[PARSE_TRAINING_SIZE:]):
        assert photo is not None
        person = prepare_person(load_image(photo), model)
        labellings, scores = detect(person, DETECTOR_THRESHOLD)
        found.append((person.joints(labellings), scores, np.full(len(scores), number)))
    poses, scores, images = map(np.concatenate, zip(*found, strict=True))
    return 100 * apk(poses, scores, images, table.joints[PARSE_TRAINING_SIZE:]).mean()


def main(task: str) -> None:
    if not DATA.is_dir():
        sys.exit(f"There are no data sets in {DATA}. Name their folder in EMBR_DATA.")
    for run in COMPARISONS[task].runs:
        evaluate(run)
    report(task)


if __name__ == "__main__":
    match sys.argv[1:]:
        case [name] if name in COMPARISONS:
            main(name)
        case _:
            sys.exit(__doc__)
