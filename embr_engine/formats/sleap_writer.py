"""Writing one ``.slp`` that names the videos and photos, and embeds what SLEAP could not read."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import ExifTags, Image

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, open_atomically
from embr_engine.formats.animals import HIDDEN_NOTE, TrackNames
from embr_engine.formats.exchange import Labelled
from embr_engine.formats.provenance import checksum, kept
from embr_engine.formats.sleap_file import FORMAT, LISTS, PREDICTED, TABLES, USER, is_grey, png_of
from embr_engine.formats.sleap_skeletons import read_skeletons, skeleton_fields
from embr_engine.formats.target import POSES, Target, Writer
from embr_engine.formats.video_frames import last_part
from embr_engine.imaging.clips import frame_at, is_tiff_name
from embr_engine.imaging.image import image_size, load_image
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.project.objects import PoseObject
from embr_engine.project.scan import find_photos

if TYPE_CHECKING:
    import h5py

FILE = "labels.slp"
_VERSION = 1.2  # every SLEAP since 1.2 reads it
_MAX_METADATA_BYTES = 64_000  # of an attribute in HDF5
_LAST = 2**31
_TRACK_STEM = "track_"  # and its number, for a track that has no name


@dataclass
class _Video:
    """A video file, a list of images, or frames to embed."""

    kind: str  # "MediaVideo", "ImageVideo" or "HDF5Video"
    shape: tuple[int, int]
    path: Path  # of the video file, or of the images' folder
    origin: tuple[str, int] | None = None  # an imported file's digest, and its number there
    photos: list[Labelled] = field(default_factory=list)
    numbers: dict[str, int] = field(default_factory=dict)  # each photo's frame, by its key


def _is_plain(path: Path) -> bool:
    """Whether SLEAP sees the picture that EMBR shows. It does not turn a photo upright."""
    if frame_at(path) is None and path.suffix.lower() in (".png", ".jpg", ".jpeg", ".bmp"):
        with suppress(OSError, Image.DecompressionBombError), Image.open(path) as image:
            is_upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
            return is_upright and image.mode in ("L", "RGB")
    return False


class _Labels:
    def __init__(self, target: Target) -> None:
        self._target, self._notes = target, target.report.notes
        self._files = {header.digest: header.record for header, _ in target.headers}
        self._videos: dict[object, _Video] = {}
        self._names = TrackNames()
        self._rows: dict[str, list[Any]] = {name: [] for name in TABLES}
        # Each track's place in the file, and the frame on which it began, by its number and name.
        self._tracks: dict[tuple[int, str], tuple[int, int]] = {}
        for record in self._files.values():
            for number, (began, name) in enumerate(record["tracks"], 1):
                self._tracks.setdefault((number, name), (len(self._tracks), began))
        self._imported_tracks = list(self._tracks)

    def add(self, photo: Labelled) -> None:
        path, came = self._target.folder / photo.key, kept(photo, FORMAT) or {}
        origin = (came["file"], came["video"]) if came.get("file") in self._files else None
        frame, number = frame_at(path), None
        if origin and str(origin[1]) in self._files[origin[0]]["embedded"]:
            video, number = _Video("HDF5Video", photo.shape, path.parent), came["frame"]
        elif frame and not is_tiff_name(frame.clip.source.name):
            video, number = _Video("MediaVideo", photo.shape, frame.clip.source), frame.place
        else:
            kind = "ImageVideo" if _is_plain(path) else "HDF5Video"
            video, number = _Video(kind, photo.shape, path.parent), frame.place if frame else None
        is_embedded = video.kind == "HDF5Video"
        if is_embedded:
            load_image(path)  # a damaged one costs only itself
        identity = video.kind, video.shape, video.path, origin if is_embedded else None
        video = self._videos.setdefault(identity, video)
        video.origin = video.origin or origin
        video.numbers[photo.key] = len(video.photos) if number is None else number
        video.photos.append(photo)
        self._names.learn(photo.key, photo.poses)
        self._notes[HIDDEN_NOTE] += sum(pose.visibility.count("hidden") for pose in photo.poses)

    def save(self, file: "h5py.File") -> None:
        videos = sorted(self._videos.values(), key=lambda video: video.origin or ("~", 0))
        labels, metadata = self._metadata()
        lists: dict[str, list[Any]] = {}
        lists["videos_json"] = [self._described(file, *pair) for pair in enumerate(videos)]
        frames = [(at, video, photo) for at, video in enumerate(videos) for photo in video.photos]
        frames.sort(key=lambda each: (kept(each[2], FORMAT) or {}).get("row", _LAST))
        for at, video, photo in frames:
            self._add_frame(at, video.numbers[photo.key], photo, labels)
        lists["tracks_json"] = [[began, name] for (_, name), (_, began) in self._tracks.items()]
        lists["suggestions_json"] = self._suggestions(videos)
        group = file.create_group("metadata")
        group.attrs["format_id"], group.attrs["json"] = _VERSION, np.bytes_(metadata)
        for name in LISTS:
            file.create_dataset(name, data=np.array(list(map(_text, lists[name])), "S"))
        for name, rows in self._rows.items():
            file.create_dataset(name, data=np.array(rows, TABLES[name]), maxshape=(None,))

    def _metadata(self) -> tuple[dict[str, int], str]:
        """Each class's skeleton by its number, and the JSON. Unchanged ones stay as they came."""
        used = {p.label for v in self._videos.values() for each in v.photos for p in each.poses}
        skeletons = {n: each for n, each in self._target.skeletons.items() if n in used or not used}
        fields: dict[str, Any] = {"version": "2.0.0", "videos": [], "tracks": [], "suggestions": []}
        fields |= {"negative_anchors": {}, "provenance": {}}
        numbers = {name: number for number, name in enumerate(skeletons)}
        graphs = skeleton_fields(skeletons)
        for header, _ in self._target.headers[:1]:
            fields |= (old := header.record["metadata"])
            known = [(at, each) for at, (_, each) in enumerate(read_skeletons(old)) if each]
            same = {
                entry.name: at
                for entry, (at, each) in zip(header.classes, known, strict=False)
                if skeletons.get(entry.name) == each
            }
            numbers, graphs = (same, {}) if same.keys() == skeletons.keys() else (numbers, graphs)
        if len(_text(fields | graphs)) > _MAX_METADATA_BYTES:
            self._notes["Records of provenance left out, as they are too long"] += 1
            fields["provenance"] = {}
        if len(text := _text(fields | graphs)) > _MAX_METADATA_BYTES:
            raise EmbrError("The skeletons have too many joints and limbs for a file of SLEAP's.")
        return numbers, text

    def _imported(self, video: _Video) -> dict[str, Any]:
        return self._files[video.origin[0]]["videos"][video.origin[1]] if video.origin else {}

    def _described(self, file: "h5py.File", number: int, video: _Video) -> dict[str, Any]:
        old = self._imported(video).get("backend", {})
        first = self._target.folder / video.photos[0].key
        grey = old["grayscale"] if "grayscale" in old else is_grey(load_image(first))
        backend: dict[str, Any] = {"type": video.kind, "grayscale": grey}
        if video.kind == "MediaVideo":
            kept_fields = old if "bgr" in old else {"bgr": True, "dataset": "", "input_format": ""}
            backend = kept_fields | backend | {"filename": video.path.as_posix()}
        elif video.kind == "ImageVideo":
            paths = self._listed(video, old.get("filenames", []))
            channels = 1 if grey else 3
            backend |= {"filename": paths[0], "filenames": paths}
            backend |= {"shape": [len(paths), *video.shape, channels], "channels_": channels}
            backend |= {"height_": video.shape[0], "width_": video.shape[1]}
        else:
            backend |= self._embed(file, f"video{number}", video)
        return {"filename": backend.get("filenames", backend["filename"]), "backend": backend}

    def _listed(self, video: _Video, imported: list[str]) -> list[str]:
        """With the folder's unlabelled photos of that size, so that labelling can go on there."""
        names = {last_part(photo.key): photo.key for photo in video.photos}

        def fits(name: str) -> bool:
            with suppress(EmbrError):
                path = video.path / name
                return "/" not in name and _is_plain(path) and image_size(path) == video.shape[::-1]
            return False

        found = find_photos(video.path, on_unsupported=lambda _: None)
        listed = list(dict.fromkeys([*(n for n in found if n in names or fits(n)), *names]))
        order = {last_part(path): place for place, path in enumerate(imported)}
        listed.sort(key=lambda name: order.get(name, _LAST))
        video.numbers = {names[name]: at for at, name in enumerate(listed) if name in names}
        return [(video.path / name).as_posix() for name in listed]

    def _embed(self, file: "h5py.File", name: str, video: _Video) -> dict[str, Any]:
        import h5py

        group, grey = file.create_group(name), True
        data = group.create_dataset("video", (len(video.photos),), h5py.vlen_dtype(np.int8))
        for place, photo in enumerate(video.photos):
            image = load_image(self._target.folder / photo.key)
            # In this version, SLEAP expects the channels as OpenCV would have encoded them.
            data[place] = np.frombuffer(png_of(image[..., ::-1]), np.int8)
            grey &= is_grey(image)
        numbers = [video.numbers[photo.key] for photo in video.photos]
        group.create_dataset("frame_numbers", data=numbers)
        shape = [max(numbers) + 1, *video.shape, 1 if grey else 3]
        data.attrs.update(zip(("frames", "height", "width", "channels"), shape, strict=True))
        data.attrs.update({"format": "png", "channel_order": "BGR"})
        embedded = self._files[video.origin[0]]["embedded"] if video.origin else {}
        if video.origin and (source := embedded.get(str(video.origin[1]))):
            about = group.create_group("source_video")
            if len(text := _text(source)) <= _MAX_METADATA_BYTES:
                about.attrs["json"] = text
            else:
                about.create_dataset("json", data=np.bytes_(text))
        self._notes["Photos embedded in the file"] += len(numbers)
        return {"filename": ".", "dataset": f"{name}/video", "shape": shape, "grayscale": grey} | {
            **{"input_format": "channels_last", "convert_range": False},
            "has_embedded_images": True,
        }

    def _suggestions(self, videos: list[_Video]) -> list[Any]:
        """Those whose video is written, and has the frames that it had."""
        places = {}
        for at, video in enumerate(videos):
            came = [(kept(photo, FORMAT) or {}).get("frame") for photo in video.photos]
            now = [video.numbers[photo.key] for photo in video.photos]
            is_same = all(old in (None, new) for old, new in zip(came, now, strict=True))
            if video.origin and is_same and video.kind != "HDF5Video":
                places[video.origin[0], str(video.origin[1])] = str(at)
        every = [(d, each) for d, record in self._files.items() for each in record["suggestions"]]
        found = [
            each | {"video": place}
            for digest, each in every
            if isinstance(each, dict) and (place := places.get((digest, str(each.get("video")))))
        ]
        self._notes["SLEAP's suggested frames left out"] += len(every) - len(found)
        return found

    def _add_frame(self, video: int, frame: int, photo: Labelled, labels: dict[str, int]) -> None:
        start = len(self._rows["instances"])
        for pose in photo.poses:
            track = pose.track and [pose.track, self._names.of(photo.key, pose.track, _TRACK_STEM)]
            instance, guess = _instances(pose, self._target.skeletons[pose.label])
            source = self._add_instance(guess, labels[pose.label], -1) if guess else -1
            is_linked = guess and guess["linked"]
            self._add_instance(
                instance | {"track": track}, labels[pose.label], source if is_linked else -1
            )
        end = len(self._rows["instances"])
        self._rows["frames"].append((len(self._rows["frames"]), video, frame, start, end))
        self._rows["negative_frames"] += [(video, frame)] * (start == end)

    def _place_of_track(self, number: int, name: str) -> int:
        """One that got another number on import is known by its name."""
        if (number, name) not in self._tracks and name != f"{_TRACK_STEM}{number}":
            number = next((own for own, other in self._imported_tracks if other == name), number)
        return self._tracks.setdefault((number, name), (len(self._tracks), 0))[0]

    def _add_instance(self, instance: dict[str, Any], skeleton: int, source: int) -> int:
        kind, track = PREDICTED if instance["predicted"] else USER, -1
        if instance["track"]:
            track = self._place_of_track(*instance["track"])
        points, rows = self._rows["pred_points" if kind else "points"], self._rows["instances"]
        start = len(points)
        points += (tuple(point[: 4 + kind]) for point in instance["points"])
        about = len(rows), kind, len(self._rows["frames"]), skeleton, track, source
        rows.append((*about, instance["score"], start, len(points), instance["tracking score"]))
        return len(rows) - 1


