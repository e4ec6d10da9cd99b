"""What a check asks of a store."""

from collections.abc import Sequence

# How many requests are made side by side, and how long one may take to connect and then to be answered.
AT_ONCE = 32
CONNECT_SECONDS, READ_SECONDS = 3, 10

# By key, each object's version. A folder that was not looked into ends with a slash, and has "".
Entries = dict[str, str]


class Unreachable(Exception):
    """No request to this store can succeed for now. The message says why."""


class Bucket:
    """A bucket, a container or a web site. A PermissionError's message says why one request was turned down."""

    def version(self, key: str) -> str:
        """MISSING if there is no such object."""
        raise NotImplementedError

    def entries(self, prefix: str, deep: bool) -> Entries:
        """Everything whose key has the prefix: at any depth, or up to the next slash."""
        raise NotImplementedError

    def tree(self, prefix: str, most_requests: int) -> Entries | None:
        """Everything whose key has the prefix, at any depth, or None if that takes more requests."""
        return None

    def first(self, prefix: str) -> Entries:
        """The first object that has the prefix, if any does."""
        return dict(sorted(self.entries(prefix, deep=True).items())[:1])

    def versions(self, keys: Sequence[str]) -> Entries:
        """The versions of as many of these sorted keys as are found out in fewer requests by listing."""
        return {}


def shared_prefix(first: str, last: str) -> str:
    """How every key begins that sorts between these two."""
    differences = (at for at, (one, other) in enumerate(zip(first, last, strict=False)) if one != other)
    return first[: next(differences, len(first))]
