"""Identical functions share results. When one is computed again, that must not overwrite what another has pinned."""

import os
from collections.abc import Collection
from contextlib import suppress

from barca_core.ledger.heads import Heads
from barca_core.model.results import Result


def set_pins_apart(heads: Heads, state: str, node_id: str, replaced: Collection[str]) -> None:
    """Give the node's pinned artifacts with these run hashes names of their own."""
    if not (latest := heads.latest(node_id)):
        return
    head, table = latest
    results = [_apart(state, packed, replaced) if packed else packed for packed in table.results]
    if results != table.results:
        heads.save(head._replace(page=b""), table._replace(results=results))


def _apart(state: str, packed: bytes, replaced: Collection[str]) -> bytes:
    from shutil import copyfile

    result = Result.of(packed)
    if result.run_hash in replaced and result.digest not in result.path:
        path = result.path.replace(result.run_hash, f"{result.run_hash}.{result.digest}")
        with suppress(FileNotFoundError):
            copyfile(os.path.join(state, result.path), os.path.join(state, path))
            return result._replace(path=path).packed()
    return packed
