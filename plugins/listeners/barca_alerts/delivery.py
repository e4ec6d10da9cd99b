"""Empties the outbox, in threads, so that a receiver that hangs holds up neither a run nor another receiver."""

import time
from collections.abc import Sequence
from threading import Thread

from barca_alerts.receivers import Receiver
from barca_alerts.state import StateFile, UnsentAlert
from barca_core.model.errors import BarcaError
from barca_core.service.call import print_warning

_WAIT_SECONDS = 10


class Delivery:
    """One try at giving each receiver the alerts that it lacks, in order. It starts as it is built."""

    def __init__(self, state_file: StateFile, receivers: Sequence[Receiver]) -> None:
        self._state_file = state_file
        self._keys = {receiver.key for receiver in receivers}
        self._threads = [Thread(target=self._deliver, args=[each], daemon=True) for each in receivers]
        for thread in self._threads:
            thread.start()

    @property
    def is_going(self) -> bool:
        return any(thread.is_alive() for thread in self._threads)

    def wait(self) -> None:
        """Until it ends, or for a few seconds. What is left stays in the outbox."""
        deadline = time.monotonic() + _WAIT_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        if self.is_going:
            print_warning(f"an alert is not sent after {_WAIT_SECONDS} s. barca will try again")

    def _deliver(self, receiver: Receiver) -> None:
        try:
            # Or two processes could both send a message.
            with self._state_file.locked(receiver.key):
                while unsent := self._next_for(receiver):
                    receiver.send(unsent.alert)
                    self._note_received(unsent, receiver)
        except Exception as error:
            why = " ".join(str(error).splitlines()) if isinstance(error, BarcaError | OSError) else type(error).__name__
            print_warning(f"an alert is not sent, and barca will try again: {why}")

    def _next_for(self, receiver: Receiver) -> UnsentAlert | None:
        return next((each for each in self._state_file.read().outbox if receiver.key not in each.received_by), None)

    def _note_received(self, sent: UnsentAlert, receiver: Receiver) -> None:
        with self._state_file.editing() as state:
            for each in state.outbox:
                if each.id == sent.id:
                    each.received_by.append(receiver.key)
            state.outbox[:] = [each for each in state.outbox if not self._keys.issubset(each.received_by)]
