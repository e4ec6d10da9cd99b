"""The parent of a worker and of its copies, on Linux. It runs none of the user's code.

It signals a worker's processes for the coordinator, ends them if the coordinator dies, and listens to the kernel for
them, since most systems let only an ancestor read a process's memory.
"""

import os
import select
import signal
import sys
from _socket import CMSG_SPACE, SCM_RIGHTS, SOL_SOCKET, socket
from contextlib import suppress
from io import FileIO
from typing import TYPE_CHECKING, Any

from barca_core.model.packing import pack, unpack
from barca_core.tracking.kernel.events import EventSpool
from barca_core.worker.process_tree import children, descendants, lead_group_until_closed, parent_of, send_signal

if TYPE_CHECKING:
    from barca_core.tracking.kernel.listener import FilterListener

# Where a worker finds its other descriptors. Its keeper takes CONTROL over, and leaves it a lifeline there.
CHANNEL, CONTROL, COPY_REQUESTS = 3, 4, 5
LONGEST_MESSAGE = 1 << 16
_MOST_DESCRIPTORS = 5
_SET_CHILD_SUBREAPER = 36


def send_descriptors(end: socket, message: object, descriptors: list[int], flags: int = 0) -> None:
    numbers = b"".join(descriptor.to_bytes(4, sys.byteorder) for descriptor in descriptors)
    end.sendmsg([pack(message)], [(SOL_SOCKET, SCM_RIGHTS, numbers)], flags)


def receive_descriptors(end: socket) -> tuple[Any, list[int]]:
    """The message is None once the other end has closed."""
    message, attachments, _, _ = end.recvmsg(LONGEST_MESSAGE, CMSG_SPACE(4 * _MOST_DESCRIPTORS))
    return unpack(message) if message else None, memoryview(attachments[0][2]).cast("i").tolist() if attachments else []


def start_keeper() -> EventSpool:
    """Split this process in two. It returns only in the child, which is the worker."""
    takes_in_orphans = _take_in_orphans()
    spool, (lifeline, held) = EventSpool(), os.pipe()
    keepers_end = spool.connect()
    if not (worker := os.fork()):
        keepers_end.close()
        os.close(held)
        _hold_on(lifeline)
        return spool
    try:
        for descriptor in (CHANNEL, COPY_REQUESTS, lifeline):
            os.close(descriptor)
        spool.channel.close()
        spool.channel = keepers_end
        Keeper(_KeptWorker(worker, CONTROL, held, spool), takes_in_orphans).serve()
    except Exception:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(0)


def join_keeper(spool: EventSpool) -> None:
    """Have the keeper of the worker that this process is a copy of keep it too. Raises OSError if it does not."""
    originals_end, (lifeline, held), control = spool.channel, os.pipe(), os.dup(CONTROL)
    _hold_on(lifeline)
    spool.renew()
    descriptors = [control, held, spool.connect().detach()]
    send_descriptors(originals_end, ("copy", os.getpid(), os.getppid()), [*descriptors, spool.fileno()])
    for descriptor in (*descriptors, originals_end.detach()):
        os.close(descriptor)
    if not spool.channel.recv(1):
        raise ConnectionError


def _hold_on(lifeline: int) -> None:
    os.dup2(lifeline, CONTROL, inheritable=False)
    os.close(lifeline)
    lead_group_until_closed(CONTROL)


class _KeptWorker:
    """A worker, with the keeper's ends of all that joins the two."""

    def __init__(self, pid: int, control: int, lifeline: int, spool: EventSpool) -> None:
        """On `control`, the coordinator sends a byte for an interrupt, or its end for a kill, and gets the status."""
        self.pid, self.control, self.lifeline, self.spool = pid, control, lifeline, spool
        # Processes that may have left its group, and whose parent may end before they are killed.
        self.strays: set[int] = set()


