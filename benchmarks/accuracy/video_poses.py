"""Poses through real video, by ``embr track``.

penn: Penn Action's clip, against each frame alone.
crossing: two people of DAVIS, of whom one is pasted in and walks across the other.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.io import loadmat

from benchmarks.accuracy.video_clips import Clip, plain
from benchmarks.public_data import DATA
from benchmarks.stopwatch import run_embr
from benchmarks.table import above, at_most, figure, print_table
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.pose_measures import pck, pose_size
from embr_engine.tasks.poses.model import PoseModel
from embr_engine.tracking.following import share_on

PENN = DATA / "penn-action" / "0502"
PENN_JOINTS = [
    f"{side}_{joint}"
    for joint in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
    for side in ("left", "right")
]  # after the head, whose middle no joint of ours marks
PAIRS = ("hike", "lucia"), ("lucia", "tennis")
CROSSING_FRAMES, CROSSING_STEP = 12, 36  # pixels a frame


def track(source: Path, cues: str, *flags: object) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as out:
        run_embr("track", source, "-o", out, "--cues", cues, "--jobs", 1, *flags)
        return json.loads(Path(out, "report.json").read_text("utf-8"))["images"]


def joints_of(entries: list[dict[str, Any]]) -> np.ndarray:
    """NaN where there is none."""
    nobody = [None] * len(PoseModel.skeleton.joints)
    return np.array([[at or [np.nan] * 2 for at in each["joints"] or nobody] for each in entries])


def penn(cues: str) -> None:
    """Left and right go by the whole clip, whichever way suits the frames alone."""
    labels, skeleton = loadmat(PENN.with_suffix(".mat")), PoseModel.skeleton
    points = np.stack([labels["x"], labels["y"]], axis=2).astype(float) - 1
    points[labels["visibility"] == 0] = np.nan
    video = PENN.with_suffix(".mp4")
    alone, ours = (joints_of(track(video, cues, *flags)) for flags in (["--smoothness", 0], []))
    truth = np.full_like(alone, np.nan)
    truth[:, list(map(skeleton.joints.index, PENN_JOINTS))] = points[:, 1:]
    truth = max(truth, truth[:, skeleton.mirror_order], key=lambda one: pck(alone, one).mean())

    def measures(poses: np.ndarray) -> list[float]:
        sizes = pose_size(truth)[:, None]
        slips = np.linalg.norm(np.diff(poses - truth, axis=0), axis=2) / sizes[1:]
        jerks = np.linalg.norm(np.diff(poses, 2, axis=0), axis=2) / sizes[2:]
        return [100 * each for each in (pck(poses, truth).mean(), *map(np.nanmean, (slips, jerks)))]

    before, after = measures(alone), measures(ours)
    names = "PCK", "jitter: a step's error, % of the size", "jitter: acceleration, % of the size"
    goals = above(before[0]), at_most(before[1] / 2), at_most(before[2] / 2)
    rows = [
        (name, figure(theirs), figure(own, target=goal), goal.text("{:.1f}"))
        for name, theirs, own, goal in zip(names, before, after, goals, strict=True)
    ]
    print_table(rows, (f"one clip of {len(truth)} frames, {cues}", "alone", "the track", "target"))


def crossed(host: str, guest: str) -> Clip:
    clip, other = (plain(name, CROSSING_FRAMES, 1) for name in (host, guest))
    for index, (image, truth) in enumerate(zip(other.images, other.truths, strict=True)):
        ours, theirs = (np.argwhere(each).mean(axis=0) for each in (clip.truths[index], truth))
        y, x = (ours - theirs + (0, CROSSING_STEP * (index - CROSSING_FRAMES / 2))).astype(int)
        picture, labels = map(Image.fromarray, (clip.images[index], clip.truths[index].copy()))
        picture.paste(Image.fromarray(image), (x, y), Image.fromarray(truth > 0))
        labels.paste(2, (x, y), Image.fromarray(truth > 0))
        clip.images[index], clip.truths[index] = np.asarray(picture), np.asarray(labels)
    return clip


def crossing(cues: str) -> None:
    """A pose is on the person on whose mask more of its joints lie."""
    rows = []
    for pair in PAIRS:
        clip = crossed(*pair)
        masks = [[PixelMask.from_array(truth == n) for n in (1, 2)] for truth in clip.truths]
        boxes = (f"--box={m.left},{m.top},{m.left + m.width},{m.top + m.height}" for m in masks[0])
        with tempfile.TemporaryDirectory() as folder:
            for index, image in enumerate(clip.images):
                Image.fromarray(image).save(Path(folder, f"{index}.png"), compress_level=1)
            entries = track(Path(folder), cues, *boxes)
        marks, risks = ["", ""], {"+": list[float](), "×": list[float]()}
        for entry, both in zip(entries, masks, strict=True):
            for person, pose in enumerate(joints_of(entry["people"])):
                if np.isnan(pose).all():
                    marks[person] += "·"
                    continue
                shares = [0 if mask.is_empty else share_on(mask, pose[None])[0] for mask in both]
                marks[person] += "+" if shares[person] > shares[1 - person] else "×"
                risks[marks[person][-1]].append(entry["people"][person]["risk"])
        wrong = ", ".join(f"{risk:.0%}" for risk in risks["×"]) or "none"
        right = f"{np.median(risks['+']):.0%}; {max(risks['+']):.0%}"
        rows.append((f"{pair[1]} in front of {pair[0]}", *marks, wrong, right))
    heading = f"each frame, {cues}: + right person, × not, · no pose"
    losses = "the loss at each ×", "at +: median; highest"
    print_table(rows, (heading, "the one behind", "the one in front", *losses))


if __name__ == "__main__":
    parts = {"penn": penn, "crossing": crossing}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("cues", choices=("classic", "deep"))
    options = parser.parse_args()
    parts[options.part](options.cues)
