"""Learned models as plain arrays: version 3 of the pose model file. Quick to import."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field, TypeAdapter

from embr_engine.base.record import Record
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.tasks.poses.learned.network import NETWORK, STRIDE
from embr_engine.tasks.poses.model import LearnedModel, checked_array, checked_tree
from embr_engine.tasks.poses.placement import Window, as_complex, as_pairs
from embr_engine.training.unet import Weights

CLASSES_FIELD = "classes"
FINDER_OUTPUTS = 6

_Side = Annotated[int, Field(gt=0, le=512, multiple_of=STRIDE)]
_Size = Annotated[float, Field(ge=4, le=1e6)]


class _Class(Record):
    """All of a model but its arrays."""

    label: str
    skeleton: Skeleton
    channels: Annotated[int, Field(ge=1, le=3)]
    contrast: Annotated[float, Field(ge=1, le=255)]
    corner: tuple[Annotated[float, Field(ge=-10, le=10)], Annotated[float, Field(ge=-10, le=10)]]
    pitch: Annotated[float, Field(ge=1e-3, le=1)]
    rows: _Side
    columns: _Side
    sizes: tuple[_Size, _Size]
    upright: _Size | None
    counts: tuple[Annotated[int, Field(ge=0)], Annotated[int, Field(ge=1)]]
    mirror: tuple[int, ...]


_CLASSES = TypeAdapter(Annotated[list[_Class], Field(min_length=1)])


def to_arrays(model: LearnedModel) -> dict[str, np.ndarray]:
    """Each class's arrays have its number before their names."""
    arrays: dict[str, np.ndarray] = {}
    classes = []
    for number, each in enumerate(model.classes):
        corner, pitch, rows, columns = each.window
        plain = ("label", "skeleton", "channels", "contrast", "sizes", "counts")
        classes.append(
            _Class(
                **{name: getattr(each, name) for name in plain},
                corner=(corner.real, corner.imag),
                pitch=pitch,
                rows=rows,
                columns=columns,
                upright=each.upright or None,
                mirror=tuple(each.mirror.tolist()),
            )
        )
        own = each.tree._asdict() | {"joint_parts": each.joint_parts}
        own |= {"shape": as_pairs(each.shape), "steadiness": each.steadiness}
        for network, layers in (("finder", each.finder), ("locator", each.locator)):
            own |= {f"{network}.{name}": np.float16(matrix) for name, matrix in layers.items()}
        arrays |= {f"{number}.{name}": values for name, values in own.items()}
    return arrays | {CLASSES_FIELD: np.array(_CLASSES.dump_json(classes).decode())}


def from_arrays(arrays: Mapping[str, Any]) -> LearnedModel:
    """Raises ValueError or KeyError unless all that the kernels rely on holds."""
    first, *others = (
        _model(entry, _under(arrays, f"{number}."))
        for number, entry in enumerate(_CLASSES.validate_json(str(arrays[CLASSES_FIELD])))
    )
    return replace(first, others=tuple(others))


def are_equal(one: LearnedModel, other: LearnedModel) -> bool:
    ours, theirs = to_arrays(one), to_arrays(other)
    return ours.keys() == theirs.keys() and all(np.array_equal(ours[n], theirs[n]) for n in ours)


def _model(entry: _Class, arrays: Mapping[str, Any]) -> LearnedModel:
    joints = len(entry.skeleton.joints)
    tree = checked_tree(arrays)
    joint_parts = checked_array(arrays, "joint_parts", np.int64, joints)
    steadiness = checked_array(arrays, "steadiness", float, joints)
    if not (
        sorted(joint_parts) == list(range(len(tree.parents)))
        and sorted(entry.mirror) in ([], list(range(joints)))
        and entry.channels != 2
        and entry.sizes[0] <= entry.sizes[1]
        and 0 <= steadiness.min() <= steadiness.max() != 0
    ):
        raise ValueError("the model does not suit its skeleton")
    return LearnedModel(
        label=entry.label,
        skeleton=entry.skeleton,
        tree=tree,
        joint_parts=joint_parts,
        finder=_network(_under(arrays, "finder."), entry.channels, FINDER_OUTPUTS, False),
        locator=_network(_under(arrays, "locator."), entry.channels, 4 * joints, True),
        channels=entry.channels,
        contrast=entry.contrast,
        window=Window(complex(*entry.corner), entry.pitch, entry.rows, entry.columns),
        shape=as_complex(checked_array(arrays, "shape", float, joints, 2)),
        steadiness=steadiness,
        mirror=np.array(entry.mirror, np.int64),
        sizes=entry.sizes,
        upright=entry.upright or 0,
        counts=entry.counts,
    )


def _network(arrays: Mapping[str, Any], channels: int, outputs: int, has_places: bool) -> Weights:
    widths = [np.shape(arrays[name])[-1] for name in ("stem", "middle_down", "coarse_down")]
    shapes = NETWORK.shapes(channels, widths, outputs, has_places)
    return {name: checked_array(arrays, name, np.float32, *shapes[name]) for name in shapes}


def _under(arrays: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    return {name[len(prefix) :]: arrays[name] for name in arrays if name.startswith(prefix)}
