"""Makes further workers by forking one that has only imported, so that a command imports each library once."""

import os
from _socket import MSG_DONTWAIT, MSG_PEEK, SHUT_RD, socket
from collections.abc import Collection
from contextlib import suppress

from barca_core.model.messages import CopyRequest
from barca_core.model.packing import unpack
from barca_core.tracking.kernel.events import EventSpool
from barca_core.worker.context import WorkerContext
from barca_core.worker.keeper import CHANNEL, COPY_REQUESTS, LONGEST_MESSAGE, join_keeper, receive_descriptors
from barca_core.worker.process_tree import children


class Copied(BaseException):
    """Raised in a new copy, to leave what its original was in the middle of."""


class Copier:
    """Answers the requests for copies of a worker. One that it drops gets a fresh worker from the scheduler."""

    def __init__(self, context: WorkerContext, spool: EventSpool | None) -> None:
        self._context, self._spool = context, spool
        self._requests = socket(fileno=COPY_REQUESTS)
        self.is_open = True
        # The modules whose jobs have got past their imports.
        self.modules = {""}
        # Those with outside effects that the worker may have imported.
        self.effects: set[str] = set()

    def close(self) -> None:
        if self.is_open and not self._context.monitor.is_copy:
            # A process that an import has forked holds the socket too, so closing it would leave requests waiting.
            with suppress(OSError):
                self._requests.shutdown(SHUT_RD)
                while self._requests.recv(LONGEST_MESSAGE, MSG_DONTWAIT):
                    pass
        self.is_open = False
        self._requests.close()

    def descriptors(self) -> list[int]:
        """What to wait on for a request. There is nothing while the first in line waits for an import."""
        if not self.is_open:
            return []
        try:
            waiting = self._requests.recv(LONGEST_MESSAGE, MSG_PEEK | MSG_DONTWAIT)
        except BlockingIOError:
            return [COPY_REQUESTS]
        return [COPY_REQUESTS] if waiting and CopyRequest(*unpack(waiting)).after in self.modules else []

    def answer(self, own_processes: Collection[int]) -> list[int]:
        """Returns the new child, if any, which ends once the copy has its keeper. Raises `Copied` in the copy."""
        message, descriptors = receive_descriptors(self._requests)
        try:
            if message is None or not self._fits(CopyRequest(*message), own_processes):
                return []
            if pid := self._context.fork():
                return [pid]
            self._become_copy(descriptors)
            raise Copied
        except OSError:
            return []
        finally:
            for descriptor in descriptors:
                os.close(descriptor)

    def _fits(self, request: CopyRequest, own_processes: Collection[int]) -> bool:
        # A process that an import has started ends with this worker.
        is_alone = set(children(os.getpid())).issubset(own_processes)
        return is_alone and self.effects.issubset(request.effects) and not self._context.tracker.watch & request.barring

    def _become_copy(self, descriptors: list[int]) -> None:
        try:
            assert self._spool
            if pid := self._context.fork():
                # Its exit status is left for the keeper.
                os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
                os._exit(0)
            for number, descriptor in enumerate(descriptors, 1):
                os.dup2(descriptor, number, inheritable=number < CHANNEL)
            join_keeper(self._spool)
            self._context.become_worker()
            os.write(CHANNEL, b"y")
        except BaseException:
            os._exit(1)
