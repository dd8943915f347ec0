"""The deep pose model.

Run ``python -m benchmarks.accuracy.poses_deep parse|lsp|tune GENERATOR|people|facing|speed``.

``parse`` measures each stage of the model on PARSE 101–305. ``lsp`` repeats the paper's LSP
experiment on people of LSP extended that training never saw. ``tune`` tries λ and T on others.
``people`` finds the people in COCO's photos. ``facing`` asks which way they face.
``speed`` times every tenth PARSE test image.
"""

import json
import math
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
from PIL import Image
from scipy.optimize import linear_sum_assignment

from benchmarks.accuracy.poses import TEST, Found, mean_apk, parse_images
from benchmarks.public_data import DATA
from benchmarks.speed.poses import solve
from benchmarks.stopwatch import seconds_of
from benchmarks.table import MS, Goal, at_least, at_most, beside, figure, gain, print_table
from benchmarks.training.calibration import reliability
from benchmarks.training.facing import own_sided_people, turn_of
from benchmarks.training.pose_splits import LSPET_TEST, LSPET_TUNING, lspet_people
from embr_engine.decision.calibration import MAX_CALIBRATION_ERROR, calibration_error
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.picking import MIN_RIVAL_CHANCE, settle
from embr_engine.decision.rating import rate
from embr_engine.decision.steering import Steering
from embr_engine.imaging.image import load_image
from embr_engine.imaging.pose_measures import pck, pcp
from embr_engine.imaging.skeleton import BODY, COCO_SKELETON, Box
from embr_engine.networks.cues import DeepCues
from embr_engine.project.objects import PoseObject
from embr_engine.tasks.poses.deep import levels
from embr_engine.tasks.poses.defaults import DIVERSITY_RANGES, default_steering
from embr_engine.tasks.poses.detection import find_people
from embr_engine.tasks.poses.model import DEEP_CELL, DeepModel
from embr_engine.tasks.poses.model_file import load_pose_model
from embr_engine.tasks.poses.person import PreparedPerson, prepare_person
from embr_engine.tasks.poses.problem import build_pose_problem
from embr_engine.tasks.poses.task import new_people, person_problem

STAGES = "unaries alone", "with the tree", "with IDPR: the MAP"
TEMPERATURES = (0.03, 0.1, 0.3, 1.0, math.inf)
LSP_DIVERSITIES = (0.003, 0.01, 0.03)
MIN_KEYPOINTS, MIN_HEIGHT = (
    10,
    64,
)  # of COCO's 17, and in pixels, for a person who ought to be found

Cases = Iterator[tuple[np.ndarray, np.ndarray]]
Measure = Callable[[np.ndarray, np.ndarray], np.ndarray]


def stage_poses(sighting: levels.Localisation) -> list[np.ndarray]:
    """All are read from the frame that the whole model chose, so they differ only in scoring."""
    look, model = sighting.look, sighting.look.model
    odds = look.odds[model.joint_parts]
    rows, columns = np.unravel_index(odds.reshape(len(odds), -1).argmax(axis=1), odds.shape[1:])
    peaks = look.frame.to_photo(DEEP_CELL * (np.column_stack([columns, rows]) + 0.5)) - 0.5
    # As a labelling, the peaks get the same refinement within a cell as the other stages.
    labelling = np.zeros((len(look.odds), 4), int)
    labelling[model.joint_parts, 2:] = sighting.person.nearest_cells(peaks, 0)
    plain = replace(look, model=replace(model, relation_weight=0)).prepared(below=sighting.below)
    return [sighting.person.joints(labelling), levels.best_joints(plain), sighting.joints]


def report_stages(
    model: DeepModel,
    cases: Cases,
    steering: Steering,
    robust: Steering | None,
    targets: Sequence[Goal | None],
) -> None:
    picks = {"plain EMBR": steering} | ({"robust EMBR": robust} if robust else {})
    poses, oracles, detections, labels = [], [], [], []
    for image, truth in cases:
        photo = Image.fromarray(image)
        sighting = levels.close_in(photo, levels.first_sight(photo, model))
        found = Found.search(sighting.person, steering)
        poses.append([*stage_poses(sighting), *map(found.pick, picks.values())])
        oracles.append([measure(found.poses, truth).max() for measure in (pck, pcp)])
        detections.append(found.detections(steering))
        labels.append(truth)
    truths = np.array(labels)
    figures = 100 * np.array(
        [measure(np.array(poses), truths[:, None]).T for measure in (pck, pcp)]
    )
    rows = [
        (name, *map(figure, figures[:, stage].mean(axis=1)))
        for stage, name in enumerate((*STAGES, *picks))
    ]
    gains = figures[:, len(STAGES)] - figures[:, len(STAGES) - 1]
    rows.append(
        (
            "plain EMBR’s gain",
            *(gain(*each) for each in zip(gains, ["{:+.1f}"] * 2, targets, strict=True)),
        )
    )
    rows.append(("its target", *(target.text("{:+g}") if target else "" for target in targets)))
    rows.append(("best of the candidates", *(f"{100 * x:.1f}" for x in np.mean(oracles, axis=0))))
    print_table(rows, (f"{len(truths)} people", "PCK", "PCP"))
    print(f"\nAPK of EMBR: {mean_apk(detections, truths):.1f}")


