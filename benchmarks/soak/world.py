"""The files that the monkey works on, and the answers that it gives to file dialogs."""

import os
import random
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self
from unittest.mock import patch

import av
import numpy as np
import tifffile
from PIL import ExifTags, Image, ImageChops, ImageDraw

from embr_engine.base.cache import cache_folder
from embr_engine.formats.registry import WRITERS
from embr_gui.widgets import dialogs
from embr_gui.window import prompts

# Two have one size, so that showing the wrong one is no error by itself.
PHOTOS = {"a.png": (96, 64), "b.png": (96, 64), "c.jpg": (60, 84), "more/d.png": (80, 72)}
CLIP, FRAMES = "clip", 4  # as a folder, a stack and a video: the only photos that are tracked
TORN = "more/torn.png"
TURNED_RIGHT = 6  # an EXIF orientation


def use_own_cache() -> None:
    """The encodings outlast a run, but what the stand-ins learn must never meet real work."""
    os.environ["EMBR_CACHE"] = str(cache_folder().parent / "soak")


class World:
    """Nothing outside ``root`` is read or written."""

    def __init__(self, root: Path) -> None:
        self.root = root = root.resolve()
        self.folder, self.saved, self.exported = root / "photos", root / "saved", root / "exported"
        self.rng = random.Random(0)  # the present action's
        self.import_rule = "skip"
        self.video = self.folder / f"{CLIP}.mov"

    @classmethod
    def made_in(cls, root: Path) -> Self:
        (world := cls(root))._make_files()
        return world

    def _make_files(self) -> None:
        self.saved.mkdir(parents=True)
        for number, (key, size) in enumerate(PHOTOS.items()):
            (path := self.folder / key).parent.mkdir(parents=True, exist_ok=True)
            photo, exif = _draw_photo(size, number), Image.Exif()
            if path.suffix == ".jpg":
                photo = photo.transpose(Image.Transpose.ROTATE_90)
                exif[ExifTags.Base.Orientation] = TURNED_RIGHT
            photo.save(path, exif=exif)
        (self.folder / TORN).write_bytes(path.read_bytes()[:300])
        (self.folder / CLIP).mkdir()
        frames = [ImageChops.offset(_draw_photo((72, 64), 9), 2 * at, 0) for at in range(FRAMES)]
        for number, frame in enumerate(frames):
            frame.save(self.folder / CLIP / f"{number}.png")
        # The same pixels in another order, so that the networks have few photos to encode.
        tifffile.imwrite(self.folder / f"{CLIP}.tif", np.array(frames[::-1]), photometric="rgb")
        _write_video(self.video, [*frames[1:], frames[0]])
        (self.saved / "classes.txt").write_text("cat\nperson\n<b>dog</b>\n")

    @contextmanager
    def standing_in(self) -> Iterator[None]:
        """For the dialogs that choose files, and for the user's own folders."""
        answers = {
            "ask_file": self._file,
            "ask_folder": self._folder,
            "ask_to_save": lambda _, title, suggestion, kind: self.saved / suggestion.name,
            "ask_colour": lambda *_: f"#{self.rng.randrange(2**24):06x}",
            "ask_export": self._export,
            "ask_import": lambda _: (True, self.import_rule, self.rng.random() < 0.2),
        }
        with ExitStack() as stack:
            for name, answer in answers.items():
                module = dialogs if hasattr(dialogs, name) else prompts
                stack.enter_context(patch.object(module, name, answer))
            for name in ("user_config_path", "user_data_path"):
                stack.enter_context(patch(f"platformdirs.{name}", lambda *_, **__: self.root))
            yield

    def _file(self, parent: object, title: str, folder: Path, kinds: str) -> Path | None:
        """Often what was saved for another photo, or for another purpose."""
        if "video" in title:
            return self.video
        is_photo = "photo" in title
        files = sorted(self.folder.glob("*.*[gf]") if is_photo else self.saved.glob("[!.]*"))
        fitting = [path for path in files if f"*{path.suffix}" in kinds]
        return self.rng.choice(fitting if fitting and self.rng.random() < 0.9 else files)

    def _folder(self, parent: object, title: str, folder: Path) -> Path | None:
        if title.startswith("Export"):
            return self._out
        if title.startswith("Open"):
            return self.folder
        return self.rng.choice(sorted(self.exported.glob("*")) or [self.saved])

    def _export(self, *_: object) -> tuple[str, bool, bool, float]:
        names = list(WRITERS)
        self._out = self.exported / self.rng.choice(names)
        shutil.rmtree(self._out, ignore_errors=True)
        draw = self.rng.random()
        return self._out.name, draw < 0.2, draw > 0.6, 0.2


def _draw_photo(size: tuple[int, int], seed: int) -> Image.Image:
    """Two blobs and a stick figure on a grainy slope of colour."""
    rng, (width, height) = np.random.default_rng(seed), size
    left, right = rng.uniform(60, 200, (2, 3))
    slope = np.linspace(left, right, width) + rng.normal(0, 6, (height, width, 3))
    photo = Image.fromarray(slope.clip(0, 255).astype(np.uint8))
    pen = ImageDraw.Draw(photo)
    for centre in rng.uniform(0.2, 0.8, (2, 2)) * size:
        pen.circle(tuple(centre), rng.uniform(9, 18), tuple(rng.integers(0, 255, 3)))
    head, neck, hip = (np.array([width / 2, share * height]) for share in (0.15, 0.3, 0.6))
    pen.circle(tuple(head), 5, "peru")
    for start, reach in (
        (neck, hip - neck),
        *((at, (dx, 20)) for at in (neck, hip) for dx in (-9, 9)),
    ):
        pen.line([*start, *(start + reach)], "navy", 4)
    return photo


def _write_video(path: Path, frames: list[Image.Image]) -> None:
    with av.open(str(path), "w") as container:
        stream: Any = container.add_stream("png", 25)
        stream.width, stream.height, stream.pix_fmt = *frames[0].size, "rgb24"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())
