"""A region of Label Studio: the results that share an id, with coordinates in percent.

One result has the geometry. It or another has the labels, and the rest are answers about it.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel, FiniteFloat, PositiveInt

from embr_engine.formats import brush_rle
from embr_engine.formats.boxes import box_of, turned_corners, unturned
from embr_engine.formats.exchange import (
    DegenerateError,
    as_score,
    mask_object,
    pixels_of,
    shape_object,
)
from embr_engine.formats.provenance import as_attributes, edits, keeping, kept
from embr_engine.imaging.polygons import fill_rings
from embr_engine.project.classes import DEFAULT_CLASS
from embr_engine.project.objects import Attributes, NamedObject, ShapeObject

FORMAT = "label-studio"
Result = dict[str, Any]
Placed = tuple[int, Result]  # with its place among the annotation's results

# The fields that tell each kind of region, and then its others.
_KINDS = {
    "brush": (("rle",), ("format",)),
    "polygon": (("points",), ("closed",)),
    "ellipse": (("x", "y", "radiusX", "radiusY"), ("rotation",)),
    "rectangle": (("x", "y", "width", "height"), ("rotation",)),
    "keypoint": (("x", "y"), ("width",)),
}
_GEOMETRY = {name for groups in _KINDS.values() for names in groups for name in names}
_ANSWERS = {"choices": "choices", "text": "textarea", "number": "number", "rating": "rating"}
_ANSWERS |= {"taxonomy": "taxonomy", "datetime": "datetime"}
_ELLIPSE_CORNERS = 180
_MAX_ASPECT_ERROR = 0.02
_KEYPOINT_WIDTH = 0.5  # in percent; it is only how large the dot is drawn


class _Value(BaseModel):
    x: FiniteFloat = 0
    y: FiniteFloat = 0
    width: FiniteFloat = 0
    height: FiniteFloat = 0
    radiusX: FiniteFloat = 0
    radiusY: FiniteFloat = 0
    rotation: FiniteFloat | None = None
    points: list[tuple[FiniteFloat, FiniteFloat]] = []
    rle: list[int] = []


class _Result(BaseModel):
    value: _Value
    original_width: PositiveInt | None = None
    original_height: PositiveInt | None = None


def value_of(result: object) -> dict[str, Any]:
    value = result.get("value") if isinstance(result, dict) else None
    return value if isinstance(value, dict) else {}


def kind_of(value: Mapping[str, Any]) -> str | None:
    return next((kind for kind, (names, _) in _KINDS.items() if {*names} <= {*value}), None)


def type_of(value: Mapping[str, Any]) -> str:
    """What the result's ``type`` would be, which JSON-MIN leaves out."""
    return _labels_field(value) or _ANSWERS.get(_answer_field(value) or "") or kind_of(value) or ""


def geometry_of(value: Mapping[str, Any]) -> dict[str, Any]:
    return {name: field for name, field in value.items() if name in _GEOMETRY}


def _labels_field(value: Mapping[str, Any]) -> str | None:
    return next((n for n in value if n.endswith("labels") and isinstance(value[n], list)), None)


def _answer_field(value: Mapping[str, Any]) -> str | None:
    return next((name for name in _ANSWERS if name in value), None)


def answers_in(results: Sequence[Result]) -> Attributes:
    """Choices, texts and numbers, by their control's name. A list of one is that one."""
    found = {}
    for result in results:
        if field := _answer_field(value := value_of(result)):
            answer = value[field]
            is_one = isinstance(answer, list) and len(answer) == 1 and field != "taxonomy"
            found[str(result.get("from_name", field))] = answer[0] if is_one else answer
    return as_attributes(found)


def with_answers(results: list[Placed], answers: Attributes, model: Result) -> list[Placed]:
    """Changed to give these answers. A new result starts from ``model``."""
    changed, done = [], set()
    for place, result in results:
        if not (before := answers_in([result])):
            changed.append((place, result))
        elif (name := next(iter(before))) in answers:
            done.add(name)
            if answers[name] != before[name]:
                value, field = result["value"], _answer_field(result["value"])
                is_listed = isinstance(value[field], list) and not isinstance(answers[name], list)
                value[field] = [answers[name]] if is_listed else answers[name]
            changed.append((place, result))
    for name, answer in answers.items():
        if name not in done:
            listed = answer if isinstance(answer, list) else [answer]
            field = "number" if type(answer) in (int, float) else "choices"
            given = answer if field == "number" else [str(each) for each in listed]
            value = geometry_of(model.get("value", {})) | {field: given}
            new = model | {"from_name": name, "type": field, "value": value}
            changed.append((changed[-1][0] if changed else 2**31, new))
    return changed


