"""A node's latest results, for commands that read them without running anything."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from barca_core.cache.keys import decode, text
from barca_core.model.errors import UsageError
from barca_core.model.keys import Key
from barca_core.model.nodes import Node, Reader
from barca_core.model.results import Result
from barca_core.model.serializing import FormatTrait
from barca_core.service.objects import artifact_io_of
from barca_core.service.session import Session
from barca_core.service.status import behind_rows, cache_state, last_results, survey
from barca_core.values import jsonable
from barca_core.values.errors import Lost, Unstorable
from barca_core.values.libraries import NO_LIBRARIES, DataLibraries
from barca_core.values.tables import as_arrow, concatenate, join_keys


class StoredResults:
    """A node's stored results: one for each current key that has any, stale or not.

    They are kept by label, which is "" for a node with no partitions.
    """

    def __init__(self, session: Session, node: Node) -> None:
        run_context, outlooks = survey(session, [node.id])
        table = last_results(run_context.plan, outlooks[node.id])
        self.node = node
        # As in `status`.
        self.cache = cache_state(run_context.plan, outlooks[node.id], behind_rows(run_context.plan, outlooks[node.id]))
        self.results = table.unpacked()
        # By dimension, each result's key in it. Keys that are not known now have only their labels.
        self.keys: dict[str, list[Any]] = {}
        if node.dimensions and (decision := outlooks[node.id].decision):
            rows = [row for row, packed in zip(decision.served.keys.rows, table.results, strict=True) if packed]
            self.keys = {each.name: [_key_value(row[n]) for row in rows] for n, each in enumerate(node.dimensions)}
        self.keys_without_result = len(table.labels) - len(self.results)
        self._artifact_io = artifact_io_of(run_context)
        self._fetch = partial(run_context.plan.artifacts.fetch, table.results)

    def values(self) -> list[Any]:
        """Only for formats that hold just data, since the project's code is not imported."""
        with self._explained():
            return self._artifact_io.load_many(self.results.values())

    def table(self, added: Mapping[str, Sequence[Any]], reader: Reader) -> Any:
        """The rows as one table for people to query. Each added column has a value for each result."""
        results, keys = list(self.results.values()), list(zip(*added.values(), strict=True))
        artifact_io, libraries = self._artifact_io, self._artifact_io.libraries
        with self._explained():
            if not any(map(_has_extension_type, results)):
                if "" in self.results:
                    return artifact_io.load(results[0], reader)
                return concatenate(artifact_io, results, list(added), keys, reader)
            # Another library would show what such a column stores, and not what it means.
            loaded = artifact_io.load_many(results, libraries.common.name)
            tables = [libraries.readable(as_arrow(libraries, each)) for each in loaded]
            if "" in self.results:
                return libraries.convert(tables[0], reader)
            return join_keys(libraries, tables, list(added), keys, reader)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        name = self.node.name
        self._fetch()
        try:
            yield
        except Lost as lost:
            remedy = f"`barca get {name}` computes it again."
            raise UsageError(f"The result of '{name}' can't be read: {lost.reason}.", remedy) from None
        except Unstorable as error:
            raise UsageError(f"'{name}' can't be read as one table.", str(error)) from None


def _key_value(key: Key) -> Any:
    """One of the project's own classes can't be loaded here."""
    try:
        return decode(key)
    except (ImportError, AttributeError):
        return text(key)


def _has_extension_type(result: Result) -> bool:
    return any(column["type"].startswith("extension<") for column in result.shape.get("columns", ()))


def formats_with(session: Session, trait: FormatTrait) -> set[str]:
    return {format for format, traits in session.host.registry.format_traits.items() if trait in traits}


def require_reader(session: Session, reader: Reader) -> None:
    """Raise the error for a type of table whose plugin is disabled, or whose library is missing or too old."""
    DataLibraries(session.host.registry).table_type(reader)


def as_table(session: Session, table: Any, reader: Reader) -> Any:
    """Converted as a step's input would be, with no number changed."""
    try:
        return DataLibraries(session.host.registry).convert(table, reader)
    except Unstorable as error:
        raise UsageError(f"These rows can't be converted for {reader}.", str(error)) from None


def plain(value: Any) -> Any:
    """A value of Python's own types, as it is shown in JSON."""
    return jsonable.plain(value, NO_LIBRARIES)


def last_formats(session: Session) -> dict[str, str]:
    """By node, the format of a result that it last served. No artifact is opened."""
    latest_results = session.metadata().latest_results
    tables = {node_id: loaded[1] for node_id in session.graph.nodes if (loaded := latest_results.load(node_id))}
    firsts = {node_id: next(filter(None, table.results), None) for node_id, table in tables.items()}
    return {node_id: Result.of(packed).format for node_id, packed in firsts.items() if packed}
