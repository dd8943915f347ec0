"""The ``keypoints.json`` that ``embr pose`` and ``embr track`` write, in COCO's format."""

import json
import math
from pathlib import Path

import numpy as np

from embr_engine.base.files import naming_failures, write_atomically
from embr_engine.base.version import VERSION
from embr_engine.folder.report import Entry
from embr_engine.imaging.skeleton import BODY

KEYPOINTS_NAME = "keypoints.json"
_VISIBLE = 2
_PERSON = {
    "id": 1,
    "name": "person",
    "supercategory": "person",
    "keypoints": BODY.joints,
    "skeleton": [[start + 1, end + 1] for start, end in BODY.limbs],
}


def nobody_entry(width: int, height: int) -> Entry:
    """The report's entry for a photo without a person. It has the keys of one with a pose."""
    nothing = dict.fromkeys(("score", "joints", "pick", "risk", "expected_accuracy"))
    no_candidates: Entry = {name: [] for name in ("scores", "weights", "risks")}
    return {"width": width, "height": height, "person_found": False, **nothing, **no_candidates}


def count_empty(entries: list[Entry]) -> int:
    return sum(entry["joints"] is None for entry in entries)


def listed_joints(joints: np.ndarray) -> list[list[float] | None]:
    return [None if math.isnan(x) else [x, y] for x, y in joints.round(2).tolist()]


def write_keypoints(path: Path, entries: list[Entry]) -> None:
    images, annotations = [], []
    for number, entry in enumerate(entries, 1):
        size = {"width": entry["width"], "height": entry["height"]}
        images.append({"id": number, "file_name": entry["file"], **size})
        if entry["joints"] is None:
            continue
        labelled = np.array([joint for joint in entry["joints"] if joint])
        width, height = np.ptp(labelled, axis=0).round(2).tolist()
        triples = [[*joint, _VISIBLE] if joint else [0, 0, 0] for joint in entry["joints"]]
        annotations.append(
            {
                "id": number,
                "image_id": number,
                "category_id": _PERSON["id"],
                "keypoints": [value for triple in triples for value in triple],
                "num_keypoints": len(labelled),
                "bbox": [*labelled.min(axis=0).tolist(), width, height],
                "area": round(width * height, 2),
                "iscrowd": 0,
                "score": entry["score"],
            }
        )
    content = {
        "info": {"description": f"Poses found by EMBR {VERSION}"},
        "licenses": [],
        "images": images,
        "categories": [_PERSON],
        "annotations": annotations,
    }
    with naming_failures("write", path):
        write_atomically(path, json.dumps(content, allow_nan=False).encode())
