"""The backbone's features of every training view: computed once, and kept on disk."""

import shutil
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from embr_engine.base.cache import cache_key
from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, open_atomically
from embr_engine.base.progress import Progress
from embr_engine.networks.dino import signature
from embr_engine.networks.loading import fingerprint
from embr_engine.tasks.poses.deep.backbone import TAPS, encode
from embr_engine.tasks.poses.training.deep_views import FramedView

_PATCHES_AT_ONCE = 1000


class ViewFeatures:
    """One file a view, named by what it shows, so an interrupted run loses none."""

    def __init__(self, views: Sequence[FramedView], backbone: str, folder: Path) -> None:
        self._views, self._backbone, self._folder = views, backbone, folder
        weights = fingerprint(backbone)
        self.paths = [folder / f"{_key(view, weights)}.npy" for view in views]

    def __getitem__(self, index: int) -> np.ndarray:
        with naming_failures("read", self.paths[index]):
            return np.load(self.paths[index], allow_pickle=False)

    def complete(self, progress: Progress) -> None:
        waiting = defaultdict(list)
        for view, path in zip(self._views, self.paths, strict=True):
            if not path.exists():
                waiting[view.frame.patches].append((view, path))
        self._make_room(sum(c * r * len(group) for (c, r), group in waiting.items()))
        done = len(self.paths) - sum(map(len, waiting.values()))
        for (columns, rows), group in waiting.items():
            step = max(_PATCHES_AT_ONCE // (columns * rows), 1)
            for first in range(0, len(group), step):
                views, paths = zip(*group[first : first + step], strict=True)
                encoded = encode([view.render() for view in views], self._backbone)
                for path, features in zip(paths, encoded, strict=True):
                    with naming_failures("write", path), open_atomically(path) as file:
                        np.save(file, features)
                done += len(paths)
                progress(done, len(self.paths))

    def discard(self) -> None:
        """Anything else in the folder stays."""
        with suppress(OSError):
            for path in self.paths:
                path.unlink(missing_ok=True)
            self._folder.rmdir()

    def _make_room(self, patches: int) -> None:
        with naming_failures("make the folder", self._folder):
            self._folder.mkdir(exist_ok=True)
        needed = patches * len(TAPS) * signature(self._backbone)[0] * np.float16().itemsize
        if needed > (free := shutil.disk_usage(self._folder).free):
            raise EmbrError(
                f"The views' features need {needed / 1e9:.1f} GB in {self._folder}, where "
                f"{free / 1e9:.1f} GB are free. Use fewer --views, or -o on another disk."
            )


def _key(view: FramedView, weights: object) -> str:
    pixels, frame = np.frombuffer(view.patch.encoded, np.uint8), view.frame
    return cache_key(TAPS, weights, pixels, frame.linear, frame.shift, frame.patches)
