"""How a library's plugin records the objects that a step reads and writes by URL."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from contextvars import ContextVar
from enum import Enum, auto
from functools import partial
from weakref import WeakKeyDictionary

from barca_core.plugin.dependencies import MISSING, Unchecked
from barca_core.plugin.globs import is_pattern
from barca_core.plugin.tracking import Tracking
from barca_core.plugin.unmocked import os
from barca_core.plugin.urls import READ, SIGNED, UNVERSIONED, WRITTEN, ObjectUrl, Question, UrlRead

_S3_ENDPOINT_VARIABLES = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")


class Covered(Enum):
    """Which requests botocore's plugin must not record, since a library on top of it, such as s3fs, has done so."""

    NOTHING = auto()
    READS = auto()
    # The library is at work for barca.
    EVERYTHING = auto()


# An event loop's thread has no frames of the caller, but its tasks inherit this.
COVERED = ContextVar("covered", default=Covered.NOTHING)


class _StepUrls:
    """What one step has done by URL, through any library."""

    def __init__(self) -> None:
        # By name, the answers that the stores gave.
        self.states: dict[str, str] = {}
        self.written: set[ObjectUrl] = set()


_steps: WeakKeyDictionary[object, _StepUrls] = WeakKeyDictionary()
_records: set[str] = set()


