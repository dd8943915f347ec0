"""Deep cues beside the last release on PyTorch, in float32. It needs torch and transformers.

Each side runs its own benchmarks and commands, in turn and with a cache of its own.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import psutil

from benchmarks.public_data import DATA
from benchmarks.table import MS, Goal, at_most, beside, figure, print_table
from benchmarks.window.timing import STALL, save_photo

ROOT = Path(__file__).parents[2]
RELEASE = "4c47e70"
REPEATS = 2
TIMED_PHOTOS = 3
LARGE_PHOTOS = 4
IDLE_SECONDS = 3  # without work, after which the window has encoded all that it will
HALF = at_most(0.5)

RUN_MODULE = "import runpy, sys; runpy.run_module(sys.argv.pop(1), None, '__main__', True)"
WITHOUT_BF16 = (
    "import embr_engine.deep.networks as n; n.precision = lambda: __import__('torch').float32; "
)
ONE_TORCH_PROMPT = """
import statistics, timeit, torch, transformers
from embr_engine.deep.choice import DeepCues
from embr_engine.deep.networks import short_floats
from embr_engine.deep.weights import fetch_weights
model = transformers.Sam2Model.from_pretrained(fetch_weights(DeepCues.sam))
prompt = dict(input_points=torch.tensor([[[[512.0, 512.0]]]]), input_labels=torch.tensor([[[1]]]))
with torch.inference_mode(), short_floats():
    levels = model.get_image_embeddings(torch.randn(1, 3, 1024, 1024))
    times = timeit.repeat(lambda: model(image_embeddings=levels, **prompt), number=1, repeat=20)
print(1000 * statistics.median(times))
"""

TIME_ENCODING = f"""
cases = m.read_scribble_cases(m.DATA, "held-out")
paths = sorted({{case.photo for case in cases}})[::10][:{TIMED_PHOTOS + 1}]
times = []
for photo in (m.prepare_photo(m.load_image(path)) for path in paths):
    start = time.perf_counter()
    photo.with_cues(m.DeepCues())
    times.append(time.perf_counter() - start)
print(1000 * statistics.median(times[1:]))
"""
TIME_WINDOW = """
with m.running_window() as (driver, scratch):
    rows = m.measure(driver, scratch)
    for row in rows:
        print("|", " | ".join(row), "|")
        if row[0].startswith("500×375"):
            break
"""

Row = tuple[str, ...]


@dataclass(frozen=True)
class Side:
    checkout: Path
    scratch: Path
    speed_module: str
    window_module: str
    prelude: str = ""

    def start(self, program: str, *arguments: object) -> "subprocess.Popen[str]":
        """With an empty cache, and with settings apart from the user's."""
        fresh = tempfile.mkdtemp(dir=self.scratch)
        settings = {"EMBR_CACHE": fresh, "XDG_CONFIG_HOME": fresh, "EMBR_DATA": str(DATA.resolve())}
        # Each side takes the cores as it would for a user.
        inherited = {name: text for name, text in os.environ.items() if "NUM_THREADS" not in name}
        return subprocess.Popen(
            [sys.executable, "-X", "utf8", "-c", self.prelude + program, *map(str, arguments)],
            cwd=self.checkout,
            env=inherited | settings | {"QT_QPA_PLATFORM": "offscreen"},
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )

    def run(self, program: str, *arguments: object) -> str:
        with self.start(program, *arguments) as process:
            printed = process.communicate()[0]
        if process.returncode:
            raise SystemExit(f"{arguments or program} failed in {self.checkout}.")
        return printed


def read_figure(tables: str, row: str) -> float:
    """The first number in the second cell of the first row that begins so."""
    found = re.search(rf"^\| {re.escape(row)}[^|]*\| \**([\d,.]+)", tables, re.MULTILINE)
    if found is None:
        raise SystemExit(f"No row begins with {row!r} in:\n{tables}")
    return float(found[1].replace(",", ""))


