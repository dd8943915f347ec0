"""PASCAL VOC's XML, a file of boxes for each photo, also as labelImg, CVAT and others write it.

A box counts pixels from 1 and includes its last one. CVAT's run along pixel edges from 0 instead.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from pydantic import JsonValue

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, read_bounded
from embr_engine.formats import image_sets, voc
from embr_engine.formats.boxes import box_of, turned_corners, unturned
from embr_engine.formats.exchange import (
    Labelled,
    as_score,
    blaming,
    check_object_count,
    shape_object,
)
from embr_engine.formats.provenance import Header, edits, keeping, kept
from embr_engine.formats.source import Entry, Source, start_of
from embr_engine.formats.target import AREAS, Target, Writer
from embr_engine.project.objects import Attributes, NamedObject, ShapeObject

NAME, FORMAT = "VOC XML", "voc-xml"
SUFFIXES = (".xml",)
_FOLDER, _LISTS = "Annotations", "Main"
_MAX_MEGABYTES, _MAX_DEPTH = 30, 50
_ROOT = re.compile(rb"<annotation[\s>/]")
_EDGES = ("xmin", "ymin", "xmax", "ymax")
_TURNED = ("cx", "cy", "w", "h", "angle")  # roLabelImg's, in radians
_DEFAULTS = {"pose": "Unspecified", "truncated": "0", "difficult": "0", "occluded": "0"}
_SCORES = ("score", "confidence")
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def recognise(source: Source) -> Source | None:
    files = source.ending(*SUFFIXES)
    starts = {path: start_of(path, 2048) for path in files}
    if source.is_folder and not any(map(_ROOT.search, starts.values())):
        return None
    # Files that begin with no other element go along, to be reported as damaged.
    own = [p for p in files if _ROOT.search(starts[p]) or not re.search(rb"<\w+[\s>]", starts[p])]
    own = own if source.is_folder else files
    return replace(source, files=own) if own else None


class _PlainTree(ElementTree.TreeBuilder):
    def doctype(self, name: str, pubid: str | None, system: str | None) -> None:
        raise ValueError("it has a DOCTYPE, which VOC's files never do. Remove that")


def _parse(data: bytes | str) -> Element:
    """Without a DOCTYPE there are no entities, which could swell or name other files."""
    parser = ElementTree.XMLParser(target=_PlainTree(insert_comments=True))
    try:
        root = ElementTree.fromstring(data.lstrip() if data[:1].isspace() else data, parser)
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"its XML is damaged, cut short or not UTF-8 ({error})") from error
    except ValueError as error:
        if "multi-byte" in str(error):
            raise ValueError("it is in a local encoding, such as GBK. Save it as UTF-8") from error
        raise
    level = [root]
    for _ in range(_MAX_DEPTH):
        level = [child for element in level for child in element]
    if level:
        raise ValueError("it is nested too deeply")
    return root


def _load(path: Path) -> Element:
    with blaming(path), naming_failures("read", path):
        root = _parse(read_bounded(path, _MAX_MEGABYTES))
        if root.tag != "annotation":
            raise ValueError(f"it begins with <{root.tag:.40}>, and not with VOC's <annotation>")
        return root


def read(source: Source) -> list[Entry]:
    lists = image_sets.read_lists(source, [_LISTS, "Segmentation", "Layout", "Action"])
    splits, header = image_sets.splits_in(lists), Header.of(FORMAT, {"lists": lists})
    paired = source.pair(source.root, [_name_of(source, p) for p in source.files], source.files)
    return [partial(_read_photo, source, key, path, splits, header) for key, path in paired]


def _name_of(source: Source, path: Path) -> str:
    """The file's own name comes first, as <filename> goes stale when both are renamed."""
    name = source.name_of(path)
    if not source.photos.find(name).key:
        with suppress(EmbrError):
            root = _load(path)
            stated = _text(root, "filename")
            for other in (stated, f"{_text(root, 'folder')}/{stated}"):
                if stated and source.photos.find(other).key:
                    return other
    return name


def _read_photo(
    source: Source, key: str, path: Path, splits: Mapping[str, str], header: Header
) -> Labelled:
    root = _load(path)
    elements = root.findall("object")
    with blaming(path):
        check_object_count(len(elements))
        height, width = (_number(root, f"size/{side}", 0) for side in ("height", "width"))
        shape = source.shape_of(key, (int(height), int(width)))
    first = 0 if _is_cvat(root) else 1
    objects = source.objects(
        enumerate(elements, 1),
        lambda pair: _read_object(pair[1], shape, first),
        lambda pair: f"{path}, object {pair[0]}",
    )
    note = "Parts of objects, which only an export as voc-xml shows"
    source.report.notes[note] += len(root.findall("object/part"))
    place = list(root).index(elements[0]) if elements else len(root)
    root[:] = [child for child in root if child.tag != "object"]
    record = keeping(FORMAT, {"xml": _as_text(root), "place": place, "first": first})
    name = PurePosixPath(path.with_suffix("").as_posix())
    split = image_sets.split_for(splits, name) or source.split_of(path)
    return Labelled(key, shape, objects, split=split, imported=record, header=header)


