"""A DeepLabCut project's ``config.yaml``, which has the limbs that its tables lack."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, FiniteFloat

from embr_engine.base.files import read_text
from embr_engine.formats.deeplabcut_table import DATA_FOLDER
from embr_engine.formats.exchange import blaming
from embr_engine.formats.plain_yaml import fields_in, nodes_in, text_of
from embr_engine.formats.source import file_named, start_of
from embr_engine.imaging.skeleton import MAX_JOINTS, Skeleton

CONFIG_FILE = "config.yaml"
_MAX_MEGABYTES = 5
_HAS_PARTS = re.compile(rb"(?:^\W*|[\r\n])(?:multianimal)?bodyparts\s*:")


class Config(BaseModel):
    text: str = ""
    scorer: str = ""
    bodyparts: list[str] | str = []  # "MULTI!" where there are several animals
    multianimalbodyparts: list[str] = []
    uniquebodyparts: list[str] = []
    individuals: list[str] = []
    identity: bool = False  # the labeller can tell the animals apart
    skeleton: list[list[str]] = []
    pcutoff: FiniteFloat = 0.6
    cropping: bool = False  # of the videos that are analysed
    x1: FiniteFloat = 0
    y1: FiniteFloat = 0
    video_sets: dict[str, Any] = {}

    @property
    def parts(self) -> list[str]:
        return self.bodyparts if isinstance(self.bodyparts, list) else self.multianimalbodyparts

    def skeleton_of(self, parts: Sequence[str]) -> Skeleton:
        """A new project's limbs name parts that it has not, which DeepLabCut also passes over."""
        if len(parts) > MAX_JOINTS:
            raise ValueError(f"{len(parts):,} body parts are past the limit of {MAX_JOINTS:,}")
        joints = Skeleton(joints=tuple(parts))
        ends = [joints.places_of(limb) for limb in self.skeleton if len(limb) == 2]
        limbs = [(a, b) for a, b in ends if a is not None and b is not None and a != b]
        return Skeleton(joints=joints.joints, limbs=tuple(dict.fromkeys(limbs)))


def is_config(path: Path) -> bool:
    return bool(_HAS_PARTS.search(start_of(path, _MAX_MEGABYTES * 10**6)))


def config_near(table: Path) -> Path | None:
    """Beside it, or above ``videos`` or ``labeled-data/VIDEO``."""
    for folder in table.parents[:3]:
        is_project = folder / DATA_FOLDER == table.parent.parent  # so a damaged one is reported
        if (path := file_named([folder], [CONFIG_FILE])) and (is_project or is_config(path)):
            return path
    return None


def read_config(path: Path) -> Config:
    with blaming(path):
        return parse_config(read_text(path, _MAX_MEGABYTES))


def parse_config(text: str) -> Config:
    given = fields_in(text, 'list the parts under "bodyparts"')
    return Config.model_validate(given | {"text": text})


def config_text(old: str, changes: dict[str, Any], videos: dict[str, Any]) -> str:
    """The old text with other values and further videos. Without any, its comments stay too."""
    if not changes and not videos:
        return old
    nodes = {str(key.value): (key, value) for key, value in nodes_in(old)}
    earlier = nodes.get("video_sets", (None, None))[1]
    new = yaml.safe_dump(changes | {"video_sets": videos}, sort_keys=False)
    nodes |= {key.value: (key, value) for key, value in nodes_in(new)}
    if isinstance(earlier, yaml.MappingNode):
        nodes["video_sets"][1].value[:0] = earlier.value
        nodes["video_sets"][1].flow_style = False
    return text_of(list(nodes.values()))


def new_project(task: str) -> dict[str, Any]:
    """The settings that DeepLabCut's training and labelling look up, at its defaults."""
    return {
        **{"Task": task, "date": "Jan1", "engine": "pytorch", "iteration": 0},
        **{"start": 0, "stop": 1, "numframes2pick": 20, "TrainingFraction": [0.95]},
        **{"skeleton_color": "black", "colormap": "rainbow", "dotsize": 12, "alphavalue": 0.7},
        **{"pcutoff": 0.6, "default_net_type": "resnet_50", "default_augmenter": "default"},
        **{"default_track_method": "ellipse", "snapshotindex": -1, "batch_size": 8},
        **{"detector_snapshotindex": -1, "detector_batch_size": 1},
        **{"cropping": False, "x1": 0, "x2": 640, "y1": 277, "y2": 624},
        **{"corner2move2": [50, 50], "move2corner": True},
    }
