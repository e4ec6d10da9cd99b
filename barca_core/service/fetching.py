"""Brings the values of a run on a server into the calling program."""

import os
import shutil
import tempfile
from itertools import count
from typing import Any

from barca_core.host.registry import Registry
from barca_core.model.errors import InfraError
from barca_core.model.events import Listener
from barca_core.model.results import Artifact
from barca_core.service.client import Client
from barca_core.service.requests import Request
from barca_core.service.running import Finished
from barca_core.service.session import Session
from barca_core.values.errors import Lost
from barca_core.values.shelf import Shelf


def execute_on_server(session: Session, url: str | None, request: Request, listener: Listener) -> Finished:
    """As `execute` with `show_objects`."""
    client = Client(session.project, url, session.files)
    report, error = client.execute(request._replace(output="path"), listener)
    return Finished(report if error else _with_objects(client, session.host.registry, report), error)


def _with_objects(client: Client, registry: Registry, report: dict[str, Any]) -> dict[str, Any]:
    """A report whose outputs are pointers, with the values in their place."""
    with tempfile.TemporaryDirectory() as folder:
        shelf = Shelf(registry, registry.store("local", folder), folder, folder)
        names = map(str, count())

        def load(pointer: dict[str, Any]) -> Any:
            query = {"path": pointer["_barca_artifact"]["path"]}
            name = next(names)
            download = client.connection.open("GET", "runs", report["run_id"], "output", query=query)
            with open(os.path.join(folder, name), "wb") as file, download as reply:
                shutil.copyfileobj(reply, file)
                artifact = Artifact(name, reply.headers["Barca-Format"], reply.headers["Barca-Digest"], file.tell())
            try:
                return shelf.load(artifact)
            except Lost as lost:
                reason = lost.reason.replace(name, query["path"], 1)
                raise InfraError(f"The server's result {reason}.", "Its classes must be importable here.") from None

        def loaded(entry: dict[str, Any]) -> dict[str, Any]:
            output = entry["final_output"]
            if output is None or "_barca_artifact" in output:
                return {**entry, "final_output": output and load(output)}
            return {**entry, "final_output": {label: load(pointer) for label, pointer in output.items()}}

        if "targets" in report:
            return {**report, "targets": {name: loaded(entry) for name, entry in report["targets"].items()}}
        return loaded(report)
