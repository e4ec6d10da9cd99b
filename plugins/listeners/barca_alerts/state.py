"""`alerts/state.json`: which targets are failing, and the messages that some receiver has yet to get."""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from barca_alerts.messages import Alert
from barca_core.plugin import Project

_MOST_UNSENT = 200
_LONGEST_UNSENT_SECONDS = 30 * 86_400


class UnsentAlert(NamedTuple):
    """An alert in the outbox."""

    id: str
    created: float
    alert: Alert
    # The keys of the receivers that have it.
    received_by: list[str]


class AlertState(NamedTuple):
    """All that alerts remember."""

    # By target, why it is failing. See `Cause`.
    failing: dict[str, list[str]]
    # Oldest first.
    outbox: list[UnsentAlert]

    def post(self, alert: Alert) -> None:
        self.outbox.append(UnsentAlert(os.urandom(8).hex(), time.time(), alert, []))
        del self.outbox[:-_MOST_UNSENT]


class StateFile:
    """The `AlertState` of one environment, which all its commands and servers share."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._folder = os.path.join(project.state, "alerts")
        self._path = os.path.join(self._folder, "state.json")

    def read(self) -> AlertState:
        """A damaged file reads as empty, which at worst repeats a message."""
        try:
            with open(self._path, "rb") as file:
                failing, outbox = json.load(file)
            unsent = [UnsentAlert(name, created, Alert(*alert), has) for name, created, alert, has in outbox]
            oldest = time.time() - _LONGEST_UNSENT_SECONDS
            return AlertState(dict(failing), [each for each in unsent if each.created > oldest])
        except (FileNotFoundError, ValueError, TypeError):
            return AlertState({}, [])

    @contextmanager
    def editing(self) -> Iterator[AlertState]:
        with self.locked("state"):
            yield (state := self.read())
            with open(draft := f"{self._path}.draft", "w") as file:
                json.dump(state, file)
            os.replace(draft, self._path)

    @contextmanager
    def locked(self, name: str) -> Iterator[None]:
        """Waits until no other thread or process is inside a block with the same name."""
        self._project.make_folder(self._folder)
        with open(os.path.join(self._folder, f"{name}.lock"), "a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
