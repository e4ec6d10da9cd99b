"""Shares the heads that no cache key leads to: a Manual asset's pin, and a sensor's last observation.

Without the observation, a sensor that answers "unchanged" in a new clone would be served results from before the
changes that it has reported elsewhere.
"""

import os
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from barca_core.cache.artifacts import is_here, read_intact
from barca_core.cache.hashes import changed_in_place
from barca_core.metadata.latest_results import LatestResults, ResultTable
from barca_core.metadata.metadata import Metadata
from barca_core.metadata.sharing import Sharing
from barca_core.model.digests import digest_of
from barca_core.model.nodes import Node
from barca_core.model.results import Result
from barca_core.project.project import Project
from barca_core.remote.blobs import CARRIED_BYTES
from barca_core.remote.intake import Intake
from barca_core.remote.lanes import Task
from barca_core.remote.link import Link
from barca_core.remote.packs import VERSION, Malformed, moment, shaped
from barca_core.remote.records import Record, checked
from barca_core.remote.uploads import Uploads

_NAME = re.compile(r"heads/\w+/\w+/[0-9a-f]{14}-([0-9a-f]{16})")


class Pins:
    def __init__(self, project: Project, metadata: Metadata, sharing: Sharing, link: Link, intake: Intake) -> None:
        self._project = project
        self._metadata = metadata
        self._sharing = sharing
        self._link = link
        self._intake = intake
        self._listings: dict[str, Task] = {}

    def expect(self, nodes: Iterable[Node]) -> None:
        for folder in map(_folder, nodes):
            if folder not in self._listings:
                self._listings[folder] = self._link.list(folder)

    def newest(self, node: Node, holds: Callable[[str], bool]) -> tuple[LatestResults, ResultTable] | None:
        """The node's own head or, as after a move, that of a function of its name whose file is not here."""
        link = self._link
        for name in self._names(node):
            if content := link.open(name, link.look_up(link.read(name))):
                try:
                    latest, table = self._unpacked(node, content)
                except Malformed as error:
                    link.ignore(name, error)
                    continue
                if latest.node == node.id or not os.path.exists(os.path.join(self._project.root, latest.file)):
                    return (
                        (latest._replace(node=node.id, file=node.file), table)
                        if all(map(holds, latest.traces))
                        else None
                    )
        return None

    def send(
        self, due: Iterable[tuple[Node, LatestResults, ResultTable, str]], uploads: Uploads, known: Iterable[str]
    ) -> None:
        """`known` are the nodes that have had a head in common with the remote."""
        link, sending = self._link, []
        for node, latest, table, mark in due:
            if (
                self._yields(node, table, node.id in known)
                or (records := self._records(latest, table, uploads)) is None
            ):
                if link.works(link.writes):
                    self._sharing.set_mark(node.id, mark)
                continue
            about = latest.node, latest.file, latest.definition, latest.variables, latest.inputs, latest.at
            name = f"{_folder(node)}/{moment(latest.at)}-{_owner(node)}"
            sending.append((node.id, mark, link.write(name, partial(tuple, (about, records)))))
        link.wait([task for _, _, task in sending], link.writes)
        for node_id, mark, task in sending:
            if task.value:
                self._sharing.set_mark(node_id, mark)

    def _yields(self, node: Node, table: ResultTable, known: bool) -> bool:
        """A first result, perhaps computed while the remote was down, replaces no head. A refresh or a change does."""
        if known or any(Result.of(packed).refresh_id for packed in table.results if packed):
            return False
        return self.newest(node, lambda trace: True) is not None

    def _names(self, node: Node) -> list[str]:
        """Its own from new to old, then the newest of each other node with a function of its name."""
        self.expect([node])
        listed = self._link.look_up(self._listings[_folder(node)]) or ()
        matches = list(filter(None, map(_NAME.fullmatch, sorted(listed))))
        owner = _owner(node)
        others = {match[1]: match[0] for match in matches if match[1] != owner}
        return [match[0] for match in reversed(matches) if match[1] == owner] + sorted(others.values(), reverse=True)

    def _records(self, latest: LatestResults, table: ResultTable, uploads: Uploads) -> list[tuple[str, Record]] | None:
        """Each with its label, once the artifacts are on the remote. None if the head can't be shared."""
        state, reads = self._project.state, self._metadata.reads
        results = {packed: Result.of(packed) for packed in table.results if packed}
        small = {packed: result for packed, result in results.items() if result.size <= CARRIED_BYTES}
        self._intake.fetch([packed for packed, result in small.items() if not is_here(state, result)])
        data = {packed: read_intact(state, result) for packed, result in small.items()}
        unsent = results.keys() - small.keys() - self._sharing.origins(results).keys()
        if (
            None in data.values()
            or any(changed_in_place(reads.trace(trace)) for trace in set(table.traces))
            or not uploads.send_artifacts([results[packed] for packed in unsent])
        ):
            return None
        return [
            (label, Record(results[packed].cache_key, latest.at, packed, reads.trace(trace), data.get(packed)))
            for label, trace, packed in zip(table.labels, table.traces, table.results, strict=True)
            if packed
        ]

    def _unpacked(self, node: Node, content: Any) -> tuple[LatestResults, ResultTable]:
        about, rows = shaped(content, tuple, tuple)
        node_id, file, definition, variables, inputs, at = shaped(about, str, str, str, dict, dict, float)
        labels = [shaped(row, str, tuple)[0] for row in rows]
        texts = (*variables, *variables.values(), *inputs, *inputs.values())
        if not (rows and 0 < at < 1e11 and re.fullmatch("[0-9a-f]{32}", definition)) or {*map(type, texts)} - {str}:
            raise Malformed("holds a malformed record")
        table = ResultTable.blank(labels, [""] * len(labels))
        for place, (record, result) in enumerate([checked(row[1]) for row in rows]):
            self._intake.note(record, result)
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


def _folder(node: Node) -> str:
    return f"heads/{VERSION}/{digest_of(node.kind, node.function)}"


def _owner(node: Node) -> str:
    return digest_of(node.id)[:16]