def try_grid(model: DeepModel, grid: Sequence[Steering], measure: Measure) -> np.ndarray:
    """Each steering's mean on the tuning people. Each is prepared once, for every λ."""
    searches, figures = {steering.search_key: steering for steering in grid}, []
    for image, truth in lspet_people(LSPET_TUNING):
        person = prepare_person(image, model)
        found = {key: Found.search(person, steering) for key, steering in searches.items()}
        figures.append(measure(np.array([found[s.search_key].pick(s) for s in grid]), truth))
    return 100 * np.mean(figures, axis=0)


def tune(model: DeepModel, generator: str) -> None:
    base, span = default_steering(generator, deep=True), DIVERSITY_RANGES.get(generator)
    diversities = [min(base.diversity * x, span[1]) for x in (1 / 3, 1, 3)] if span else [0.0]
    grid = [base.changed(diversity=d, temperature=t) for d, t in product(diversities, TEMPERATURES)]
    first, *figures = try_grid(model, [grid[0].changed(pick="map"), *grid], pck)
    rows = zip(diversities, np.reshape(figures, (len(diversities), -1)), strict=True)
    print_table(
        [(f"{diversity:.2g}", *(f"{x:.1f}" for x in row)) for diversity, row in rows],
        (f"PCK at λ (the MAP: {first:.1f})", *(f"T = {t}" for t in TEMPERATURES)),
    )


def lsp(model: DeepModel) -> None:
    """As in the paper: the loss is PCP, λ and T are tuned for PCP, and then α."""
    base = default_steering("divmbest", deep=True).changed(loss="pcp")
    axes = LSP_DIVERSITIES, TEMPERATURES, (1.0, 0.8, 0.6, 0.4)
    grid = [base.changed(diversity=d, temperature=t, alpha=a) for d, t, a in product(*axes)]
    figures = try_grid(model, grid, pcp).reshape(-1, len(axes[2]))
    row = int(figures[:, 0].argmax())
    plain, robust = (grid[row * len(axes[2]) + int(at)] for at in (0, figures[row].argmax()))
    report_stages(model, lspet_people(LSPET_TEST), plain, robust, (None, at_least(1.27)))
    print(f"\nTuned: λ {plain.diversity}, T {plain.temperature}, α {robust.alpha}")


def overlaps(found: np.ndarray, true: np.ndarray) -> np.ndarray:
    """F×N intersections over unions, of boxes as left, top, right and bottom."""
    first, second = found[:, None], true[None]
    sides = np.minimum(first[..., 2:], second[..., 2:]) - np.maximum(
        first[..., :2], second[..., :2]
    )
    areas = [(boxes[..., 2:] - boxes[..., :2]).prod(axis=2) for boxes in (first, second)]
    shared = sides.clip(0).prod(axis=2)
    return shared / (areas[0] + areas[1] - shared)


def people(deep: DeepModel) -> None:
    """A box counts for one person. The rules were chosen on the file's first, third… photos."""
    coco = json.loads((DATA / "coco" / "person_keypoints_train2017.json").read_bytes())
    rows = []
    for (name, model), (half, start) in product(
        (("classic", load_pose_model()), ("deep", deep)), (("held out", 1), ("tuned on", 0))
    ):
        counts = np.zeros(4, int)
        for photo in coco["images"][start::2]:
            labels = [label for label in coco["annotations"] if label["image_id"] == photo["id"]]
            true = np.reshape([label["bbox"] for label in labels], (-1, 4))
            wanted = np.array([label["num_keypoints"] for label in labels]) >= MIN_KEYPOINTS
            wanted &= true[:, 3] > MIN_HEIGHT
            true[:, 2:] += true[:, :2]
            found = new_people(
                load_image(DATA / "coco" / "train2017" / photo["file_name"]), model, []
            )
            hits = overlaps(np.reshape(found, (-1, 4)), true) >= 0.4
            boxes, persons = linear_sum_assignment(hits * (1 + wanted), maximize=True)
            met = persons[hits[boxes, persons]]
            counts += wanted[met].sum(), wanted.sum(), len(found) - len(met), len(found)
        rows.append((name, half, "{} of {}".format(*counts[:2]), "{} of {}".format(*counts[2:])))
    print_table(rows, ("model", "photos", "people found (target 9 of 10)", "boxes on nobody"))


