"""Reading SLEAP's labels and predictions, on videos, lists of images or embedded frames."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, FiniteFloat, TypeAdapter

from embr_engine.base.errors import EmbrError
from embr_engine.base.wording import counted, first_few
from embr_engine.formats.animals import animal_pose, class_for, naming_track
from embr_engine.formats.exchange import Labelled, blaming, check_object_count
from embr_engine.formats.provenance import Header, checksum, keeping
from embr_engine.formats.sleap_file import FORMAT, PREDICTED, USER, Content, Embedded, read_content
from embr_engine.formats.sleap_skeletons import read_skeletons
from embr_engine.formats.sleap_writer import WRITERS as WRITERS
from embr_engine.formats.source import Entry, Source
from embr_engine.formats.video_frames import VideoFrames, extracted_stem, last_part, video_stem
from embr_engine.imaging.image import is_image_name
from embr_engine.project.classes import LabelClass, clean_name
from embr_engine.project.objects import PoseObject

NAME = "SLEAP"
SUFFIXES = (".slp",)
_UNNAMED = re.compile(r"(skeleton[-_ ]?\d*)?|.*\.(mat|json)", re.IGNORECASE)

Key = Callable[[], str]  # of a frame's photo, which may have to be unpacked first


class _Backend(BaseModel):
    filename: str | list[str] = ""
    filenames: list[str] = []
    dataset: str | None = None
    shape: tuple[int, int, int, int] | None = None  # frames, height, width, channels


class _Video(BaseModel):
    filename: str | list[str] = ""
    backend: _Backend

    @property
    def name(self) -> str:
        name = self.backend.filename or self.filename
        return name if isinstance(name, str) else name[0]

    @property
    def images(self) -> list[str]:
        lists = self.backend.filenames, self.backend.filename, self.filename
        listed = next((each for each in lists if each and isinstance(each, list)), [])
        is_one = is_image_name(self.name) and (self.backend.shape or (1,))[0] == 1
        return listed or [self.name] * (is_one and not self.name.lower().endswith(("tif", "tiff")))


class _Crop(BaseModel):
    video: int
    crop: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]


@dataclass(frozen=True)
class _File:
    path: Path
    content: Content
    classes: dict[int, LabelClass]
    tracks: list[str]
    videos: list[_Video]
    corners: dict[int, tuple[float, float]]  # of the crops that some videos' points count from
    header: Header


def recognise(source: Source) -> Source | None:
    """A project's folder also holds the copies and predictions that training made."""
    files = source.ending(*SUFFIXES)
    own = [
        path
        for path in files
        if {"models", "predictions"}.isdisjoint(path.relative_to(source.root).parts[:-1])
    ] or files
    source.report.notes["Files below models and predictions left out"] += len(files) - len(own)
    return replace(source, files=own) if own else None


def read(source: Source) -> list[Entry]:
    videos, entries = VideoFrames(source), list[Entry]()
    for path in source.files:
        with source.report.attempt(), blaming(path):
            entries += _entries(source, path, videos)
    return entries


