"""Drawn animals with a skeleton of their own, and a small model that was learned from them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from embr_engine.fewshot.poses.examples import PoseExample
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.project.classes import palette_colour
from embr_engine.project.objects import PoseObject
from embr_engine.project.store import Store
from embr_engine.tasks.poses.model_file import load_pose_model, save_pose_model

SKELETON = Skeleton(
    joints=("nose", "left_claw", "right_claw", "tail", "tag"), limbs=((0, 1), (0, 2), (0, 3))
)
MODEL = Path(__file__).parent / "engine" / "tasks" / "poses" / "version3" / "model.npz"
SHAPE = 120, 200
_BODY = np.array([22, 10 - 16j, 10 + 16j, -22, -6])


def beetles(seed, count=2):
    """A frame, and count×5×2 joints. Only every other beetle wears a tag."""
    random = np.random.default_rng(seed)
    picture = Image.fromarray(random.integers(170, 190, SHAPE, np.uint8)).convert("RGB")
    pen, poses = ImageDraw.Draw(picture), np.zeros((count, 5, 2))
    for number, pose in enumerate(poses):
        own = _BODY + [0, 1, 1, 0, 0] * random.uniform(-5, 5, 5)
        centre = complex(50 + 100 * number, 60) + random.uniform(-18, 18, 2) @ (1, 1j)
        points = centre + own * np.exp(2j * np.pi * random.random())
        pose[:] = np.c_[points.real, points.imag]
        nose, left, right, tail, tag = pose.tolist()
        pen.line([*nose, *tail], (60,) * 3, 12)
        for claw in left, right:
            pen.line([*claw, *pose[[0, 3]].mean(axis=0)], (90,) * 3, 3)
            pen.circle(claw, 3, (20,) * 3)
        pen.circle(nose, 7, (0,) * 3)
        if (seed + number) % 2:
            pose[4] = np.nan
        else:
            pen.circle(tag, 4, (255,) * 3)
    return np.array(picture), poses


def two_classes(path):
    """A model file whose first class, of other joints, is never seen. Beetles are its second."""
    model = load_pose_model(MODEL)
    blind = model.finder | {"head": model.finder["head"].copy()}
    blind["head"][-1, 0] = -40
    skeleton = Skeleton(joints=("head", "left_wing", "right_wing", "sting", "spot"))
    first = replace(model, label="wasp", skeleton=skeleton, finder=blind, others=(model,))
    save_pose_model(path, first)
    return path


def examples(count=20):
    drawn = map(beetles, range(count))
    return [PoseExample(image.copy, SHAPE, poses) for image, poses in drawn]


def pose_object(number, joints, label="beetle"):
    points = tuple(None if np.isnan(x) else (x, y) for x, y in joints.tolist())
    blank = PoseObject.blank(number, label, palette_colour(0), SKELETON)
    return blank.model_copy(update={"points": points, "state": "fixed"})


def write_beetles(folder, count, accepted):
    """00.png and so on, of which the first few are labelled and accepted. With all true poses."""
    folder.mkdir()
    truth = {}
    for number in range(count):
        image, truth[f"{number:02}.png"] = beetles(100 + number)
        Image.fromarray(image).save(folder / f"{number:02}.png")
    for key in list(truth)[:accepted]:
        accept_poses(Store(folder), key, truth[key])
    return truth


def accept_poses(store, key, poses):
    file, objects = store.open(key), tuple(map(pose_object, range(1, 9), poses))
    file.save(file.document.model_copy(update={"status": "accepted", "objects": objects}))


def learn_at_once(monkeypatch, cache):
    """The frozen model stands in for a minute of learning. Returns what each call was given."""
    calls = []

    def learn(examples, *args):
        calls.append(examples)
        return load_pose_model(MODEL)

    monkeypatch.setattr("embr_engine.fewshot.poses.labeller.learn_poses", learn)
    monkeypatch.setenv("EMBR_CACHE", str(cache))
    return calls


def worst_error(found, poses):
    """In pixels, with each true pose matched to the nearest. Inf if other joints are in view."""
    gaps = np.linalg.norm(np.array(found)[:, None] - poses, axis=3)
    gaps[np.isnan(np.array(found)[:, None, :, 0]) != np.isnan(poses[..., 0])] = np.inf
    return np.nanmax(gaps, axis=2).min(axis=0).max()
