"""Brings the values of a run on a server into the calling program."""

import atexit
import json
import os
import tempfile
from contextlib import AbstractContextManager, ExitStack
from functools import cache
from http.client import HTTPResponse
from typing import Any

from barca_core.host.registry import Registry
from barca_core.model.errors import InfraError
from barca_core.model.events import Listener
from barca_core.model.results import Artifact
from barca_core.service.client import Client
from barca_core.service.requests import Request
from barca_core.service.running import Finished
from barca_core.service.session import Session
from barca_core.values.artifact_io import ArtifactIO
from barca_core.values.errors import Lost

_PIECE_BYTES = 1 << 20
# Its request is sent as it is entered.
_Reply = AbstractContextManager[HTTPResponse]


def execute_on_server(
    session: Session, url: str | None, request: Request, listener: Listener, reader: str = ""
) -> Finished:
    """As `execute` with `show_objects`."""
    client = Client(session.project, url, session.files)
    report, error = client.execute(request._replace(output="path"), listener)
    outputs = client.connection.open("GET", "runs", report["run_id"], "outputs")
    return Finished(report if error else _with_objects(report, outputs, session.host.registry, reader), error)


def get_at_on_server(session: Session, url: str | None, request: Request, ref: str, reader: str) -> dict[str, Any]:
    """As `get_at` with `show_objects`."""
    client = Client(session.project, url, session.files)
    outputs = client.connection.open("POST", "lookup", "outputs", body={**client.body(request), "at": ref})
    return _with_objects(client.get_at(request, ref), outputs, session.host.registry, reader)


def _with_objects(report: dict[str, Any], outputs: _Reply, registry: Registry, reader: str) -> dict[str, Any]:
    """A report whose outputs are pointers, with the values in their place."""
    with ExitStack() as removal:
        folder = removal.enter_context(tempfile.TemporaryDirectory(prefix="barca-"))
        artifact_io = ArtifactIO(registry, registry.artifact_store(folder), folder, folder)
        downloaded = cache(lambda: _download(outputs, folder))

        def load(pointer: dict[str, Any]) -> Any:
            path = pointer["_barca_artifact"]["path"]
            if (artifact := downloaded().get(path)) is None:
                raise InfraError(f"The server did not send {path}.", "Try again.")
            try:
                return artifact_io.load(artifact, reader)
            except Lost as lost:
                reason = lost.reason.replace(artifact.path, path, 1)
                raise InfraError(f"The server's result {reason}.", "Its classes must be importable here.") from None

        def loaded(entry: dict[str, Any]) -> dict[str, Any]:
            output = entry["final_output"]
            if output is None or "_barca_artifact" in output:
                return {**entry, "final_output": output and load(output)}
            return {**entry, "final_output": {label: load(pointer) for label, pointer in output.items()}}

        if "targets" in report:
            report = {**report, "targets": {name: loaded(entry) for name, entry in report["targets"].items()}}
        else:
            report = loaded(report)
        # Paths into an `output_dir()`, and lazy tables, go on needing their files.
        if artifact_io.has_copies or (reader and artifact_io.libraries.table_type(reader).lazy):
            atexit.register(removal.pop_all().close)
        return report


def _download(outputs: _Reply, folder: str) -> dict[str, Artifact]:
    """By their paths on the server, which never name a file here."""
    artifacts: dict[str, Artifact] = {}
    with outputs as reply:
        for number, line in enumerate(reply):
            sent = Artifact(**json.loads(line))
            artifacts[sent.path] = sent._replace(path=str(number))
            with open(os.path.join(folder, str(number)), "wb") as file:
                while piece := reply.read(min(sent.size - file.tell(), _PIECE_BYTES)):
                    file.write(piece)
    return artifacts
