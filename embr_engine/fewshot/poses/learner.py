"""From labelled frames to a model. Its two networks are trained at once, on a thread each."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.special import expit

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Cancelled, Progress, in_stage, no_progress
from embr_engine.base.threads import single_threaded_blas
from embr_engine.fewshot.poses.examples import PoseExample
from embr_engine.fewshot.poses.samples import FinderSampler, LocatorSampler, TrainingSet
from embr_engine.fewshot.poses.shapes import (
    MIN_SIZE,
    learn_shapes,
    learn_tree,
    likely_mirror_order,
    window_for,
)
from embr_engine.imaging.image import as_rgb
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.tasks.poses.learned import finder, looks
from embr_engine.tasks.poses.learned.network import NETWORK
from embr_engine.tasks.poses.learned.pyramid import Pyramid
from embr_engine.tasks.poses.model import LearnedModel
from embr_engine.tasks.poses.placement import as_complex
from embr_engine.training.muon import descend
from embr_engine.training.unet import Weights, initial_weights
from embr_engine.training.unet_pass import Pass, fold

FINDER_STEPS, LOCATOR_STEPS = 1200, 1600
DECAY = 0.05
_MANY_FRAMES = 40  # more get more steps
_FINDER_BATCH = 8
_BATCH_PIXELS = 50_000
_MAX_PIXELS = 400_000_000  # of all frames together, at the zoom that they are kept at
_GREY = 3  # of 255: channels that differ by less on average carry no colour


def learn_poses(
    examples: Sequence[PoseExample],
    skeleton: Skeleton,
    progress: Progress = no_progress,
    seed: int = 0,
    effort: float = 1,
) -> LearnedModel:
    """``effort`` scales the number of steps. The same input gives the same model."""
    data = training_set(examples, skeleton, progress)
    effort *= float(np.clip(math.sqrt(len(examples) / _MANY_FRAMES), 1, 3))
    first, second = np.random.default_rng(seed).spawn(2)
    is_over = threading.Event()

    def until_over(done: int = 0, total: int = 0, stage: str = "") -> None:
        if is_over.is_set():
            raise Cancelled

    with single_threaded_blas(), ThreadPoolExecutor(1, "finder") as pool:
        try:
            finding = pool.submit(train_finder, data, first, until_over, effort)
            locator = train_locator(data, second, progress, effort)
            return assemble(data, skeleton, finding.result(), locator)
        finally:
            is_over.set()


def training_set(
    examples: Sequence[PoseExample], skeleton: Skeleton, progress: Progress = no_progress
) -> TrainingSet:
    poses = [as_complex(each.poses.reshape(-1, len(skeleton.joints), 2)) for each in examples]
    poses = [each[~np.isnan(each).all(axis=1)] for each in poses]
    counts = list(map(len, poses))
    if not sum(counts):
        raise EmbrError("There is no pose with a labelled joint to learn from.")
    side = float(np.median([max(each.shape) for each in examples]))
    shapes = learn_shapes(np.concatenate(poses), likely_mirror_order(skeleton), side)
    frame_of = np.repeat(np.arange(len(examples)), counts)
    window = window_for(shapes, as_complex(np.array([e.shape[::-1] for e in examples]))[frame_of])
    channels = (
        3 if any(_has_colour(each.photo()) for each in examples[:: len(examples) // 4 + 1]) else 1
    )
    crowding = math.sqrt(channels * sum(math.prod(each.shape) for each in examples) / _MAX_PIXELS)
    frames = []
    for index, example in enumerate(examples):
        progress(index, len(examples), "Reading the frames")
        sizes = shapes.sizes[frame_of == index] if counts[index] else shapes.sizes
        finest = max(0.8 * window.pitch * sizes.min(), crowding)
        frames.append(Pyramid(as_rgb(example.photo()), channels, finest))
    unjudged = [as_complex(np.reshape(each.unjudged, (-1, 2, 2))) for each in examples]
    views = [
        frames[frame].sample(place.to_photo(window.grid(4)), place.size * window.pitch)
        for frame, place in zip(frame_of, shapes.placements, strict=True)
    ]
    contrast = max(float(np.sqrt(np.mean(np.square(views)))), 1)
    return TrainingSet(frames, frame_of, shapes, window, contrast, unjudged)


def train_finder(
    data: TrainingSet, rng: np.random.Generator, progress: Progress, effort: float = 1
) -> Weights:
    sampler = FinderSampler(data, rng)

    def gradients(run: Pass) -> Weights:
        pixels, wanted, weights = sampler.batch(_FINDER_BATCH)
        outputs = run(pixels)
        outputs[..., finder.ODDS] = expit(outputs[..., finder.ODDS].clip(-20))
        return run.gradients(weights * (outputs - wanted).clip(-1, 1))

    weights = initial_weights(finder.finder_shapes(data.frames[0].channels), rng)
    weights["head"][-1, finder.ODDS] = -4
    return _trained(weights, gradients, round(effort * FINDER_STEPS), progress)


def train_locator(
    data: TrainingSet, rng: np.random.Generator, progress: Progress, effort: float = 1
) -> Weights:
    sampler, window = LocatorSampler(data, rng), data.window
    count = max(round(_BATCH_PIXELS / (window.rows * window.columns)), 2)
    joints = len(data.shapes.mean)

    def gradients(run: Pass) -> Weights:
        batch = sampler.batch(count)
        errors = (looks.chances_of(run(batch.pixels)) - batch.chances) * batch.is_judged[..., None]
        planes = errors.swapaxes(1, 2).reshape(count, window.rows // looks.CELL, -1, joints)
        of_whole = 0.25 * joints * (expit(run.whole()) - batch.is_placed)
        return run.gradients(fold(planes), of_whole.astype(np.float32))

    weights = initial_weights(looks.locator_shapes(data.frames[0].channels, joints), rng)
    weights["head"][-1] = -6
    return _trained(weights, gradients, round(effort * LOCATOR_STEPS), progress)


def assemble(
    data: TrainingSet, skeleton: Skeleton, finding: Weights, locating: Weights
) -> LearnedModel:
    shapes = data.shapes
    tree, joint_parts = learn_tree(shapes, looks.CELL * data.window.pitch)
    least, most = np.quantile(shapes.sizes, (0.05, 0.95)).clip(MIN_SIZE / 2).tolist()
    counts = np.bincount(data.frame_of, minlength=len(data.frames))
    return LearnedModel(
        skeleton=skeleton,
        tree=tree,
        joint_parts=joint_parts,
        finder=_as_stored(finding),
        locator=_as_stored(locating),
        contrast=data.contrast,
        window=data.window,
        shape=shapes.mean,
        steadiness=shapes.steadiness,
        mirror=shapes.mirror,
        sizes=(least, most),
        upright=shapes.placements[0].size if shapes.is_upright else 0,
        counts=(int(counts.min()), int(counts.max())),
        channels=data.frames[0].channels,
    )


def _trained(
    weights: Weights, gradients: Callable[[Pass], Weights], steps: int, progress: Progress
) -> Weights:
    progress = in_stage(progress, "Learning the poses")
    descend(weights, lambda: gradients(Pass(NETWORK, weights, True)), steps, DECAY, progress)
    return weights


def _as_stored(weights: Weights) -> Weights:
    """Rounded as a model file rounds them, so that saving changes no answer."""
    return {name: matrix.astype(np.float16).astype(np.float32) for name, matrix in weights.items()}


def _has_colour(image: np.ndarray) -> bool:
    return bool(np.quantile(np.ptp(as_rgb(image)[::4, ::4], axis=2), 0.999) > 4 * _GREY)
