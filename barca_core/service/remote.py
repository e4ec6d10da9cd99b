"""`remote`: where the remote stands, sending what is pending, and restoring the history."""

from typing import Any

from barca_core.model.errors import InfraError, UsageError
from barca_core.remote import backups
from barca_core.remote.remote import SIGNING_KEY, Remote
from barca_core.service.session import Session


def remote_status(session: Session) -> dict[str, Any]:
    remote = _open(session, stores_results=False)
    remote.connection.wait([remote.connection.probe()], remote.connection.reads)
    project = session.project
    return {
        "uri": remote.address.shown,
        "env": project.env,
        "read_only": project.settings.remote_read_only,
        "signed": bool(project.environ.get(SIGNING_KEY)),
        "reachable": not remote.connection.error_text,
        "error": remote.connection.error_text or None,
        "pending": _pending(remote),
    }


def push(session: Session) -> dict[str, Any]:
    remote = _open(session, stores_results=True)
    if not remote.writable:
        raise UsageError(f"The remote {remote.address.shown} is read-only here.", "Set BARCA_REMOTE_READ_ONLY=0.")
    runs = remote.push(history=True)
    _require_success(remote)
    return {"uri": remote.address.shown, "results": remote.uploader.sent, "runs": runs, "warnings": session.warnings}


def restore(session: Session) -> dict[str, Any]:
    remote = _open(session, stores_results=True)
    runs = backups.restore(remote.upload_state, remote.connection)
    _require_success(remote)
    return {"uri": remote.address.shown, "runs": runs, "warnings": session.warnings}


def _open(session: Session, *, stores_results: bool) -> Remote:
    remote = session.remote(lambda: list(session.graph.nodes.values()), stores_results=stores_results)
    if remote is None:
        raise UsageError("No remote is in use.", "Set BARCA_REMOTE_URI or [remote] uri, and leave BARCA_REMOTE unset.")
    return remote


def _pending(remote: Remote) -> dict[str, int]:
    results, size = remote.upload_state.pending_size()
    latest_results, runs = list(remote.unsent_latest()), backups.unsent_runs(remote.upload_state)
    return {"results": results, "size_bytes": size, "pins_and_observations": len(latest_results), "runs": len(runs)}


def _require_success(remote: Remote) -> None:
    if remote.connection.error_text:
        raise InfraError(
            f"The remote {remote.connection.error_text}.", "Check its address and credentials, and try again."
        )
