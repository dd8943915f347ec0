"""``embr paste``"""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, refuse_to_overwrite, write_atomically
from embr_engine.base.workers import Compute, naming
from embr_engine.cli import options
from embr_engine.cli.cues import CueFlags
from embr_engine.cli.methods import scene_method
from embr_engine.cli.options import WorkerFlags
from embr_engine.cli.steering import SteeringFlags
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.picking import settle
from embr_engine.decision.steering import Steering
from embr_engine.folder.batch import Item, PhotoBatch
from embr_engine.folder.report import REPORT_NAME, Entry, decided
from embr_engine.formats import voc
from embr_engine.formats.masks import save_png
from embr_engine.formats.pairing import images_in, stem_clashes
from embr_engine.imaging.image import load_image
from embr_engine.tasks.registry import SCENES
from embr_engine.tasks.scenes.scorer import Scorer


@options.with_flag_groups
def paste_command(
    *,
    images: options.Images,
    out: options.Out,
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="From `embr train paste`.")
    ] = None,
    cue_flags: CueFlags,
    steering_flags: SteeringFlags,
    worker_flags: WorkerFlags,
) -> None:
    """Label every pixel of each photo, by pasting segments.

    Writes an indexed OUT/<stem>.png in VOC's palette, and OUT/report.json.
    Losses: mean-iou (default), hamming, zero-one.
    """
    default_cues = steering_flags.check(SCENES)
    photos = images_in(images)
    clashes = stem_clashes(photos)
    targets = {photo: out / f"{photo.stem}.png" for photo in photos if photo not in clashes}
    inputs = [*photos, model, *steering_flags.files]
    refuse_to_overwrite(filter(None, inputs), [*targets.values(), out / REPORT_NAME])

    method = scene_method(model, cue_flags, default_cues)
    names_path, names = out / voc.NAME_FILES[0], voc.name_lines(method.model.classes).encode()
    with suppress(OSError):
        if names_path.read_bytes().splitlines() != names.splitlines():
            raise EmbrError(f"{names_path} lists other classes than the model's. Use another -o.")
    has_own_classes = method.model.classes != voc.PASCAL_CLASSES  # which the palette alone implies
    lacks_names = has_own_classes and not names_path.exists()
    if lacks_names and (out / REPORT_NAME).exists():
        raise EmbrError(f"{out} holds results of other classes than the model's. Use another -o.")

    def name_classes(entries: list[Entry]) -> None:
        if lacks_names:
            with naming_failures("write", names_path):
                write_atomically(names_path, names)

    steering = steering_flags.resolve(method)
    errand = partial(_paste_file, method.model, steering)
    items = [Item((photo,), to, partial(errand, photo, to)) for photo, to in targets.items()]
    PhotoBatch(
        method=method,
        model_file=model,
        steering=steering,
        workers=worker_flags.resolve(method),
        out=out,
        action="Pasting",
        product="label map",
        sum_up=name_classes,
        summaries=[names_path] if lacks_names else [],
    ).run(items, list(clashes.values()))


def _paste_file(
    scorer: Scorer, steering: Steering, photo: Path, target: Path, compute: Compute
) -> Entry:
    job = partial(_paste, scorer, steering, load_image(photo))
    with naming(photo):
        labels, entry = compute(job)
    picture = Image.fromarray(labels)
    picture.putpalette(voc.PALETTE.tobytes())
    save_png(target, picture)
    return {"mask": target.name, **entry}


def _paste(scorer: Scorer, steering: Steering, image: np.ndarray) -> tuple[np.ndarray, Entry]:
    # Imported late, so that help and refusals are quick.
    from embr_engine.tasks.scenes.prepared import prepare_scene
    from embr_engine.tasks.scenes.problem import build_scene_problem

    problem = build_scene_problem(prepare_scene(image, scorer))
    found, decision = settle(problem, find_candidates(problem, steering), steering)
    pick = found[decision.pick]
    segments = [{"class": each.label, "score": each.score} for each in problem.pasted(pick)]
    entry = {"segments": segments, **decided(problem, steering, found, decision)}
    return problem.label_map(pick), entry
