"""Masks through DAVIS's held-out clips.

peer: beside SAM 2.1-tiny's own predictor, on a small sample. Needs torch and transformers.
alone: more clips, with several objects too, and the risk against the true error.
corrections: how many it takes to bring every frame to J 0.8.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from benchmarks.accuracy.video_clips import (
    STRIDE,
    Clip,
    clip_names,
    crowded,
    hard_cases,
    jaccard,
    plain,
    scores,
)
from benchmarks.table import at_least, at_most, beside, figure, print_table
from embr_engine.base import fingerprints
from embr_engine.base.cache import Arrays, cache_key, cached
from embr_engine.base.wording import counted
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.loading import fingerprint
from embr_engine.networks.sam_video import Levels, SamVideo
from embr_engine.tracking.mask_following import MaskFollower
from embr_engine.tracking.mask_frame import MaskCandidates
from embr_engine.tracking.mask_track import MaskTrack, TrackedObject, placings_on
from embr_engine.tracking.sweeps import Sweeps

FRAMES = 11  # of each clip, where the peer does not limit it
GOOD_ENOUGH = 0.8
KEPT_ENCODINGS = 60
SUBJECT = TrackedObject(label="object", colour="#ff0000")

Tracks = dict[int, MaskTrack]


def follow(clip: Clip, tracks: Tracks) -> None:
    follower, names = MaskFollower(_network()), names_of(clip)
    for steps in Sweeps(follower, tracks, names, lambda name: clip.images[int(name)]):
        for number, step in steps.items():
            tracks[number].apply(step)


def begun(clip: Clip) -> Tracks:
    tracks = {number: MaskTrack(SUBJECT) for number in np.unique(clip.truths[0])[1:].tolist()}
    for number, track in tracks.items():
        track.set_keyframe("0", PixelMask.from_array(clip.truths[0] == number))
    return tracks


def tracked(clip: Clip) -> Tracks:
    """From the first frame's masks. Cached on disk for as long as the engine stays the same."""
    print(clip.name, file=sys.stderr)
    tracks, later = begun(clip), names_of(clip)[1:]

    def compute() -> Arrays:
        follow(clip, found := begun(clip))
        return {
            str(number): np.array([track.frames[name].model_dump_json() for name in later])
            for number, track in found.items()
        }

    recipe = fingerprints.of_engine(), fingerprint(DeepCues.sam)
    for number, texts in cached(cache_key(recipe, clip.truths[0], *clip.images), compute).items():
        frames = map(MaskCandidates.model_validate_json, texts.tolist())
        tracks[int(number)].frames = dict(zip(later, frames, strict=True))
        tracks[int(number)].open_ends.clear()
    return tracks


def names_of(clip: Clip) -> list[str]:
    return list(map(str, range(len(clip.images))))


def answers(clip: Clip, tracks: Tracks) -> tuple[list[np.ndarray], np.ndarray]:
    """Each frame's masks, indexed by object, and its risk."""
    maps, risks = [np.zeros_like(truth) for truth in clip.truths], []
    for track in tracks.values():
        track.solve(names_of(clip))
    for name, indices in zip(names_of(clip), maps, strict=True):
        placings = placings_on(name, tracks)
        for number, placing in placings.items():
            indices[placing.mask.to_array(indices.shape)] = number
        risks.append(max(placing.risk for placing in placings.values()))
    return maps, np.array(risks)


def our_masks(clip: Clip) -> list[np.ndarray]:
    return answers(clip, tracked(clip))[0]


def our_first_masks(beginning: Clip) -> list[np.ndarray]:
    """Of the longer run, which the other parts use too."""
    return our_masks(plain(beginning.name, FRAMES, STRIDE))[: len(beginning.images)]


def mean_score(clips: list[Clip], masks_of: Callable[[Clip], list[np.ndarray]]) -> float:
    return float(100 * np.mean([scores(masks_of(clip), clip).mean() for clip in clips]))


def false_masks(clips: list[Clip], masks_of: Callable[[Clip], list[np.ndarray]]) -> list[bool]:
    pairs = (pair for clip in clips for pair in zip(masks_of(clip), clip.truths, strict=True))
    return [bool(mask.any()) for mask, truth in pairs if not truth.any()]


def size_of(clips: list[Clip]) -> str:
    return f"{counted(len(clips), 'clip')}, {sum(len(clip.images) - 1 for clip in clips)} frames"


