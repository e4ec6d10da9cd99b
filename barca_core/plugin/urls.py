"""The names under which objects that a step reads by URL are recorded. No name holds a credential."""

import re
from enum import StrEnum

from barca_core.model.tuples import NamedTuple
from barca_core.plugin.globs import escape

# The kinds of dependency for what a step reads by URL, and for what it writes.
READ, WRITTEN = "url", "url-written"
# The state of a page that has neither an ETag nor a Last-Modified.
UNVERSIONED = "unversioned"
# What stands for a query that may hold a credential.
SIGNED = "?<signed>"

_SCHEMES = {"s3a": "s3", "s3n": "s3", "gcs": "gs", "abfss": "abfs", "az": "abfs", "azure": "abfs"}
_STORES = ("s3", "gs", "abfs")
# These are compiled on first use, since every import of pandas loads this module.
_USUAL_ENDPOINT = r"https://(s3([.-][a-z0-9-]+)?\.amazonaws\.com|storage\.googleapis\.com)(:443)?"
_CREDENTIAL = r"(?i)(sig|token|key|cred|secret|pass|pwd|auth|session|code|jwt)[^&=]*=|[^&=]{20}"
_LITERAL = r"(?:\[[*?[]\]|[^*?[])*"


class Question(StrEnum):
    """What a step asked about a URL, which a check has to ask again."""

    # One object's version, and whether a path is an object, a folder or missing.
    VERSION, EXISTS = "version", "exists"
    # The names that match a glob, and those with their versions.
    NAMES, VERSIONS = "names", "versions"
    # The first object whose name has this prefix, with its version.
    FIRST = "first"


class ObjectUrl(NamedTuple):
    """Where an object, a folder or a pattern of objects is."""

    # "s3", "gs", "abfs", "http" or "https".
    scheme: str
    # A bucket, a container, or a host with its port.
    bucket: str
    # As the store spells it. Over HTTP it is percent-encoded, and has the query.
    key: str
    # The store's own URL, or "" for the provider's usual one.
    endpoint: str = ""

    @staticmethod
    def parse(url: str, endpoint: str | None = None) -> "ObjectUrl | None":
        """None unless barca can check URLs of its scheme."""
        scheme, _, rest = url.partition("://")
        scheme = _SCHEMES.get(scheme.lower(), scheme.lower())
        if scheme in ("http", "https") and rest:
            return _parse_web(scheme, rest)
        authority, _, key = rest.partition("/")
        login, _, bucket = authority.rpartition("@")
        # A colon is the rest of a login whose password has a slash.
        if scheme not in _STORES or not bucket or ":" in bucket:
            return None
        if scheme == "abfs" and login:
            bucket, endpoint = login, endpoint or f"https://{bucket.replace('.dfs.', '.blob.')}"
        web = ObjectUrl.parse(endpoint or "")
        endpoint = str(web).partition("?")[0].rstrip("/") if web else ""
        return ObjectUrl(scheme, bucket, key, "" if re.fullmatch(_USUAL_ENDPOINT, endpoint) else endpoint)

    def __str__(self) -> str:
        return f"{self.scheme}://{self.bucket}/{self.key}"

    @property
    def is_web(self) -> bool:
        return self.scheme not in _STORES

    @property
    def folder(self) -> str:
        """The prefix of the keys below it."""
        return self.key.rstrip("/") + "/" if self.key.strip("/") else ""

    def below(self, pattern: str) -> "ObjectUrl":
        """A glob within this folder."""
        return self._replace(key=escape(self.folder) + pattern)


def _parse_web(scheme: str, rest: str) -> ObjectUrl:
    from urllib.parse import quote

    rest, _, query = rest.partition("#")[0].partition("?")
    authority, _, path = rest.partition("/")
    is_signed = f"?{query}" == SIGNED or re.search(_CREDENTIAL, query)
    key = quote(path if is_signed or not query else f"{path}?{query}", safe="%/:?=&~+!$,;'@()*[]")
    return ObjectUrl(scheme, authority.rpartition("@")[2], key + SIGNED if is_signed else key)


class UrlRead(NamedTuple):
    """One read. Its name is the URL, after `at=ENDPOINT` and the question if those are not the usual ones."""

    question: Question
    url: ObjectUrl

    @property
    def name(self) -> str:
        question = "" if self.question is Question.VERSION else f"{self.question} "
        endpoint = f"at={self.url.endpoint} " if self.url.endpoint else ""
        return f"{question}{endpoint}{self.url}"

    @staticmethod
    def of(name: str) -> "UrlRead":
        found = re.fullmatch(r"(?:([a-z]+) )?(?:at=(\S+) )?(\w+)://([^/]*)/(.*)", name, re.DOTALL)
        if not found:
            raise ValueError(f"{name!r} names no URL")
        return UrlRead(Question(found[1] or Question.VERSION), ObjectUrl(found[3], found[4], found[5], found[2] or ""))

    @property
    def is_pattern(self) -> bool:
        return self.question in (Question.NAMES, Question.VERSIONS)

    @property
    def prefix(self) -> str:
        """How every key begins that bears on the answer."""
        literal = re.match(_LITERAL, self.url.key) if self.is_pattern else None
        return re.sub(r"\[(.)\]", r"\1", literal[0]) if literal else self.url.key


def web_version(etag: str | None, last_modified: str | None) -> str:
    """The state of a file that was served with these headers."""
    return etag or last_modified or UNVERSIONED