def read_region(placed: Sequence[Placed], shape: tuple[int, int], score: object) -> NamedObject:
    """``score`` is that of the whole prediction."""
    results = [result for _, result in placed]
    parsed, kind = _Result.model_validate(results[0]), kind_of(results[0]["value"])
    _check_size(parsed, shape)
    listed = [r["value"][field] for r in results if (field := _labels_field(r["value"]))]
    label = next((str(labels[0]) for labels in listed if labels), DEFAULT_CLASS)
    fields: dict[str, Any] = {
        "score": as_score(results[0].get("score", results[0]["value"].get("score", score))),
        "attributes": answers_in(results),
        "imported": keeping(FORMAT, placed),
    }
    value, scale = parsed.value, np.array(shape[::-1]) / 100
    corner = complex(*(scale * (value.x, value.y)).round(9))
    radians = math.radians(value.rotation or 0)
    match kind:
        case "polygon":
            points = (np.reshape(value.points, (-1, 2)) * scale).round(9)
            return shape_object(label, "polygon", [points], shape, **fields)
        case "keypoint":
            return shape_object(label, "point", [(corner.real, corner.imag)], shape, **fields)
        case "rectangle":
            size = scale * (value.width, value.height)
            centre = corner + complex(*size) / 2 * np.exp(1j * radians)  # it turns about the corner
            corners = turned_corners(
                np.array([centre.real, centre.imag]), size, value.rotation or 0
            )
            if (value.rotation or 0) % 360:
                return shape_object(label, "oriented_box", [corners], shape, **fields)
            return shape_object(label, "box", [corners], shape, **fields)
        case "ellipse":
            turn = np.linspace(0, 2 * np.pi, _ELLIPSE_CORNERS, endpoint=False)
            across, down = scale * (value.radiusX, value.radiusY)
            ring = corner + (across * np.cos(turn) + 1j * down * np.sin(turn)) * np.exp(
                1j * radians
            )
            mask = fill_rings([np.column_stack([ring.real, ring.imag])], shape)
        case _:
            mask = brush_rle.decode(value.rle, shape)
    if mask.is_empty:
        raise DegenerateError("it covers no pixel")
    return mask_object(label, mask, **fields)


def _check_size(result: _Result, shape: tuple[int, int]) -> None:
    """Percentages fit a scaled copy of the photo, but not a turned or cropped one."""
    width, height = result.original_width or 1, result.original_height or 1
    error = abs(width * shape[0] / (height * shape[1]) - 1) if max(width, height) < 2**31 else 1
    if min(width, height) > 1 and error > _MAX_ASPECT_ERROR:
        turned = ", so it ignores the EXIF rotation" if (width, height) == shape else ""
        raise ValueError(
            f"it was drawn at {width}×{height}, but the photo is {shape[1]}×{shape[0]}{turned}"
        )


def _geometry(item: NamedObject, shape: tuple[int, int], notes: Counter[str]) -> dict[str, Any]:
    scale = 100 / np.array(shape[::-1])
    if not isinstance(item, ShapeObject) or len(item.parts) > 1:
        notes["Polygons of several parts written as brush masks"] += isinstance(item, ShapeObject)
        return {"format": "rle", "rle": brush_rle.encode(pixels_of(item, shape), shape)}
    points = (np.array(item.parts[0]) * scale).tolist()
    if item.form == "polygon":
        return {"points": points, "closed": True}
    if item.form == "point":
        return {"x": points[0][0], "y": points[0][1], "width": _KEYPOINT_WIDTH}
    if item.form == "box":
        left, top, right, bottom = box_of(item)
        corner, size, radians = complex(left, top), complex(right - left, bottom - top), 0.0
    else:
        corner, size, radians = unturned(item)
    numbers = (np.array([(corner.real, corner.imag), (size.real, size.imag)]) * scale).ravel()
    placed = dict(zip(("x", "y", "width", "height"), numbers.tolist(), strict=True))
    return placed | {"rotation": math.degrees(radians)}


def write_region(
    item: NamedObject,
    shape: tuple[int, int],
    controls: Mapping[str, str],
    model: Result,
    notes: Counter[str],
) -> list[Placed]:
    """``controls`` has the name of the project's control for each type of result."""
    changed, placed = edits(item, FORMAT), kept(item, FORMAT) or []
    model = model | {"original_width": shape[1], "original_height": shape[0], "image_rotation": 0}
    if "geometry" in changed:
        geometry = _geometry(item, shape, notes)
        kind, before = f"{kind_of(geometry)}labels", placed[0][1] if placed else {}
        if not placed or kind_of(before["value"]) != kind_of(geometry):
            start = {"from_name": controls.get(kind, kind), "type": kind}
            first = model | before | start | {"value": {kind: [item.label]}}
            answers = [pair for pair in placed if answers_in([pair[1]])]
            placed = [(placed[0][0] if placed else 2**31, first), *answers]
        for _, result in placed:
            old = result["value"]
            if kind_of(old) == kind_of(geometry) == "keypoint":
                geometry["width"] = old.get("width", _KEYPOINT_WIDTH)
            result["value"] = geometry | {n: old[n] for n in old if n not in _GEOMETRY}
            result |= {"original_width": shape[1], "original_height": shape[0]}
    first = placed[0][1]
    if "label" in changed:
        values = [result["value"] for _, result in placed if _labels_field(result["value"])]
        if not values:
            first["type"] = f"{kind_of(first['value'])}labels"
            values, first["value"][first["type"]] = [first["value"]], []
        values[0][_labels_field(values[0])][:1] = [item.label]
    if "score" in changed:
        first.pop("score", None)
        first |= {} if item.score is None else {"score": item.score}
    if "attributes" in changed:
        placed = with_answers(placed, item.attributes, first)
    return placed
