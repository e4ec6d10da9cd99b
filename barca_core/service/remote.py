"""`remote`: where the remote stands, sending what it lacks, restoring the history, and removing what is old."""

from typing import Any

from barca_core.model.errors import UsageError
from barca_core.remote import backups
from barca_core.remote.address import SIGNING_KEY
from barca_core.remote.collector import RemoteCollector
from barca_core.remote.remote import Remote
from barca_core.service.session import Session


def remote_status(session: Session) -> dict[str, Any]:
    remote = _open(session, stores_results=False)
    remote.connection.wait([remote.connection.probe()])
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
    _refuse_if_read_only(session, remote)
    pushed = remote.push_all()
    remote.connection.raise_if_failed()
    return {"uri": remote.address.shown, **pushed._asdict(), "warnings": session.warnings}


def restore(session: Session) -> dict[str, Any]:
    remote = _open(session, stores_results=True)
    runs = backups.restore(remote.upload_state, remote.connection)
    return {"uri": remote.address.shown, "runs": runs, "warnings": session.warnings}


def collect(session: Session, before: float, *, dry_run: bool = False) -> dict[str, Any]:
    """Remove what was uploaded before a moment, unless a pin or a later result needs it."""
    remote = _open(session, stores_results=False)
    if not dry_run:
        _refuse_if_read_only(session, remote)
    removed = RemoteCollector(remote.connection, before, dry_run=dry_run).collect()
    return {"uri": remote.address.shown, "dry_run": dry_run, "removed": removed._asdict(), "warnings": session.warnings}


def _open(session: Session, *, stores_results: bool) -> Remote:
    remote = session.remote(lambda: list(session.graph.nodes.values()), stores_results=stores_results)
    if remote is None:
        raise UsageError("No remote is in use.", "Set BARCA_REMOTE_URI or [remote] uri, and leave BARCA_REMOTE unset.")
    return remote


def _pending(remote: Remote) -> dict[str, int]:
    results, size = remote.upload_state.pending_size()
    latest_results, runs = list(remote.unsent_latest()), backups.unsent_runs(remote.upload_state)
    return {"results": results, "size_bytes": size, "pins_and_observations": len(latest_results), "runs": len(runs)}


def _refuse_if_read_only(session: Session, remote: Remote) -> None:
    if session.project.settings.remote_read_only:
        raise UsageError(f"The remote {remote.address.shown} is read-only here.", "Set BARCA_REMOTE_READ_ONLY=0.")
