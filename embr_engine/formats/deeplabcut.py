"""Reading DeepLabCut's tables of labels and of predictions, for one animal or several."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.wording import counted, first_few
from embr_engine.formats.animals import animal_pose, class_for, naming_track
from embr_engine.formats.class_tables import whole_number
from embr_engine.formats.deeplabcut_config import Config, config_near, is_config, read_config
from embr_engine.formats.deeplabcut_table import (
    DATA_FOLDER,
    FORMAT,
    UNIQUE,
    UNIQUE_CLASS,
    Row,
    Table,
    glance,
    read_table,
    values_of,
)
from embr_engine.formats.deeplabcut_writer import WRITERS as WRITERS
from embr_engine.formats.exchange import Labelled, blaming, check_object_count
from embr_engine.formats.matching import Match, stem_of
from embr_engine.formats.provenance import Header, keeping
from embr_engine.formats.source import Entry, Source
from embr_engine.formats.target import folded
from embr_engine.formats.video_frames import VideoFrames, extracted_number, last_part
from embr_engine.formats.yolo_settings import YAML_SUFFIXES
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.project.classes import LabelClass
from embr_engine.project.objects import PoseObject
from embr_engine.project.scan import find_files

NAME = "DeepLabCut"
SUFFIXES = (".csv", ".tsv", *YAML_SUFFIXES)
_TABLES = SUFFIXES[:2]
_DERIVED_FOLDERS = re.compile(r"(training-datasets|evaluation-results|dlc-models).*")


@dataclass(frozen=True)
class _Sheet:
    """A table with all that its rows need."""

    table: Table
    config: Config
    classes: dict[str, LabelClass]  # by individual
    tracks: dict[str, int]
    corner: tuple[float, float]  # of the crop that its points count from
    header: Header


def recognise(source: Source) -> Source | None:
    if not source.is_folder:
        (path,) = source.files
        is_own = source.ending(*_TABLES, ".h5") or (source.ending(".txt") and glance(path))
        return source if is_own or (source.ending(*YAML_SUFFIXES) and is_config(path)) else None
    tables = _tables_among(source, source.ending(*_TABLES))
    return replace(source, files=tables) if tables else None


def _tables_among(source: Source, paths: list[Path]) -> list[Path]:
    """A project also holds copies of its labels, and predictions for the same frames."""
    starts = {
        path: start
        for path in paths
        if not any(map(_DERIVED_FOLDERS.fullmatch, path.relative_to(source.root).parts[:-1]))
        and (start := glance(path))
    }
    labels = [path for path, start in starts.items() if "likelihood" not in start]
    if labels:
        note = "Tables of predictions left out, beside tables of labels"
        source.report.notes[note] += len(starts) - len(labels)
    return labels or list(starts)


def read(source: Source) -> list[Entry]:
    if hdf := source.ending(".h5"):
        raise EmbrError(
            f"{hdf[0]} is not read, as it may hold pickles. Give DeepLabCut's CSV file of the same "
            "name, or SLEAP's .slp file."
        )
    paths, named = source.files, next(iter(source.ending(*YAML_SUFFIXES)), None)
    config_at = cache(read_config)
    if named:
        with blaming(named):
            _classes(source, config_at(named), config_at(named).parts, None)
        found = find_files(source.root, lambda name: name.lower().endswith(_TABLES))
        if not (paths := _tables_among(source, [source.root / name for name in found])):
            raise EmbrError(f"There is no table of DeepLabCut's in {source.root} or below it.")
    videos, entries = VideoFrames(source), list[Entry]()
    for path in paths:
        with source.report.attempt(), blaming(path):
            table, place = read_table(path), named or config_near(path)
            entries += _entries(source, table, config_at(place) if place else Config(), videos)
    return entries


def _classes(
    source: Source, config: Config, parts: list[str], unique: list[str] | None
) -> tuple[LabelClass | None, LabelClass | None]:
    """Of the animals, and of the parts that are there only once."""
    unique = config.uniquebodyparts if unique is None else unique
    return (
        class_for(source, _skeleton(config, config.parts, parts)) if parts else None,
        class_for(source, _skeleton(config, config.uniquebodyparts, unique), UNIQUE_CLASS)
        if unique
        else None,
    )


def _skeleton(config: Config, listed: list[str], parts: list[str]) -> Skeleton:
    """The project's joints, so that its tables agree, unless this one has others."""
    return config.skeleton_of(listed if set(parts) <= set(listed) else parts)


