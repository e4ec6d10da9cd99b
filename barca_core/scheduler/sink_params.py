"""Fills in the names in a sink's path: `{env}` and parameters."""

import os

from barca_core.model.errors import UsageError, did_you_mean
from barca_core.model.nodes import Node, Sink
from barca_core.model.sink_paths import ENV, fill_path
from barca_core.project.project import Project


def path_with(params: str, project: Project, node: Node, sink: Sink) -> str:
    """`params` is as in `Project`."""
    if "{" not in sink.path and "}" not in sink.path:
        return sink.path
    values = _texts(params) if params else {}
    place = f"{node.file}:{sink.line}"
    try:
        path = fill_path(sink.path, {**values, ENV: project.env})
    except KeyError as unknown:
        remedy = (
            "A path may hold {env}, or a parameter that [params] or the params_file sets to a text or a number. "
            "For a brace itself, write it twice."
        )
        near = did_you_mean(unknown.args[0].strip("{}"), [*values, ENV])
        message = f"{place}: barca can't fill in '{unknown.args[0]}' in this sink's path."
        raise UsageError(message, f"{near} {remedy}" if near else remedy) from None
    target = os.path.normpath(os.path.join(project.root, path.removeprefix("file://")))
    if target.endswith((".py", "/barca.toml")) or f"{target}/".startswith(f"{project.home}/") or "\0" in path:
        message = f"{place}: this sink would overwrite source code or a file of barca's own, at {path!r}."
        raise UsageError(message, "Give its parameters other values.")
    return path


def _texts(params: str) -> dict[str, str]:
    from barca_core.model.params import from_plain, leaves, table_of

    values = ((name, from_plain(value)) for name, value in leaves(table_of(params)))
    return {name: str(value) for name, value in values if not isinstance(value, list | dict | None) and value != ""}


def filled(node: Node, sink: Sink, project: Project) -> Sink:
    """The sink with the path that it has in this command."""
    return sink._replace(path=path_with(project.params, project, node, sink))
