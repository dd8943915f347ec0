"""Model files: ours (.npz, versioned, never a pickle) and Yang and Ramanan's (.mat)."""

import io
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, open_atomically, read_bounded
from embr_engine.base.npz import unpack_arrays
from embr_engine.formats.matlab import read_variables
from embr_engine.imaging.skeleton import BODY
from embr_engine.networks.cues import DeepCues, cues_of_model
from embr_engine.tasks.poses import model as layout
from embr_engine.tasks.poses.deep.backbone import TAPS
from embr_engine.tasks.poses.deep.head import weight_shapes
from embr_engine.tasks.poses.deep.relations import TYPES
from embr_engine.tasks.poses.learned import stored
from embr_engine.tasks.poses.model import (
    CHANNELS,
    DeepModel,
    HogModel,
    LearnedModel,
    PoseModel,
    checked_array,
    checked_tree,
)

FORMAT_VERSION = 3  # of learned models. Classic ones are still written as 1, and deep ones as 2.
MAX_MEGABYTES = 200
SHIPPED_MODEL = Path(str(files("embr_resources") / "models" / "pose.npz"))
SHIPPED_DEEP_MODEL = SHIPPED_MODEL.with_name("pose_deep.npz")

_VERSION_FIELD = "embr_pose_model_version"
_PUBLISHED_LAYOUTS = {
    tuple(layout.FULL_BODY_PARENTS): layout.FULL_BODY_JOINTS,
    tuple(layout.UPPER_BODY_PARENTS): layout.UPPER_BODY_JOINTS,
}


def load_pose_model(path: Path | str | None = None, cues: DeepCues | None = None) -> PoseModel:
    """The model in that file, or the shipped one for those cues. Nothing is downloaded.

    A file says itself which cues it needs, and ``cues`` can only name another copy of its
    backbone. Any other file raises EmbrError.
    """
    path = Path(path or (SHIPPED_MODEL if cues is None else SHIPPED_DEEP_MODEL))
    with naming_failures("read the pose model", path):
        content = io.BytesIO(read_bounded(path, MAX_MEGABYTES))
    is_ours = content.getvalue().startswith(b"PK")
    try:
        return _checked((_read_ours if is_ours else _read_published)(content, path), cues)
    except EmbrError:
        raise
    except Exception as error:  # the readers raise a dozen kinds for a damaged or foreign file
        raise EmbrError(
            f"{path} is not a pose model. Give a file that `embr train pose` wrote, "
            "or one of Yang and Ramanan's .mat models."
        ) from error


def save_pose_model(path: Path, model: PoseModel) -> None:
    with naming_failures("write", path), open_atomically(path) as file:
        np.savez_compressed(file, **_fields_of(model))


def _fields_of(model: PoseModel) -> dict[str, Any]:
    if isinstance(model, LearnedModel):
        return {_VERSION_FIELD: 3, **stored.to_arrays(model)}
    fields: dict[str, Any] = {_VERSION_FIELD: 1, **model.tree._asdict(), **vars(model)}
    del fields["tree"], fields["cues"], fields["skeleton"]
    if isinstance(model, DeepModel):
        fields |= {f"head_{name}": np.float16(value) for name, value in fields.pop("head").items()}
        fields |= {_VERSION_FIELD: 2, "backbone": model.cues.dino}
    return fields


def _read_ours(content: io.BytesIO, path: Path) -> Mapping[str, Any]:
    fields = unpack_arrays(content, MAX_MEGABYTES)
    if fields[_VERSION_FIELD] > FORMAT_VERSION:
        raise EmbrError(f"{path} is a pose model from a newer EMBR. Update EMBR to use it.")
    return fields


def _read_published(content: io.BytesIO, path: Path) -> Mapping[str, Any]:
    variables = read_variables(content.getvalue(), ["model"], MAX_MEGABYTES, simplify_cells=True)
    model = variables["model"]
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


def _checked(fields: Mapping[str, Any], cues: DeepCues | None) -> PoseModel:
    if stored.CLASSES_FIELD in fields:
        return stored.from_arrays(fields)
    tree = checked_tree(fields)
    joint_parts = checked_array(fields, "joint_parts", np.int64, len(BODY.joints))
    if not (joint_parts.min() >= -1 and 0 <= joint_parts.max() < len(tree.parents)):
        raise ValueError("the joints are not among the parts")
    shared = {
        "tree": tree,
        "joint_parts": joint_parts,
        "threshold": float(fields["threshold"]),
        "image_sides_only": bool(fields["image_sides_only"]),
    }
    return _deep_model(fields, shared, cues) if "backbone" in fields else _hog_model(fields, shared)


def _hog_model(fields: Mapping[str, Any], shared: dict[str, Any]) -> HogModel:
    shape, side = shared["tree"].anchors.shape[:2], np.shape(fields["filters"])[2]
    model = HogModel(
        **shared,
        filters=checked_array(fields, "filters", np.float32, *shape, side, side, CHANNELS),
        cell_size=int(fields["cell_size"]),
        levels_per_octave=int(fields["levels_per_octave"]),
    )
    if not (side >= 1 and 2 <= model.cell_size <= 32 and 1 <= model.levels_per_octave <= 20):
        raise ValueError("the pyramid is impossible")
    return model


def _deep_model(
    fields: Mapping[str, Any], shared: dict[str, Any], cues: DeepCues | None
) -> DeepModel:
    tree, signature = shared["tree"], np.array(fields["backbone_signature"], float)
    if not (
        np.array_equal(tree.parents, layout.FULL_BODY_PARENTS)
        and np.array_equal(shared["joint_parts"], layout.FULL_BODY_JOINTS)
        and tree.anchors.shape[1] == TYPES
        and (tree.springs[..., ::2] > 0).all()
    ):
        raise ValueError("the head does not suit the tree")
    cues = cues_of_model(cues, str(fields["backbone"]))
    shapes = weight_shapes(len(TAPS) * int(signature[0]))
    return DeepModel(
        **shared,
        cues=cues,
        backbone_signature=signature,
        head={
            name: checked_array(fields, f"head_{name}", np.float32, *shapes[name])
            for name in shapes
        },
        relation_weight=float(checked_array(fields, "relation_weight", float)),
    )
