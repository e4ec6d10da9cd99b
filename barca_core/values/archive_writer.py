"""Moves a step's files into an archive. Each is deleted as it goes in, so storing needs next to no more room."""

import fcntl
import sys
import tarfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from operator import attrgetter

from barca_core.model.serializing import ARCHIVE
from barca_core.plugin.unmocked import UNWATCHED, os
from barca_core.values.archives import OWN_FOLDER, VALUE
from barca_core.values.artifact_io import ArtifactIO, StagedArtifact
from barca_core.values.errors import Unstorable
from barca_core.values.spool import Spool

_CHUNK = 2 << 20
# From this size, a file gives up its room bit by bit.
_LARGE = 16 << 20
_BLOCK = tarfile.BLOCKSIZE
# The name, mode, owner and group, size, time, checksum and type, and then what is the same in every header.
_HEADER = b"%s%07o\0" + b"0000000\0" * 2 + b"%011o\0" + b"00000000000\0" + b"%06o\0 %s" + bytes(100)
_HEADER += tarfile.POSIX_MAGIC + bytes(247)
_CONSTANT_SUM = sum(b"0" * 25 + b" " * 8 + tarfile.POSIX_MAGIC)
_NAME_BYTES, _MOST_SIZE = 100, 8**11


def stage_archive(
    artifact_io: ArtifactIO,
    value: StagedArtifact,
    folders: Mapping[str, str],
    readers: Sequence[Callable[[bytes], object]] = (),
    note_target: Callable[[str], object] = str,
) -> StagedArtifact:
    """An archive of these folders, by their names in it, and of a value that has placeholders for them.

    The same files give the same bytes. `readers` are as for a `Spool`. A link is stored as what it points to, whose
    path is first given to `note_target`.
    """
    spool = Spool(artifact_io.scratch, readers)
    try:
        files = _write(spool, value, folders, note_target)
        staged = StagedArtifact(artifact_io, spool, ARCHIVE, "tar")
    except BaseException:
        spool.discard()
        raise
    finally:
        value.discard()
    staged.shape = {"type": "files", "rows": files}
    return staged


def _write(
    output: Spool, value: StagedArtifact, folders: Mapping[str, str], note_target: Callable[[str], object]
) -> int:
    """Returns the number of files."""
    output.write(_header(VALUE + value.format, value.size, 0o644))
    with value.open() as file:
        while chunk := file.read(_CHUNK):
            output.write(chunk)
    output.write(bytes(-value.size % _BLOCK))
    count = 0
    for top, folder in sorted(folders.items()):
        # A link leads to what is not the step's to delete, or to a file that is read twice.
        has_links = top == OWN_FOLDER and _has_links(os.path.dirname(folder))
        for name, path, is_folder in _walk(top, folder, ()):
            if has_links and os.path.islink(path):
                note_target(os.path.join(os.path.realpath(os.path.dirname(path)), os.readlink(path)))
            if is_folder:
                output.write(_header(name, 0, 0o755, tarfile.DIRTYPE))
            else:
                _add_file(output, name, path, is_disposable=top == OWN_FOLDER and not has_links)
                count += 1
    output.write(bytes(2 * _BLOCK + -(output.size + 2 * _BLOCK) % tarfile.RECORDSIZE))
    return count


def _add_file(output: Spool, name: str, path: str, *, is_disposable: bool) -> None:
    descriptor = os.open(path, os.O_RDONLY, dir_fd=UNWATCHED)
    try:
        stat = os.fstat(descriptor)
        left = stat.st_size
        output.write(_header(name, left, 0o755 if stat.st_mode & 0o100 else 0o644))
        if is_disposable and left >= _LARGE:
            # It may be read-only, or a program that is running.
            with suppress(OSError):
                descriptor, reading = os.open(path, os.O_RDWR, dir_fd=UNWATCHED), descriptor
                os.close(reading)
        if is_disposable and _deleted(path) and left >= _LARGE and _is_ours_alone(descriptor, left):
            output.move_in(descriptor, left)
            left = 0
        while left and (chunk := os.read(descriptor, min(left, _CHUNK))):
            left -= output.write(chunk)
        if left:
            raise Unstorable(f"{name.partition('/')[2]!r} in output_dir() was cut short while it was being stored.")
        output.write(bytes(-stat.st_size % _BLOCK))
    finally:
        os.close(descriptor)


def _deleted(path: str) -> bool:
    try:
        os.unlink(path, dir_fd=UNWATCHED)
    except PermissionError:
        return False
    return True


def _is_ours_alone(descriptor: int, size: int) -> bool:
    """Whether a deleted file can be written through this descriptor, and has no other, nor a mapping or a hard link."""
    if sys.platform == "linux" and fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_RDWR:
        with suppress(OSError):
            if not os.fstat(descriptor).st_nlink:
                # The kernel refuses this lease if the file is open anywhere else.
                fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_WRLCK)
                fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
                return os.fstat(descriptor).st_size == size
    return False


def _header(name: str, size: int, mode: int, kind: bytes = tarfile.REGTYPE) -> bytes:
    """As `tarfile` makes it, which takes longer than storing a small file, and so makes only the unusual ones."""
    if len(name) >= _NAME_BYTES or not name.isascii() or size >= _MOST_SIZE or kind != tarfile.REGTYPE:
        member = tarfile.TarInfo(name)
        member.type, member.size, member.mode = kind, size, mode
        return member.tobuf()
    text = name.encode()
    checksum = _CONSTANT_SUM + sum(b"%s%07o%011o%s" % (text, mode, size, kind))
    return _HEADER % (text.ljust(_NAME_BYTES, b"\0"), mode, size, checksum, kind)


def _has_links(folder: str) -> bool:
    with os.scandir(folder) as entries:
        return any(entry.is_symlink() or (entry.is_dir() and _has_links(entry.path)) for entry in entries)


def _walk(name: str, folder: str, above: tuple[str, ...]) -> Iterator[tuple[str, str, bool]]:
    """The name in the archive and the path of a folder and of all in it, and whether each is a folder."""
    if not os.path.isdir(folder) or (real := os.path.realpath(folder)) in above:
        raise Unstorable(f"{name.partition('/')[2]!r} in output_dir() is no file or folder, or is a link to none.")
    yield name, folder, True
    for entry in sorted(os.scandir(folder), key=attrgetter("name")):
        if os.path.isfile(entry.path) if entry.is_symlink() else entry.is_file():
            yield f"{name}/{entry.name}", entry.path, False
        else:
            yield from _walk(f"{name}/{entry.name}", entry.path, (*above, real))