def _is_cvat(root: Element) -> bool:
    """It writes a decimal point, and fills the source with "Unknown"."""
    has_source = _text(root, "source/annotation") == "Unknown" == _text(root, "source/image")
    has_decimals = "." in _text(root, "object/bndbox/xmin")
    return has_decimals and (has_source or root.find("object/attributes") is not None)


def _read_object(element: Element, shape: tuple[int, int], first: int) -> NamedObject:
    if element.find("name") is None:
        raise ValueError("it has no <name>")
    label, extra = _text(element, "name"), _cvat_attributes(element)
    track = _value(extra.get("track_id", ""))
    score = next((_value(text) for tag in _SCORES if (text := _text(element, tag))), None)
    fields = {
        "attributes": _attributes(element),
        "track": track + 1 if type(track) is int and track >= 0 else None,  # CVAT counts from 0
        "score": as_score(score),
        "imported": keeping(FORMAT, {"xml": _as_text(element), "first": first}),
    }
    if element.find("robndbox") is not None:
        x, y, width, height, angle = (_number(element, f"robndbox/{tag}") for tag in _TURNED)
        centre, size, degrees = np.array([x, y]), np.array([width, height]), math.degrees(angle)
    else:
        left, top, right, bottom = (_number(element, f"bndbox/{tag}") for tag in _EDGES)
        (left, right), (top, bottom) = sorted((left, right)), sorted((top, bottom))
        left, top = (edge - first if edge >= first else edge for edge in (left, top))
        rotation = _value(extra.get("rotation", "0"))
        if not (degrees := as_score(rotation) or 0) % 360:
            return shape_object(label, "box", [[(left, top), (right, bottom)]], shape, **fields)
        size = np.array([right - left, bottom - top])
        centre = (left, top) + size / 2
    corners = turned_corners(centre, size, degrees)
    return shape_object(label, "oriented_box", [corners], shape, **fields)


def _attributes(element: Element) -> Attributes:
    """A flag that is off, or a pose that is unspecified, is no attribute."""
    found: Attributes = {}
    for tag, default in _DEFAULTS.items():
        if (text := _text(element, tag)) not in ("", default):
            found[tag] = True if text == "1" else _value(text)
    found |= {str(act.tag): True for act in element.findall("actions/*") if act.text == "1"}
    extra = _cvat_attributes(element)
    return found | {
        n: _value(text) for n, text in extra.items() if n not in ("track_id", "rotation")
    }


def _cvat_attributes(element: Element) -> dict[str, str]:
    found = element.findall("attributes/attribute")
    return {_text(each, "name"): _text(each, "value") for each in found}


def _value(text: str) -> JsonValue:
    """A flag or a number, if the text is just how one is written: 007 stays text."""
    for kind in (int, float):
        with suppress(ValueError, OverflowError):
            if math.isfinite(number := kind(text)) and (str(number) == text or "." in text):
                return number
    return {"true": True, "false": False}.get(text.casefold(), text)


