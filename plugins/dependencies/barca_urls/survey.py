"""Answers all that is asked about one bucket at one moment, in few requests."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from fnmatch import translate
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from barca_core.model.digests import digest_of
from barca_core.plugin.dependencies import MISSING, Unchecked
from barca_core.plugin.urls import Question, UrlRead
from barca_urls.bucket import AT_ONCE, Bucket, Entries, shared_prefix

_WORTH_A_TREE, _FEW_PAGES = 4, 10


class ListingScope(NamedTuple):
    """The arguments of one listing."""

    prefix: str
    deep: bool

    def covers(self, prefix: str, deep: bool = False) -> bool:
        return prefix.startswith(self.prefix) and (self.deep or not (deep or "/" in prefix[len(self.prefix) :]))


class ObjectListing:
    """What one listing gave."""

    def __init__(self, scope: ListingScope, entries: Entries) -> None:
        self.scope, self.entries, self._keys = scope, entries, sorted(entries)

    def below(self, prefix: str) -> Entries:
        return {key: self.entries[key] for key in _with_prefix(self._keys, prefix)}


class Survey:
    """Finds the states of many objects and globs in one bucket: from listings where it can, and else one by one."""

    def __init__(self, bucket: Bucket, attempt: Callable[..., Any], requests: Executor) -> None:
        """`attempt` calls a function with arguments, and gives Unchecked if that fails."""
        self._bucket, self._attempt, self._requests = bucket, attempt, requests

    def answer(self, reads: Sequence[UrlRead]) -> dict[UrlRead, str]:
        patterns = {read: _scope(read) for read in reads if read.is_pattern}
        listings = self._list(set(patterns.values()))
        found: dict[UrlRead, str] = {}
        for read, scope in patterns.items():
            listing = listings[scope]
            found[read] = listing if isinstance(listing, Unchecked) else _state(read, listing.below(scope.prefix))

        complete = {listing.scope: listing for listing in listings.values() if not isinstance(listing, Unchecked)}
        keys = sorted({read.url.key for read in reads if read.question in (Question.VERSION, Question.EXISTS)})
        versions = self._versions(keys, complete.values())
        found |= {read: versions[read.url.key] for read in reads if read.question is Question.VERSION}
        rest = [read for read in reads if read not in found]
        return found | dict(zip(rest, self._each(partial(self._look, versions, complete), rest), strict=True))

    def _list(self, scopes: set[ListingScope]) -> Mapping[ListingScope, ObjectListing | Unchecked]:
        """For each scope, a listing that covers it. Many folders, as with one for each key, may be listed as one."""
        widest = _widest(scopes)
        needed = sorted(set(widest.values()))
        if len(needed) >= _WORTH_A_TREE:
            above = ListingScope(shared_prefix(needed[0].prefix, needed[-1].prefix), deep=True)
            # Pages come one after another, so a large tree takes longer than its folders side by side.
            most = min(len(needed) // 2, _FEW_PAGES + len(needed) // AT_ONCE)
            if isinstance(tree := self._attempt(self._bucket.tree, above.prefix, most), dict):
                return dict.fromkeys(scopes, ObjectListing(above, tree))
        each = self._each(lambda scope: ObjectListing(scope, self._bucket.entries(*scope)), needed)
        listings = dict(zip(needed, each, strict=True))
        return {scope: listings[widest[scope]] for scope in scopes}

    def _versions(self, keys: list[str], listings: Iterable[ObjectListing]) -> Entries:
        versions: Entries = {}
        for listing in listings:
            covered = filter(listing.scope.covers, _with_prefix(keys, listing.scope.prefix))
            versions |= {key: listing.entries.get(key) or MISSING for key in covered}
        # The credentials may allow reading and not listing.
        listed = self._attempt(self._bucket.versions, [key for key in keys if key not in versions])
        versions |= {} if isinstance(listed, Unchecked) else listed
        rest = [key for key in keys if key not in versions]
        return versions | dict(zip(rest, self._each(self._bucket.version, rest), strict=True))

    def _look(self, versions: Entries, listings: Mapping[ListingScope, ObjectListing], read: UrlRead) -> str:
        def first(prefix: str) -> Entries:
            for end in range(len(prefix) + 1):
                if listing := listings.get(ListingScope(prefix[:end], deep=True)):
                    return dict(islice(listing.below(prefix).items(), 1))
            return self._bucket.first(prefix)

        if read.question is Question.FIRST:
            return digest_of(*(text for entry in first(read.url.key).items() for text in entry))
        if (version := versions[read.url.key]) != MISSING:
            return version if isinstance(version, Unchecked) else "object"
        return "folder" if first(read.url.folder) else MISSING

    def _each(self, request: Callable[[Any], object], arguments: Iterable[Any]) -> Iterable[Any]:
        return self._requests.map(partial(self._attempt, request), arguments)


def _with_prefix(keys: list[str], prefix: str) -> list[str]:
    """Of sorted keys."""
    return keys[bisect_left(keys, prefix) : bisect_right(keys, prefix, key=lambda key: key[: len(prefix)])]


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


def _state(read: UrlRead, entries: Entries) -> str:
    """A folder counts by its name alone, whether it was listed, has a marker, or only shows in the keys below it."""
    matches, prefix, members = _matcher(read.url.key.rstrip("/")), read.prefix, {}
    folders: set[str] = set()
    for key, version in entries.items():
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
