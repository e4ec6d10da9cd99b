"""Compares what metadata.db says was sent with what the remote holds."""

from barca_core.metadata.uploads import UploadState
from barca_core.model.results import Result
from barca_core.remote.blobs import ARTIFACTS, artifact_name
from barca_core.remote.connection import RemoteConnection
from barca_core.remote.packs import RECORDS
from barca_core.remote.records import PACK_NAME, parse_records, shard_of, tag_of, tags_in


def mark_lost_results(upload_state: UploadState, connection: RemoteConnection) -> set[str]:
    """Make pending each sent result whose record or artifact is gone. Returns the digests that need no new upload."""
    names = connection.names(RECORDS, ARTIFACTS)
    rows = upload_state.sent_anywhere()
    definitions = {(shard_of(row.definition), tag_of(row.definition)) for row in rows}
    packs = [
        name
        for name in filter(PACK_NAME.fullmatch, names)
        if any((name.rpartition("/")[0], tag[:3]) in definitions for tag in tags_in(name))
    ]
    lost = {row.packed for row in rows}
    for name, data in connection.read_all(packs):
        for record, result in parse_records(connection.open(name, data)):
            if record.data is not None or artifact_name(result.digest) in names:
                lost.discard(record.packed)
    for row in rows:
        if row.packed in lost:
            upload_state.mark_lost(row)
        else:
            upload_state.settle(row, sent=True)
    return {digest for packed in lost if artifact_name(digest := Result.of(packed).digest) in names}
