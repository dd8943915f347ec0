"""What an import keeps of its files, so that an export in the same format gives it all back.

An object, a photo and a class each hold their own record in ``imported``, under the format's key.
What belongs to a whole file is a ``Header``. A writer starts from the record, and writes anew only
what ``edits`` names.
"""

import hashlib
import json
import zlib
from collections.abc import Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import TypeAdapter, ValidationError

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, read_bounded, save_file
from embr_engine.base.record import Record, parse_stored
from embr_engine.project.classes import LabelClass
from embr_engine.project.document import Document
from embr_engine.project.objects import Attributes, MaskObject, NamedObject, PoseObject, ShapeObject
from embr_engine.project.scan import ANNOTATIONS_FOLDER
from embr_engine.project.store import Store

ASPECTS = ("geometry", "label", "crowd", "score", "track", "attributes")
HEADERS, ATTACHMENT = "headers", "attachment"  # in a document's ``imported``: digests of headers
_CHECKSUMS = "crc32"  # in an object's: one for each aspect, as it was imported
_MAX_HEADER_MEGABYTES = 600
_ATTRIBUTES = TypeAdapter(Attributes)
_COMPACT, _SORTED = json.JSONEncoder(separators=(",", ":")), json.JSONEncoder(sort_keys=True)

Named = TypeVar("Named", bound=NamedObject)


def keeping(format_key: str, record: object) -> dict[str, str]:
    """The value for ``imported``. The record is anything that JSON holds."""
    return {format_key: _COMPACT.encode(record)}


def kept(owner: Any, format_key: str) -> Any:
    """A fresh copy of the record of an object, a photo or a class, or None."""
    if (text := owner.imported.get(format_key)) is None:
        return None
    try:
        return json.loads(text)
    except ValueError as error:
        raise EmbrError(f"What was kept of an imported {format_key} file is damaged.") from error


def has_foreign_fields(item: NamedObject, format_key: str) -> bool:
    """Whether it came with named fields, such as an id, from another format than this one."""
    return any(key != format_key and text[:1] in "{[" for key, text in item.imported.items())


def as_attributes(fields: object) -> Attributes:
    """Those of a file's fields that a document can hold. The others stay in the record."""
    attributes: Attributes = {}
    for name, value in fields.items() if isinstance(fields, Mapping) else ():
        try:
            json.dumps([name, value], allow_nan=False, ensure_ascii=False).encode()
            attributes |= _ATTRIBUTES.validate_python({name: value})
        except (ValueError, ValidationError):
            continue
    return attributes


def sealed(item: Named) -> Named:
    """With checksums of what it is now, by which ``edits`` later tells what was changed."""
    checksums = {_CHECKSUMS: " ".join(_checksums(item))}
    return item.model_copy(update={"imported": item.imported | checksums})


def edits(item: NamedObject, format_key: str) -> set[str]:
    """The ``ASPECTS`` that its record in this format does not tell rightly: all, without one."""
    before = item.imported.get(_CHECKSUMS, "").split()
    if format_key not in item.imported or len(before) != len(ASPECTS):
        return set(ASPECTS)
    pairs = zip(ASPECTS, before, _checksums(item), strict=True)
    return {aspect for aspect, then, now in pairs if then != now}


def identity(item: NamedObject) -> str:
    """Equal for objects of one class and geometry."""
    return " ".join(_checksums(item)[:2])


def imported_identity(item: NamedObject) -> str:
    """Its ``identity`` when it was imported, or empty."""
    return " ".join(item.imported.get(_CHECKSUMS, "").split()[:2])


def had_label(item: NamedObject) -> str:
    """The ``checksum`` of its class when it was imported, or empty."""
    return imported_identity(item).partition(" ")[2]


def checksum(value: object) -> str:
    return f"{zlib.crc32(_SORTED.encode(value).encode()):x}"


def _checksums(item: NamedObject) -> list[str]:
    plain = map(_plain_checksum, (item.label, item.crowd, item.score, item.track))
    attributes = checksum(item.attributes) if item.attributes else _NO_ATTRIBUTES
    return [checksum(_geometry(item)), *plain, attributes]


_plain_checksum = lru_cache(maxsize=4096, typed=True)(checksum)
_NO_ATTRIBUTES = checksum({})


def _geometry(item: NamedObject) -> object:
    def floats(numbers: Any) -> list[float] | None:
        return numbers and [float(number) for number in numbers]

    if isinstance(item, ShapeObject):
        return item.form, [[(float(x), float(y)) for x, y in part] for part in item.parts]
    if isinstance(item, PoseObject):
        return [floats(point) for point in item.points], item.visibility, floats(item.box)
    if isinstance(item, MaskObject) and (mask := item.mask):
        return mask.left, mask.top, mask.width, mask.height, mask.counts
    return None


def name_in(entry: LabelClass, format_key: str) -> str:
    """As its file spelled it, which may repeat another's, unless it was renamed since."""
    record = kept(entry, format_key)
    return record["name"] if record and record["class"] == entry.name else entry.name


def number_in(entry: LabelClass, format_key: str) -> Any:
    """The number or id that its file gave it, or None."""
    return (kept(entry, format_key) or {}).get("number")


def same_class(declared: LabelClass, format_key: str) -> str:
    """Equal for a class as its file declared it and as the folder has it, even if renamed."""
    return (kept(declared, format_key) or {}).get("class", declared.name)


class Header(Record):
    """What a file said beside its photos and objects, such as licences, and its classes.

    It is stored beside the documents that name it, and so is found whichever folder is opened.
    """

    version: Literal[1] = 1
    format: str
    text: str = "null"  # JSON
    classes: tuple[LabelClass, ...] = ()

    @classmethod
    def of(cls, format_key: str, record: object, classes: Any = ()) -> Self:
        return cls(format=format_key, text=json.dumps(record), classes=tuple(classes))

    @property
    def record(self) -> Any:
        """A fresh copy."""
        return json.loads(self.text)

    @cached_property
    def digest(self) -> str:
        names = [(entry.name, entry.imported) for entry in self.classes]
        return hashlib.sha256(json.dumps([self.format, self.text, names]).encode()).hexdigest()[:16]


def header_digests(document: Document) -> list[str]:
    return document.imported.get(HEADERS, "").split()


def save_header(store: Store, key: str, header: Header) -> None:
    """Beside the photo's document, unless it is there."""
    path = _header_paths(store, key, header.digest)[0]
    with naming_failures("write", path):
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            save_file(path, header.model_dump_json().encode() + b"\n")


def load_header(store: Store, key: str, digest: str) -> Header | None:
    """None if it does not lie beside this photo's document, as after the photo was moved."""
    for path in _header_paths(store, key, digest) if digest.isalnum() else ():
        with naming_failures("read", path):
            if path.is_file():
                header = parse_stored(Header, read_bounded(path, _MAX_HEADER_MEGABYTES), path)
                if header.digest != digest:
                    raise EmbrError(f"{path} is damaged. Delete it, and import its file again.")
                return header
    return None


def _header_paths(store: Store, key: str, digest: str) -> list[Path]:
    name, beside = f"import-{digest}.json", store.photo_path(key).with_name(ANNOTATIONS_FOLDER)
    return [store.document_path(key).with_name(name), beside / name, store.place_to_keep(name)]
