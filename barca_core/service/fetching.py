"""Brings the values of a run on a server into the calling program."""

import json
import os
import tempfile
from functools import cache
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


def execute_on_server(
    session: Session, url: str | None, request: Request, listener: Listener, reader: str = ""
) -> Finished:
    """As `execute` with `show_objects`."""
    client = Client(session.project, url, session.files)
    report, error = client.execute(request._replace(output="path"), listener)
    return Finished(report if error else _with_objects(client, session.host.registry, report, reader), error)


def _with_objects(client: Client, registry: Registry, report: dict[str, Any], reader: str) -> dict[str, Any]:
    """A report whose outputs are pointers, with the values in their place."""
    with tempfile.TemporaryDirectory() as folder:
        artifact_io = ArtifactIO(registry, registry.artifact_store(folder), folder, folder)
        downloaded = cache(lambda: _download(client, report["run_id"], folder))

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
            return {**report, "targets": {name: loaded(entry) for name, entry in report["targets"].items()}}
        return loaded(report)


def _download(client: Client, run_id: str, folder: str) -> dict[str, Artifact]:
    """By their paths on the server, which never name a file here."""
    artifacts: dict[str, Artifact] = {}
    with client.connection.open("GET", "runs", run_id, "outputs") as reply:
        for number, line in enumerate(reply):
            sent = Artifact(**json.loads(line))
            artifacts[sent.path] = sent._replace(path=str(number))
            with open(os.path.join(folder, str(number)), "wb") as file:
                while piece := reply.read(min(sent.size - file.tell(), _PIECE_BYTES)):
                    file.write(piece)
    return artifacts