def coco_people() -> Iterator[tuple[np.ndarray, np.ndarray, Box]]:
    coco = json.loads((DATA / "coco" / "person_keypoints_train2017.json").read_bytes())
    names = {photo["id"]: photo["file_name"] for photo in coco["images"]}
    for label in coco["annotations"]:
        named = zip(COCO_SKELETON.joints, np.reshape(label["keypoints"], (-1, 3)), strict=True)
        left, top, width, height = label["bbox"]
        if height > MIN_HEIGHT and label["num_keypoints"] >= MIN_KEYPOINTS:
            image = load_image(DATA / "coco" / "train2017" / names[label["image_id"]])
            truth = BODY.arrange({name: row[:2] for name, row in named if row[2]})
            yield image, truth, (left, top, left + width, top + height)


def sided_answer(person: PreparedPerson, truth: np.ndarray) -> tuple[float, ...]:
    """How the truth is turned, the chance of a swap, the PCK with the image's sides and with the
    window's, and the accuracy that the window expects; NaN if it gives none."""
    steering = default_steering(deep=True)
    problem = person_problem(person, PoseObject.blank(1, "person", "#000000", BODY))
    candidates, decision = settle(problem, find_candidates(problem, steering), steering)
    pick, expected = candidates[decision.pick], rate(problem, steering, candidates, decision)
    scores = (float(pck(each.joints(pick), truth)) for each in (person, problem.body))
    return turn_of(truth), person.from_behind, *scores, expected.accuracy or math.nan


def facing(deep: DeepModel) -> None:
    """Against labels with the person's own left and right."""

    def column(cases: Iterable[tuple[np.ndarray, np.ndarray, Box | None]]) -> list[str]:
        found = [
            sided_answer(prepare_person(image, deep, box), truth) for image, truth, box in cases
        ]
        turns, chances, plain, own, expected = np.transpose(found)
        has_card = np.minimum(chances, 1 - chances) >= MIN_RIVAL_CHANCE
        cells = [f"{100 * plain.mean():.1f}", f"{100 * own.mean():.1f}", gain(100 * (own - plain))]
        for kind in (turns > 0, turns < 0, np.isnan(turns)):
            cells.append(f"{kind.sum()}; {(chances[kind] > 0.5).sum()}; {has_card[kind].sum()}")
        own, expected = own[is_rated := ~np.isnan(expected)], expected[is_rated]
        error = calibration_error(reliability(expected, own))
        return [
            *cells,
            f"{len(own)}; {1 - expected.mean():.0%}; {1 - own.mean():.0%}",
            figure(error, "{:.3f}", at_most(MAX_CALIBRATION_ERROR)),
            f"{np.corrcoef(expected, own)[0, 1]:.2f}",
        ]

    names = (
        "PCK with the image’s sides",
        "PCK with the likelier sides",
        "its gain",
        "people who face the camera; turned; with a swapped card",
        "who face away; turned; with a card",
        "seen from the side, or unclear; turned; with a card",
        "rated; their mean risk; their mean error",
        f"calibration error, ≤ {MAX_CALIBRATION_ERROR}",
        "r of risk and error",
    )
    lsp = column((image, truth, None) for image, truth in own_sided_people(LSPET_TEST))
    print_table(zip(names, lsp, column(coco_people()), strict=True), ("", "LSP extended", "COCO"))


def speed(model: DeepModel) -> None:
    def whole(image: np.ndarray) -> None:
        steering = default_steering(deep=True)
        problem = build_pose_problem(prepare_person(image, model))
        settle(problem, find_candidates(problem, steering), steering)

    times = []
    with tempfile.TemporaryDirectory() as os.environ["EMBR_CACHE"]:
        for image, truth in parse_images(slice(TEST.start, TEST.stop, 10)):
            cold, again = seconds_of(partial(whole, image)), seconds_of(partial(whole, image))
            pinning = partial(solve, prepare_person(image, model), {"left_wrist": truth[11]})
            times.append(
                (cold, again, seconds_of(pinning), seconds_of(partial(find_people, image, model)))
            )
    stages = {
        "from the photo to the pick of 50": at_most(1500),
        "the same, encoded ahead": None,
        "re-solve with one pin": at_most(50),
        "finding people": None,
    }
    # The first photo loads the network and the kernels.
    columns = zip(stages.items(), 1000 * np.transpose(times[1:]), strict=True)
    print_table(
        [
            (what, figure(ms.mean(), MS, aim), *beside(ms.max(), MS, aim))
            for (what, aim), ms in columns
        ],
        ("deep model", "mean", "slowest", "target"),
    )


if __name__ == "__main__":
    shipped = load_pose_model(None, DeepCues())
    assert isinstance(shipped, DeepModel)
    match sys.argv[1:]:
        case ["parse"]:
            report_stages(
                shipped,
                parse_images(TEST),
                default_steering("divmbest", deep=True),
                None,
                (at_least(0), None),
            )
        case ["tune", generator]:
            tune(shipped, generator)
        case [("lsp" | "people" | "facing" | "speed") as name]:
            {"lsp": lsp, "people": people, "facing": facing, "speed": speed}[name](shipped)
        case _:
            sys.exit(__doc__)
