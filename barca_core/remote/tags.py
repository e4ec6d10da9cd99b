"""Shares tags. Their packs are named and laid out as pins' are, so `barca remote gc` keeps each tag's newest."""

import re
from typing import Any

from barca_core.cache.artifacts import read_intact
from barca_core.cache.hashes import changed_in_place
from barca_core.metadata.metadata import Metadata
from barca_core.metadata.tags import Tag, TagIndex
from barca_core.model.digests import digest_of
from barca_core.model.errors import InfraError, UsageError
from barca_core.model.results import Result
from barca_core.model.servings import Provenance
from barca_core.remote.blobs import INLINE_BYTES, Transfer
from barca_core.remote.packs import LATEST, MalformedPack, check_origin, time_prefix, with_types
from barca_core.remote.pins import LATEST_NAME
from barca_core.remote.records import RemoteRecord, parse_record
from barca_core.remote.remote import Remote


def pull_tags(remote: Remote, tags: TagIndex, node_id: str) -> None:
    """Take those of the node's tags that are no older than the ones here. A remote that is down gives a warning."""
    connection, own = remote.connection, tags.of(node_id)
    listed = connection.await_for_decision(connection.list(_folder(node_id))) or ()
    newest = {match[1]: match[0] for match in map(LATEST_NAME.fullmatch, sorted(listed)) if match}
    for name, reading in [(name, connection.read(name)) for name in newest.values()]:
        if content := connection.open(name, connection.await_for_decision(reading)):
            try:
                tag = _unpacked(remote, node_id, content)
            except MalformedPack as error:
                connection.ignore(name, error)
                continue
            if tag.name not in own or tag.at > own[tag.name].at:
                tags.put(tag, store=remote.stores_results)


def push_tag(remote: Remote, metadata: Metadata, state: str, tag: Tag) -> None:
    """Raises unless the remote now has the tag and its artifacts."""
    connection, records, large = remote.connection, [], []
    for label, packed in tag.results.items():
        result = Result.of(packed)
        trace = metadata.reads.trace(result.trace)
        if changed_in_place(trace):
            raise UsageError(
                "This result can't be shared, since its step changed a file in place.",
                "Tag an asset that returns its value, or that writes to output_dir().",
            )
        data = read_intact(state, result) if result.size <= INLINE_BYTES else None
        if data is None:
            large.append(result)
        records.append((label, RemoteRecord(result.cache_key, tag.at, packed, trace, data)))
    if remote.uploader.send_artifacts(connection.lacking(large)) is Transfer.DONE:
        name = f"{_folder(tag.node)}/{time_prefix(tag.at)}-{digest_of(tag.name)[:16]}"
        if connection.write_and_wait(name, ((tag.name, tag.at, tag.origin), records)):
            return
    connection.raise_if_failed()
    raise InfraError("The tag could not be sent to the remote, so it is as it was.", "Try again.")


def _unpacked(remote: Remote, node_id: str, content: Any) -> Tag:
    about, rows = with_types(content, tuple, tuple)
    name, at, fields = with_types(about, str, float, tuple)
    origin = Provenance(*with_types(fields, str, dict, dict, str, float, str, dict))
    check_origin(at, origin.variables, origin.inputs, origin.sources)
    if not re.fullmatch("[0-9a-f]*", origin.commit):
        raise MalformedPack("holds a malformed record")
    results = {}
    for row in rows:
        label, plain = with_types(row, str, tuple)
        record, result = parse_record(plain)
        remote.downloader.note(record, result)
        results[label] = record.packed
    return Tag(node_id, name, at, origin, results)


def _folder(node_id: str) -> str:
    return f"{LATEST}/{digest_of('tags', node_id)}"
