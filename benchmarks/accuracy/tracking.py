"""Tracking on synthetic sequences.

Run ``python -m benchmarks.accuracy.tracking classic|deep|box|tune``.

``classic`` and ``deep`` measure the tracker beside each frame's own answers. ``box`` follows one of
two people. ``tune [deep]`` tries each smoothness, on photos that the others leave alone.
"""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from benchmarks.accuracy.moving_photos import moving_photo
from benchmarks.accuracy.poses import parse_images
from benchmarks.table import at_least, at_most, figure, gain, print_table
from embr_engine.imaging.pose_measures import pck, pose_size
from embr_engine.imaging.skeleton import Box
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.sam_video import SamVideo
from embr_engine.project.objects import box_around_points
from embr_engine.tasks.poses.model import PoseModel
from embr_engine.tasks.poses.model_file import load_pose_model
from embr_engine.tracking.defaults import DEFAULT_SMOOTHNESS, frame_steering
from embr_engine.tracking.following import Find
from embr_engine.tracking.frame import FrameCandidates, search_frame
from embr_engine.tracking.people import People
from embr_engine.tracking.track import Track

# PARSE's images, 0-based: with classic cues, and with deep ones.
TUNING = slice(100, 200, 4), slice(100, 196, 12)
TEST = slice(200, 305, 2), slice(200, 305, 6)
PAIRED = slice(201, 305, 4)
FRAMES, FASTER = 20, 3
GAIN, JITTER = at_least(4), at_most(0.5)


@dataclass(frozen=True)
class TrackCase:
    track: Track
    truth: np.ndarray


def jitter(poses: np.ndarray, truth: np.ndarray) -> float:
    """How far a joint's step differs from its true step, as a share of the person's size."""
    slips = np.linalg.norm(np.diff(poses, axis=0) - np.diff(truth, axis=0), axis=2)
    return float((slips.mean(axis=1) / pose_size(truth[1:])).mean())


def sequences(which: slice) -> Iterator[tuple[list[np.ndarray], np.ndarray]]:
    for seed, (photo, joints) in zip(range(305)[which], parse_images(which), strict=True):
        print(f"PARSE {seed + 1}", file=sys.stderr)
        yield moving_photo(photo, joints, FRAMES, seed)


def find(model: PoseModel, image: np.ndarray, box: Box | None) -> FrameCandidates:
    return search_frame(image, model, frame_steering(None, model.cues is not None), box).frame


def found_before(
    known: Mapping[int, FrameCandidates], image: np.ndarray, box: Box | None
) -> FrameCandidates:
    return known[id(image)]


def follow(
    images: Sequence[np.ndarray], search: Find, box: Box | None, sam: SamVideo | None = None
) -> Track:
    track, (found, people) = Track(), People.boxed(images[0], search, {1: box}, sam)
    track.append("", *found[1])
    for image in images[1:]:
        found, people = people.step(image, search)
        track.append("", *found[1])
    return track


def conditions(which: slice, model: PoseModel) -> dict[str, list[TrackCase]]:
    """The sequences as made, and two harder forms of them that need no further search."""
    cases: dict[str, list[TrackCase]] = {"as made": [], "three times as fast": [], "no flow": []}
    sam = SamVideo.load(model.cues.sam) if model.cues else None  # as in ``embr track``
    for images, truth in sequences(which):
        track = follow(images, partial(find, model), None, sam)
        known, blind = dict(zip(map(id, images), track.frames, strict=True)), track.part("", "")
        fast = follow(images[::FASTER], partial(found_before, known), None)
        for frame, link in zip(track.frames[1:], track.links, strict=True):
            still = replace(link.motion, shifts=0 * link.motion.shifts) if link else None
            blind.append("", frame, still)
        made = TrackCase(track, truth), TrackCase(fast, truth[::FASTER]), TrackCase(blind, truth)
        for each, case in zip(cases.values(), made, strict=True):
            each.append(case)
    return cases


def measured(cases: Sequence[TrackCase], answer: Callable[[TrackCase], np.ndarray]) -> np.ndarray:
    """Each sequence's PCK and jitter, in per cent."""
    answers = ((answer(case), case.truth) for case in cases)
    return 100 * np.array([(pck(*pair).mean(), jitter(*pair)) for pair in answers])


def first_candidates(case: TrackCase) -> np.ndarray:
    return np.array([frame.poses[0] for frame in case.track.frames])


def tracked(case: TrackCase, smoothness: float = DEFAULT_SMOOTHNESS) -> np.ndarray:
    return case.track.solve(smoothness).poses


ANSWERS: dict[str, Callable[[TrackCase], np.ndarray]] = {
    "the first true pose, frozen": lambda case: np.repeat(case.truth[:1], len(case.truth), axis=0),
    "each frame's MAP": first_candidates,
    "each frame's EMBR": partial(tracked, smoothness=0),
    "Viterbi alone": lambda case: case.track.solve(DEFAULT_SMOOTHNESS).chosen,
    "the track: Viterbi, steadied": tracked,
}


