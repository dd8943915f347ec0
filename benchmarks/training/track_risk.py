"""Fits the weights of a tracked mask's risk on DAVIS's tuning clips, and prints them."""

import argparse

import numpy as np
from scipy.optimize import nnls

from benchmarks.accuracy.video_clips import clip_names, jaccard, plain
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.sam_video import SamVideo
from embr_engine.tracking.mask_following import MaskFollower

FRAMES, STRIDE = 6, 8  # far apart, so that there are errors to learn from
RIDGE = 0.05  # the clips are few, and the doubts are much alike


def samples(name: str) -> np.ndarray:
    """For each frame with a mask: its doubts, and then its 1 − J."""
    clip, rows = plain(name, FRAMES, STRIDE), []
    first = {1: PixelMask.from_array(clip.truths[0] > 0)}
    follower = MaskFollower(SamVideo.load(DeepCues.sam)).shown(clip.images[0], first)
    for image, truth in zip(clip.images[1:], clip.truths[1:], strict=True):
        found, follower = follower.step(image)
        if found[1].pick == 0:
            error = 1 - jaccard(found[1].mask(0).to_array(truth.shape), truth > 0)
            rows.append([*follower.targets[1].doubts, error])
    return np.array(rows)


def fitted(clips: list[np.ndarray]) -> np.ndarray:
    rows = np.vstack(clips)
    rows = np.vstack([rows, np.sqrt(RIDGE) * np.eye(rows.shape[1])[:-1]])
    return nnls(rows[:, :-1], rows[:, -1])[0]


def main() -> None:
    clips = [rows for rows in map(samples, clip_names(held_out=False)) if len(rows)]
    risks = [own[:, :-1] @ fitted([each for each in clips if each is not own]) for own in clips]
    r = np.corrcoef(np.concatenate(risks), np.vstack(clips)[:, -1])[0, 1]
    print(f"RISK_WEIGHTS = np.array({fitted(clips).round(2).tolist()})")
    print(f"r {r:.2f} on {sum(map(len, clips))} frames, each clip left out of its own fit")


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    main()