def peer() -> None:
    from benchmarks.accuracy.video_peer import peer_cases, peer_masks

    rows, (usual, hard) = [], peer_cases()
    for name, clips, masks_of, lead in (
        ("J&F", usual, our_first_masks, 0),
        ("J&F with an occluder or a cut", hard, our_masks, 3),
    ):
        theirs = mean_score(clips, peer_masks)
        ours = beside(mean_score(clips, masks_of), "{:.1f}", at_least(theirs + lead))
        rows.append((f"{name} ({size_of(clips)})", figure(theirs), *ours))
    wrong = false_masks(hard, our_masks)
    rows.append(
        (
            f"a mask without the object ({len(wrong)} frames)",
            figure(float(np.mean(false_masks(hard, peer_masks))), "{:.0%}"),
            *beside(float(np.mean(wrong)), "{:.0%}", at_most(0.02)),
        )
    )
    print_table(rows, ("held-out clips", "SAM 2.1-tiny at 1,024 px", "EMBR", "target"))


def alone() -> None:
    names = clip_names(held_out=True)
    usual, hard = [plain(name, FRAMES, STRIDE) for name in names], hard_cases(True)
    crowds = [crowded(names[2::3], 6, 3)]
    groups = {"J&F": usual, "J&F with an occluder or a cut": hard, "J&F of five objects": crowds}
    rows = [
        (f"{name} ({size_of(clips)})", figure(mean_score(clips, our_masks)), "")
        for name, clips in groups.items()
    ]
    wrong = false_masks(usual + hard, our_masks)
    share = beside(float(np.mean(wrong)), "{:.0%}", at_most(0.02))
    rows.append((f"a mask without the object ({len(wrong)} frames)", *share))
    for name, clips in (("plain clips", usual), ("with the occluded and cut ones", usual + hard)):
        risks, errors = [], []
        for clip in clips:
            masks, risk = answers(clip, tracked(clip))
            risks += risk[1:].tolist()
            errors += (1 - scores(masks, clip)[:, 0, 0]).tolist()
        r = beside(np.corrcoef(risks, errors)[0, 1], "{:.2f}", at_least(0.6))
        rows.append((f"r of a frame's risk and its 1 − J, {name}", *r))
    print_table(rows, ("held-out clips", "EMBR", "target"))


def evenly(count: int) -> Iterator[int]:
    """The last frame, the middle, the quarters, and so on."""
    shares = [1] + [odd / 2**depth for depth in range(1, 12) for odd in range(1, 2**depth, 2)]
    return filter(None, dict.fromkeys(round(share * (count - 1)) for share in shares))


def corrections_needed(clip: Clip, by_risk: bool) -> int:
    """A correction is the frame's true mask. It counts even if the frame was good already."""
    tracks, places, count = tracked(clip), evenly(len(clip.images)), 0
    while True:
        masks, risks = answers(clip, tracks)
        if (
            min(jaccard(a > 0, b > 0) for a, b in zip(masks, clip.truths, strict=True))
            >= GOOD_ENOUGH
        ):
            return count
        risks[list(map(int, tracks[1].keyframes))] = -1
        at, count = int(risks.argmax()) if by_risk else next(places), count + 1
        tracks[1].set_keyframe(str(at), PixelMask.from_array(clip.truths[at] > 0))
        follow(clip, tracks)


def corrections() -> None:
    clips = [plain(name, FRAMES, STRIDE) for name in clip_names(held_out=True)] + hard_cases(True)
    led, even = ([corrections_needed(clip, by_risk) for clip in clips] for by_risk in (True, False))
    rows = [(c.name, str(a), str(b), "", "") for c, a, b in zip(clips, led, even, strict=True) if b]
    ratio = beside(sum(led) / max(sum(even), 1), "{:.2f}", at_most(0.5))
    heading = "corrections until every frame has J 0.8", "led by risk", "evenly spaced"
    rows.append((f"all {size_of(clips)}", str(sum(led)), str(sum(even)), *ratio))
    print_table(rows, (*heading, "ratio", "target"))


@cache
def _network() -> SamVideo:
    """It keeps its last encodings, since every correction shows it some keyframes again."""
    sam, kept = SamVideo.load(DeepCues.sam), dict[str, Levels]()

    class Remembering(SamVideo):
        def encode(self, image: np.ndarray) -> Levels:
            key = cache_key(image)
            kept[key] = kept.pop(key) if key in kept else sam.encode(image)
            if len(kept) > KEPT_ENCODINGS:
                del kept[next(iter(kept))]
            return kept[key]

    return Remembering(sam.encoder, sam.decoder, sam.memory)


if __name__ == "__main__":
    parts = {"peer": peer, "alone": alone, "corrections": corrections}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
