"""The files that give parameters their values."""

import json
import os
from typing import Any

from barca_core.model.errors import UsageError
from barca_core.model.params import is_table, merged, nested, to_plain
from barca_core.project.project import Project


def param_sources(project: Project) -> dict[str, Any]:
    """Each source's plain table, by the name that users know it under. A later one wins."""
    settings, env = project.settings, project.env
    own = settings.envs.get(env, {}).get("params", {})
    sources = {}
    if name := settings.params_file:
        sources[name] = _table(_read(os.path.join(project.root, name), name), name)
    for title, table in (("[params]", settings.params), (f"[env.{env}.params]", own)):
        sources[title] = _table(table, f"barca.toml: {title}")
    return sources


def merged_sources(sources: dict[str, Any]) -> Any:
    table: Any = {}
    for source in sources.values():
        table = merged(table, source)
    return table


def _table(document: Any, place: str) -> Any:
    remedy = "Give a table of names, whose values are numbers, text, bools, dates, lists or tables."
    try:
        plain = to_plain({} if document is None else document)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{place}: {error}.", remedy) from None
    if not is_table(plain):
        raise UsageError(f"{place} is not a table of parameters by name.", remedy)
    # No name could reach a dotted key at the top. Further down it may be data, such as a host's name.
    table = {name: value for name, value in plain.items() if "." not in name}
    for name in (name for name in plain if "." in name):
        table = merged(table, nested(name, plain[name]))
    return table


def _read(path: str, name: str) -> Any:
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in (".yaml", ".yml", ".toml", ".json"):
        remedy = "Name a file that ends in .yaml, .yml, .toml or .json."
        raise UsageError(f"barca.toml: barca can't tell the format of the params_file '{name}'.", remedy)
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read()
        if suffix == ".json":
            return json.loads(text)
        if suffix == ".toml":
            import tomllib

            return tomllib.loads(text)
        from barca_core.project.yaml_files import load_yaml

        return load_yaml(text)
    except OSError as error:
        remedy = "Create it, or correct params_file in barca.toml. Its path starts at the project's root."
        raise UsageError(f"The params_file '{name}' can't be read: {error.strerror}.", remedy) from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{name}: {error}", "Correct the file, and save it as UTF-8.") from None
