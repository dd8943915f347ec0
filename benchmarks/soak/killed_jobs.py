"""Kill pre-labelling and tracking at random moments, and let each go on until it ends.

What it then has written is compared with a run that was never stopped. The photos are drawn here.
"""

import argparse
import multiprocessing
import os
import random
import shutil
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from multiprocessing.synchronize import Event
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import embr_engine as embr
from benchmarks.table import at_most, figure, print_table
from embr_engine.base.progress import Progress, no_progress
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.objects import MaskObject
from embr_engine.project.store import Store

PHOTOS, ACCEPTED, FRAMES, SIDE = 60, 3, 12, 128


@dataclass(frozen=True)
class Job:
    prepare: Callable[[Path], None]
    run: Callable[[Path, Progress], embr.Outcome]
    results: Callable[[Path], Mapping[str, object]]  # raises if a file is unreadable
    stage: str  # from whose start it may be killed
    longest_seconds: float


def draw_discs(centres: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A photo, and each disc's number on its pixels."""
    numbers = Image.new("L", (SIDE, SIDE))
    for number, centre in enumerate(centres.tolist(), 1):
        ImageDraw.Draw(numbers).circle(centre, 11, number)
    ids, grain = np.asarray(numbers), np.random.default_rng(seed).integers(20, 60, (SIDE, SIDE, 3))
    colours = np.array([(0, 0, 0), (190, 120, 40), (150, 170, 60), (180, 150, 90)])
    return (grain + colours[ids]).astype(np.uint8), ids


def prepare_photos(folder: Path) -> None:
    store = Store(folder)
    for seed in range(PHOTOS):
        rows = np.random.default_rng(seed).uniform(15, SIDE - 15, 3)
        photo, ids = draw_discs(np.column_stack([(24, 64, 104), rows]), seed)
        Image.fromarray(photo).save(folder / f"{seed}.png")
        if seed < ACCEPTED:
            masks = {number: PixelMask.from_array(ids == number) for number in (1, 2, 3)}
            objects = tuple(
                MaskObject(id=number, label="disc", colour="#e69f00", mask=mask, state="fixed")
                for number, mask in masks.items()
            )
            file = store.open(f"{seed}.png")
            file.save(file.document.model_copy(update={"status": "accepted", "objects": objects}))


def prelabel(folder: Path, progress: Progress) -> embr.Outcome:
    return embr.open_folder(folder).prelabel(cues="classic", progress=progress)


def documents(folder: Path) -> dict[str, object]:
    opened = {key: Store(folder).open(key).document for key in embr.open_folder(folder).photos}
    return {key: document for key, document in opened.items() if document.status != "new"}


def prepare_frames(folder: Path) -> None:
    (folder / "frames").mkdir()
    for at in range(FRAMES):
        photo, ids = draw_discs(np.array([(20 + 6 * at, 35), (105 - 5 * at, 90)]), at)
        Image.fromarray(photo).save(folder / "frames" / f"{at:02}.png")
        if not at:
            Image.fromarray(ids).save(folder / "first.png")


def track(folder: Path, progress: Progress) -> embr.Outcome:
    return embr.track(
        folder / "frames", folder / "out", mask=folder / "first.png", progress=progress
    )


def masks(folder: Path) -> dict[str, object]:
    return {path.name: Image.open(path).tobytes() for path in folder.glob("out/masks/[!.]*.png")}


JOBS = {
    "pre-labelling": Job(prepare_photos, prelabel, documents, "Pre-labelling", 0.3),
    "tracking": Job(prepare_frames, track, masks, "Following the objects", 2),
}


def work(name: str, folder: Path, begun: Event) -> None:
    def progress(done: int = 0, total: int = 0, stage: str = "") -> None:
        if stage == JOBS[name].stage:
            begun.set()

    if problems := JOBS[name].run(folder, progress).problems:
        raise RuntimeError(problems)


def run_for(name: str, folder: Path, seconds: float | None) -> bool:
    """Whether it had to be killed."""
    processes = multiprocessing.get_context("fork")  # with what the unbroken run has loaded
    begun = processes.Event()
    child = processes.Process(target=work, args=(name, folder, begun))
    child.start()
    while child.is_alive() and not begun.wait(0.01):
        time.sleep(0.01)
    child.join(seconds)
    if is_killed := child.is_alive():
        child.kill()
        child.join()
    elif child.exitcode:
        raise RuntimeError(f"The {name} failed.")
    return is_killed


def kill_repeatedly(name: str, kills: int, scratch: Path) -> tuple[str, ...]:
    job, dice, folder = JOBS[name], random.Random(0), scratch / name

    def start_afresh() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        job.prepare(folder)

    start_afresh()
    job.run(folder, no_progress)
    wanted, killed, ended, lost, differing = job.results(folder), 0, 0, 0, 0
    while killed < kills:
        start_afresh()
        had = job.results(folder)
        while run_for(
            name, folder, dice.uniform(0, job.longest_seconds) if killed < kills else None
        ):
            now = job.results(folder)
            killed, lost, had = killed + 1, lost + len(had.keys() - now.keys()), now
        now, ended = job.results(folder), ended + 1
        differing += sum(now.get(key) != wanted.get(key) for key in {*now, *wanted})
    faults = (figure(count, "{}", at_most(0)) for count in (lost, differing))
    return name, str(killed), str(ended), *faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50, help="of each job")
    parser.add_argument("--job", choices=list(JOBS), action="append")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"  # a fork takes no pool of threads along
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["EMBR_CACHE"] = str(Path(scratch, "cache"))
        rows = [kill_repeatedly(name, options.kills, Path(scratch)) for name in options.job or JOBS]
    heading = "job", "kills", "runs brought to their end", "results lost by a kill (target 0)"
    print_table(rows, (*heading, "results unlike an unbroken run's (target 0)"))


if __name__ == "__main__":
    main()