def _entries(source: Source, path: Path, frames_of: VideoFrames) -> list[Entry]:
    content, report = read_content(path), source.report
    classes = {
        number: class_for(source, skeleton, "" if _UNNAMED.fullmatch(name) else clean_name(name))
        for number, (name, skeleton) in enumerate(read_skeletons(content.metadata))
        if skeleton
    }
    if not source.store:  # only the skeletons are wanted
        return []
    videos = [_Video.model_validate(each) for each in content.lists["videos_json"]]
    tracks = TypeAdapter(list[tuple[int, str]]).validate_python(content.lists["tracks_json"])
    embedded = {
        number: Embedded.read(path, video.backend.dataset or "")
        for number, video in enumerate(videos)
        if video.name == "."
    }
    record = {
        "metadata": content.metadata,
        "videos": content.lists["videos_json"],
        "embedded": {number: each.source for number, each in embedded.items()},
        "tracks": tracks,
        "suggestions": content.lists["suggestions_json"],
    }
    corners = {crop.video: crop.crop[:2] for crop in map(_Crop.model_validate, content.crops)}
    header = Header.of(FORMAT, record, classes.values())
    file = _File(path, content, classes, [name for _, name in tracks], videos, corners, header)
    if content.unread:
        report.remarks.append(f"Of {path} only poses are read, not: {', '.join(content.unread)}.")
    entries, wanted = list[Entry](), _labelled_frames(source, file)
    for number, video in enumerate(videos):
        rows = wanted.get(number, {})
        with report.attempt():
            if number in embedded:
                keys = _unpacking(source, embedded, number, rows)
            elif rows:
                keys = _keys(source, file, video, rows, frames_of)
            else:
                report.notes["Videos left out, as they have no labels"] += 1
                continue
            if missing := [str(frame) for frame in rows if frame not in keys]:
                report.problems.append(
                    f"{path} has labels on {counted(len(missing), 'frame')} of {video.name:.200} "
                    f"not found in {source.photos.folder}: {first_few(missing)}."
                )
            entries += (
                partial(_read_frame, source, file, number, keys[frame], row)
                for frame, own in rows.items()
                for row in own
                if frame in keys
            )
    return entries


def _labelled_frames(source: Source, file: _File) -> dict[int, dict[int, list[int]]]:
    """For each video, each frame's rows. An empty one counts only if it is marked as empty."""
    frames = file.content.tables["frames"]
    negative = set(file.content.tables["negative_frames"].tolist())
    numbers = dict(enumerate(range(len(file.videos))))
    if set(frames["video"].tolist()) != set(numbers):  # embedded videos may keep earlier numbers
        names = (re.match(r"video(\d{1,9})/", video.backend.dataset or "") for video in file.videos)
        numbers |= {int(match[1]): number for number, match in enumerate(names) if match}
    found: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, (_, video, frame, start, end) in enumerate(frames.tolist()):
        if video not in numbers or not start <= end <= len(file.content.tables["instances"]):
            raise ValueError(f"its frame {frame} names a video or instances that it has not")
        if start < end or (video, frame) in negative:
            found[numbers[video]][frame].append(row)
        else:
            source.report.notes["Frames without an instance, which stay unlabelled"] += 1
    return found


def _keys(
    source: Source, file: _File, video: _Video, rows: dict[int, Any], frames_of: VideoFrames
) -> dict[int, Key]:
    if images := video.images:
        frames = [frame for frame in rows if frame < len(images)]
        pairs = source.pair(file.path, [images[frame] for frame in frames], frames)
        keys = {frame: key for key, frame in pairs}
        for frame in set(frames) - set(keys):  # ``pair`` has reported it
            del rows[frame]
    else:
        length = video.backend.shape[0] if video.backend.shape else max(rows) + 1
        try:
            keys = dict(frames_of.of(video.name, length, len(file.videos) == 1))
        except EmbrError as error:
            raise type(error)(f"{file.path}: {error}") from error
    return {frame: partial(str, key) for frame, key in keys.items() if frame in rows}


def _unpacking(
    source: Source, embedded: Mapping[int, Embedded], number: int, rows: Mapping[int, Any]
) -> dict[int, Key]:
    """Each video gets a folder of its name. Frames that await labels are unpacked at once."""

    def stem(each: Embedded) -> str:
        name = last_part(_Video.model_validate(each.source).name) if each.source else ""
        name = "" if is_image_name(name) else video_stem(name)
        return re.sub(r"[^\w .+-]", "_", name).strip(". ")[:100] or "frames"

    own = embedded[number]
    earlier = sum(stem(each) == stem(own) for at, each in embedded.items() if at < number)
    folder = f"{stem(own)}-{earlier + 1}" if earlier else stem(own)
    keys = {frame: partial(_unpack, source, own, folder, frame) for frame in own.places}
    for frame in sorted(keys.keys() - rows.keys()):
        keys[frame]()
    return dict(keys)


