"""Model files: ours (.npz, versioned, never a pickle) and Yang and Ramanan's (.mat)."""

import io
import zipfile
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from embr_engine.errors import EmbrError
from embr_engine.files import naming_failures, open_atomically, read_bounded
from embr_engine.pose import layout
from embr_engine.pose.model import CHANNELS, PoseModel, Tree
from embr_engine.pose.skeleton import BODY

FORMAT_VERSION = 1
MOST_MEGABYTES = 200
SHIPPED_MODEL = Path(str(files("embr_resources") / "models" / "pose.npz"))

_VERSION_FIELD = "embr_pose_model_version"
_PUBLISHED_LAYOUTS = {
    tuple(layout.FULL_BODY_PARENTS): layout.FULL_BODY_JOINTS,
    tuple(layout.UPPER_BODY_PARENTS): layout.UPPER_BODY_JOINTS,
}


def load_pose_model(path: Path | str | None = None) -> PoseModel:
    """The model in that file, or the shipped one. Any other file raises EmbrError."""
    path = SHIPPED_MODEL if path is None else Path(path)
    with naming_failures("read the pose model", path):
        content = io.BytesIO(read_bounded(path, MOST_MEGABYTES))
    is_ours = content.getvalue().startswith(b"PK")
    try:
        return _checked(_read_ours(content, path) if is_ours else _read_published(content, path))
    except EmbrError:
        raise
    except Exception as error:  # the readers raise a dozen kinds for a damaged or foreign file
        raise EmbrError(
            f"{path} is not a pose model. Give a file that `embr train pose` wrote, "
            "or one of Yang and Ramanan's .mat models."
        ) from error


def save_pose_model(path: Path, model: PoseModel) -> None:
    fields: dict[str, Any] = {
        _VERSION_FIELD: FORMAT_VERSION,
        **model.tree._asdict(),
        **{name: value for name, value in vars(model).items() if name != "tree"},
    }
    with naming_failures("write", path), open_atomically(path) as file:
        np.savez_compressed(file, **fields)


def _read_ours(content: io.BytesIO, path: Path) -> Mapping[str, Any]:
    with zipfile.ZipFile(content) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MOST_MEGABYTES * 1e6:
            raise ValueError("too large once unpacked")
    content.seek(0)
    with np.load(content, allow_pickle=False) as fields:
        if fields[_VERSION_FIELD] > FORMAT_VERSION:
            raise EmbrError(f"{path} is a pose model from a newer EMBR. Update EMBR to use it.")
        return dict(fields)


def _read_published(content: io.BytesIO, path: Path) -> Mapping[str, Any]:
    from scipy.io import loadmat  # imported late, because it is slow

    model = loadmat(content, variable_names=["model"], simplify_cells=True)["model"]
    parts = model["components"]
    parents = tuple(int(part["parent"]) - 1 for part in parts)
    if parents not in _PUBLISHED_LAYOUTS:
        raise EmbrError(
            f"{path} is not a pose model whose joints are known: its {len(parts)} parts are "
            "neither Yang and Ramanan's full body nor their upper body."
        )

    def look_up(table: str, field: str, indices: Any) -> np.ndarray:
        return np.array([entry[field] for entry in model[table]], float)[np.int64(indices) - 1]

    def for_children(table: str, field: str, index: str) -> np.ndarray:
        values = look_up(table, field, [part[index] for part in parts[1:]])
        return np.concatenate([np.zeros_like(values[:1]), values])

    biases = for_children("bias", "w", "biasid")
    biases[0, 0] = look_up("bias", "w", parts[0]["biasid"])
    anchors = for_children("defs", "anchor", "defid")[..., :2]
    anchors[1:] -= 1
    return {
        "parents": parents,
        "anchors": anchors,
        "springs": for_children("defs", "w", "defid"),
        "biases": biases,
        "filters": look_up("filters", "w", [part["filterid"] for part in parts]),
        "joint_parts": _PUBLISHED_LAYOUTS[parents],
        "cell_size": model["sbin"],
        "levels_per_octave": model["interval"],
        "threshold": model["thresh"],
        "image_sides_only": True,
    }


def _checked(fields: Mapping[str, Any]) -> PoseModel:
    """The kernels check no index, so all that they rely on is checked here."""
    parts, types, side = np.shape(fields["filters"])[:3]

    def array(name: str, dtype: type, *shape: int) -> np.ndarray:
        values = np.array(fields[name], float)
        if values.shape != shape or not (np.abs(values) < 1e4).all():
            raise ValueError(f"{name} has the wrong shape, or impossible values")
        return np.ascontiguousarray(values, dtype)

    tree = Tree(
        array("parents", np.int64, parts),
        array("anchors", np.int64, parts, types, 2),
        array("springs", np.float32, parts, types, 4),
        array("biases", np.float32, parts, types, types),
    )
    model = PoseModel(
        tree=tree,
        filters=array("filters", np.float32, parts, types, side, side, CHANNELS),
        joint_parts=array("joint_parts", np.int64, len(BODY.joints)),
        cell_size=int(fields["cell_size"]),
        levels_per_octave=int(fields["levels_per_octave"]),
        threshold=float(fields["threshold"]),
        image_sides_only=bool(fields["image_sides_only"]),
    )
    if not (
        tree.parents[0] == -1
        and all(0 <= parent < part for part, parent in enumerate(tree.parents[1:], 1))
        and (tree.springs[1:, :, ::2] > 0).all()
        and -1 <= model.joint_parts.min() <= model.joint_parts.max() < parts
        and model.joint_parts.max() >= 0
        and min(types, side) >= 1
        and 2 <= model.cell_size <= 32
        and 1 <= model.levels_per_octave <= 20
    ):
        raise ValueError("the parts do not form a valid tree")
    return model
