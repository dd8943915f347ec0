"""The HDF5 file behind SLEAP's ``.slp``: tables of frames, instances and points, and JSON.

Nothing is read but the file's own bytes: HDF5's links and storage in other files are refused.
"""

import io
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, parse_json
from embr_engine.imaging.image import as_rgb
from embr_engine.imaging.image_file import open_image

if TYPE_CHECKING:
    import h5py

FORMAT = "sleap"
USER, PREDICTED = 0, 1
POINT = np.dtype([("x", "f8"), ("y", "f8"), ("visible", "?"), ("complete", "?")])
TABLES = {
    "frames": np.dtype(
        [
            *[("frame_id", "u8"), ("video", "u4"), ("frame_idx", "u8")],
            *[("instance_id_start", "u8"), ("instance_id_end", "u8")],
        ]
    ),
    "instances": np.dtype(
        [
            *[("instance_id", "i8"), ("instance_type", "u1"), ("frame_id", "u8")],
            *[("skeleton", "u4"), ("track", "i4"), ("from_predicted", "i8"), ("score", "f4")],
            *[("point_id_start", "u8"), ("point_id_end", "u8"), ("tracking_score", "f4")],
        ]
    ),
    "points": POINT,
    "pred_points": np.dtype([*POINT.descr, ("score", "f8")]),
    "negative_frames": np.dtype([("video_id", "u4"), ("frame_idx", "u8")]),
}
LISTS = "videos_json", "tracks_json", "suggestions_json"
_UNREAD = "sessions_json", "bboxes", "centroids", "rois", "masks", "label_images", "events"
_MAX_MEGABYTES = 600  # of a table, once unpacked
_NEWEST_FORMAT = 3  # exclusive: versions 2.x only add to the file


@dataclass(frozen=True)
class Content:
    version: float
    metadata: dict[str, Any]
    tables: dict[str, np.ndarray]
    lists: dict[str, list[Any]]
    crops: list[Any]
    unread: list[str]  # the kinds of labels that it holds besides


@contextmanager
def opened(path: Path) -> Iterator["h5py.File"]:
    """Whatever fails in the block is taken for damage."""
    import h5py

    with naming_failures("read", path), path.open("rb") as stream:
        try:
            with h5py.File(stream, "r") as file:
                yield file
        except (EmbrError, MemoryError):
            raise
        except Exception as error:  # h5py raises a dozen kinds
            cause = " ".join(str(error).split())
            raise EmbrError(
                f"{path} is damaged, or is no file of SLEAP's: {cause:.300}."
            ) from error


def _member(file: "h5py.File", name: str) -> Any:
    """A group or a data set, or None."""
    import h5py

    member = file
    for part in filter(None, name.split("/")):
        if (link := member.get(part, getlink=True)) is None:
            return None
        if not isinstance(link, h5py.HardLink):
            raise ValueError(f"{name} is a link")
        member = member[part]
    if isinstance(member, h5py.Dataset) and (member.external or member.is_virtual):
        raise ValueError(f"{name} is stored in another file")
    return member


def _bounded(data: Any, shape: Sequence[int]) -> Any:
    sizes = (math.prod(each) * data.dtype.itemsize for each in (shape, data.chunks or ()))
    if max(sizes) > _MAX_MEGABYTES * 1e6:
        raise ValueError(f"{data.name} is past the limit of {_MAX_MEGABYTES} MB")
    return data


def _array(file: "h5py.File", name: str) -> np.ndarray:
    data = _member(file, name)
    return np.zeros(0) if data is None else np.asarray(_bounded(data, data.shape)[()])


def _table(file: "h5py.File", name: str) -> np.ndarray:
    if name != "negative_frames" and _member(file, name) is None:
        raise ValueError(f"it has no table of {name}")
    stored = _array(file, name).ravel()
    table = np.zeros(len(stored), TABLES[name])
    for field in TABLES[name].names or () if len(stored) else ():
        if field != "tracking_score" or field in (stored.dtype.names or ()):  # since version 1.2
            with np.errstate(all="ignore"):
                table[field] = stored[field]
    return table


def _json(value: Any) -> Any:
    return parse_json(value.tobytes() if isinstance(value, np.ndarray) else value)


def read_content(path: Path) -> Content:
    with opened(path) as file:
        if (group := _member(file, "metadata")) is None:
            raise ValueError("it has no metadata")
        version = float(group.attrs.get("format_id", 1))
        if not version < _NEWEST_FORMAT:
            raise EmbrError(f"{path} is from a newer SLEAP (format {version:g}). Update EMBR.")
        metadata = dict(_json(group.attrs["json"]))
        for text in _array(file, "provenance_json").ravel().tolist():
            metadata["provenance"] = _json(text)
        others = {name: _member(file, name) for name in _UNREAD}
        return Content(
            version,
            metadata,
            {name: _table(file, name) for name in TABLES},
            {name: list(map(_json, _array(file, name).tolist())) for name in LISTS},
            [crop for text in _array(file, "video_crops").ravel().tolist() for crop in _json(text)],
            [name.removesuffix("_json") for name, it in others.items() if it and len(it)],
        )


@dataclass(frozen=True)
class Embedded:
    """Frames that lie in the file itself."""

    path: Path
    name: str  # of their data set
    places: dict[int, int]  # in it, by each frame's number in its video
    source: Any  # the JSON of that video

    @classmethod
    def read(cls, path: Path, name: str) -> "Embedded":
        group = name.removesuffix("/video")
        with opened(path) as file:
            count = len(_member(file, name := f"{group}/video"))
            numbers = _array(file, f"{group}/frame_numbers").astype(int).tolist()
            texts = _array(file, f"{group}/source_video/json").ravel().tolist()
            if not texts and (source := _member(file, f"{group}/source_video")) is not None:
                texts = [source.attrs["json"]]
            places = dict(zip(numbers or range(min(count, 10**6)), range(count), strict=False))
            return cls(path, name, places, _json(texts[0]) if texts else None)

    def picture(self, number: int) -> tuple[bytes, str]:
        """The content of an image file, and its suffix."""
        with opened(self.path) as file:
            data = _member(file, self.name)
            stored = np.asarray(_bounded(data, data.shape[1:])[self.places[number]])
            # OpenCV encoded them as if they were blue first, until the file began to say so.
            is_old = float(_member(file, "metadata").attrs.get("format_id", 1)) < 1.4
            order = data.attrs.get("channel_order", "BGR" if is_old else "RGB")
        name = f"Frame {number} in {self.path}"
        if stored.ndim > 1:
            return png_of(as_rgb(stored, name)), ".png"
        with open_image(content := stored.tobytes(), name) as image:
            pixels, kind = as_rgb(image.decode()[0], name), image.format
        if order in ("BGR", b"BGR") and not is_grey(pixels):
            return png_of(pixels[..., ::-1]), ".png"
        if kind == "JPEG":
            return content.rstrip(b"\0"), ".jpg"  # rows of one length are padded
        return png_of(pixels), ".png"


def is_grey(image: np.ndarray) -> bool:
    return bool((image == image[..., :1]).all())


def png_of(image: np.ndarray) -> bytes:
    content = io.BytesIO()
    Image.fromarray(image[..., 0] if is_grey(image) else image).save(content, "PNG")
    return content.getvalue()
