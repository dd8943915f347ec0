"""Fits the weights of a tracked mask's risk on DAVIS's tuning clips, and prints them."""

import argparse

import numpy as np
from scipy.optimize import nnls

from benchmarks.accuracy.video_clips import clip_names, plain
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.sam_video import SamVideo
from embr_engine.tracking.mask_following import MaskFollower
from embr_engine.tracking.sighting import Sighting

FRAMES, STRIDE = 7, 6  # far apart, so that there are errors to learn from
RIDGE = 0.05  # the clips are few, and the doubts are much alike
ALTERNATIVE_WEIGHT = 0.15  # they show large errors, which the picks seldom do


def samples(name: str) -> np.ndarray:
    """For each candidate: its weight in the fit, its doubts, and its 1 − J."""
    clip, rows, sightings = plain(name, FRAMES, STRIDE), [], list[Sighting]()

    class Watched(MaskFollower):
        def search(self, image: np.ndarray, is_new_shot: bool) -> dict[int, Sighting]:
            found = super().search(image, is_new_shot)
            sightings.append(found[1])
            return found

    first = {1: PixelMask.from_array(clip.truths[0] > 0)}
    follower = Watched(SamVideo.load(DeepCues.sam)).shown(clip.images[0], first)
    for image, truth in zip(clip.images[1:], clip.truths[1:], strict=True):
        found, follower = follower.step(image)
        if found[1].pick == 0:
            readings = sightings[-1].readings()
            doubts = sightings[-1].doubts(readings, follower.targets[1].charts)
            for place, mask in enumerate(readings.values()):
                error = 1 - mask.iou(PixelMask.from_array(truth > 0))
                rows.append([ALTERNATIVE_WEIGHT if place else 1, *doubts[place], error])
    return np.array(rows)


def fitted(clips: list[np.ndarray]) -> np.ndarray:
    rows = np.vstack([each[:, :1] * each[:, 1:] for each in clips])
    rows = np.vstack([rows, np.sqrt(RIDGE) * np.eye(rows.shape[1])[:-1]])
    return nnls(rows[:, :-1], rows[:, -1])[0]


def main() -> None:
    clips = [rows for rows in map(samples, clip_names(held_out=False)) if len(rows)]
    risks = [own[:, 1:-1] @ fitted([each for each in clips if each is not own]) for own in clips]
    is_pick, errors = np.vstack(clips)[:, 0] == 1, np.vstack(clips)[:, -1]
    r = np.corrcoef(np.concatenate(risks)[is_pick], errors[is_pick])[0, 1]
    print(f"RISK_WEIGHTS = np.array({fitted(clips).round(2).tolist()})")
    print(f"r {r:.2f} on {is_pick.sum()} frames, each clip left out of its own fit")


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    main()
