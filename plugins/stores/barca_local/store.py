"""Blobs as plain files."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from barca_core.plugin import Options, read_options
from barca_core.plugin.unmocked import UNWATCHED, os

_DRAFT = ".draft"
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL


class LocalStore:
    """A store that keeps each blob as a file under a folder."""

    def __init__(self, uri: str, options: Options) -> None:
        self._folder = os.path.abspath(uri.removeprefix("file://"))
        self._fsync = read_options("local", options, fsync=False)["fsync"]

    def read(self, name: str) -> bytes:
        with open(self._path(name), "rb", buffering=0) as file:
            return file.read()

    def write(self, name: str, data: bytes) -> None:
        self._replace(name, lambda draft: _write_new(draft, data))

    def write_checked(self, name: str, data: bytes) -> None:
        """As `write`, for a blob whose readers check its digest. A new one needs no draft, which halves the cost."""
        if self._fsync:
            return self.write(name, data)
        try:
            _write_new(f"{self._folder}/{name}", data)
        except FileExistsError:
            self.write(name, data)

    def download(self, name: str, path: str) -> None:
        from shutil import copyfile

        copyfile(self._path(name), path)

    def upload(self, name: str, path: str, *, move: bool = False) -> None:
        import shutil

        _make_folder(os.path.dirname(self._path(name)))
        self._replace(name, lambda draft: shutil.move(path, draft) if move else shutil.copyfile(path, draft))

    def names(self, folder: str) -> Iterator[str]:
        for parent, _, files in os.walk(self._path(folder), onerror=_raise_unless_absent):
            prefix = os.path.relpath(parent, self._folder)
            yield from (f"{prefix}/{file}".removeprefix("./") for file in files if not file.endswith(_DRAFT))

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._path(name))

    def _path(self, name: str) -> str:
        return f"{self._folder}/{name}"

    def _replace(self, name: str, fill: Callable[[str], object]) -> None:
        path = self._path(name)
        draft = f"{path}.{os.urandom(4).hex()}{_DRAFT}"
        try:
            fill(draft)
            if self._fsync:
                with open(draft, "rb") as file:
                    os.fsync(file)
            os.replace(draft, path, src_dir_fd=UNWATCHED)
        except BaseException:
            with suppress(OSError):
                os.unlink(draft)
            raise


def _write_new(path: str, data: bytes) -> None:
    try:
        descriptor = os.open(path, _NEW_FILE, 0o666, dir_fd=UNWATCHED)
    except FileNotFoundError:
        _make_folder(path.rpartition("/")[0])
        descriptor = os.open(path, _NEW_FILE, 0o666, dir_fd=UNWATCHED)
    try:
        try:
            written = os.write(descriptor, data)
            while written < len(data):
                written += os.write(descriptor, memoryview(data)[written:])
        finally:
            os.close(descriptor)
    except BaseException:
        with suppress(OSError):
            os.unlink(path)
        raise


def _raise_unless_absent(error: OSError) -> None:
    """By itself, os.walk takes a folder that it can't read for an empty one."""
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise error


def _make_folder(path: str) -> None:
    # makedirs looks at the parent first, which is a tenth of the cost of a tiny step.
    try:
        os.mkdir(path, dir_fd=UNWATCHED)
    except (FileNotFoundError, FileExistsError):
        os.makedirs(path, exist_ok=True)
