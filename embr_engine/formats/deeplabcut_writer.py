"""Writing a DeepLabCut project: its settings, and each video's frames with their table."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import count
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from embr_engine.base.files import save_file
from embr_engine.base.tables import as_text, csv_bytes
from embr_engine.formats.animals import HIDDEN_NOTE, TrackNames
from embr_engine.formats.deeplabcut_config import (
    CONFIG_FILE,
    Config,
    config_text,
    new_project,
    parse_config,
)
from embr_engine.formats.deeplabcut_table import COORDS, DATA_FOLDER, FORMAT, UNIQUE, UNIQUE_CLASS
from embr_engine.formats.exchange import Labelled
from embr_engine.formats.provenance import edits, kept
from embr_engine.formats.target import POSES, Target, Writer, folded
from embr_engine.formats.video_frames import extracted_stem, frame_number, last_part, video_stem
from embr_engine.imaging.image import image_size
from embr_engine.imaging.skeleton import Skeleton, plain_name
from embr_engine.project.objects import PoseObject

_SCORER = "EMBR"
_LAST = 2**31  # the line of a row that is new

Record = dict[str, Any]  # of an imported table
Columns = dict[str, list[str]]  # each individual's parts


@dataclass(frozen=True)
class _Row:
    line: int
    name: str
    key: str = ""
    poses: Sequence[PoseObject] = ()


@dataclass
class _Project:
    """Where the files go, and what the imported ones said."""

    target: Target
    names: TrackNames = field(default_factory=TrackNames)

    @cached_property
    def tables(self) -> dict[str, tuple[Record, list[str]]]:
        return {header.digest: (header.record, keys) for header, keys in self.target.headers}

    @cached_property
    def labels(self) -> dict[str, Record]:
        """The table of labels that each folder of photos came with."""
        found = [
            (record, keys) for record, keys in self.tables.values() if not record["likelihoods"]
        ]
        return {_folder(key): record for record, keys in found for key in keys}

    @cached_property
    def predictions(self) -> dict[str, str]:
        """A file's name for each imported table of predictions."""
        stems = {d: PurePosixPath(last_part(r["file"])).stem for d, (r, _) in self.tables.items()}
        own = {d: stem for d, stem in stems.items() if self.tables[d][0]["likelihoods"]}
        return {digest: f"videos/{stem}.csv" for digest, stem in _distinct(own).items()}

    @cached_property
    def config(self) -> Config:
        texts = (record["config"] for record, _ in self.tables.values() if record["config"])
        return parse_config(next(texts, ""))

    @cached_property
    def scorer(self) -> str:
        """DeepLabCut looks only for the tables that are named after its project's scorer."""
        scorers = [self.config.scorer, *(record["scorer"] for record in self.labels.values())]
        return as_text(next((s for s in scorers if s and last_part(s) == s), _SCORER))

    @cached_property
    def videos(self) -> dict[str, str]:
        """A name in labeled-data for each folder of photos."""
        folders = dict.fromkeys(map(_folder, self.target.stems))
        return _distinct(
            {f: video_stem((self.target.folder / f).name) or "frames" for f in folders}
        )

    @cached_property
    def blank(self) -> dict[str, int]:
        """The photos of imported rows that have no joint yet, with their lines."""
        lines = {
            f"{folder}/{last_part(name)}".lstrip("/"): line
            for folder, record in self.labels.items()
            for line, name in record["blank"]
        }
        own = {key: line for key, line in lines.items() if key not in self.target.stems}
        return {key: line for key, line in own.items() if (self.target.folder / key).is_file()}

    @cached_property
    def unique_classes(self) -> set[str]:
        """By their joints, as the class may have been renamed."""
        parts = [set(record["columns"].get(UNIQUE, ())) for record, _ in self.tables.values()]
        parts.append(set(self.config.uniquebodyparts))
        animals = {
            p
            for r, _ in self.tables.values()
            for n, c in r["columns"].items()
            for p in c
            if n != UNIQUE
        }
        unique, skeletons = set().union(*parts) - animals, self.target.skeletons
        found = {name for name, each in skeletons.items() if unique.intersection(each.joints)}
        return found or ({UNIQUE_CLASS} & skeletons.keys() if len(skeletons) > 1 else set())

    def skeleton(self, labels: set[str]) -> Skeleton | None:
        own = [each for name, each in self.target.skeletons.items() if name in labels]
        return reduce(Skeleton.merged, own) if own else None

    def photo(self, key: str) -> str:
        path = self.target.folder / key
        stem, suffix = (
            last_part(self.target.stems.get(key, path.stem)),
            self.target.copy_suffix(key),
        )
        if (number := frame_number(path)) is not None:
            stem = extracted_stem(number)
        return f"{DATA_FOLDER}/{self.videos[_folder(key)]}/{stem}{suffix}"

    def table(self, folder: str) -> str:
        return f"{DATA_FOLDER}/{self.videos[folder]}/CollectedData_{self.scorer}.csv"

    def is_copied(self, key: str) -> bool:
        return self.target.out / self.photo(key) != self.target.folder / key

    def planned(self) -> list[str]:
        copies = [self.photo(k) for k in (*self.target.stems, *self.blank) if self.is_copied(k)]
        return [CONFIG_FILE, *map(self.table, self.videos), *self.predictions.values(), *copies]

    def copy(self, key: str) -> None:
        if self.is_copied(key):
            self.target.copy_photo(key, self.photo(key))


