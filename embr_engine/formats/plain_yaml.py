"""YAML whose values stay as they were spelled: loading would read the class "no" as false."""

from typing import Any

import yaml

Pair = tuple[Any, Any]  # the nodes of a key and its value


def fields_in(text: str, expected: str) -> dict[str, Any]:
    """Those that have a value, with text for each scalar. Raises ValueError."""
    try:
        content = yaml.load(text, yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"its YAML is damaged ({' '.join(str(error).split())})") from error
    if not isinstance(content, dict):
        raise ValueError(f"it should {expected}")
    return {name: value for name, value in content.items() if value not in ("", "null", "~")}


def nodes_in(text: str) -> list[Pair]:
    """The keys and values of a text that ``fields_in`` has read, to be written again."""
    return content.value if (content := yaml.compose(text, yaml.SafeLoader)) else []


def text_of(nodes: list[Pair], allow_unicode: bool = False) -> str:
    mapping = yaml.MappingNode("tag:yaml.org,2002:map", nodes)
    return yaml.serialize(mapping, allow_unicode=allow_unicode)
