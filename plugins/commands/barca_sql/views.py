"""Makes a node's results into a DuckDB view."""

from collections import Counter
from contextlib import suppress
from typing import Any

import duckdb

from barca_core.model.errors import NotFound, did_you_mean
from barca_core.model.nodes import Node
from barca_core.model.serializing import FormatTrait
from barca_core.plugin import UsageError
from barca_core.plugin.tables import distinct_names, quoted
from barca_core.service.listing import readable_nodes
from barca_core.service.session import Session
from barca_core.service.stored import StoredResults, formats_with, last_formats, require_reader
from barca_sql.records import records_table

_READER = "duckdb"
# The column of labels, and the start of those of dimensions, so that none is taken for a result's own.
_OURS = "\x01partition"


class Views:
    """The views that a query may use, each of which is made when it is first needed."""

    def __init__(self, session: Session) -> None:
        require_reader(session, _READER)
        self._json_formats = formats_with(session, FormatTrait.JSON_TEXT)
        self._formats = self._json_formats | formats_with(session, FormatTrait.TABLES)
        self._session = session
        self._nodes = readable_nodes(session)
        # DuckDB has threads of its own, so a worker that evaluates keys is not forked from this process.
        session.may_fork = False
        self.warnings: list[dict[str, Any]] = []

    def names(self) -> list[str]:
        formats = last_formats(self._session)
        sharing = Counter(node.name.lower() for node in self._nodes)
        queryable = [node for node in self._nodes if formats.get(node.id) in self._formats]
        return sorted(node.name if sharing[node.name.lower()] == 1 else node.id for node in queryable)

    def make(self, name: str) -> None:
        latest = StoredResults(self._session, self._find(name))
        node, formats = latest.node, {result.format for result in latest.results.values()}
        if not formats:
            command = node.traits.command
            raise UsageError(f"'{name}' has no result yet, so it has no view.", f"Run: barca {command} {node.name}")
        if others := sorted(formats.difference(self._formats)):
            raise UsageError(
                f"'{name}' is stored as {others[0]}, which SQL can't read.",
                "Return a table, or plain dicts and lists with no tuples, sets or dates. See `barca docs types`.",
            )
        duckdb.register(name, _relation(latest, only_json=formats <= self._json_formats))
        self._mention_age(latest)

    def _find(self, name: str) -> Node:
        """SQL ignores the case of a name, so two that differ only in case would be one view."""
        found = [node for node in self._nodes if name.lower() in (node.name.lower(), node.id.lower())]
        if len(found) > 1:
            ids = ", ".join(quoted(node.id) for node in found)
            raise UsageError(f"The view '{name}' is ambiguous: it names {ids}.", "Use one of those, or set name=.")
        if found:
            return found[0]
        with suppress(NotFound):
            # This raises the mistake that has left a node of that name out.
            return self._session.graph.find(name)
        known = self.names()
        listing = f"The views are: {', '.join(known[:30])}{', ...' * (len(known) > 30)}"
        remedy = did_you_mean(name, [node.name for node in self._nodes], listing if known else "Run `barca get` first.")
        if problems := self._session.graph.problems:
            remedy = f"{remedy}\nIt may be in a file with a mistake: {problems[0].error().message}"
        raise UsageError(f"There is no view named '{name}'.", remedy)

    def _mention_age(self, latest: StoredResults) -> None:
        node, cache = latest.node, latest.cache
        if cache["state"] in ("stale", "partial", "unknown") or cache.get("behind"):
            absent = f" {latest.keys_without_result:,} of its keys have none." if latest.keys_without_result else ""
            state = "may be stale" if cache["state"] == "unknown" else "is stale"
            message = f"'{node.name}' {state} ({cache['detail']}), so this is its last result.{absent}"
            self.warnings.append({"kind": "stale_result", "node": node.id, "message": message})


def _relation(latest: StoredResults, only_json: bool) -> Any:
    keyed = "" not in latest.results
    added = {_OURS + name: keys for name, keys in {"": list(latest.results), **latest.keys}.items()} if keyed else {}
    relation = duckdb.from_arrow(records_table(latest.values(), added)) if only_json else latest.table(added, _READER)
    if not keyed:
        return relation
    own = [column for column in relation.columns if column not in added]
    taken = {"partition", *map(str.lower, own)}
    dimensions = [name for name in latest.keys if name.lower() not in taken]
    sources = [_OURS, *own, *(_OURS + name for name in dimensions)]
    names = distinct_names(["partition", *own, *dimensions])
    return relation.project(
        ", ".join(f"{quoted(old)} AS {quoted(new)}" for old, new in zip(sources, names, strict=True))
    )
