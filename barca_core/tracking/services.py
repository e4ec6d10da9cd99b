"""Sees the TCP connections that Python code makes, and the names behind their addresses."""

import _socket
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any
from weakref import WeakSet

from barca_core.plugin.tracking import Afterwards, LibraryCall
from barca_core.tracking.kernel.events import Operation
from barca_core.tracking.kernel.tracker import KernelTracker
from barca_core.tracking.recorder import HostNote, Recorder, StoreNote

_FAMILIES = _socket.AF_INET, _socket.AF_INET6


class ServiceTracker:
    """Records the addresses that a step connects to.

    It leaves connections to the kernel where it can, which also knows the ports of the step's own processes.
    """

    def __init__(self, recorder: Recorder, kernel: KernelTracker) -> None:
        self._recorder, self._kernel = recorder, kernel
        self._bound: WeakSet[Any] = WeakSet()
        self.handlers: dict[str, Callable[..., object]] = {"socket.connect": self._connect, "socket.bind": self._bind}

    def install(self) -> None:
        self._recorder.wrap(_socket, "getaddrinfo", self._resolve)

    def _resolve(self, call: LibraryCall) -> Afterwards:
        return lambda: self._name(call.argument(0, "host"), call.result or ())

    def _name(self, host: object, found: Iterable[Any]) -> None:
        name = host.decode() if isinstance(host, bytes) else host
        for address in {each[4][0] for each in found}:
            if isinstance(name, str) and address != name:
                self._recorder.note(HostNote(address, name.lower()))

    def _bind(self, socket: Any, _address: object) -> None:
        if _is_tcp(socket) and not self._kernel.require():
            with suppress(TypeError):
                self._bound.add(socket)

    def _connect(self, socket: Any, address: Any) -> None:
        recorder = self._recorder
        if not _is_tcp(socket):
            return
        host, port = address[0].decode() if isinstance(address[0], bytes) else address[0], address[1]
        if not recorder.caller():
            recorder.claim(Operation.CONNECT, str(port))
        elif not self._kernel.require():
            if not any(each.fileno() >= 0 and each.getsockname()[1] == port for each in list(self._bound)):
                recorder.connect(host, port, recorder.readers())
        elif host and not _is_address(host):
            with suppress(OSError):
                self._name(host, _socket.getaddrinfo(host, port, socket.family, _socket.SOCK_STREAM))


def is_store(service: str, stores: Iterable[StoreNote]) -> bool:
    """Native code looks a store's name up for itself, and a large store gives each caller another address."""
    host, _, port = service.rpartition(":")
    host = _canonical(host)
    hosts = [_canonical(store.host) for store in stores if str(store.port) == port]
    return host in hosts or (_is_address(host) and any(each != "localhost" and not _is_address(each) for each in hosts))


def _canonical(host: str) -> str:
    host = host.strip("[]").lower()
    return "localhost" if host in ("127.0.0.1", "::1") else host


def _is_address(host: str) -> bool:
    return ":" in host or host.replace(".", "").isdigit()


def _is_tcp(socket: Any) -> bool:
    return socket.family in _FAMILIES and socket.type == _socket.SOCK_STREAM