def _folder(key: str) -> str:
    return key.rpartition("/")[0]


def _distinct(wanted: Mapping[str, str]) -> dict[str, str]:
    names, taken = {}, set[str]()
    for key, name in wanted.items():
        tries = (f"{name}-{number}" if number > 1 else name for number in count(1))
        names[key] = next(each for each in tries if folded(each) not in taken)
        taken.add(folded(names[key]))
    return names


def _seats(project: _Project, row: _Row, known: Sequence[str]) -> dict[str, PoseObject]:
    """Each pose's individual: that of its track, or the one it came as, or the first free one."""
    seats, waiting, notes = dict[str, PoseObject](), [], project.target.report.notes
    for pose in row.poses:
        name = (kept(pose, FORMAT) or {}).get("individual", "")
        if pose.label in project.unique_classes:
            name = UNIQUE
        elif pose.track and "track" in edits(pose, FORMAT):
            name = project.names.of(row.key, pose.track, "individual")
        elif name == UNIQUE:
            name = ""
        if name and name not in seats:
            seats[name] = pose
        elif name == UNIQUE:
            notes["Second sets of unique body parts left out"] += 1
        else:
            waiting.append(pose)
    spare = (f"individual{number}" for number in count(1))
    free = (name for names in (known, spare) for name in names if name not in (*seats, UNIQUE, ""))
    for pose in waiting:
        seats[next(free)] = pose
    return seats


def _columns(
    project: _Project, rows: Sequence[_Row], imported: Sequence[Columns]
) -> tuple[Columns, list[dict[str, PoseObject]]]:
    """The headings that these rows need, and each row's poses by individual."""
    known = list(dict.fromkeys(name for columns in imported for name in columns))
    seats = [_seats(project, row, known) for row in rows]
    labels = {pose.label for row in rows for pose in row.poses} or set(project.target.skeletons)
    animal = project.skeleton(labels - project.unique_classes)
    unique = project.skeleton(project.unique_classes)
    used = dict.fromkeys(name for each in seats for name in each)
    individuals = [name for name in dict.fromkeys([*known, *used]) if name not in (UNIQUE, "")]
    if not unique and set(known) <= {""} and set(used) <= {"individual1"}:
        individuals, seats = [""], [dict(zip([""], each.values(), strict=False)) for each in seats]
    columns = {name: list(animal.joints) for name in individuals or ["individual1"] if animal}
    columns |= {UNIQUE: list(unique.joints)} if unique else {}
    for each in reversed(imported):  # the order of its columns is a table's own
        columns |= {n: own for n, own in each.items() if set(own) == set(columns.get(n, ()))}
    return columns, seats


