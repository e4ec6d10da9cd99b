"""Appends a line for each finished step to the file that RUN_JOURNAL names."""

import json
import os

from barca_core.plugin import Event, Options, hookimpl, read_options


class Journal:
    """A listener that barca builds only when RUN_JOURNAL is set, so that other runs pay nothing for it."""

    def __init__(self, options: Options) -> None:
        read_options("journal", options)

    @hookimpl
    def barca_event(self, event: Event) -> None:
        path = os.environ.get("RUN_JOURNAL")
        if path and event["type"] == "step_finished":
            entry = {"run": event["run_id"], "step": event["node_id"], "ok": event["ok"], "cached": "cached" in event}
            with open(path, "a", encoding="utf-8") as journal:
                journal.write(json.dumps(entry) + "\n")
