"""The joint files of PARSE, LSP and LSP extended."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, read_bounded
from embr_engine.formats.matlab import read_variables
from embr_engine.imaging.image import is_image_name
from embr_engine.project.objects import FARTHEST

PARSE_SIZE, PARSE_TRAINING_SIZE = 305, 100
MAX_MEGABYTES = 200


@dataclass(frozen=True, eq=False)
class JointFile:
    photos: list[Path | None]  # None where a person's photo is missing
    joints: np.ndarray  # N×14×2, 0-based, NaN where unlabelled
    is_parse: bool  # PARSE has the image's sides, and LSP the person's own


def joint_file_in(folder: Path) -> Path | None:
    files = folder / "labels.mat", folder / "joints.mat"
    return next((path for path in files if path.is_file()), None)


def read_joint_file(path: Path) -> JointFile:
    """Person n's photo is im<n>, with any leading zeros, beside the file or in ``images``."""
    with naming_failures("read", path):
        data = read_bounded(path, MAX_MEGABYTES)
        try:
            content = read_variables(data, ["ptsAll", "joints"], MAX_MEGABYTES)
            is_parse = "ptsAll" in content
            joints = _as_joints(np.atleast_3d(content["ptsAll" if is_parse else "joints"]))
        except Exception as error:  # a damaged or foreign file raises a dozen kinds
            raise EmbrError(
                f"{path} is neither PARSE's labels.mat (ptsAll, 14×2×N) "
                "nor LSP's joints.mat (joints, 3×14×N or 14×3×N)."
            ) from error
    if (np.abs(joints) > FARTHEST).any():
        raise EmbrError(f"{path} is damaged: a joint lies over {FARTHEST:,.0f} pixels away.")
    numbered = {
        int(match[1]): photo
        for photo in sorted([*path.parent.glob("*"), *path.parent.glob("images/*")])
        if is_image_name(photo.name) and (match := re.fullmatch(r"im(\d+)", photo.stem.lower()))
    }
    return JointFile([numbered.get(n + 1) for n in range(len(joints))], joints - 1, is_parse)


def _as_joints(table: np.ndarray) -> np.ndarray:
    table = table.astype(float)
    if table.shape[:2] == (3, 14):  # LSP flags hidden joints, and still gives their positions
        return table[:2].transpose(2, 1, 0)
    if table.shape[:2] == (14, 3):  # LSP extended has no position where its flag is 0
        table = np.where(table[:, 2:] > 0, table[:, :2], np.nan)
    if table.shape[:2] != (14, 2):
        raise ValueError(f"unknown shape {table.shape}")
    return table.transpose(2, 0, 1)
