"""Blobs behind any URL that fsspec has a driver for."""

import inspect
import os
import posixpath
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import fsspec

from barca_core.plugin import InfraError, Options, UsageError
from barca_fsspec.sinks import locate_sink, replace_whole

_DRAFT = ".draft"
_LIBRARIES = {"s3": "s3fs", "s3a": "s3fs", "gs": "gcsfs", "gcs": "gcsfs", "abfs": "adlfs", "az": "adlfs"}
# s3fs tries again by itself, and with botocore's retries on top a dead endpoint would take minutes.
# A server may be silent for long while it joins the parts of a large object.
_S3_CONFIG = {"retries": {"total_max_attempts": 2}, "max_pool_connections": 32, "read_timeout": 120}
# s3fs would hold ten parts of 50 MB in memory, twice over. S3 takes at most 10,000 parts for an object.
_PART_BYTES, _PARTS_AT_ONCE, _MOST_PARTS = 5 << 20, 4, 9_000


class FsspecStore:
    """A remote cache in a folder of an fsspec file system."""

    locate_sink = staticmethod(locate_sink)

    def __init__(self, uri: str, options: Options) -> None:
        scheme = uri.partition("://")[0]
        self._is_s3 = _LIBRARIES.get(scheme) == "s3fs"
        if self._is_s3:
            config = {**_S3_CONFIG, **options.get("config_kwargs", {})}
            options = {"default_block_size": _PART_BYTES, **options, "config_kwargs": config}
        try:
            self._files, folder = fsspec.url_to_fs(uri, **{**options, "use_listings_cache": False})
        except ImportError as error:
            library = _LIBRARIES.get(scheme)
            remedy = f"Run: pip install {library}" if library else str(error)
            raise InfraError(f"The library for {scheme}:// URLs is not installed.", remedy) from None
        except (ValueError, TypeError) as error:
            raise UsageError(
                f"The remote's URL or storage options are not valid: {error}",
                "Correct [remote] in barca.toml, BARCA_REMOTE_URI or BARCA_STORAGE_OPTIONS.",
            ) from None
        except Exception as error:
            raise OSError(f"{type(error).__name__}: {error}") from error
        self._prefix = folder.rstrip("/") + "/"
        self._bucket = self._prefix.partition("/")[0]
        self._bucket_is_unchecked = scheme in _LIBRARIES
        self._in_one_piece: dict[str, int] = {}
        # In parts, each of the downloads that run at once would hold several in memory, and fail with any of them.
        self._streamed = {"max_concurrency": 1} if self._is_s3 and "max_concurrency" not in options else {}
        if self._is_s3:
            self._files.retries = 2
            self._files.max_concurrency = options.get("max_concurrency", _PARTS_AT_ONCE)
            # From 2026.3, s3fs first asks for the size unless it is given this argument, which earlier versions refuse.
            if "max_concurrency" in inspect.signature(self._files.cat_file).parameters:
                self._in_one_piece = {"max_concurrency": 1}

    def read(self, name: str) -> bytes:
        with _as_os_error():
            return bytes(self._files.cat_file(self._prefix + name, **self._in_one_piece))

    def write(self, name: str, data: bytes) -> None:
        self._replace(name, lambda target: self._files.pipe_file(target, data))

    def download(self, name: str, path: str) -> None:
        with _as_os_error():
            self._files.get_file(self._prefix + name, path, **self._streamed)

    def upload(self, name: str, path: str, *, move: bool = False) -> None:
        parts = {"chunksize": max(_PART_BYTES, os.path.getsize(path) // _MOST_PARTS)} if self._is_s3 else {}
        self._replace(name, lambda target: self._files.put_file(path, target, **parts))

    def names(self, folder: str) -> list[str]:
        below = f"{self._prefix}{folder}".rstrip("/")
        found: list[str] = []
        with _as_os_error():
            if self._is_s3 and "/" in below:
                try:
                    # Without a prefix, an empty folder costs two more requests.
                    found = self._files.find(posixpath.dirname(below), prefix=f"{posixpath.basename(below)}/")
                except FileNotFoundError:
                    raise self._no_bucket() from None
            else:
                with suppress(FileNotFoundError):
                    found = self._files.find(below)
                if not found:
                    self._check_bucket()
        inside = (path for path in found if path.startswith(f"{below}/") and not path.endswith((_DRAFT, "/")))
        return [path.removeprefix(self._prefix) for path in inside]

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError), _as_os_error():
            self._files.rm_file(self._prefix + name)

    def _check_bucket(self) -> None:
        """Other drivers list a missing bucket as empty. Credentials that may not ask about it prove nothing."""
        if self._bucket_is_unchecked:
            try:
                self._files.info(self._bucket)
            except FileNotFoundError:
                raise self._no_bucket() from None
            except Exception:
                pass
            self._bucket_is_unchecked = False

    def _no_bucket(self) -> OSError:
        return OSError(f"the bucket '{self._bucket}' does not exist")

    def _replace(self, name: str, fill: Callable[[str], Any]) -> None:
        target = self._prefix + name
        with _as_os_error():
            replace_whole(self._files, target, f"{target}.{os.urandom(4).hex()}{_DRAFT}", fill)


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        raise OSError(f"{type(error).__name__}: {error}") from error
