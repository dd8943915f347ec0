"""Poses of any skeleton, learned by ``embr prelabel`` from 20 frames of the first 60% of a set.

accuracy: on the last 40%, with the frames that EMBR suggests.
choice: those frames against random ones.
identities: the flies of the last 40%, followed by ``embr track``.
speed: learning, a frame, and a pin.
"""

import argparse
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.optimize import linear_sum_assignment

from benchmarks.animal_sets import AnimalSet, read_set
from benchmarks.stopwatch import Stopwatch, run_embr
from benchmarks.table import at_least, at_most, beside, figure, gain, print_table, timings
from embr_engine.base import fingerprints
from embr_engine.base.cache import Arrays, cache_key, cached
from embr_engine.base.progress import no_progress
from embr_engine.decision.cards import cards_for
from embr_engine.folder.examples import summarise
from embr_engine.folder.frames_to_label import FIRST_FRAMES, suggest_frames
from embr_engine.folder.pose_learning import learn_folder_poses
from embr_engine.imaging.image import load_image
from embr_engine.imaging.pose_measures import pose_size
from embr_engine.project.objects import PoseObject, box_around_points
from embr_engine.project.store import Store
from embr_engine.tasks.poses.guessing import Guess
from embr_engine.tasks.poses.learned.animals import find_animals
from embr_engine.tasks.poses.model import LearnedModel
from embr_engine.tasks.poses.model_file import load_pose_model
from embr_engine.tasks.poses.problem import build_pose_problem
from embr_engine.tasks.poses.task import LEARNED_FILE, POSES

SETS = "openfield", "reaching", "flies"
RADII = np.array([0.1, 0.05])
STEERING = POSES.default_steering()


class Scored(NamedTuple):
    """Of one true animal. Errors are of its labelled joints, and infinite for one left out."""

    size: float
    pick: np.ndarray  # in pixels
    map: np.ndarray
    cards: np.ndarray  # cards × joints
    risks: np.ndarray
    unlabelled: int  # joints that the truth lacks
    invented: int  # those of them that the pick has


def suggested(animals: AnimalSet, folder: Path) -> list[str]:
    store = Store(animals.copy(animals.pool, folder))
    return sorted(suggest_frames(store, summarise(store, animals.pool, no_progress)))


def labelled_folder(animals: AnimalSet, names: list[str], folder: Path) -> Store:
    store = Store(animals.copy(names, folder))
    for name in names:
        file, poses = store.open(name), []
        for number, joints in enumerate(animals.truth[name].tolist(), 1):
            points = tuple(None if np.isnan(x) else (x, y) for x, y in joints)
            blank = PoseObject.blank(number, "animal", "#e69f00", animals.skeleton)
            poses.append(blank.model_copy(update={"points": points, "state": "fixed"}))
        file.save(file.document.model_copy(update={"status": "accepted", "objects": tuple(poses)}))
    return store


def learned(animals: AnimalSet, names: list[str], folder: Path) -> Path:
    """The model's file. It is cached for as long as the engine stays the same."""

    def learn() -> Arrays:
        store = labelled_folder(animals, names, folder)
        run_embr("prelabel", folder, "--cues", "classic", "--jobs", 1)
        return {"model": np.fromfile(store.place_to_keep(LEARNED_FILE), np.uint8)}

    taught = (animals.truth[name] for name in names)
    key = cache_key("animal model", fingerprints.of_engine(), animals.skeleton, names, *taught)
    cached(key, learn)["model"].tofile(path := folder.with_suffix(".npz"))
    return path


def usual_model(name: str, work: Path) -> tuple[AnimalSet, list[str], Path]:
    animals = read_set(name, work)
    names = suggested(animals, work / f"{name}-pool")
    return animals, names, learned(animals, names, work / name)


def errors_of(poses: np.ndarray, truth: np.ndarray) -> np.ndarray:
    distances = np.linalg.norm(poses - truth, axis=-1)[..., ~np.isnan(truth[:, 0])]
    return np.nan_to_num(distances, nan=np.inf)


def matched(found: list[np.ndarray], truth: np.ndarray) -> dict[int, int]:
    """For each true animal that has one, the found pose that is nearest."""
    gaps = [[np.median(errors_of(pose, true).clip(max=1e4)) for pose in found] for true in truth]
    return dict(zip(*linear_sum_assignment(np.reshape(gaps, (len(truth), -1))), strict=True))


