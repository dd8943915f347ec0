"""The sets of animals as folders of frames, with their true poses."""

import csv
import json
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.public_data import DATA
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.imaging.video import FrameRange, stream_video

ANIMALS = DATA / "animals"
LABELLED_SHARE = 0.6  # frames to label come from the first part, and the rest is the test
FLY_STEP = 5  # every fifth frame of the clip


class AnimalSet(NamedTuple):
    skeleton: Skeleton
    photos: dict[str, Path]  # by name, in order
    truth: dict[str, np.ndarray]  # animals × joints × 2; an animal keeps its place

    @property
    def pool(self) -> list[str]:
        return list(self.photos)[: round(LABELLED_SHARE * len(self.photos))]

    @property
    def test(self) -> list[str]:
        return list(self.photos)[len(self.pool) :]

    def copy(self, names: list[str], folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            shutil.copyfile(self.photos[name], folder / name)
        return folder


def read_set(name: str, work: Path) -> AnimalSet:
    return _flies(work / "flies-frames") if name == "flies" else _mice(ANIMALS / name)


def _mice(project: Path) -> AnimalSet:
    with next(project.glob("labeled-data/*/*.csv")).open(newline="") as file:
        _, joints, _, *rows = csv.reader(file)
    points = np.array([[float(value or "nan") for value in row[1:]] for row in rows])
    photos = {Path(row[0]).name: project / row[0] for row in rows}
    truth = dict(zip(photos, points.reshape(len(rows), 1, -1, 2), strict=True))
    return AnimalSet(Skeleton(joints=tuple(joints[1::2])), photos, truth)


def _flies(folder: Path) -> AnimalSet:
    """Its points look like a model's, so they show identities and agreement, not accuracy."""
    import h5py

    with h5py.File(ANIMALS / "flies" / "clip.slp") as file:
        about = json.loads(file["metadata"].attrs["json"])
        points, tracks = file["points"][:], file["instances"]["track"].reshape(-1, 2)
    ids, links = (about["skeletons"][0][part] for part in ("nodes", "links"))
    places = {node["id"]: place for place, node in enumerate(ids)}
    joints = tuple(about["nodes"][node]["name"] for node in places)
    limbs = tuple((places[link["source"]], places[link["target"]]) for link in links)
    poses = np.where(points["visible"][:, None], np.c_[points["x"], points["y"]], np.nan)
    poses = poses.reshape(len(tracks), 2, -1, 2)[np.arange(len(tracks))[:, None], tracks.argsort()]
    photos = {
        f"{number:04}.jpg": folder / f"{number:04}.jpg" for number in range(0, len(poses), FLY_STEP)
    }
    if not folder.exists():
        folder.mkdir(parents=True)
        frames = stream_video(ANIMALS / "flies" / "clip.mp4", FrameRange(every=FLY_STEP))
        for path, frame in zip(photos.values(), frames, strict=True):
            frame.picture.convert("L").save(path, quality=95)
    truth = dict(zip(photos, poses[::FLY_STEP], strict=True))
    return AnimalSet(Skeleton(joints=joints, limbs=limbs), photos, truth)
