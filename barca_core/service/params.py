"""The parameters of one command: `--set` over the files, and the listing of `barca params`."""

import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any

from barca_core.graph.graph import Graph
from barca_core.graph.param_uses import ParamUse, ParamUses
from barca_core.metadata.metadata import Metadata
from barca_core.model.errors import UsageError, did_you_mean
from barca_core.model.markers import UNSET
from barca_core.model.params import (
    as_text,
    for_reply,
    from_plain,
    is_table,
    leaves,
    merged,
    name_of,
    nested,
    overlap,
    selected,
    shown,
    to_plain,
)
from barca_core.model.results import AccessKind
from barca_core.project.credentials import Credentials
from barca_core.project.params import merged_sources, param_sources
from barca_core.project.project import Project

# Texts as for `--set`, or plain values by dotted name.
Overrides = Sequence[str] | Mapping[str, Any]
_KINDS = {
    bool: "true or false",
    int: "a number, like 10",
    float: "a number, like 0.5 or 1e-3",
    list: "a list, like [1, 2]",
}


class _DottedNameIndex:
    """Items by the name of a parameter. Those of `train.lr` are also found by `train`, and the other way round."""

    def __init__(self, items: Iterable[tuple[str, Any]]) -> None:
        self._at, self._below = defaultdict[str, set[Any]](set), defaultdict[str, set[Any]](set)
        for name, item in items:
            self._at[name].add(item)
            for table in _with_tables(name):
                self._below[table].add(item)

    def of(self, name: str) -> set[Any]:
        return self._below[name].union(*(self._at[table] for table in _with_tables(name)))


def _with_tables(name: str) -> Iterator[str]:
    return accumulate(name.split("."), "{}.{}".format)


def with_params(project: Project, graph: Graph, given: Overrides) -> Project:
    usual = merged_sources(param_sources(project))
    if not given:
        return project._replace(params=as_text(usual))
    overrides = _overrides(given, usual, ParamUses(graph).all)
    return project._replace(params=as_text(merged(usual, overrides)), usual_params=as_text(usual))


def override_states(project: Project, graph: Graph, given: Overrides) -> dict[str, str]:
    """By dotted name, for history."""
    overrides = _overrides(given, merged_sources(param_sources(project)), ParamUses(graph).all)
    mask = Credentials(project.root, project.environ).mask
    states = {name: as_text(value) for name, value in leaves(overrides)}
    return {name: state if mask(state) == state else as_text(mask(state).strip('"')) for name, state in states.items()}


def list_params(project: Project, graph: Graph, metadata: Metadata, given: Overrides) -> list[dict[str, Any]]:
    uses, sources = ParamUses(graph), param_sources(project)
    sources["--set"] = _overrides(given, merged_sources(sources), uses.all)
    sources = {"default": _defaults(uses.all), **sources}
    values = dict(leaves(merged_sources(sources)))
    filled = _DottedNameIndex((name, name) for name in values)
    unset = [use for use in uses.all if use.name and not filled.of(use.name)]
    ids = list(graph.nodes)
    users = _DottedNameIndex(
        (name, n) for n, each in enumerate(ids) for name in _names_used(graph, each, uses, metadata)
    )
    origins = {use.name: "default" if use.has_default else None for use in unset}
    for title, table in sources.items():
        origins |= {name: title for name, _ in leaves(table) if name in values}
    return [
        {
            "name": name,
            "value": for_reply(as_text(values.get(name))),
            "known": name in values,
            "source": origin,
            "nodes": [ids[place] for place in sorted(users.of(name))],
        }
        for name, origin in sorted(origins.items())
    ]


def _names_used(graph: Graph, node_id: str, uses: ParamUses, metadata: Metadata) -> Iterator[str]:
    node, latest = graph.nodes[node_id], metadata.latest_results.all().get(node_id)
    yield from (use.name for use in uses.of(node))
    yield from (piece.partition("}")[0] for sink in node.sinks for piece in sink.path.split("{")[1:])
    for trace in latest.traces if latest and latest.definition == node.definition else ():
        yield from (name_of(name) for kind, name, _ in metadata.reads.trace(trace) if kind in AccessKind.PARAMS)


def _defaults(uses: Sequence[ParamUse]) -> Any:
    table: Any = {}
    for use in reversed(uses):
        if use.name and use.default is not UNSET:
            table = merged(table, nested(use.name, use.default))
    return table


def _overrides(given: Overrides, usual: Any, uses: Sequence[ParamUse]) -> Any:
    known = merged(_defaults(uses), usual)
    table: Any = {}
    for name, value in given.items() if isinstance(given, Mapping) else map(_split, given):
        if (before := selected(known, name)) is UNSET:
            _check_name(name, known, uses)
        value = value if isinstance(given, Mapping) else _parsed(value, before)
        _check_value(name, value, before)
        table = merged(table, nested(name, value))
    return table


def _split(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (equals and name.strip()):
        raise UsageError(f"--set: '{text}' is not a name with a value.", "Write NAME=VALUE, like train.lr=0.2")
    return name.strip(), value


def _parsed(text: str, before: Any) -> Any:
    value: Any = None if text == "null" else text
    with suppress(ValueError, RecursionError):
        [value] = tomllib.loads(f"value = {text}").values()
    return text if isinstance(before, str) and not isinstance(value, str) else to_plain(value)


def _check_name(name: str, known: Any, uses: Sequence[ParamUse]) -> None:
    for use in uses if all(name.split(".")) else ():
        # Nothing is known of the names inside a table that no file and no literal fills.
        is_open = selected(known, use.name) in (UNSET, None, {})
        if use.name and overlap(name, use.name) and (len(name) <= len(use.name) or is_open):
            return
    names = {*dict(leaves(known)), *(use.name for use in uses)}
    raise UsageError(f"--set: there is no parameter '{name}'.", did_you_mean(name, names, "`barca params` lists them."))


def _check_value(name: str, value: Any, before: Any) -> None:
    try:
        from_plain(value)
    except (ValueError, TypeError):
        raise UsageError(f"--set: the value of '{name}' is not valid.", "Give a JSON value.") from None
    if is_table(value) and is_table(before):
        for key, inner in value.items():
            _check_value(f"{name}.{key}", inner, before.get(key, UNSET))
    elif isinstance(value, str) and (kind := "a table, like {a = 1}" if is_table(before) else _KINDS.get(type(before))):
        raise UsageError(f"--set: '{name}' is {shown(before)}, and can't be the text {shown(value)}.", f"Give {kind}.")