def _unpack(source: Source, embedded: Embedded, folder: str, frame: int) -> str:
    data, suffix = embedded.picture(frame)
    return source.unpack(f"{folder}/{extracted_stem(frame)}", suffix, data)


def _instance(file: _File, video: int, row: np.void) -> dict[str, Any]:
    """As an export needs it, with the points in EMBR's coordinates."""
    kind, track, entry = row["instance_type"], row["track"], file.classes.get(int(row["skeleton"]))
    if kind not in (USER, PREDICTED) or not (entry and entry.skeleton) or track >= len(file.tracks):
        raise ValueError("it has a kind, skeleton or track that the file has not")
    table = file.content.tables["points" if kind == USER else "pred_points"]
    points = table[int(row["point_id_start"]) : int(row["point_id_end"])].copy()
    if len(points) != len(entry.skeleton.joints):
        raise ValueError(f"it has {len(points):,} points for {len(entry.skeleton.joints)} joints")
    for axis, corner in zip("xy", file.corners.get(video, (0, 0)), strict=True):
        # Before version 1.1, 0, 0 was the first pixel's corner.
        points[axis] += corner - 0.5 * (file.content.version < 1.1)
    return {
        "predicted": bool(kind),
        "joints": checksum(entry.skeleton.joints),
        "points": points.tolist(),
        "track": [int(track) + 1, file.tracks[track]] if track >= 0 else None,
        "score": float(row["score"]),
        "tracking score": float(row["tracking_score"]),
    }


def _replaced(rows: np.ndarray) -> dict[int, int]:
    """For each of a person's instances, the prediction that it hides in SLEAP, by their places."""
    guesses = {place: row for place, row in enumerate(rows) if row["instance_type"] == PREDICTED}
    by_id = {int(row["instance_id"]): place for place, row in guesses.items()}
    by_track = {int(row["track"]): place for place, row in guesses.items() if row["track"] >= 0}
    hidden: dict[int, int] = {}
    for place, row in enumerate(rows):
        guess = by_id.get(int(row["from_predicted"]), by_track.get(int(row["track"])))
        if place not in guesses and guess is not None and guess not in hidden.values():
            hidden[place] = guess
    return hidden


def _read_frame(source: Source, file: _File, video: int, key_of: Key, place: int) -> Labelled:
    _, _, frame, start, end = file.content.tables["frames"][place].tolist()
    rows, key, about = file.content.tables["instances"][start:end], key_of(), file.videos[video]
    check_object_count(len(rows))
    stated = about.backend.shape if not about.images and about.name != "." else None
    shape = source.shape_of(key, stated[1:3] if stated else (None, None))
    hidden = _replaced(rows)
    source.report.notes["Predictions kept unseen, as a person's instance replaces them"] += len(
        hidden
    )

    def read_instance(at: int) -> PoseObject:
        record = _instance(file, video, rows[at])
        if at in hidden:
            is_linked = bool(rows[at]["from_predicted"] == rows[hidden[at]]["instance_id"])
            record["prediction"] = _instance(file, video, rows[hidden[at]]) | {"linked": is_linked}
        points, (track, name) = np.array(record["points"]), record["track"] or (None, "")
        has_score = record["predicted"] and math.isfinite(record["score"])
        return animal_pose(
            file.classes[int(rows[at]["skeleton"])],
            points[:, :2],
            points[:, 2] > 0,
            shape,
            track=track,
            score=round(record["score"], 6) if has_score else None,
            imported=keeping(FORMAT, record) | naming_track(track, name),
        )

    objects = source.objects(
        sorted(set(range(len(rows))) - set(hidden.values())),
        read_instance,
        lambda at: f"{file.path}, frame {frame}, instance {at + 1}",
    )
    record = {"file": file.header.digest, "video": video, "frame": frame, "row": place}
    return Labelled(key, shape, objects, imported=keeping(FORMAT, record), header=file.header)
