"""The objects that fsspec reads, lists and writes in S3, Google Cloud Storage and Azure, and over HTTP.

Their drivers are asynchronous, and each blocking call passes through `fsspec.asyn.sync` on the caller's thread. Reads
and writes of S3's objects are left to botocore's plugin, which sees their versions without asking.
"""

from functools import partial
from types import AsyncGeneratorType, ModuleType
from typing import Any

from barca_core.plugin.globs import is_pattern
from barca_core.plugin.tracking import Afterwards, LibraryCall, LibraryTracking, Tracking
from barca_core.plugin.url_tracking import COVERED, Covered, UrlTracker, s3_endpoint
from barca_core.plugin.urls import ObjectUrl, Question

# By method: the glob that a listing comes to, and the place of the argument that says where a write goes.
_LISTINGS = {"ls": "*", "find": "**", "walk": "**", "du": "**"}
_WRITES = {
    **dict.fromkeys(("pipe", "pipe_file", "rm", "rm_file", "touch", "merge"), 0),
    **dict.fromkeys(("put", "put_file", "copy", "cp_file", "mv", "mv_file"), 1),
}
_LOOKS = ("exists", "isfile", "isdir")
_FILE_READS = ("cat_file", "cat_ranges", "get_file", "cp_file", "mv_file", "size", "sizes", "checksum")
_BULK_READS = ("cat", "get", "copy", "mv")
# These look around only in order to write.
_HOUSEKEEPING = ("mkdir", "makedirs", "rmdir", "rm", "put", "put_file", "pipe", "pipe_file")
_KNOWN = {"info", "glob", "expand_path", *_LISTINGS, *_WRITES, *_LOOKS, *_FILE_READS, *_BULK_READS, *_HOUSEKEEPING}
_FIRST = ("path", "paths", "rpath", "path1")
_SECOND = ("rpath", "path2")


class FileSystemTracker:
    """Turns the calls of fsspec's drivers into URLs."""

    def __init__(self, tracking: Tracking) -> None:
        self._tracking, self._urls = tracking, UrlTracker(tracking)

    def open(self, call: LibraryCall) -> None:
        files, mode = call.args[0], call.argument(2, "mode") or "rb"
        if urls := [url for url in _urls(files, call.argument(1, "path")) if url.scheme != "s3"]:
            if "r" in mode or "a" in mode:
                self._urls.ask(Question.VERSION, urls)
            if "r" not in mode:
                self._urls.write(urls)

    def sync(self, call: LibraryCall) -> Afterwards | None:
        if not self._tracking.caller():
            return partial(COVERED.reset, COVERED.set(Covered.EVERYTHING))
        files, method, inner = _unpack(call)
        if method not in _KNOWN:
            return None
        urls = [] if method.startswith("put") else _urls(files, inner.argument(0, *_FIRST))
        if method == "info" and urls:
            return _covering(lambda: self._found(urls[0], call.result))
        if self._look(method, urls, inner) or method in _HOUSEKEEPING:
            self._transfer(files, method, [], inner)
            return _covering(lambda: None)
        self._transfer(files, method, urls, inner)
        return None

    def _look(self, method: str, urls: list[ObjectUrl], call: LibraryCall) -> bool:
        """Record a call that asks about names. Whether it is one."""
        detailed = method == "du" or call.options.get("detail") or (method == "ls" and call.argument(1))
        question = Question.VERSIONS if detailed else Question.NAMES
        if method in _LOOKS:
            self._urls.ask(Question.EXISTS, urls)
        elif method in _LISTINGS:
            self._urls.ask(question, [url if url.is_web else url.below(_LISTINGS[method]) for url in urls])
        elif method in ("glob", "expand_path"):
            stored = [url for url in urls if not url.is_web]
            self._urls.ask(question, [url for url in stored if is_pattern(url.key)])
            plain = [url for url in stored if not is_pattern(url.key)]
            self._urls.ask(Question.VERSION if detailed else Question.EXISTS, plain)
            if call.options.get("recursive"):
                self._urls.ask(question, [url._replace(key=url.folder + "**") for url in stored])
        else:
            return False
        return True

    def _found(self, url: ObjectUrl, info: Any) -> None:
        if info and url.scheme == "s3" and (etag := info.get("ETag")) and info["type"] == "file":
            self._urls.saw(url, etag.strip('"'))
        else:
            self._urls.ask(Question.VERSION if info and info["type"] == "file" else Question.EXISTS, [url])

    def _transfer(self, files: Any, method: str, sources: list[ObjectUrl], call: LibraryCall) -> None:
        sources = [url for url in sources if url.scheme != "s3"]
        if method in _FILE_READS:
            self._urls.ask(Question.VERSION, sources)
        elif method in _BULK_READS:
            self._urls.read(sources, globs=True)
        if method in _WRITES:
            place = _WRITES[method]
            targets = _urls(files, call.argument(place, *(_SECOND if place else _FIRST)))
            self._urls.write(url for url in targets + sources * method.startswith("mv") if url.scheme != "s3")