def scored(animals: AnimalSet, model_file: Path) -> tuple[list[Scored], int]:
    """With the number of animals that were found and are not there."""
    model, rows, spare = load_pose_model(model_file), [], 0
    assert isinstance(model, LearnedModel)
    for name in animals.test:
        found = find_animals(load_image(animals.photos[name]), model)
        guesses = [Guess.of("", None, each, STEERING) for each in found]
        pairs = matched([each.joints for each in guesses], animals.truth[name])
        spare += len(guesses) - len(pairs)
        for index, truth in enumerate(animals.truth[name]):
            is_seen, size = ~np.isnan(truth[:, 0]), float(pose_size(truth))
            if index not in pairs:
                missed = np.full(is_seen.sum(), np.inf)
                ones = np.ones_like(missed)
                rows.append(Scored(size, missed, missed, missed[None], ones, (~is_seen).sum(), 0))
                continue
            guess = guesses[pairs[index]]
            errors = errors_of(guess.problem.joints(guess.candidates.labellings), truth)
            cards = cards_for(guess.problem, STEERING, guess.candidates, guess.decision)
            shown = errors[[card.labelling for card in cards]]
            invented = int((~np.isnan(guess.joints[~is_seen, 0])).sum())
            risks = guess.joint_risks[is_seen]
            rows.append(Scored(size, shown[0], errors[0], shown, risks, (~is_seen).sum(), invented))
    return rows, spare


def pck_of(rows: list[Scored], which: str = "pick") -> np.ndarray:
    """Animals × radii, in per cent. Of the cards, the best one counts."""
    errors = (np.atleast_2d(getattr(row, which)) / row.size for row in rows)
    return 100 * np.array([(each[..., None] <= RADII).mean(axis=1).max(axis=0) for each in errors])


def nearest_frame_errors(animals: AnimalSet, names: list[str]) -> np.ndarray:
    """Of the points of the labelled frame that looks most alike, where both have the joint."""

    def small(name: str) -> np.ndarray:
        return np.asarray(Image.open(animals.photos[name]).convert("L").reduce(8), float)

    known, errors = {name: small(name) for name in names}, []
    for name in animals.test:
        picture = small(name)
        alike = [each for each in names if known[each].shape == picture.shape]
        nearest = min(alike, key=lambda each: np.square(known[each] - picture).sum())
        errors.append(errors_of(animals.truth[nearest][0], animals.truth[name][0]))
    return np.concatenate(errors)[np.isfinite(np.concatenate(errors))]


