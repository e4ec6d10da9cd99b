"""Answers all that is asked about one bucket at one moment, in few requests."""

import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from fnmatch import translate
from functools import partial
from typing import Any, NamedTuple

from barca_core.model.digests import digest_of
from barca_core.plugin.dependencies import MISSING, Unchecked
from barca_core.plugin.urls import Question, UrlRead
from barca_urls.bucket import Bucket, Entries


class ListingScope(NamedTuple):
    """The arguments of one listing."""

    prefix: str
    deep: bool

    def covers(self, prefix: str, deep: bool = False) -> bool:
        return prefix.startswith(self.prefix) and (self.deep or not (deep or "/" in prefix[len(self.prefix) :]))


class Survey:
    """Lists what the patterns need, takes from that what it can, and then asks about the remaining objects."""

    def __init__(self, bucket: Bucket, attempt: Callable[..., Any], requests: Executor) -> None:
        """`attempt` calls a function with arguments, and gives Unchecked if that fails."""
        self._bucket, self._attempt, self._requests = bucket, attempt, requests

    def answer(self, reads: Sequence[UrlRead]) -> dict[UrlRead, str]:
        patterns = {read: _scope(read) for read in reads if read.is_pattern}
        widest = _widest(patterns.values())
        scopes = list(set(widest.values()))
        listings = dict(zip(scopes, self._each(lambda scope: self._bucket.entries(*scope), scopes), strict=True))
        found = {read: _state(read, listings[widest[scope]]) for read, scope in patterns.items()}

        keys = {read.url.key for read in reads if read.question in (Question.VERSION, Question.EXISTS)}
        versions = self._versions(keys, listings)
        found |= {read: versions[read.url.key] for read in reads if read.question is Question.VERSION}
        rest = [read for read in reads if read not in found]
        return found | dict(zip(rest, self._each(partial(self._look, versions), rest), strict=True))

    def _versions(self, keys: set[str], listings: dict[ListingScope, Entries | Unchecked]) -> Entries:
        versions: Entries = {}
        for scope, entries in listings.items():
            if not isinstance(entries, Unchecked):
                versions |= {key: entries.get(key) or MISSING for key in keys if scope.covers(key)}
        # The credentials may allow reading and not listing.
        if not isinstance(listed := self._attempt(self._bucket.versions, sorted(keys - versions.keys())), Unchecked):
            versions |= listed
        rest = list(keys - versions.keys())
        return versions | dict(zip(rest, self._each(self._bucket.version, rest), strict=True))

    def _look(self, versions: Entries, read: UrlRead) -> str:
        if read.question is Question.FIRST:
            return digest_of(*(text for entry in self._bucket.first(read.url.key).items() for text in entry))
        if (version := versions[read.url.key]) != MISSING:
            return version if isinstance(version, Unchecked) else "object"
        return "folder" if self._bucket.first(read.url.folder) else MISSING

    def _each(self, request: Callable[[Any], object], arguments: Iterable[Any]) -> Iterable[Any]:
        return self._requests.map(partial(self._attempt, request), arguments)


def _scope(read: UrlRead) -> ListingScope:
    key = read.url.key.rstrip("/")
    return ListingScope(read.prefix, deep="**" in key or key.count("/") > read.prefix.count("/"))


def _widest(scopes: Iterable[ListingScope]) -> dict[ListingScope, ListingScope]:
    """For each scope, the one among them to list in its place."""
    widest: dict[ListingScope, ListingScope] = {}
    # In this order a scope follows all that cover it, and those are the open ones.
    open_scopes: list[ListingScope] = []
    for scope in sorted(set(scopes), key=lambda scope: (scope.prefix, not scope.deep)):
        open_scopes = [each for each in open_scopes if scope.prefix.startswith(each.prefix)]
        widest[scope] = next((each for each in open_scopes if each.covers(*scope)), scope)
        if widest[scope] is scope:
            open_scopes.append(scope)
    return widest


def _state(read: UrlRead, entries: Entries | Unchecked) -> str:
    """A folder counts by its name alone, whether it was listed, has a marker, or only shows in the keys below it."""
    if isinstance(entries, Unchecked):
        return entries
    matches, prefix, members = _matcher(read.url.key.rstrip("/")), read.prefix, {}
    folders: set[str] = set()
    for key, version in entries.items():
        if key.startswith(prefix):
            if not key.endswith("/") and matches(key):
                members[key] = version if read.question is Question.VERSIONS else ""
            while (end := key.rfind("/")) >= len(prefix) and (key := key[:end]) not in folders:
                folders.add(key)
    members |= {f"{folder}/": "" for folder in folders if matches(folder)}
    return digest_of(*(text for member in sorted(members.items()) for text in member))


def _matcher(pattern: str) -> Callable[[str], object]:
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}

    def expression(part: str) -> str:
        if part in wildcards:
            return wildcards[part]
        return translate(part)[:-2] if part[0] == "[" else re.escape(part)

    parts = re.findall(r"\*\*/?|\[!?\]?[^\]]*\]|.", pattern, re.DOTALL)
    return re.compile("".join(map(expression, parts)), re.DOTALL).fullmatch