def _covering(then: Afterwards) -> Afterwards:
    """Until the call is over, what the driver reads in order to answer it is not recorded."""
    token = COVERED.set(Covered.READS)

    def afterwards() -> None:
        COVERED.reset(token)
        then()

    return afterwards


def _unpack(call: LibraryCall) -> tuple[Any, str, LibraryCall]:
    """The file system behind a call of `sync(loop, function, ...)`, the method's public name, and its arguments."""
    function, args = call.argument(1, "func"), list(call.args[2:])
    owner = getattr(function, "__self__", None)
    if isinstance(owner, AsyncGeneratorType):
        # `walk` is run one folder at a time, and a driver may have put a decorator round it.
        scope = owner.ag_frame.f_locals if owner.ag_frame else {}
        files, *args = (scope["self"], scope.get("path")) if "self" in scope else scope.get("args", (None,))
        return files, owner.__name__.lstrip("_"), LibraryCall(tuple(args), scope.get("kwargs", {}))
    if owner is None and args:
        owner, args = args[0], args[1:]
    return owner, getattr(function, "__name__", "").lstrip("_"), LibraryCall(tuple(args), call.options)


def _urls(files: Any, given: object) -> list[ObjectUrl]:
    if not getattr(files, "async_impl", False) or not isinstance(protocol := files.protocol, str | tuple | list):
        return []
    scheme = protocol if isinstance(protocol, str) else protocol[0]
    if not (sample := ObjectUrl.parse(f"{scheme}://bucket")):
        return []
    paths = given if isinstance(given, list | tuple | set | dict) else [given] * (given is not None)
    if sample.is_web:
        return list(filter(None, (ObjectUrl.parse(str(path)) for path in paths)))
    # No public method gives a path as the driver spells it.
    inside = (files._strip_protocol(path).lstrip("/") for path in paths)
    endpoint = _endpoint(files, sample.scheme)
    return list(filter(None, (ObjectUrl.parse(f"{scheme}://{path}", endpoint) for path in inside)))


def _endpoint(files: Any, scheme: str) -> str | None:
    if scheme == "gs":
        return str(files.base).partition("/storage/")[0]
    if scheme == "abfs":
        return str(files.service_client.url)
    # Only the client knows of a profile's endpoint.
    return files.endpoint_url or s3_endpoint() if files.asynchronous else str(files.s3.meta.endpoint_url)


def _patch_files(module: ModuleType, tracking: Tracking) -> None:
    tracking.wrap(module.AbstractFileSystem, "open", FileSystemTracker(tracking).open)


def _patch_calls(module: ModuleType, tracking: Tracking) -> None:
    tracking.wrap(module, "sync", FileSystemTracker(tracking).sync)


TRACKING = LibraryTracking({"fsspec.spec": _patch_files, "fsspec.asyn": _patch_calls})
