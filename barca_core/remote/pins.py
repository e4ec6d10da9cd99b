"""Shares the latest results that no cache key leads to: a Manual asset's pin, and a sensor's last observation.

Without the observation, a sensor that answers "unchanged" in a new clone would be served results from before the
changes that it has reported elsewhere.
"""

import os
import re
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from barca_core.cache.artifacts import is_here, read_intact
from barca_core.cache.hashes import changed_in_place
from barca_core.metadata.latest_results import LatestResults, ResultTable
from barca_core.metadata.metadata import Metadata
from barca_core.metadata.uploads import UnsentLatest, UploadState
from barca_core.model.digests import digest_of
from barca_core.model.nodes import Node
from barca_core.model.results import Result
from barca_core.project.project import Project
from barca_core.remote.blobs import INLINE_BYTES, Transfer
from barca_core.remote.connection import RemoteConnection
from barca_core.remote.downloader import Downloader
from barca_core.remote.packs import COLLECTING, LATEST, MalformedPack, check_origin, is_older, time_prefix, with_types
from barca_core.remote.records import RemoteRecord, parse_record
from barca_core.remote.thread_pool import Future
from barca_core.remote.uploader import Uploader

LATEST_NAME = re.compile(rf"{LATEST}/\w+/[0-9a-f]{{14}}-([0-9a-f]{{16}})")
# A `barca remote gc` whose note is older than this is taken to have been killed.
LONGEST_GC_SECONDS = 86_400


