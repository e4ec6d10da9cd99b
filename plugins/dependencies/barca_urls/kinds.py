"""The kinds whose names are those of `UrlRead`."""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from typing import Any

from barca_core.plugin import Options
from barca_core.plugin.dependencies import MISSING, UNSTABLE, DependencyContext, DependencyKind, Unchecked
from barca_core.plugin.urls import WRITTEN, ObjectUrl, Question, UrlRead
from barca_urls.bucket import AT_ONCE, Bucket, Unreachable
from barca_urls.survey import Survey

# A command checks again after each of its steps, and must not wait for a dead store each time.
_SECONDS_TO_LEAVE_ALONE = 30


class UrlKind(DependencyKind):
    """An object's version, or what a listing gives. It never downloads an object."""

    is_remote = True

    def __init__(self, kind: str, context: DependencyContext, options: Options) -> None:
        super().__init__(kind, context, options)
        # By process too, since connections don't survive a fork.
        self._buckets: dict[tuple[int, ObjectUrl], Bucket] = {}
        # When each bucket was found to be out of reach, and why.
        self._failures: dict[ObjectUrl, tuple[float, Unchecked]] = {}

    def states(self, names: Sequence[str]) -> list[str]:
        reads = [UrlRead.of(name) for name in names]
        by_bucket: dict[ObjectUrl, list[UrlRead]] = {}
        for read in reads:
            by_bucket.setdefault(read.url._replace(key=""), []).append(read)
        found: dict[UrlRead, str] = {}
        # A survey waits for its requests, so the two can't share threads.
        surveys, requests = ThreadPoolExecutor(AT_ONCE), ThreadPoolExecutor(AT_ONCE)
        try:
            started = [surveys.submit(self._survey(*each, requests)) for each in by_bucket.items()]
            for survey in started:
                found |= survey.result()
        finally:
            for pool in (requests, surveys):
                pool.shutdown(wait=len(found) == len(set(reads)), cancel_futures=True)
        return [found[read] for read in reads]

    def describe(self, name: str, state: str) -> str:
        read = UrlRead.of(name)
        if read.question in (Question.VERSION, Question.EXISTS) and state == MISSING:
            return super().describe(_subject(read), state)
        verb = {Question.EXISTS: "found", Question.NAMES: "listed", Question.FIRST: "listed"}.get(read.question, "read")
        return f"{verb} {_subject(read)}"

    def describe_change(self, name: str, before: str, now: str) -> str:
        subject = _subject(UrlRead.of(name))
        if before == Unchecked("") and now != UNSTABLE:
            return f"{subject} could not be checked when the step ran"
        return super().describe_change(subject, before, now)

    def _survey(self, url: ObjectUrl, reads: list[UrlRead], requests: Executor) -> Callable[[], dict[UrlRead, str]]:
        """Libraries are imported here, on the caller's thread, where a worker doesn't take that for the step's work."""
        attempt, key = partial(self._attempt, url), (os.getpid(), url)
        bucket = self._buckets.get(key) or attempt(_open, url)
        if isinstance(bucket, Unchecked):
            return lambda: dict.fromkeys(reads, bucket)
        self._buckets[key] = bucket
        return partial(Survey(bucket, attempt, requests).answer, reads)

    def _attempt(self, bucket: ObjectUrl, request: Callable[..., Any], *args: Any) -> Any:
        """What a request gives, or Unchecked."""
        if (failure := self._failures.get(bucket)) and time.monotonic() - failure[0] < _SECONDS_TO_LEAVE_ALONE:
            return failure[1]
        try:
            return request(*args)
        except Unreachable as error:
            self._failures[bucket] = time.monotonic(), Unchecked(str(error))
            return self._failures[bucket][1]
        except PermissionError as error:
            return Unchecked(str(error))
        except Exception as error:
            # Each driver has errors of its own, whose texts may quote a signed request.
            return Unchecked(f"the request failed with {type(error).__name__}")


class WrittenUrlKind(DependencyKind):
    """An object or a folder that a step wrote or removed. What becomes of it afterwards is not followed."""

    def states(self, names: Sequence[str]) -> list[str]:
        return [WRITTEN] * len(names)

    def describe(self, name: str, state: str) -> str:
        return f"wrote {_subject(UrlRead.of(name))}"


def _open(url: ObjectUrl) -> Bucket:
    try:
        if url.is_web:
            from barca_urls.web import WebSite

            return WebSite(url)
        if url.scheme == "s3":
            from barca_urls.s3 import S3Bucket

            return S3Bucket(url)
        from barca_urls.drivers import DriverBucket

        return DriverBucket(url)
    except ModuleNotFoundError as error:
        raise Unreachable(f"that takes a library which is missing (pip install {error.name})") from None


def _subject(read: UrlRead) -> str:
    url = str(read.url).replace("\n", r"\n")
    if read.is_pattern:
        return f"the objects that match {url}"
    return f"the first object at {url}" if read.question is Question.FIRST else url
