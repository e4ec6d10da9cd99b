"""A node's latest results, for commands that read them without running anything."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from barca_core.model.errors import UsageError
from barca_core.model.nodes import Node, Reader
from barca_core.model.results import Result
from barca_core.service.objects import artifact_io_of
from barca_core.service.session import Session
from barca_core.service.status import cache_state, last_results, survey
from barca_core.values.errors import Lost, Unstorable
from barca_core.values.jsonable import plain as plain
from barca_core.values.tables import concat_lazy


class Latest:
    """One result for each current key that has any, stale or not. An unpartitioned node's label is ""."""

    def __init__(self, session: Session, node: Node) -> None:
        run_context, outlooks = survey(session, [node.id])
        table = last_results(run_context.plan, outlooks[node.id])
        self.node = node
        # As in `status`.
        self.cache = cache_state(run_context.plan, outlooks[node.id], outlooks)
        self.results = {
            label: Result.of(packed) for label, packed in zip(table.labels, table.results, strict=True) if packed
        }
        self.keys_without_result = len(table.labels) - len(self.results)
        self._artifact_io = artifact_io_of(run_context)
        self._fetch = partial(run_context.plan.artifacts.fetch, table.results)

    def values(self, reader: Reader = "") -> list[Any]:
        """Not for pickles, which may need the code of the project."""
        with self._explained():
            return self._artifact_io.load_many([result.artifact for result in self.results.values()], reader)

    def relation(self, label_column: str) -> Any:
        """Every key's table as one relation, on DuckDB's default connection."""
        artifacts = [result.artifact for result in self.results.values()]
        with self._explained():
            return concat_lazy(
                self._artifact_io, artifacts, [label_column], [(label,) for label in self.results], "duckdb"
            )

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


def last_formats(session: Session) -> dict[str, str]:
    """By node, the format of a result that it last served. No artifact is opened."""
    latest_results = session.metadata().latest_results
    tables = {node_id: loaded[1] for node_id in session.graph.nodes if (loaded := latest_results.load(node_id))}
    firsts = {node_id: next(filter(None, table.results), None) for node_id, table in tables.items()}
    return {node_id: Result.of(packed).format for node_id, packed in firsts.items() if packed}
