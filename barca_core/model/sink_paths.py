"""The names in braces that a sink's path may hold."""

import re
from collections.abc import Mapping

ENV = "env"


def fill_path(path: str, values: Mapping[str, str]) -> str:
    """The path with each `{name}` replaced, and each doubled brace made single. A KeyError has what is neither."""

    def value(found: re.Match[str]) -> str:
        if found[0] in ("{{", "}}"):
            return found[0][0]
        if found[1] not in values:
            raise KeyError(found[0])
        return values[found[1]]

    return re.sub(r"\{\{|\}\}|\{([^{}]*)\}|[{}]", value, path) if "{" in path or "}" in path else path