def against(ours: np.ndarray, theirs: np.ndarray, has_targets: bool = False) -> list[str]:
    def ratio(pairs: np.ndarray) -> float:
        return pairs[:, 0].sum() / pairs[:, 1].sum()

    targets = (GAIN, JITTER) if has_targets else (None, None)
    return [
        figure(ours[:, 0].mean()),
        gain(ours[:, 0] - theirs[:, 0], "{:+.1f}", targets[0]),
        figure(ours[:, 1].mean()),
        gain(np.c_[ours[:, 1], theirs[:, 1]], "{:.2f}", targets[1], statistic=ratio),
    ]


def mend_gain(case: TrackCase) -> float:
    """PCK gained in the two frames on either side, once the worst frame is mended."""
    before = pck(tracked(case), case.truth)
    worst = int(before.argmin())
    after = pck(case.track.solve(DEFAULT_SMOOTHNESS, {worst: case.truth[worst]}).poses, case.truth)
    near = np.isin(np.abs(np.arange(FRAMES) - worst), (1, 2))
    return 100 * (after - before)[near].mean()


def report(model: PoseModel) -> None:
    cases = conditions(TEST[model.cues is not None], model)
    made, columns = cases.pop("as made"), ("PCK", "over the MAP", "jitter", "of the MAP's")
    results = {name: measured(made, answer) for name, answer in ANSWERS.items()}
    _, maps, picks, _, ours = results.values()
    rows = [(name, *against(each, maps, "Viterbi" in name)) for name, each in results.items()]
    rows[1] = (*rows[1][:2], "", rows[1][3], "")
    rows.append(("target", "", GAIN.text("{:+g}"), "", JITTER.text()))
    for name, harder in cases.items():
        pair = measured(harder, tracked), measured(harder, first_candidates)
        rows.append((f"the track, {name}", *against(*pair)))
    print_table(rows, (f"{len(made)} sequences", *columns))
    print_table(
        [
            ("the track over each frame's EMBR", gain(ours[:, 0] - picks[:, 0])),
            ("near the worst frame, once that is mended", gain(np.array([*map(mend_gain, made)]))),
        ],
        ("gain", "PCK"),
    )
    is_seen = np.array([case.track.solve(DEFAULT_SMOOTHNESS).present for case in made])
    right = np.array([pck(tracked(case), case.truth) for case in made])
    is_boxed = [frame.box is not None for case in made for frame in case.track.frames]
    print_table(
        [
            ("without a pose", figure((~is_seen).mean(), "{:.1%}")),
            ("the track's PCK, with those as wrong", figure(100 * (right * is_seen).mean())),
            (
                "searched in a box, to keep to one person",
                figure(float(np.mean(is_boxed)), "{:.1%}"),
            ),
        ],
        ("frames", "measured"),
    )


def two_people(model: PoseModel) -> None:
    """Two sequences side by side. The box is drawn around one person in the first frame."""
    both, cases, made = [], [], sequences(PAIRED)
    for (left, truth), (right, _) in zip(made, made, strict=False):
        height = max(left[0].shape[0], right[0].shape[0])
        for pair in zip(left, right, strict=True):
            padded = (np.pad(each, ((0, height - len(each)), (0, 0), (0, 0))) for each in pair)
            both.append(np.hstack(list(padded)))
        box = box_around_points(map(tuple, truth[0]))
        cases.append(TrackCase(follow(both, partial(find, model), box), truth))
        both.clear()
    offsets = [
        np.linalg.norm((tracked(case) - case.truth).mean(axis=1), axis=1) / pose_size(case.truth)
        for case in cases
    ]
    cells = against(measured(cases, tracked), measured(cases, first_candidates))
    print_table(
        [("the track", *cells, figure(float(np.mean(np.less(offsets, 0.5))), "{:.0%}"))],
        (f"{len(cases)} pairs", "PCK", "over the MAP", "jitter", "of the MAP's", "on that person"),
    )


def tune(model: PoseModel) -> None:
    cases, rows = conditions(TUNING[model.cues is not None], model), []
    for smoothness in (0, 0.5, 1, 2, 4, 8):
        answer = partial(tracked, smoothness=smoothness)
        means = (measured(each, answer).mean(axis=0) for each in cases.values())
        rows.append((f"{smoothness:g}", *(f"{right:.1f}, {shake:.1f}" for right, shake in means)))
    print_table(rows, ("PCK and jitter at a smoothness", *cases))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["classic" | "deep" as kind]:
            report(load_pose_model(None, DeepCues() if kind == "deep" else None))
        case ["box"]:
            two_people(load_pose_model())
        case ["tune"] | ["tune", "deep"] as words:
            tune(load_pose_model(None, DeepCues() if "deep" in words else None))
        case _:
            sys.exit(__doc__)
