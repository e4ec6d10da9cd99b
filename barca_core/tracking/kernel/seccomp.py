"""Linux's seccomp user notification: the filter that stops system calls, and the means to read and resume one."""

import ctypes
import errno
import sys
from _socket import SCM_RIGHTS, SOL_SOCKET, socket
from collections.abc import Iterator
from contextlib import suppress
from fcntl import ioctl
from functools import cache
from itertools import starmap, tee
from struct import Struct, pack

from barca_core.model import packing
from barca_core.plugin.unmocked import UNWATCHED, os

# The number of each call that is stopped, on x86-64 and on aarch64, which lacks the older ones.
_NUMBERS = {
    "open": (2, None),
    "creat": (85, None),
    "openat": (257, 56),
    "openat2": (437, 437),
    "truncate": (76, 45),
    "stat": (4, None),
    "lstat": (6, None),
    "newfstatat": (262, 79),
    "statx": (332, 291),
    "chdir": (80, 49),
    "access": (21, None),
    "faccessat": (269, 48),
    "faccessat2": (439, 439),
    "readlink": (89, None),
    "readlinkat": (267, 78),
    "getdents": (78, None),
    "getdents64": (217, 61),
    "execve": (59, 221),
    "execveat": (322, 281),
    "mkdir": (83, None),
    "mkdirat": (258, 34),
    "rmdir": (84, None),
    "unlink": (87, None),
    "unlinkat": (263, 35),
    "symlink": (88, None),
    "symlinkat": (266, 36),
    "link": (86, None),
    "linkat": (265, 37),
    "rename": (82, None),
    "renameat": (264, 38),
    "renameat2": (316, 276),
    "connect": (42, 203),
    "listen": (50, 201),
    "setsid": (112, 157),
    "setpgid": (109, 154),
}
# By machine: its column above, its AUDIT_ARCH, and the number of seccomp itself.
_MACHINES = {"x86_64": (0, 0xC000003E, 317), "aarch64": (1, 0xC00000B7, 277)}
# The argument with the flags of the calls that also serve as `fstat`.
_STAT_FLAGS = {"newfstatat": 3, "statx": 2}
_AT_EMPTY_PATH = 0x1000

_LOAD, _IF_EQUAL, _IF_SET, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
_SET_FILTER, _NO_NEW_PRIVILEGES = 1, 38
# TSYNC and TSYNC_ESRCH, SPEC_ALLOW (or older kernels slow the process down) and NEW_LISTENER.
_FLAGS = 1 | 16 | 4 | 8
# From Linux 5.19, a signal doesn't interrupt a call that the listener has taken.
_WAIT_KILLABLE = 32
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
# Before this, nothing says when the last process under a filter has gone.
_OLDEST_LINUX = (5, 8)
_PAGE = 4096
_FILTER_MESSAGE = packing.pack(("filter",))

_NOTIFICATION, _RESPONSE, _NO_NOTIFICATION = Struct("QI4xi12x6Q"), Struct("Q12xI"), bytes(80)
# A PyDLL keeps the GIL.
_libc = ctypes.PyDLL(None, use_errno=True)
_syscall, _prctl, _read_memory = _libc.syscall, _libc.prctl, _libc.process_vm_readv
_read_memory.argtypes = ctypes.c_int, ctypes.c_char_p, ctypes.c_ulong, ctypes.c_char_p, ctypes.c_ulong, ctypes.c_ulong
_buffer = ctypes.create_string_buffer(_PAGE)
_VECTOR = Struct("PN")
_WHOLE_BUFFER = _VECTOR.pack(ctypes.addressof(_buffer), _PAGE)


def unsupported() -> str:
    """Why this system has no such filter, or ""."""
    system = os.uname()
    if system.machine not in _MACHINES or sys.maxsize < 2**32:
        return f"barca has no filter for {system.machine}"
    version = tuple(int(part) for part in system.release.replace("-", ".").split(".")[:2] if part.isdigit())
    return "Linux is older than 5.8" if version < _OLDEST_LINUX else ""