def _text(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


def _number(element: Element, path: str, default: float | None = None) -> float:
    if not (text := _text(element, path)) and default is not None:
        return default
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    raise ValueError(f"<{path}> should be a number, but is {text[:40]!r}")


def _as_text(element: Element) -> str:
    element.tail = None
    return ElementTree.tostring(element, "unicode")


def _set(element: Element, path: str, value: object) -> None:
    for tag in path.split("/"):
        child = element.find(tag)
        element = SubElement(element, tag) if child is None else child
    if isinstance(value, float):
        value = int(value) if (value := round(value, 6)).is_integer() else value
    element.text = _NOT_IN_XML.sub("\ufffd", str(value))


def _remove(element: Element, tag: str) -> None:
    element[:] = [child for child in element if child.tag != tag]


def _set_cvat(element: Element, name: str, value: object) -> None:
    """None removes it."""
    if (group := element.find("attributes")) is None:
        if value is None:
            return
        group = SubElement(element, "attributes")
    old = next((each for each in group if _text(each, "name") == name), None)
    if value is not None:
        entry = SubElement(group, "attribute") if old is None else old
        _set(entry, "name", name)
        _set(entry, "value", value if not isinstance(value, float) else repr(value))
    elif old is not None:
        group.remove(old)


def _set_attributes(element: Element, attributes: Attributes) -> None:
    before = _attributes(element)
    actions = {act.tag: act for act in element.findall("actions/*")}
    for name in before | attributes:
        if (value := attributes.get(name)) == before.get(name):
            continue
        if name in _DEFAULTS:
            _set(element, name, "1" if value is True else value or _DEFAULTS[name])
        elif name in actions:
            actions[name].text = str(int(bool(value)))
        else:
            _set_cvat(element, name, value)


def _counted(tag: str, edge: float, first: int) -> float:
    """An edge as it was understood: tools that count from 0 also write a first pixel as 0."""
    return edge + first if tag.endswith("min") and edge < first else edge


def _set_geometry(element: Element, item: NamedObject, first: int, notes: Counter[str]) -> None:
    """An edge that has not moved stays as it was spelled."""
    is_same_count = (kept(item, FORMAT) or {}).get("first") == first
    form = item.form if isinstance(item, ShapeObject) else "mask"
    left, top, right, bottom = box_of(item)
    has_rotation, degrees = "rotation" in _cvat_attributes(element), 0.0
    if isinstance(item, ShapeObject) and form == "oriented_box":
        _, size, angle = unturned(item)
        centre = complex(left + right, top + bottom) / 2
        if has_rotation:
            start, end, degrees = centre - size / 2, centre + size / 2, math.degrees(angle)
            left, top, right, bottom = start.real, start.imag, end.real, end.imag
        else:
            values = centre.real, centre.imag, size.real, size.imag, angle
            for tag, value in zip(_TURNED, values, strict=True):
                _set(element, f"robndbox/{tag}", value)
    else:
        _remove(element, "robndbox")
        notes["Masks and polygons written as the box around them"] += form != "box"
    if has_rotation:
        _set_cvat(element, "rotation", round(degrees, 6))
    for tag, edge in zip(_EDGES, (left + first, top + first, right, bottom), strict=True):
        old = as_score(_text(element, f"bndbox/{tag}"))
        if old is not None and is_same_count and math.isclose(edge, _counted(tag, old, first)):
            continue
        # VOC's readers take whole numbers.
        _set(element, f"bndbox/{tag}", round(edge) if first else repr(round(float(edge), 2)))


def _object_element(item: NamedObject, first: int, notes: Counter[str]) -> Element:
    changed, record = edits(item, FORMAT), kept(item, FORMAT)
    element = _parse(record["xml"]) if record else Element("object")
    if "label" in changed:
        _set(element, "name", item.label)
    if not record:
        for tag in ("pose", "truncated", "difficult"):
            _set(element, tag, _DEFAULTS[tag])
    if "geometry" in changed or record["first"] != first:
        _set_geometry(element, item, first, notes)
    if "attributes" in changed:
        _set_attributes(element, item.attributes)
    if "track" in changed:
        _set_cvat(element, "track_id", item.track and item.track - 1)
    if "score" in changed:
        tag = next((tag for tag in _SCORES if element.find(tag) is not None), _SCORES[0])
        _remove(element, tag)
        if item.score is not None:
            _set(element, tag, item.score)
    return element


def _write_photo(target: Target, stems: Mapping[str, str], photo: Labelled) -> None:
    record, key = kept(photo, FORMAT) or {}, PurePosixPath(photo.key)
    with blaming(photo.key):
        root = _parse(record.get("xml", "<annotation/>"))
        if not record:
            _set(root, "folder", (target.folder / key).parent.name)
        if record.get("xml") is None or _text(root, "filename") not in (key.name, key.stem):
            _set(root, "filename", key.name)
        if not record:
            size = {"width": photo.shape[1], "height": photo.shape[0], "depth": 3}
            for tag, value in size.items():
                _set(root, f"size/{tag}", value)
            _set(root, "segmented", 0)
        first, place = record.get("first", 1), record.get("place", len(root))
        root[place:place] = [_object_element(i, first, target.report.notes) for i in photo.objects]
    ElementTree.indent(root, "\t")
    target.write_text(f"{_FOLDER}/{stems[photo.key]}.xml", f"{_as_text(root)}\n")


def _planned_files(target: Target) -> list[str]:
    stems = voc.stems_of(target)
    lists = image_sets.lists_to_write(target, stems, _LISTS)
    return [*lists, *(f"{_FOLDER}/{stem}.xml" for stem in stems.values())]


@contextmanager
def _open_writer(target: Target) -> Iterator[Callable[[Labelled], None]]:
    stems = voc.stems_of(target)
    for path, text in image_sets.lists_to_write(target, stems, _LISTS).items():
        target.write_text(path, text)
    yield partial(_write_photo, target, stems)


WRITERS = {
    "voc-xml": Writer(
        NAME,
        _planned_files,
        _open_writer,
        summary="an XML file of boxes for each photo",
        format=FORMAT,
        holds=AREAS,
        keeps=frozenset({"score", "track", "attributes", "split"}),
    )
}
