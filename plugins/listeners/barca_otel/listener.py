"""Times runs and their nodes. The SDK is imported only once a run has ended, so no step waits for it or inherits it."""

import atexit
import os
import threading
import time
from importlib.util import find_spec

from barca_core.plugin import Event, Options, Project, hookimpl, read_options
from barca_core.service.call import print_warning
from barca_otel.timings import Interval, RunTimings

_WAIT_SECONDS = 5
# While a collector hangs, a busy server drops traces and doesn't pile them up.
_MOST_EXPORTS = 16
_PACKAGES = ("opentelemetry.sdk.trace", "opentelemetry.exporter.otlp.proto.http")
_exports: set[threading.Thread] = set()


class TraceListener:
    """Exports each run as a trace when it ends."""

    def __init__(self, options: Options) -> None:
        read_options("otel", options)
        self._runs: dict[str, RunTimings] = {}

    @hookimpl
    def barca_event(self, event: Event, project: Project) -> None:
        kind, run = event["type"], self._runs.get(event["run_id"])
        if kind == "run_started":
            self._runs[event["run_id"]] = RunTimings()
        elif run and kind == "node_started":
            run.nodes.setdefault(event["node_id"], Interval())
        elif run and kind == "node_finished" and event["node_id"] in run.nodes:
            run.nodes[event["node_id"]].close()
        elif run and kind == "run_finished":
            del self._runs[event["run_id"]]
            run.close()
            if _is_wanted() and len(_exports) < _MOST_EXPORTS:
                _start_export(event, run, project)


def _is_wanted() -> bool:
    """The variable may be meant for another program, so a missing SDK is no error."""
    if os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true" or os.environ.get("OTEL_TRACES_EXPORTER") == "none":
        return False
    try:
        return all(map(find_spec, _PACKAGES))
    except ImportError:
        return False


def _start_export(event: Event, run: RunTimings, project: Project) -> None:
    from barca_otel.export import export

    def work() -> None:
        try:
            if not export(event, run, project):
                print_warning(f"the trace of run {event['run_id']} did not reach the OpenTelemetry collector")
        except Exception as error:
            print_warning(f"the trace of run {event['run_id']} could not be exported: {error!r}")
        finally:
            _exports.discard(thread)

    _exports.add(thread := threading.Thread(target=work, daemon=True))
    thread.start()
    if threading.current_thread() is threading.main_thread():
        _wait()


@atexit.register
def _wait() -> None:
    deadline = time.monotonic() + _WAIT_SECONDS
    for thread in [each for each in list(_exports) if each.is_alive()]:
        thread.join(max(deadline - time.monotonic(), 0))
        _exports.discard(thread)
