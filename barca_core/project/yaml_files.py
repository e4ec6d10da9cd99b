"""Reads YAML 1.2, with merge keys. PyYAML by itself follows 1.1, where `no` is a bool and `1e-3` is text."""

import re
from typing import Any

import yaml

_TAG = "tag:yaml.org,2002:"
_CORE_SCHEMA = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?[0-9]+|0o[0-7]+|0x[0-9a-fA-F]+",
    "float": r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)",
    "merge": r"<<",
}


def load_yaml(text: str) -> Any:
    """Raises ValueError for a mistake."""
    resolvers = [(_TAG + kind, re.compile(rf"(?:{pattern})\Z")) for kind, pattern in _CORE_SCHEMA.items()]
    base = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    loader: Any = type("CoreSchemaLoader", (base,), {"yaml_implicit_resolvers": {None: resolvers}})
    loader.add_constructor(_TAG + "int", _integer)
    try:
        _refuse_repeated_keys(yaml.compose(text, loader), set())
        return yaml.load(text, loader)
    except (yaml.YAMLError, KeyError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" (at line {mark.line + 1})" if mark else ""
        said = filter(None, (getattr(error, "context", ""), getattr(error, "problem", str(error))))
        raise ValueError(f"{', '.join(said)}{place}") from None


def _refuse_repeated_keys(node: Any, seen: set[int]) -> None:
    """PyYAML would keep the last, so a second `train:` would drop all of the first."""
    if id(node) in seen or not isinstance(node, yaml.CollectionNode):
        return
    seen.add(id(node))
    names = set()
    for key, value in node.value if isinstance(node, yaml.MappingNode) else enumerate(node.value):
        if isinstance(key, yaml.ScalarNode) and key.tag != _TAG + "merge":
            if (key.tag, key.value) in names:
                raise ValueError(f"'{key.value}' is given twice (at line {key.start_mark.line + 1})")
            names.add((key.tag, key.value))
        _refuse_repeated_keys(value, seen)


def _integer(loader: Any, node: Any) -> int:
    text = loader.construct_scalar(node)
    return int(text, 0 if text.startswith(("0o", "0x")) else 10)
