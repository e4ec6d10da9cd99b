"""Server mode: what the services return, asked of a server."""

import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from barca_core.model.errors import InfraError, UsageError
from barca_core.model.events import Event, Listener
from barca_core.project.project import Project
from barca_core.scheduler.cancel import Cancel
from barca_core.service.connection import Connection, error_from
from barca_core.service.history import UNFINISHED, LogPage, RunStatus
from barca_core.service.requests import Request
from barca_core.service.running import Finished

_POLL_SECONDS = 0.2


class _RemoteCancel(Cancel):
    """Passes Ctrl-C on to the server that has the run."""

    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self.run_id: str | None = None
        self._connection = connection

    def request(self, *_: object) -> None:
        super().request()
        # A server that has stopped answering must not hold the user.
        if self.requests > 2:
            raise self.error
        if self.run_id:
            with suppress(UsageError):
                self._connection.ask("DELETE", "runs", self.run_id)


class Client:
    """A barca server, as the commands use it under `--server`."""

    def __init__(self, project: Project, url: str | None, files: Sequence[str] = ()) -> None:
        """With no URL, the configured server."""
        if not (url := url or project.settings.server_url):
            raise UsageError(
                "No server is configured.",
                "Give its URL, as in --server http://127.0.0.1:8274, or set BARCA_SERVER or [server] url.",
            )
        self.connection = Connection(url, project)
        self._files = [os.path.relpath(os.path.join(project.cwd, file), project.root) for file in files]

    def ask(self, *path: str, **query: Any) -> Any:
        return self.connection.ask("GET", *path, query={"file": self._files, **query})

    def post(self, route: str, **fields: Any) -> Any:
        return self.connection.ask("POST", route, body={"files": self._files, **fields})

    def dry_run(self, request: Request) -> Any:
        return self.post("dry-run", **self.body(request))

    def get_at(self, request: Request, ref: str) -> Any:
        return self.post("lookup", **self.body(request), at=ref)

    def execute(self, request: Request, listener: Listener) -> Finished:
        """As `running.execute`. Ctrl-C cancels the run on the server."""
        cancel = _RemoteCancel(self.connection)
        with cancel.on_signals():
            accepted = self.connection.ask("POST", "runs", body=self.body(request))
            cancel.run_id = accepted["run_id"]
            if cancel.requests:
                cancel.request()
            if accepted["status"] == RunStatus.PENDING:
                listener({"type": "queued", "run_id": cancel.run_id})
            outcome = self._follow(accepted["run_id"], listener)
        envelope = outcome.pop("envelope", None)
        error = envelope and error_from(envelope, InfraError("The run failed."))
        if error and "steps" not in outcome:
            raise error
        return Finished(outcome, error)

    def follow_logs(self, run_id: str, step: str | None, stream: str | None) -> Iterator[LogPage]:
        mark = 0
        while True:
            reply = self.ask("runs", run_id, "logs", step=step, stream=stream, after=mark)
            yield LogPage(reply["logs"], reply.get("unfinished", []), reply["mark"])
            if reply["status"] not in UNFINISHED:
                return
            mark = reply["mark"]
            time.sleep(_POLL_SECONDS)

    def body(self, request: Request) -> dict[str, Any]:
        body = {**request._asdict(), "files": self._files, "triggered_by": "client"}
        del body["run_id"]
        return {name: value for name, value in body.items() if value != Request._field_defaults.get(name, ())}

    def _follow(self, run_id: str, listener: Listener) -> dict[str, Any]:
        with suppress(InfraError), self.connection.open("GET", "runs", run_id, "events") as reply:
            for line in reply:
                if line.startswith(b"data: ") and line.endswith(b"\n"):
                    event: Event = json.loads(line[6:])
                    listener(_as_local(event))
                    if event["type"] == "run_finished":
                        return dict(event["outcome"])
        raise InfraError(
            f"The server at {self.connection.url} went away before run {run_id} ended.",
            f"A run that was still waiting starts when the server is back. See: barca history {run_id} --server",
        )


def _as_local(event: Event) -> Event:
    """An event of the HTTP API, as a run in this process would have reported it."""
    if event["type"] == "log":
        return {**event, "type": "output", "text": event["line"]}
    if event["type"] == "unfinished_log":
        lines = [{**line, "text": line["line"]} for line in event["lines"]]
        return {**event, "type": "unfinished_output", "lines": lines}
    return event
