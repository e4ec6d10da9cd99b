"""`barca remote gc`: removes old records, and then the artifacts that only those records named.

An artifact that no record names is left alone, since a running command may be about to send its record. A command that
finds a pack or an artifact gone computes that result again. For pins, see `SharedPins._is_safe_from_gc`.
"""

import os
import time
from collections.abc import Iterable
from functools import partial
from typing import Any

from barca_core.model.tuples import NamedTuple
from barca_core.remote.blobs import ARTIFACTS, artifact_name
from barca_core.remote.connection import RemoteConnection
from barca_core.remote.packs import (
    COLLECTING,
    HISTORY,
    INPUTS,
    LATEST,
    RECORDS,
    MalformedPack,
    Signer,
    is_older,
    new_name,
)
from barca_core.remote.pins import LATEST_NAME, LONGEST_GC_SECONDS
from barca_core.remote.records import PACK_NAME, dated_records, merged_content, parse_records


class Removed(NamedTuple):
    """How much a gc removed from a remote."""

    results: int
    artifacts: int
    packs: int


class RemoteCollector:
    """One gc of one environment's part of a remote. It treats packs alike, whichever key signed them."""

    def __init__(self, connection: RemoteConnection, before: float, *, dry_run: bool) -> None:
        self._connection = connection
        self._before = before
        self._dry_run = dry_run
        self._pool = connection.write_pool()
        self._seen: set[str] = set()
        # The data versions that recent results were computed from.
        self._inputs: set[str] = set()
        # The digests of the artifacts that kept records name, and of those that removed ones do.
        self._needed: set[str] = set()
        self._released: set[str] = set()
        self._removed_packs: list[str] = []
        self._removed_results = 0

    def collect(self) -> Removed:
        connection = self._connection
        notes = [name for name in connection.names(COLLECTING) if is_older(name, time.time() - LONGEST_GC_SECONDS)]
        self._write(note := new_name(COLLECTING), ())
        try:
            self._sort_out(connection.names(RECORDS, LATEST, INPUTS, HISTORY))
            self._delete(self._removed_packs)
            there = connection.names(ARTIFACTS)
            # Commands that ran meanwhile may have sent results with the same artifacts.
            for name, data in connection.read_all(sorted(connection.names(RECORDS, LATEST) - self._seen)):
                self._needed.update(_digests(name, _unchecked(name, data)))
            artifacts = there.intersection(map(artifact_name, self._released - self._needed))
            self._delete(artifacts)
        finally:
            self._delete([note, *notes])
        return Removed(self._removed_results, len(artifacts), len(self._removed_packs))

    def _sort_out(self, names: set[str]) -> None:
        self._seen |= names
        read_all, is_old = self._connection.read_all, partial(is_older, moment=self._before)
        self._removed_packs += (name for name in names if name.startswith((HISTORY, INPUTS)) and is_old(name))
        for name, data in read_all([name for name in names if name.startswith(INPUTS) and not is_old(name)]):
            self._inputs.update(version for version in _unchecked(name, data) if isinstance(version, str))
        for name, data in read_all(list(filter(PACK_NAME.fullmatch, names))):
            self._sort_out_records(name, data)
        # Newest first. A node's older pins go once it has a newer one that the same checkouts would take.
        replaced: set[tuple[str, str, bool]] = set()
        for name, data in read_all(sorted(filter(LATEST_NAME.fullmatch, names), reverse=True)):
            content = _unchecked(name, data)
            node = name.rpartition("/")[0], name.rpartition("-")[2], self._is_ours(name, data)
            if node in replaced and is_old(name):
                self._removed_packs.append(name)
                self._released.update(_digests(name, content))
            elif content:
                replaced.add(node)
                self._needed.update(_digests(name, content))

    def _sort_out_records(self, name: str, data: bytes) -> None:
        dated = dated_records(name, _unchecked(name, data))
        records = [(uploaded, *parsed) for uploaded, plain in dated for parsed in parse_records([plain])]
        kept = [
            (uploaded, record, result)
            for uploaded, record, result in records
            if result.data_version in self._inputs or not is_older(uploaded, self._before)
        ]
        # Only the holder of a pack's key can write part of it anew.
        if kept and not self._is_ours(name, data):
            kept = records
        elif len(kept) < len(records) or (not records and is_older(name, self._before)):
            if kept:
                # It keeps its time and its tags, under a new writer.
                start, _, tags = name.rsplit("-", 2)
                content = merged_content([(uploaded, record) for uploaded, record, _ in kept])
                self._write(f"{start}-{os.urandom(4).hex()}-{tags}", content)
            self._removed_packs.append(name)
            self._removed_results += len(records) - len(kept)
            self._released.update(result.digest for *_, result in records)
        self._needed.update(result.digest for _, record, result in kept if record.data is None)

    def _is_ours(self, name: str, data: bytes) -> bool:
        return self._connection.signer.has_signed(name, data)

    def _write(self, name: str, content: object) -> None:
        if not self._dry_run:
            self._seen.add(name)
            self._connection.wait([self._connection.write(self._pool, name, lambda: content)])
            self._connection.raise_if_failed()

    def _delete(self, names: Iterable[str]) -> None:
        if not self._dry_run:
            self._connection.delete(self._pool, names)


def _unchecked(name: str, data: bytes) -> tuple[Any, ...]:
    """What a pack holds, whoever signed it, or nothing if it is damaged."""
    try:
        return Signer("", "").verify(name, data)
    except MalformedPack:
        return ()


def _digests(name: str, content: tuple[Any, ...]) -> list[str]:
    """Of the artifacts that a pack of records or of latest results names."""
    if name.startswith(LATEST):
        rows = content[-1] if content and isinstance(content[-1], tuple) else ()
        content = tuple(row[-1] for row in rows if row and isinstance(row, tuple))
    return [result.digest for _, result in parse_records(content)]