def accuracy(work: Path) -> None:
    columns = []
    for name in SETS:
        animals, names, model_file = usual_model(name, work)
        rows, spare = scored(animals, model_file)
        pck, median = pck_of(rows).mean(axis=0), np.median(np.concatenate([r.pick for r in rows]))
        goals = (at_least(92), at_least(65)) if name == "openfield" else (None, None)
        copied = np.median(nearest_frame_errors(animals, names)) if name != "flies" else np.nan
        risks = np.concatenate([row.risks for row in rows])
        is_wrong = np.concatenate([row.pick > RADII[0] * row.size for row in rows])
        caught = np.count_nonzero(is_wrong[np.argsort(-risks, kind="stable")[: len(risks) // 5]])
        share = figure(100 * caught / max(is_wrong.sum(), 1), "{:.0f}%", at_least(75))
        columns.append(
            [
                f"{len(animals.test)}; {len(risks)}",
                " / ".join(map(figure, pck, ["{:.1f}"] * 2, goals)),
                figure(median, "{:.1f} px", at_most(copied / 2) if name == "reaching" else None),
                "" if np.isnan(copied) else figure(copied, "{:.1f} px"),
                gain(pck_of(rows)[:, 0] - pck_of(rows, "map")[:, 0]),
                " / ".join(map(figure, pck_of(rows, "cards").mean(axis=0))),
                f"{share if is_wrong.any() else 'all'} ({caught} of {is_wrong.sum()})",
                f"{sum(np.isinf(row.pick).all() for row in rows)}; {spare}",
                f"{sum(np.isinf(row.pick).sum() for row in rows)}; "
                f"{sum(row.invented for row in rows)} of {sum(row.unlabelled for row in rows)}",
            ]
        )
    measures = {
        "test frames; labelled joints": "",
        "PCK at 0.1 / 0.05": "openfield ≥ 92 / 65",
        "median error": "reaching ≤ half the next row",
        "that of the labelled frame that looks most alike": "",
        "the pick's PCK at 0.1 over the MAP's": "",
        "the best of six cards": "",
        "wrong joints that are in the riskiest fifth": "≥ 75%",
        "animals missed; invented": "",
        "labelled joints left out; unlabelled ones given": "",
    }
    table = zip(measures, *columns, measures.values(), strict=True)
    print_table(table, ("what", *SETS, "target"))


def choice(work: Path, draws: int) -> None:
    animals, _, model_file = usual_model("openfield", work)

    def random_draws(count: int) -> Iterator[np.ndarray]:
        for draw in range(draws):
            names = np.random.default_rng(draw).permutation(animals.pool)[:count].tolist()
            model = learned(animals, sorted(names), work / f"random-{count}-{draw}")
            yield pck_of(scored(animals, model)[0])

    ours = pck_of(scored(animals, model_file)[0])
    rows = [(f"{FIRST_FRAMES} suggested", *map(figure, ours.mean(axis=0)), "", "")]
    for count in FIRST_FRAMES, 2 * FIRST_FRAMES:
        theirs = np.mean(list(random_draws(count)), axis=0)
        goal = at_least(0) if count > FIRST_FRAMES else None
        leads = (gain(each, target=goal) for each in (ours - theirs).T)
        rows.append((f"{count} at random", *map(figure, theirs.mean(axis=0)), *leads))
    heading = "frames of openfield", "PCK at 0.1", "at 0.05", "the suggested lead by", "at 0.05"
    print_table(rows, heading)


def identities(work: Path) -> None:
    animals, _, model_file = usual_model("flies", work)
    folder, flags = animals.copy(animals.test, work / "flies-test"), []
    for pose in animals.truth[animals.test[0]]:
        box = box_around_points(map(tuple, pose[~np.isnan(pose[:, 0])])) or ()
        flags += ["--box", ",".join(f"{side:.0f}" for side in box)]
    out = work / "flies-track"
    run_embr("track", folder, "-o", out, "--model", model_file, "--jobs", 1, *flags)
    entries = json.loads((out / "report.json").read_text("utf-8"))["images"]
    owners: list[list[int]] = [[], []]
    for entry in entries:
        for own, person in zip(owners, entry["people"], strict=True):
            if person["joints"] is not None:
                pose = np.array([point or (np.nan, np.nan) for point in person["joints"]])
                gaps = [np.median(errors_of(pose, true)) for true in animals.truth[entry["file"]]]
                own.append(int(np.argmin(gaps)))
    switches = sum(len(np.flatnonzero(np.diff([fly, *own]))) for fly, own in enumerate(owners))
    lost = 2 * len(entries) - sum(map(len, owners))
    print_table(
        [
            (f"identity switches in {len(entries)} frames", *beside(switches, "{}", at_most(0))),
            ("poses missing from the two tracks", str(lost), ""),
        ]
    )


def speed(work: Path) -> None:
    os.environ["EMBR_CACHE"] = str(work / "cache")  # so that nothing is timed from the cache
    rows = []
    for name in SETS:
        animals, watch = read_set(name, work), Stopwatch()
        store = labelled_folder(
            animals, suggested(animals, work / f"{name}-pool"), work / f"{name}-timed"
        )
        summaries = summarise(
            store, sorted(p.name for p in store.folder.glob("*.jpg")), no_progress
        )
        with watch("learning"):
            poses = learn_folder_poses(store, summaries, None, [], no_progress)
        assert poses and poses.labeller.model
        for image in (load_image(animals.photos[each]) for each in animals.test[:20]):
            with watch("frame"):
                poses.labeller.label(image)
            for animal in find_animals(image, poses.labeller.model):
                joints = animal.joints(build_pose_problem(animal).open_solver().solve())
                pins = {animals.skeleton.joints[0]: np.nanmean(joints, axis=0)}
                with watch("pin"):
                    build_pose_problem(animal, pins).open_solver().solve()
        learning = figure(watch.seconds["learning"][0], "{:.0f} s", at_most(90))
        frame, pin = (watch.seconds[stage][1:] for stage in ("frame", "pin"))
        rows.append((name, learning, timings(frame, at_most(300))[0], timings(pin, at_most(50))[0]))
    print_table(rows, ("set", "learning, ≤ 90 s", "a frame, ≤ 300 ms", "a pin, ≤ 50 ms"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("accuracy", "choice", "identities", "speed"))
    parser.add_argument("--draws", type=int, default=3, help="of random frames, for choice")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        if options.what == "choice":
            choice(work, options.draws)
        else:
            {"accuracy": accuracy, "identities": identities, "speed": speed}[options.what](work)


if __name__ == "__main__":
    main()