class UrlTracker:
    """Records reads and writes by URL. Tell it of a read beforehand, unless the reply has the object's version."""

    def __init__(self, tracking: Tracking) -> None:
        self._tracking = tracking

    def saw(self, url: ObjectUrl, version: str) -> None:
        """The library was sent an object of this version, or was told that it is MISSING."""
        if not self._is_own(url):
            self._record(UrlRead(Question.VERSION, self._storable(url)), version)

    def ask(self, question: Question, urls: Iterable[ObjectUrl]) -> list[str]:
        """Record the stores' present answers, and give them. A web server only has versions."""
        return self._ask([UrlRead(Question.VERSION if url.is_web else question, self._storable(url)) for url in urls])

    def read(self, urls: Sequence[ObjectUrl], *, globs: bool = False) -> None:
        """Each URL is that of an object, of a folder whose objects are all read or, with `globs`, of a pattern."""
        patterns = {url for url in urls if globs and not url.is_web and is_pattern(url.key)}
        folders = {url for url in urls if not url.is_web and url.key == url.folder} - patterns
        objects = [url for url in urls if url not in patterns and url not in folders]
        states = self.ask(Question.VERSION, objects)
        folders.update(url for url, state in zip(objects, states, strict=False) if state == MISSING and not url.is_web)
        self.ask(Question.VERSIONS, [*patterns, *(folder.below("**") for folder in folders)])

    def write(self, urls: Iterable[ObjectUrl]) -> None:
        """Each URL is that of an object or a folder that is written or removed."""
        if not self._tracking.caller():
            return
        for url in map(self._storable, urls):
            if str(url).startswith(tuple(_records)):
                continue
            step = self._step()
            if not step.written:
                self._tracking.at_step_end(partial(self._settle, step.written))
            step.written.add(url._replace(key=url.key.rstrip("/")))
            self._tracking.depend(WRITTEN, UrlRead(Question.VERSION, url).name, WRITTEN)
            self._name_store(url)

    def keep_records(self, folder: ObjectUrl) -> None:
        """A library keeps its own records below this URL, which are neither reads nor outputs."""
        _records.add(str(folder._replace(key=folder.folder)))

    def connects_to(self, url: str) -> None:
        """Requests for recorded objects go to this URL's host."""
        from urllib.parse import urlsplit

        if (parts := urlsplit(url)).hostname:
            self._tracking.use_object_store(parts.hostname, parts.port or (443 if parts.scheme == "https" else 80))

    def _ask(self, reads: list[UrlRead]) -> list[str]:
        if not reads:
            return []
        known = self._step().states
        foreign = [read for read in reads if read.is_pattern or not self._is_own(read.url)]
        new = list({read.name for read in foreign} - known.keys())
        if (states := self._tracking.states(READ, new)) is None:
            return []
        known.update(zip(new, states, strict=True))
        for read in foreign:
            self._record(read, known[read.name])
        return [known.get(read.name, "") for read in reads]

    def _record(self, read: UrlRead, state: str) -> None:
        url = read.url
        if state == UNVERSIONED or str(url).startswith(tuple(_records)):
            return
        is_signed = url.is_web and url.key.endswith(SIGNED)
        self._tracking.depend(READ, read.name, str(Unchecked("")) if is_signed else str(state))
        # A server that turns the question down may well be a service.
        if not url.is_web or is_signed or not (state == MISSING or isinstance(state, Unchecked)):
            self._name_store(url)

    def _name_store(self, url: ObjectUrl) -> None:
        if url.is_web or url.endpoint:
            self.connects_to(url.endpoint or str(url))
        elif url.scheme == "gs":
            self.connects_to("https://storage.googleapis.com")
        elif url.scheme == "s3":
            region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
            for host in (f"s3.{region}", f"{url.bucket}.s3.{region}", f"{url.bucket}.s3"):
                self.connects_to(f"https://{host}.amazonaws.com")
        # A check goes to the recorded endpoint, so it would not notice that the next run is sent to another.
        if url.scheme == "s3" and url.endpoint == (s3_endpoint() or "").rstrip("/"):
            for variable in _S3_ENDPOINT_VARIABLES:
                self._tracking.read_variable(variable)

    def _storable(self, url: ObjectUrl) -> ObjectUrl:
        """Some sites take a key as a part of the path."""
        if not url.is_web or (key := self._tracking.masked(url.key)) == url.key:
            return url
        return url._replace(key=key.partition("?")[0] + SIGNED)

    def _step(self) -> _StepUrls:
        step = self._tracking.current_step()
        return _steps.get(step) or _steps.setdefault(step, _StepUrls())

    def _is_own(self, url: ObjectUrl) -> bool:
        return url in self._step().written

    def _settle(self, written: set[ObjectUrl]) -> None:
        """What the step read and then changed counts as the step left it, or it would never be served."""
        ordered = sorted((_store(url), url.key) for url in written)

        def is_altered(name: str) -> bool:
            read = UrlRead.of(name)
            store, prefix = _store(read.url), read.prefix
            folders = (prefix[:end] for end, character in enumerate(prefix) if character == "/")
            if any(read.url._replace(key=folder) in written for folder in ("", *folders)):
                return True
            if read.question is Question.VERSION:
                return read.url in written
            at = bisect_left(ordered, (store, prefix))
            return any(its_store == store and key.startswith(prefix) for its_store, key in ordered[at : at + 1])

        self._tracking.recheck(READ, is_altered)


def _store(url: ObjectUrl) -> tuple[str, str, str]:
    return url.scheme, url.endpoint, url.bucket


def s3_endpoint() -> str | None:
    """The endpoint that the environment gives to S3's clients."""
    return next(filter(None, map(os.environ.get, _S3_ENDPOINT_VARIABLES)), None)


def azure_endpoint(account: str | None) -> str | None:
    account = account or os.environ.get("AZURE_STORAGE_ACCOUNT_NAME")
    return f"https://{account}.blob.core.windows.net" if account else None


def parse_all(texts: Iterable[str], endpoints: Mapping[str, str | None]) -> list[ObjectUrl]:
    """Those of the URLs that barca can check. One that names no endpoint gets that of its scheme."""
    plain = ((text, url) for text in texts if (url := ObjectUrl.parse(text)))
    return [url if url.endpoint else ObjectUrl.parse(text, endpoints.get(url.scheme)) or url for text, url in plain]


def url_texts(given: object) -> list[str]:
    """The URLs in an argument, which may be a path, a URL, an open file or a list of those."""
    items = given if isinstance(given, list | tuple) else (given,)
    return [item for item in items if isinstance(item, str) and "://" in item[:12] and not item.startswith("file:")]