class Keeper:
    """The loop of a keeper, which lasts until its last worker has ended."""

    def __init__(self, first: _KeptWorker, takes_in_orphans: bool) -> None:
        self._takes_in_orphans = takes_in_orphans
        self._workers: dict[int, _KeptWorker] = {}
        self._by_descriptor: dict[int, _KeptWorker] = {}
        self._listener: FilterListener | None = None
        self._poll = select.poll()
        self._signals, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._poll.register(self._signals, select.POLLIN)
        self._keep(first)

    def serve(self) -> None:
        self._reap()
        while self._workers:
            for descriptor, state in self._poll.poll():
                if descriptor == self._signals:
                    os.read(descriptor, 1024)
                    self._reap()
                elif worker := self._by_descriptor.get(descriptor):
                    (self._obey if descriptor == worker.control else self._take_request)(worker)
                elif self._listener:
                    self._listener.answer(descriptor, state)
                    continue
                # The other descriptors may have been closed by now.
                break

    def _keep(self, worker: _KeptWorker) -> None:
        self._workers[worker.pid] = worker
        for descriptor in (worker.control, worker.spool.channel.fileno()):
            self._by_descriptor[descriptor] = worker
            self._poll.register(descriptor, select.POLLIN)

    def _ignore(self, descriptor: int) -> None:
        if self._by_descriptor.pop(descriptor, None):
            self._poll.unregister(descriptor)

    def _obey(self, worker: _KeptWorker) -> None:
        with suppress(ConnectionError):
            if os.read(worker.control, 1):
                worker.strays.update(descendants(worker.pid, self._workers))
                return send_signal(-worker.pid, signal.SIGINT)
        self._ignore(worker.control)
        return self._kill(worker, worker.pid)

    def _kill(self, worker: _KeptWorker, *living: int) -> None:
        # Children that started sessions of their own are found only while their parent lives.
        parents = [*worker.strays, *living]
        found = [child for parent in parents for child in descendants(parent, self._workers)]
        for target in (-worker.pid, *found, *parents):
            send_signal(target, signal.SIGKILL)
        worker.strays.clear()

    def _reap(self) -> None:
        while self._workers and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if worker := self._workers.pop(ended[0], None):
                self._kill(worker)
                _reap_group(worker.pid)
                with suppress(ConnectionError):
                    os.write(worker.control, b"%d" % os.waitstatus_to_exitcode(ended[1]))
                if self._listener:
                    self._listener.forget(worker.spool)
                self._ignore(worker.spool.channel.fileno())
                self._ignore(worker.control)
                for descriptor in (worker.control, worker.lifeline):
                    os.close(descriptor)
                worker.spool.close()

    def _take_request(self, worker: _KeptWorker) -> None:
        """A process asks whether it can be listened to and then sends its filter, or is a copy that wants keeping."""
        spool = worker.spool
        try:
            message, descriptors = receive_descriptors(spool.channel)
        except ConnectionError:
            message = None
        if message is None:
            return self._ignore(spool.channel.fileno())
        if message[0] == "copy":
            return self._adopt(worker, message[1], message[2], descriptors)
        if not self._listener:
            from barca_core.tracking.kernel.listener import FilterListener

            self._listener = FilterListener(self._poll)
        if descriptors:
            self._listener.add_filter(descriptors[0])
        elif message[0] == "probe":
            with suppress(ConnectionError):
                spool.channel.send(b"y" if self._listener.probe(spool, worker.pid, *message[1:]) else b"n")
        return None

    def _adopt(self, original: _KeptWorker, pid: int, parent: int, descriptors: list[int]) -> None:
        """The copy becomes this process's child, as the one that forked it for the purpose ends."""
        control, lifeline, end, file = descriptors
        worker = _KeptWorker(pid, control, lifeline, EventSpool(FileIO(file, "r+")))
        worker.spool.channel = socket(fileno=end)
        # If the original has ended already, its orphans have gone elsewhere.
        if not (self._takes_in_orphans and parent_of(parent) == original.pid):
            worker.spool.close()
            os.close(control)
            return os.close(lifeline)
        self._keep(worker)
        send_signal(parent, signal.SIGKILL)
        if self._listener:
            self._listener.add_worker(worker.spool, pid, pid)
        with suppress(ConnectionError):
            worker.spool.channel.send(b"y")
        return None


def _reap_group(group: int) -> None:
    """Those of its processes that have come to the keeper, except any that it may not kill."""
    for orphan in children(os.getpid()):
        with suppress(OSError):
            if os.getpgid(orphan) == group:
                os.kill(orphan, signal.SIGKILL)
                os.waitpid(orphan, 0)


def _take_in_orphans() -> bool:
    """Returns whether that could be arranged. A child does not inherit it."""
    try:
        from ctypes import CDLL, c_ulong
    except ImportError:
        return False
    return not CDLL(None).prctl(_SET_CHILD_SUBREAPER, *map(c_ulong, (1, 0, 0, 0)))
