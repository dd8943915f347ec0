"""``embr segment``"""

from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from embr_engine.base.files import refuse_to_overwrite
from embr_engine.base.workers import Compute, naming
from embr_engine.cli import options
from embr_engine.cli.cues import CueFlags
from embr_engine.cli.methods import ScribbleFlags, mask_method
from embr_engine.cli.options import WorkerFlags
from embr_engine.cli.steering import SteeringFlags
from embr_engine.decision.steering import Steering
from embr_engine.folder.batch import Item, PhotoBatch
from embr_engine.folder.report import REPORT_NAME, Entry, decided
from embr_engine.formats.masks import load_strokes, save_mask
from embr_engine.formats.pairing import pair_by_stem
from embr_engine.imaging.image import load_image
from embr_engine.tasks.registry import MASKS, Method


@options.with_flag_groups
def segment_command(
    *,
    images: options.Images,
    scribbles: Annotated[
        Path, typer.Option(metavar="PNG|DIR", help="0 unmarked, 1 object, 2 background.")
    ],
    out: options.Out,
    model: Annotated[
        str,
        typer.Option(
            metavar="default|paper|FILE",
            help="The paper's uses colour and texture only. A file is from `embr train segment`.",
        ),
    ] = "default",
    scribble_flags: ScribbleFlags,
    cue_flags: CueFlags,
    steering_flags: SteeringFlags,
    worker_flags: WorkerFlags,
) -> None:
    """Segment photos from their scribbles, paired by stem.

    Writes OUT/<stem>.png (0 and 255) and OUT/report.json. Losses: iou (default), hamming, zero-one.
    """
    default_cues = steering_flags.check(MASKS)
    pairing = pair_by_stem(images, scribbles)
    targets = {photo: out / f"{photo.stem}.png" for photo, _ in pairing.pairs}
    inputs = [*pairing.inputs, *steering_flags.files, Path(model)]
    refuse_to_overwrite(inputs, [*targets.values(), out / REPORT_NAME])

    method = mask_method(model, scribble_flags, cue_flags, default_cues)
    steering = steering_flags.resolve(method)
    errand = partial(_segment_file, method, steering)
    items = [
        Item((photo, strokes), targets[photo], partial(errand, photo, strokes, targets[photo]))
        for photo, strokes in pairing.pairs
    ]
    PhotoBatch(
        method=method,
        steering=steering,
        workers=worker_flags.resolve(method),
        out=out,
        action="Segmenting",
        product="mask",
    ).run(items, pairing.failures)


def _segment_file(
    method: Method, steering: Steering, photo: Path, scribbles: Path, target: Path, compute: Compute
) -> Entry:
    strokes = load_strokes(scribbles, photo)
    job = partial(_segment, method, steering, load_image(photo), strokes)
    with naming(photo):
        mask, entry = compute(job)
    save_mask(target, mask)
    return {"scribbles": scribbles.name, "mask": target.name, **entry}


def _segment(
    method: Method, steering: Steering, image: np.ndarray, strokes: np.ndarray
) -> tuple[np.ndarray, Entry]:
    # Imported late, so that help and refusals are quick.
    from embr_engine.tasks.masks.segmentation import solve

    problem, found, decision = solve(image, strokes, method.model, method.cues, steering)
    return problem.refine(found[decision.pick]), decided(problem, steering, found, decision)