def _entries(source: Source, table: Table, config: Config, videos: VideoFrames) -> list[Entry]:
    check_object_count(len(table.columns))
    individuals = [name for name in table.columns if name != UNIQUE]
    parts = list(dict.fromkeys(part for name in individuals for part in table.columns[name]))
    animal, unique = _classes(source, config, parts, list(table.columns.get(UNIQUE, ())))
    classes = {name: e for name in table.columns if (e := unique if name == UNIQUE else animal)}
    if not table.rows:
        raise EmbrError(f"{table.path} has no rows below its headings.")
    is_of_video = table.is_of_video
    keys = (_frames if is_of_video else _photos)(source, table, videos)
    rows, blank = _distinct(source, table, keys), {}
    for key, row in list(rows.items()):
        if not any(table.cells(row, name) for name in table.columns):
            blank[row.line] = row.name if is_of_video else last_part(key)
            del rows[key]
    source.report.notes["Rows without a joint, whose photos stay unlabelled"] += len(blank)
    order = list(dict.fromkeys([*config.individuals, *individuals]))
    # Labellers who cannot tell the animals apart fill the columns in any order.
    are_told_apart = is_of_video or ((config.identity or not config.text) and "" not in order)
    tracks = {name: order.index(name) + 1 for name in individuals if are_told_apart}
    corner = (config.x1, config.y1) if is_of_video and config.cropping else (0, 0)
    if any(corner):
        source.report.remarks.append(
            f"The points of {table.path} were moved by {corner[0]:g}, {corner[1]:g}, because "
            "config.yaml says that videos are cropped."
        )
    record = {
        "file": table.path.name,
        "scorer": table.scorer,
        "index columns": table.index_columns,
        "columns": {name: list(parts) for name, parts in table.columns.items()},
        "likelihoods": table.has_likelihoods,
        "video": is_of_video,
        "corner": corner,
        "blank": list(blank.items()),
        "config": config.text,
    }
    header = Header.of(FORMAT, record, filter(None, (animal, unique)))
    sheet = _Sheet(table, config, classes, tracks, corner, header)
    return [partial(_read_photo, source, sheet, key, row) for key, row in rows.items()]


def _distinct(source: Source, table: Table, keys: Iterator[tuple[str, Row]]) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for key, row in keys:
        if (first := rows.setdefault(key, row)).cells != row.cells:
            source.report.problems.append(
                f"{table.path}, line {row.line} was left out: line {first.line} is for {key} too."
            )
    return rows


def _frames(source: Source, table: Table, videos: VideoFrames) -> Iterator[tuple[str, Row]]:
    """The table is named after its video, and then the network."""
    video = re.sub(r"(?<=.)(DLC|DeepCut)_.*|(?<=.)_superanimal_.*", "", table.path.stem)
    frames, missing = videos.of(video, len(table.rows), len(source.files) == 1), []
    for row in table.rows:
        if (number := whole_number(row.name)) is not None and number in frames:
            yield frames[number], row
        else:
            missing.append(row.name[:200])
    if missing:
        source.report.problems.append(
            f"{table.path} has points on {counted(len(missing), 'frame')} not found in "
            f"{source.photos.folder}: {first_few(missing)}."
        )


def _photos(source: Source, table: Table, videos: VideoFrames) -> Iterator[tuple[str, Row]]:
    photos, hint, opened = source.photos, source.hint(table.path), cache(videos.if_opened)
    folders = {_video_of(row.name) for row in table.rows}

    def is_of_another_video(row: Row, key: str) -> bool:
        """Every video has an img0001.png."""
        folder = (photos.folder / key).parent
        if _video_of(row.name) in ("", folded(folder.name)):
            return False
        if len(folders) == 1 and folder == table.path.parent:
            return False
        return folded(folder.name) in folders or folder.parent.name == DATA_FOLDER

    names, rows, strays = [], [], []
    for row in table.rows:
        name = row.name
        if photos.find(name, hint) == Match() and photos.find(stem_of(name), hint).key:
            name = stem_of(name)  # the frames were saved again in another format
        if not (key := photos.find(name, hint).key):
            number = extracted_number(last_part(name))
            if number is not None and (key := opened(_video_of(name)).get(number)):
                yield key, row
                continue
        if key and is_of_another_video(row, key):
            strays.append(name[:200])
        else:
            names.append(name)
            rows.append(row)
    if strays:
        source.report.problems.append(
            f"{table.path} has labels for {counted(len(strays), 'photo')} of another video than "
            f"those in {photos.folder}: {first_few(strays)}."
        )
    yield from source.pair(table.path, names, rows)


def _video_of(name: str) -> str:
    return ["", *re.split(r"[/\\]+", folded(name))][-2]


def _read_photo(source: Source, sheet: _Sheet, key: str, row: Row) -> Labelled:
    table, shape = sheet.table, source.shape_of(key)
    cells = {name: own for name in table.columns if (own := table.cells(row, name))}

    def read_animal(individual: str) -> PoseObject:
        entry, track = sheet.classes[individual], sheet.tracks.get(individual)
        assert entry.skeleton
        values = values_of(cells[individual], entry.skeleton.joints)
        likelihoods = values[:, 2][~np.isnan(values[:, 2])]
        is_seen = ~(values[:, 2] < sheet.config.pcutoff)
        note = f"Joints left unlabelled, as their likelihood is below {sheet.config.pcutoff:g}"
        source.report.notes[note] += int((~is_seen).sum())
        record = {"individual": individual, "cells": cells[individual]}
        return animal_pose(
            entry,
            values[:, :2] + sheet.corner,
            is_seen,
            shape,
            track=track,
            score=round(likelihoods.clip(0, 1).mean(), 6) if len(likelihoods) else None,
            imported=keeping(FORMAT, record)
            | naming_track(track if individual else None, individual),
        )

    objects = source.objects(
        cells, read_animal, lambda name: f"{table.path}, line {row.line} {name}".strip()
    )
    record = {"line": row.line, "name": row.name, "table": sheet.header.digest}
    return Labelled(key, shape, objects, imported=keeping(FORMAT, record), header=sheet.header)