def ratio_row(what: str, figures: list[float], form: str, target: Goal | None) -> Row:
    cells = (figure(one, form) for one in figures)
    return what, *cells, *beside(figures[1] / figures[0], "{:.2f}×", target)


def seconds_to_first_mask(side: Side) -> float:
    photo = min((DATA / "grabcut" / "images").resolve().iterdir())
    flags = "--scribbles", photo.parents[1] / "scribbles-sparse", "--cues", "deep"
    out, start = tempfile.mkdtemp(dir=side.scratch), time.perf_counter()
    side.run(RUN_MODULE, "embr_engine", "segment", photo, *flags, "-o", out)
    return time.perf_counter() - start


def window_gigabytes(side: Side) -> float:
    """The resident peak, from opening a folder of 12-megapixel photos until the window is idle."""
    folder = Path(tempfile.mkdtemp(dir=side.scratch))
    for index in range(LARGE_PHOTOS):
        save_photo(folder / f"{index}.jpg", 4000 + index, 3000)
    with side.start(RUN_MODULE, "embr_gui", folder, "--cues", "deep") as window:
        process, peak, worked, busy_at = psutil.Process(window.pid), 0, 0.0, time.monotonic()
        while time.monotonic() < busy_at + IDLE_SECONDS:
            if window.poll() is not None:
                raise SystemExit(f"The window of {side.checkout} ended by itself.")
            peak = max(peak, process.memory_info().rss)
            if (seconds := sum(process.cpu_times()[:2])) > worked + 0.1 * IDLE_SECONDS:
                worked, busy_at = seconds, time.monotonic()
            time.sleep(0.02)
        window.kill()
    return peak / 1e9


def speed_rows(sides: list[Side]) -> Iterator[Row]:
    # The first round compiles the kernels and brings the files into memory.
    rounds = [[seconds_to_first_mask(side) for side in sides] for _ in range(REPEATS + 1)][1:]
    seconds = [median(times) for times in zip(*rounds, strict=True)]
    yield ratio_row("start of the process → first deep mask", seconds, "{:.1f} s", HALF)
    times = [
        float(side.run(f"import statistics, time, {side.speed_module} as m{TIME_ENCODING}"))
        for side in sides
    ]
    yield ratio_row("encoding a photo", times, MS, HALF)


def window_rows(sides: list[Side]) -> Iterator[Row]:
    tables = [side.run(f"import {side.window_module} as m{TIME_WINDOW}") for side in sides]
    strokes = [read_figure(table, "500×375: stroke → gallery") for table in tables]
    yield ratio_row("stroke → gallery, photo encoded", strokes, MS, None)
    times = [float(sides[0].run(ONE_TORCH_PROMPT)), strokes[1]]
    yield ratio_row("the same, against one prompt of SAM under torch", times, MS, at_most(1.5))
    before, now = (read_figure(table, "longest stall") for table in tables)
    yield (
        "longest stall of the window",
        figure(before, MS),
        figure(now, MS, STALL),
        "",
        STALL.text(MS),
    )
    peaks = [window_gigabytes(side) for side in sides]
    yield ratio_row("peak memory of the window, 12 MP folder", peaks, "{:.2f} GB", at_most(2 / 3))


def unpack_release(folder: Path) -> Path:
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    (folder / "embr_resources").symlink_to("resources")  # as its installation would name it
    return folder


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        release = unpack_release(scratch / "release")
        sides = [
            Side(release, scratch, "benchmarks.deep_speed", "benchmarks.deep_window", WITHOUT_BF16),
            Side(ROOT, scratch, "benchmarks.speed.masks_deep", "benchmarks.window.masks_deep"),
        ]
        rows = *speed_rows(sides), *window_rows(sides)
    print_table(rows, ("deep cues", "the release", "now", "change", "target"))


if __name__ == "__main__":
    main()