def _instances(pose: PoseObject, skeleton: Skeleton) -> tuple[dict[str, Any], Any]:
    """The pose, and any prediction behind it. One that a person corrected becomes theirs."""
    old = kept(pose, FORMAT)
    old = old if old and old["joints"] == checksum(skeleton.joints) else None
    rows = pose.keypoints(skeleton).tolist()
    points = [[x, y, True, True] if flag else [math.nan] * 2 + [False] * 2 for x, y, flag in rows]
    if old is None:
        is_guess = pose.score is not None and (pose.source == "model" or pose.points == pose.start)
        guesses = [[*point[:3], False, pose.score if point[2] else 0] for point in points]
        new = {"predicted": is_guess, "points": guesses if is_guess else points}
        return new | {"score": pose.score if is_guess else math.nan, "tracking score": 0}, None

    def is_unmoved(before: list[Any], now: list[Any]) -> bool:
        was_seen = before[2] and not math.isnan(before[0] + before[1])
        return before[:2] == now[:2] and was_seen if now[2] else not was_seen

    pairs = list(zip(old["points"], points, strict=True))
    if all(is_unmoved(*pair) for pair in pairs):
        return old, old.get("prediction")
    new = old | {"points": [pair[0] if is_unmoved(*pair) else pair[1] for pair in pairs]}
    if old["predicted"]:
        return new | {"predicted": False, "score": math.nan}, old | {"linked": True}
    return new, old.get("prediction")


def _text(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


@contextmanager
def _open_writer(target: Target) -> Iterator[Callable[[Labelled], None]]:
    import h5py

    labels = _Labels(target)
    yield labels.add
    path = target.prepare(FILE)
    with (
        naming_failures("write", path),
        open_atomically(path) as stream,
        Path(stream.name).open("r+b") as both,  # HDF5 reads back what it has written
        h5py.File(both, "w") as file,
    ):
        labels.save(file)


WRITERS = {
    "sleap": Writer(
        "SLEAP",
        lambda target: [FILE],
        _open_writer,
        summary="one file of poses and tracks, which names the videos or photos",
        format=FORMAT,
        holds=POSES,
        keeps=frozenset({"score", "track"}),
        is_one_file=True,
        brings_photos=True,
    )
}
