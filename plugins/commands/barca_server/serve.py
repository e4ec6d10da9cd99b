"""`barca serve`."""

import math

from barca_core.model.commands import Command, Option, Reply
from barca_core.model.errors import UsageError
from barca_core.service.call import Call, is_file

_PORT = 8274


def _serve(call: Call) -> Reply:
    from barca_core.service.connection import token_of
    from barca_core.service.cron import time_zone
    from barca_core.service.workspace import Workspace
    from barca_server.auth import is_loopback
    from barca_server.http_server import listen, serve_until_stopped
    from barca_server.run_queue import RunLimits
    from barca_server.server import Server, ServerOptions

    options, settings, usual = call.options, call.project.settings, ServerOptions()
    for word in call.words:
        if not is_file(word, call.host):
            raise UsageError(f"`barca serve` takes files and folders, and got '{word}'.", "End a folder's name with /.")
    host, token = options["host"] or "127.0.0.1", token_of(call.project)
    if not token and not is_loopback(host):
        raise UsageError(
            f"Serving on {host} needs a token, since whoever reaches the server can start runs.",
            "Set BARCA_SERVER_TOKEN here and for each client, for example to the output of `openssl rand -hex 16`.",
        )
    drain_timeout = _seconds("--drain-timeout", options["drain_timeout"], settings.server_drain_timeout)
    chosen = ServerOptions(
        RunLimits(
            options["max_runs"] or settings.server_max_runs or usual.limits.max_runs,
            options["capacity"] or settings.server_capacity or settings.capacity,
            _seconds("--run-timeout", options["run_timeout"], settings.server_run_timeout),
        ),
        options["timezone"] or usual.timezone,
        schedule=not (options["no_schedule"] or options["read_only"]),
        read_only=options["read_only"],
        drain_timeout=usual.drain_timeout if drain_timeout is None else drain_timeout,
        token=token or None,
    )
    time_zone(chosen.timezone)
    port = _port(options["port"])
    workspace = Workspace.of(call, call.words)
    with listen(host, port) as listener:
        serve_until_stopped(Server(workspace, chosen), listener)
    return Reply(None)


def _port(text: str | None) -> int:
    if text is not None and not (text.isdecimal() and len(text) < 6 and int(text) < 65536):
        raise UsageError(f"--port: '{text}' is not valid.", "Give a number up to 65535, or 0 for any free port.")
    return _PORT if text is None else int(text)


def _seconds(flag: str, text: str | None, setting: float | None) -> float | None:
    try:
        seconds = setting if text is None else float(text)
    except ValueError:
        seconds = math.nan
    if seconds is not None and not seconds >= 0:
        raise UsageError(f"{flag}: '{text}' is not valid.", "Give a number of seconds.")
    return seconds


COMMAND = Command(
    "Fire schedules, and serve the HTTP API and the web UI.",
    _serve,
    "[FILES]...",
    (
        Option("--host", "Default: 127.0.0.1. Any other address needs BARCA_SERVER_TOKEN.", "ADDRESS"),
        Option("--port -p", f"Default: {_PORT}. 0 takes any free port.", "N"),
        Option("--timezone", "That of the schedules: local (default), utc or an IANA name.", "ZONE"),
        Option("--no-schedule", "Fire no schedule."),
        Option("--read-only", "Start no run and fire no schedule."),
        Option("--max-runs", "The most runs at once; the rest wait. Default: 4.", "N", "count"),
        Option("--capacity", "The most weight at once, over all runs.", "N", "count"),
        Option("--drain-timeout", "How long runs may go on after SIGTERM. Default: 30.", "SECONDS"),
        Option("--run-timeout", "Stop and fail a run that takes longer.", "SECONDS"),
        Option("--watch", "Has no effect: edits are always picked up."),
    ),
    examples=("barca serve", "barca serve jobs.py --timezone Europe/Paris", "barca serve --read-only --port 9000"),
)