@cache
def call_names() -> dict[int, str]:
    column = _MACHINES[os.uname().machine][0]
    return {number: name for name, numbers in _NUMBERS.items() if (number := numbers[column]) is not None}


@cache
def program() -> bytes:
    return b"".join(pack("HBBI", *instruction) for instruction in _instructions())


def _instructions() -> Iterator[tuple[int, int, int, int]]:
    """Each is an operation, how many to skip if its test holds and if it doesn't, and an operand."""
    allow, notify = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _NOTIFY)
    yield from ((_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, _MACHINES[os.uname().machine][1]), allow, (_LOAD, 0, 0, 0))
    for number, name in call_names().items():
        body = [(_LOAD, 0, 0, 16), (_IF_EQUAL, 0, 1, UNWATCHED or 0), allow]
        if name in _STAT_FLAGS:
            # Rust passes that flag with a path too, and then a negative number in place of an open file.
            body += [(_IF_SET, 3, 0, 1 << 31), (_LOAD, 0, 0, 16 + 8 * _STAT_FLAGS[name])]
            body += [(_IF_SET, 0, 1, _AT_EMPTY_PATH), allow]
        yield from ((_IF_EQUAL, 0, len(body) + 1, number), *body, notify)
    yield allow


def probe_address() -> int:
    """Memory of this process, for the listener to try whether it may read any."""
    return ctypes.addressof(_buffer)


def install(listener: socket) -> None:
    """Filter all threads of this process and all that it starts, and send the filter's descriptor to the listener."""
    code = ctypes.create_string_buffer(program())
    description = pack("HP", len(program()) // 8, ctypes.addressof(code))
    flags, may_gain_privileges = _FLAGS | _WAIT_KILLABLE, True
    while error := _try_install(listener, flags, description):
        if error == errno.EINVAL and flags != _FLAGS:
            flags = _FLAGS
        elif error == errno.EACCES and may_gain_privileges:
            may_gain_privileges = False
            _prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        else:
            raise OSError(error, os.strerror(error))


def _try_install(listener: socket, flags: int, description: bytes) -> int:
    """No bytecode may run between the two calls: a thread that then took the GIL and opened a file would never end."""
    number = _MACHINES[os.uname().machine][2]
    results, kept = tee(starmap(_syscall, [(*map(ctypes.c_long, (number, _SET_FILTER, flags)), description)]))
    attachments = zip(zip([SOL_SOCKET], [SCM_RIGHTS], map(Struct("i").pack, results), strict=False), strict=False)
    try:
        next(map(listener.sendmsg, [[_FILTER_MESSAGE]], attachments))
    except OSError:
        return ctypes.get_errno()
    os.close(next(kept))
    return 0


def wake_on_same_core(descriptor: int) -> None:
    """From Linux 6.6, the listener can run on the core that the stopped thread leaves."""
    with suppress(OSError):
        ioctl(descriptor, _SET_FLAGS, 1)


def receive(descriptor: int) -> tuple[int, ...]:
    """A stopped call: its id, its thread, its number and six arguments. Raises OSError if it has been withdrawn."""
    return _NOTIFICATION.unpack(ioctl(descriptor, _RECEIVE, _NO_NOTIFICATION))


def resume(descriptor: int, call: int) -> None:
    try:  # noqa: SIM105  This runs for every call, and `suppress` takes longer.
        ioctl(descriptor, _SEND, _RESPONSE.pack(call, 1))
    except OSError:
        pass


def read(thread: int, address: int, size: int) -> bytes:
    if (count := _read_memory(thread, _WHOLE_BUFFER, 1, _VECTOR.pack(address, size), 1, 0)) < 0:
        raise OSError(ctypes.get_errno(), "its memory can't be read")
    return _buffer.raw[:count]


def read_text(thread: int, address: int) -> bytes:
    """A page at a time, since the next may not be mapped."""
    text, ended, _ = read(thread, address, _PAGE - address % _PAGE).partition(b"\0")
    return text if ended else text + read(thread, address + len(text), _PAGE).partition(b"\0")[0]
