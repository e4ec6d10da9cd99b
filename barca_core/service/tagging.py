"""`tag`: naming a version, so that it is kept."""

import time
from typing import Any

from barca_core.cache.reasons import listed
from barca_core.cache.tags import set_apart
from barca_core.metadata.tags import Tag
from barca_core.model.errors import NotFound, UsageError, did_you_mean
from barca_core.model.results import AccessKind
from barca_core.model.servings import Provenance
from barca_core.model.tags import TAG_RULE, is_tag_name
from barca_core.service.session import Session
from barca_core.service.version_history import Partition, VersionHistory, find_asset


def tag(
    session: Session, target: str, name: str, ref: str | None = None, partition: Partition = (), *, delete: bool = False
) -> dict[str, Any]:
    """With a remote, the tag changes here only once it has changed there."""
    if not is_tag_name(name):
        raise UsageError(f"'{name}' can't be the name of a tag.", TAG_RULE)
    if delete and (ref is not None or partition):
        raise UsageError("--delete removes the whole tag, so it takes no --at or --partition.", "Drop one of them.")
    find_asset(session, target)
    metadata, state = session.metadata_to_change(), session.project.state
    history = VersionHistory(session, target, partition)
    before = history.tags.get(name)
    # A later tag has to sort after an earlier one, whatever this machine's clock says.
    at = max(time.time(), before.at + 0.001 if before else 0)
    if delete:
        if not (before and before.results):
            known = [each.name for each in history.tags.values() if each.results]
            remedy = did_you_mean(name, known, f"`barca versions {target}` shows its tags.")
            raise NotFound(f"'{target}' has no tag '{name}'.", remedy)
        found, new = {}, Tag(history.node.id, name, at, Provenance("", {}, {}), {})
    else:
        found = history.whole(history.at(ref))
        origin = max((each.origin for each in found.values()), key=lambda origin: origin.started)
        results = {label: set_apart(state, each.result).packed() for label, each in found.items()}
        new = Tag(history.node.id, name, at, origin, results)
    remote = session.remote(lambda: [history.node], stores_results=True)
    if shared := bool(remote and remote.writable):
        from barca_core.remote.tags import push_tag

        assert remote
        push_tag(remote, metadata, state, new)
    history.plan.tags.put(new)
    metadata.database.flush()
    if ref is None and not delete and history.outlook.action != "cached":
        message = f"'{target}' may be stale, so the tag names its last result"
        session.warnings.append({"kind": "stale_result", "node": history.node.id, "message": message})
    if len(found) > 1 and any(each.tag_of == (history.node.id, name) for each in session.graph.nodes.values()):
        message = f"tagged(...) takes one result, and the tag names {len(found):,}. Choose a key with --partition"
        session.warnings.append({"kind": "several_keys", "node": history.node.id, "message": message})
    traces = {each.result.trace for each in found.values()}
    if written := sorted({a.name for each in traces for a in metadata.reads.trace(each) if a.kind == AccessKind.WROTE}):
        message = f"the tag does not keep {listed(written)}, which the step wrote. Write to output_dir() to keep a file"
        session.warnings.append({"kind": "files_not_kept", "node": history.node.id, "message": message})
    return {
        "id": history.node.id,
        "tag": name,
        "deleted": delete,
        "moved": bool(before and before.results and not delete and before.results != new.results),
        "shared": shared,
        "versions": [{"run_hash": each.result.run_hash, "key": label or None} for label, each in found.items()],
        "warnings": session.warnings,
    }