def _cells(pose: PoseObject | None, parts: Sequence[str], size: int, corner: Any) -> list[str]:
    """A joint that nobody has moved is spelled as it was, with its likelihood."""
    if pose is None:
        return [""] * (size * len(parts))
    old = (kept(pose, FORMAT) or {}).get("cells", {})
    old, cells = {plain_name(part): own for part, own in old.items()}, []
    for part, place in zip(parts, pose.skeleton.places_of(parts), strict=True):
        own, start = old.get(plain_name(part), []), None
        point = pose.labelled.get(pose.skeleton.joints[place]) if place is not None else None
        if place is not None and pose.start:
            start = pose.start[place]
        if point is None:  # one that was too unlikely goes back among predictions alone
            own = own if start is None and size == 3 else []
        elif not (own and all(own[:2]) and np.array_equal(np.float64(own[:2]) + corner, point)):
            own = [*(repr(value) for value in np.subtract(point, corner).tolist()), "1.0"]
        cells += [*own, "", "", ""][:size]
    return cells


def _write_table(
    target: Target,
    name: str,
    record: Record,
    columns: Columns,
    rows: Sequence[tuple[_Row, dict[str, PoseObject]]],
) -> None:
    size, corner = 2 + record["likelihoods"], record["corner"]
    paths = [row.name.split("/") for row, _ in rows]
    is_split = record["index columns"] == 3 and all(
        len(path) == 3 and all(as_text(part) == part for part in path) for path in paths
    )
    heads = [
        (n, part, coord) for n, own in columns.items() for part in own for coord in COORDS[:size]
    ]
    headings = {
        "scorer": [record["scorer"]] * len(heads),
        **dict(zip(("individuals", "bodyparts", "coords"), zip(*heads, strict=True), strict=True)),
    }
    if "" in columns:
        del headings["individuals"]
    lines = [[title, *[""] * 2 * is_split, *map(as_text, own)] for title, own in headings.items()]
    for row, seats in sorted(rows, key=lambda pair: pair[0].line):
        cells = (_cells(seats.get(n), parts, size, corner) for n, parts in columns.items())
        index = row.name.split("/") if is_split else [as_text(row.name)]
        lines.append([*index, *(cell for own in cells for cell in own)])
    save_file(target.prepare(name), csv_bytes(lines[0], lines[1:]).replace(b"\r\n", b"\n"))


def _write_config(
    project: _Project, columns: Columns, keys: Mapping[str, str], are_told_apart: bool
) -> None:
    """``keys`` has a photo of each folder that has a table."""
    target, old = project.target, project.config
    individuals = [as_text(name) for name in columns if name != UNIQUE]
    parts = [as_text(part) for n, own in columns.items() if n != UNIQUE for part in own]
    parts, unique = list(dict.fromkeys(parts)), list(map(as_text, columns.get(UNIQUE, ())))
    limbs = [
        [as_text(skeleton.joints[end]) for end in limb]
        for skeleton in target.skeletons.values()
        for limb in skeleton.limbs
        if {as_text(skeleton.joints[end]) for end in limb} <= {*parts, *unique}
    ]
    is_multi = "" not in columns
    wanted: dict[str, Any] = {
        "scorer": project.scorer,
        "bodyparts": "MULTI!" if is_multi else parts,
    }
    if is_multi:
        wanted |= {"individuals": individuals, "multianimalbodyparts": parts}
        wanted |= {"uniquebodyparts": unique}
    changes = {name: value for name, value in wanted.items() if getattr(old, name) != value}
    if not old.text or "bodyparts" in changes:
        changes = wanted | {"multianimalproject": is_multi, "identity": is_multi and are_told_apart}
    joints = {*parts, *unique}
    if not old.text or limbs != [limb for limb in old.skeleton if joints.issuperset(limb)]:
        changes["skeleton"] = limbs
    if not old.text:
        changes = new_project(video_stem(target.folder.name)) | changes
        changes["project_path"] = str(target.out)
    videos, listed = {}, {video_stem(last_part(path)) for path in old.video_sets}
    for folder, key in keys.items():
        is_known = folder in project.labels and project.labels[folder]["config"]
        if not is_known and project.videos[folder] not in listed:
            width, height = image_size(target.folder / key)
            videos[f"videos/{project.videos[folder]}.mp4"] = {"crop": f"0, {width}, 0, {height}"}
    target.write_text(CONFIG_FILE, config_text(old.text, changes, videos))


