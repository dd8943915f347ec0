"""Reading another tool's JSON file, within a limit and with a message for each kind of damage."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, parse_json, read_bounded
from embr_engine.formats.exchange import blaming

MAX_JSON_MEGABYTES = 600  # COCO's own training file has about 450


def load_json(
    path: Path, required: Iterable[str] = (), object_hook: Callable[[dict], Any] | None = None
) -> Any:
    """A file that cannot have the ``required`` keys is refused before it is parsed."""
    with blaming(path), naming_failures("read", path):
        data = read_bounded(path, MAX_JSON_MEGABYTES)
        try:
            text = data.decode(json.detect_encoding(data))
        except UnicodeDecodeError as error:
            raise ValueError(
                "it is not UTF-8 text. Windows may have saved it in a local encoding, such as GBK "
                "for Chinese, Shift JIS or Windows-1252. Save it again as UTF-8, for example with "
                "iconv -f GBK -t UTF-8"
            ) from error
        del data
        if not text or text.isspace():
            raise ValueError("it is empty, and so is damaged or cut short")
        for key in required:
            if f'"{key}"' not in text:
                raise ValueError(f'it is damaged or of another kind, for it has no "{key}"')
        try:
            return parse_json(text, object_hook)
        except ValueError as error:
            raise ValueError(f"its JSON is damaged or cut short ({error})") from error


def read_json(
    path: Path, required: Iterable[str], object_hook: Callable[[dict], Any] | None = None
) -> dict[str, Any]:
    """As ``load_json``, for a file that holds one JSON object."""
    if not isinstance(content := load_json(path, required, object_hook), dict):
        raise EmbrError(f"{path}: it should hold one JSON object.")
    return content
