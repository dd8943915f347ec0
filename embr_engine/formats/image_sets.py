"""``ImageSets``: the lists by which VOC and DAVIS put photos, or clips, into splits."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from embr_engine.base.files import read_text
from embr_engine.formats.source import Source
from embr_engine.formats.splits import TEST, TRAIN, VAL, split_of_folders
from embr_engine.formats.target import Target
from embr_engine.imaging.image_names import is_image_name

FOLDER = "ImageSets"
_FLAG = re.compile(r"\s+-?[01]$")  # in the list of a class: absent, difficult or present


def read_lists(source: Source, subfolders: Iterable[str]) -> dict[str, str]:
    """The text of each list in these subfolders, by its path from ``ImageSets``."""
    within = [folder for folder in source.files[0].parents if folder.is_relative_to(source.root)]
    roots = (folder / FOLDER for folder in (*within, *source.root.parents[:3]))
    lists = {}
    if root := next((folder for folder in roots if folder.is_dir()), None):
        for path in (path for name in subfolders for path in sorted(root.glob(f"{name}/*.txt"))):
            if not path.name.startswith("."):
                with source.report.attempt():
                    lists[path.relative_to(root).as_posix()] = read_text(path, max_megabytes=50)
    return lists


def splits_in(lists: Mapping[str, str]) -> dict[str, str]:
    """The split of each name. The first list that has it decides."""
    splits: dict[str, str] = {}
    for path, text in lists.items():
        if split := _split_of(path):
            for line in text.splitlines():
                splits.setdefault(_name_in(line), split)
    return splits


def split_for(splits: Mapping[str, str], path: PurePosixPath) -> str | None:
    """By the longest ending of a path without suffix that is listed."""
    endings = ("/".join(path.parts[start:]) for start in range(len(path.parts)))
    return next((splits[ending] for ending in endings if ending in splits), None)


def lists_to_write(target: Target, names: Mapping[str, str], subfolder: str) -> dict[str, str]:
    """The text for each path from the output folder. ``names`` has each photo's name in the lists.

    Imported lists come back, less the photos that are not exported or have changed their split.
    """
    splits = {name: target.splits.get(key) for key, name in names.items()}
    uses = Counter(PurePosixPath(name).name for name in splits)
    known = {last: name for name in splits if uses[last := PurePosixPath(name).name] == 1}
    known |= {name: name for name in splits}
    lines: dict[str, dict[str, str]] = defaultdict(dict)
    for header, _ in target.headers:
        lists = header.record.get("lists", {})
        before = splits_in(lists)
        for path, text in lists.items():
            if ".." in PurePosixPath(path).parts or path.startswith("/"):
                continue
            for line in text.splitlines():
                name = known.get(listed := _name_in(line))
                if name and (not _split_of(path) or splits[name] == before[listed]):
                    lines[path].setdefault(name, line.replace(listed, name, 1))
    listed_splits = {name for path in lines if _split_of(path) for name in lines[path]}
    paths = {_split_of(path): path for path in reversed(lines)}
    for name, split in splits.items():
        if split in (TRAIN, VAL, TEST) and name not in listed_splits:
            lines[paths.get(split, f"{subfolder}/{split}.txt")][name] = name
            if split != TEST and (both := f"{subfolder}/trainval.txt") in lines:
                lines[both].setdefault(name, name)
    return {
        f"{FOLDER}/{path}": "".join(f"{line}\n" for line in listed.values())
        for path, listed in lines.items()
    }


def _split_of(path: str) -> str | None:
    return split_of_folders([PurePosixPath(path).stem])


def _name_in(line: str) -> str:
    name = _FLAG.sub("", line.strip()[:1000]).strip('"')
    return name.rpartition(".")[0] if is_image_name(name) else name