def _write_labels(project: _Project, rows: list[_Row]) -> None:
    """DeepLabCut joins a project's tables, so all have the same columns."""
    target = project.target
    for key, line in project.blank.items():
        with target.report.attempt():
            project.copy(key)
            rows.append(_Row(line, project.photo(key), key))
    imported = [record["columns"] for record in project.labels.values()]
    columns, seats = _columns(
        project, rows, imported or [r["columns"] for r, _ in project.tables.values()]
    )
    by_folder = defaultdict(list)
    for row, own in zip(rows, seats, strict=True):
        by_folder[_folder(row.key)].append((row, own))
    plain = {"index columns": 3, "likelihoods": False, "corner": (0, 0)}
    for folder, own_rows in by_folder.items():
        record = project.labels.get(folder, plain) | {"scorer": project.scorer}
        _write_table(target, project.table(folder), record, columns, own_rows)
    poses = [pose for row in rows for pose in row.poses if pose.label not in project.unique_classes]
    keys = {folder: own[0][0].key for folder, own in by_folder.items()}
    _write_config(project, columns, keys, all(pose.track for pose in poses))
    notes = target.report.notes
    notes["Scores lost"] += sum(pose.score is not None for row in rows for pose in row.poses)
    if len({pose.label for pose in poses}) > 1:
        notes["Poses that lost their class, as a project has one kind of animal"] += len(poses)
    if rows:
        config = (target.out / CONFIG_FILE).as_posix()
        target.report.remarks.append(f'Before training, run deeplabcut.convertcsv2h5("{config}").')


@contextmanager
def _open_writer(target: Target) -> Iterator[Callable[[Labelled], None]]:
    project, labelled = _Project(target), list[_Row]()
    predicted: dict[str, list[_Row]] = defaultdict(list)

    def write(photo: Labelled) -> None:
        """A prediction goes back to its table, and once it is corrected also among the labels."""
        origin, poses = kept(photo, FORMAT) or {}, photo.poses
        line, is_label = origin.get("line", _LAST), True
        if origin.get("table") in project.predictions:
            predicted[origin["table"]].append(_Row(line, origin["name"], photo.key, poses))
            line, is_label = _LAST, any("geometry" in edits(pose, FORMAT) for pose in poses)
        if is_label:
            project.copy(photo.key)
            labelled.append(_Row(line, project.photo(photo.key), photo.key, poses))
        project.names.learn(photo.key, poses)
        target.report.notes[HIDDEN_NOTE] += sum(pose.visibility.count("hidden") for pose in poses)

    yield write
    for digest, rows in predicted.items():
        record = project.tables[digest][0]
        rows += [_Row(line, name) for line, name in record["blank"]]
        rows = list({row.line: row for row in reversed(rows)}.values())
        columns, seats = _columns(project, rows, [record["columns"]])
        pairs = list(zip(rows, seats, strict=True))
        _write_table(target, project.predictions[digest], record, columns, pairs)
    _write_labels(project, labelled)


WRITERS = {
    "deeplabcut": Writer(
        "DeepLabCut",
        lambda target: _Project(target).planned(),
        _open_writer,
        summary="a project with the frames, their tables and config.yaml",
        format=FORMAT,
        holds=POSES,
        keeps=frozenset({"score", "track"}),  # it counts the scores itself
        brings_photos=True,
    )
}