class SharedPins:
    """Sends pins and sensors' observations to the remote, and finds the newest there."""

    def __init__(
        self,
        project: Project,
        metadata: Metadata,
        upload_state: UploadState,
        connection: RemoteConnection,
        downloader: Downloader,
    ) -> None:
        self._project = project
        self._metadata = metadata
        self._upload_state = upload_state
        self._connection = connection
        self._downloader = downloader
        self._listings: dict[str, Future] = {}

    def expect(self, nodes: Iterable[Node]) -> None:
        for folder in map(_folder, nodes):
            if folder not in self._listings:
                self._listings[folder] = self._connection.list(folder)

    def newest(self, node: Node, holds: Callable[[str], bool]) -> tuple[LatestResults, ResultTable] | None:
        """The node's own latest results or, as after a move, those of a function of its name whose file is not here."""
        connection = self._connection
        for name in self._names(node):
            if content := connection.open(name, connection.await_for_decision(connection.read(name))):
                try:
                    latest, table = self._unpacked(node, content)
                except MalformedPack as error:
                    connection.ignore(name, error)
                    continue
                if latest.node == node.id or not os.path.exists(os.path.join(self._project.root, latest.file)):
                    own = latest._replace(node=node.id, file=node.file)
                    return (own, table) if all(map(holds, latest.traces)) else None
        return None

    def send(self, due: Iterable[UnsentLatest], uploader: Uploader) -> None:
        connection, known = self._connection, self._upload_state.marks()
        pool = connection.write_pool()
        sending: list[tuple[UnsentLatest, Future]] = []
        for unsent in due:
            node, latest, table, mark = unsent
            connection.wait([connection.probe()])
            records = None
            if not self._defers_to_remote(node, table, node.id in known):
                records = self._records(latest, table, uploader)
            if records is not None:
                about = latest.node, latest.file, latest.definition, latest.variables, latest.inputs, latest.at
                name = f"{_folder(node)}/{time_prefix(latest.at)}-{_owner(node)}"
                sending.append((unsent, connection.write(pool, name, partial(tuple, (about, records)))))
            elif not connection.error_text:
                self._upload_state.set_mark(node.id, mark)
        for unsent, future in sending:
            connection.wait([future])
            if future.value:
                # Under an empty mark they stay pending, and are known to be in common with the remote.
                self._upload_state.set_mark(unsent.node.id, unsent.mark if self._is_safe_from_gc(unsent.table) else "")

    def repair(self, node: Node, sent: LatestResults, uploader: Uploader) -> None:
        """Make sent latest results pending again if the remote has lost them, and send the artifacts that it lacks."""
        found = self.newest(node, lambda trace: True)
        self._connection.raise_if_unreachable()
        if not found or (found[0].at < sent.at and not node.traits.observes):
            self._upload_state.clear_mark(node.id)
        if found:
            uploader.send_artifacts(self._connection.lacking(_large(found[1])))

    def _is_safe_from_gc(self, table: ResultTable) -> bool:
        """A gc that began before these were written may delete their artifacts. One that begins later sees them."""
        if not (large := _large(table)):
            return True
        notes = self._connection.list(COLLECTING)
        self._connection.wait([notes])
        stale_before = time.time() - LONGEST_GC_SECONDS
        return all(is_older(note, stale_before) for note in notes.value or ()) and not self._connection.lacking(large)

    def _defers_to_remote(self, node: Node, table: ResultTable, known: bool) -> bool:
        """A first result, perhaps computed while the remote was down, replaces none there. A refresh or change does."""
        if known or any(Result.of(packed).refresh_id for packed in table.results if packed):
            return False
        return self.newest(node, lambda trace: True) is not None

    def _names(self, node: Node) -> list[str]:
        """Its own from new to old, then the newest of each other node with a function of its name."""
        self.expect([node])
        listed = self._connection.await_for_decision(self._listings[_folder(node)]) or ()
        matches = list(filter(None, map(LATEST_NAME.fullmatch, sorted(listed))))
        owner = _owner(node)
        others = {match[1]: match[0] for match in matches if match[1] != owner}
        return [match[0] for match in reversed(matches) if match[1] == owner] + sorted(others.values(), reverse=True)

    def _records(
        self, latest: LatestResults, table: ResultTable, uploader: Uploader
    ) -> list[tuple[str, RemoteRecord]] | None:
        """Each with its label, once the artifacts are on the remote. None if they can't be shared."""
        state, reads = self._project.state, self._metadata.reads
        results = {packed: Result.of(packed) for packed in table.results if packed}
        small = {packed: result for packed, result in results.items() if result.size <= INLINE_BYTES}
        self._downloader.fetch([packed for packed, result in small.items() if not is_here(state, result)])
        data = {packed: read_intact(state, result) for packed, result in small.items()}
        if (
            None in data.values()
            or any(changed_in_place(reads.trace(trace)) for trace in set(table.traces))
            or uploader.send_artifacts(self._connection.lacking(_large(table))) is Transfer.FAILED
        ):
            return None
        return [
            (label, RemoteRecord(results[packed].cache_key, latest.at, packed, reads.trace(trace), data.get(packed)))
            for label, trace, packed in zip(table.labels, table.traces, table.results, strict=True)
            if packed
        ]

    def _unpacked(self, node: Node, content: Any) -> tuple[LatestResults, ResultTable]:
        about, rows = with_types(content, tuple, tuple)
        node_id, file, definition, variables, inputs, at = with_types(about, str, str, str, dict, dict, float)
        labels = [with_types(row, str, tuple)[0] for row in rows]
        check_origin(at, variables, inputs)
        if not (rows and re.fullmatch("[0-9a-f]{32}", definition)):
            raise MalformedPack("holds a malformed record")
        table = ResultTable.blank(labels)
        for place, (record, result) in enumerate([parse_record(row[1]) for row in rows]):
            self._downloader.note(record, result)
            table.put(place, result.data_version, result.trace, record.packed)
        latest = LatestResults(
            node=node_id,
            file=file,
            function=node.function,
            pinned=True,
            definition=definition,
            generation=0,
            signature="",
            data_version="",
            keys="",
            variables=variables,
            inputs=inputs,
            traces=tuple(table.distinct_traces()),
            rows=len(labels),
            at=at,
        )
        return latest, table


def _large(table: ResultTable) -> list[Result]:
    """The results whose artifacts don't travel inside the pack."""
    return [result for result in table.unpacked().values() if result.size > INLINE_BYTES]


def _folder(node: Node) -> str:
    return f"{LATEST}/{digest_of(node.kind, node.function)}"


def _owner(node: Node) -> str:
    return digest_of(node.id)[:16]
