"""Each case's score with deep cues, on evenly spaced held-out photos, for a paired comparison.

``beside_release`` also runs these functions in the release, with that release's imports.
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from benchmarks.accuracy.masks import judge
from benchmarks.accuracy.poses import TEST, Found, parse_images
from benchmarks.accuracy.scenes import VOC, answered, truths
from benchmarks.public_data import DATA
from benchmarks.scribble_sets import read_scribble_cases
from embr_engine.imaging.hints import Hints
from embr_engine.imaging.image import load_image
from embr_engine.imaging.pose_measures import pck
from embr_engine.networks.cues import DeepCues
from embr_engine.tasks.masks.photo import prepare_photo
from embr_engine.tasks.masks.problem import build_problem
from embr_engine.tasks.masks.zoom import zoomed_problem
from embr_engine.tasks.poses.defaults import default_steering as pose_steering
from embr_engine.tasks.poses.model_file import load_pose_model
from embr_engine.tasks.poses.person import prepare_person
from embr_engine.tasks.scenes.defaults import default_steering as scene_steering
from embr_engine.tasks.scenes.examples import read_examples
from embr_engine.tasks.scenes.scorer_file import load_scorer


def spaced(items: Sequence[Any], count: int) -> list[Any]:
    places = np.linspace(0, len(items) - 1, min(count, len(items)))
    return [items[round(place)] for place in places]


def mask_ious(photos: int) -> list[float]:
    cases, ious = read_scribble_cases(DATA, "held-out"), []
    for path in spaced(sorted({case.photo for case in cases}), photos):
        photo = prepare_photo(load_image(path), cues=DeepCues())
        for case in (case for case in cases if case.photo == path):
            problem = build_problem(photo, Hints(case.scribbles))
            ious.append(judge(case, zoomed_problem(problem) or problem).pick)
    return ious


def pose_pcks(photos: int) -> list[float]:
    model, steering = load_pose_model(cues=DeepCues()), pose_steering(deep=True)
    return [
        float(pck(Found.search(prepare_person(image, model), steering).pick(steering), truth))
        for image, truth in spaced(list(parse_images(TEST)), photos)
    ]


def scene_overlaps(photos: int) -> list[Any]:
    """Each photo's intersections and unions, by class."""
    scorer, steering = load_scorer(cues=DeepCues()), scene_steering(deep=True)
    examples = spaced(read_examples(VOC, splits=["test"]).examples, photos)
    return [answered(truth, steering)[1].tolist() for truth in truths(examples, scorer)]


def print_scores(photos: int) -> None:
    print(json.dumps([score(photos) for score in (mask_ious, pose_pcks, scene_overlaps)]))
