"""Notices that the scheduler has gone, and frees whatever is waiting for it."""

import logging
from contextlib import suppress
from threading import Event, Thread
from typing import Any

from barca_core.plugin import InfraError

_PING_SECONDS = 0.3
_CLOSE_SECONDS = 1


class SchedulerLink:
    """The state of a client's connection. Once that is lost it stays so, since the steps' tasks have gone with it."""

    def __init__(self, client: Any, name: str, silence: float) -> None:
        """A scheduler that doesn't answer for `silence` seconds is lost too."""
        self._client = client
        self._name = name
        self._silence = silence
        self._cause = ""
        self._is_reported = False
        self._closed = Event()
        self._mute = logging.Filter("nothing")
        Thread(target=self._ping, daemon=True).start()

    @property
    def is_lost(self) -> bool:
        if self._client.status != "running":
            self.lose()
        return bool(self._cause)

    def lose(self, cause: str = "the connection was closed") -> None:
        if not self._cause and not self._closed.is_set():
            self._cause = cause
            # Dask would print tracebacks as it fails to reconnect.
            logging.getLogger("distributed.client").addFilter(self._mute)
            self._client.loop.add_callback(self._client.rpc.close)

    def error(self) -> InfraError:
        self._is_reported = True
        return InfraError(
            f"The Dask scheduler at {self._name} was lost: {self._cause}.",
            "Start it and run the command again, or use --executor pool. Steps that finished are cached.",
        )

    def report_loss(self) -> None:
        """Raise if it is lost, but only once, so that the run can then close its other workers."""
        if self.is_lost and not self._is_reported:
            raise self.error()

    def close(self) -> None:
        is_lost = self.is_lost
        self._closed.set()
        with suppress(Exception):
            self._client.close(**{"timeout": _CLOSE_SECONDS} if is_lost else {})
        logging.getLogger("distributed.client").removeFilter(self._mute)

    def _ping(self) -> None:
        while not self._closed.wait(_PING_SECONDS) and not self.is_lost:
            try:
                self._client.sync(self._client.scheduler.ncores, workers=[], callback_timeout=self._silence)
            except TimeoutError:
                self.lose(f"it has not answered for {self._silence:g} s")
            except Exception:
                self.lose()
