"""S3, and the stores that speak its protocol."""

import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any

import botocore.session
from botocore import UNSIGNED, exceptions
from botocore.config import Config

from barca_core.plugin.dependencies import MISSING
from barca_core.plugin.urls import ObjectUrl
from barca_urls.bucket import AT_ONCE, CONNECT_SECONDS, READ_SECONDS, Bucket, Entries, Unreachable, shared_prefix

# Fewer objects than this are asked about one by one, which is over sooner than a page of a thousand.
_WORTH_A_PAGE = 4


class S3Bucket(Bucket):
    """A bucket, reached with the command's credentials, or with none if it has none. A version is an ETag."""

    def __init__(self, url: ObjectUrl) -> None:
        self._name, self._client = url.bucket, _client(url.endpoint, os.getpid(), *_settings())

    def version(self, key: str) -> str:
        reply = self._call("head_object", Key=key) if key else {}
        return str(reply.get("ETag", MISSING)).strip('"')

    def entries(self, prefix: str, deep: bool) -> Entries:
        return {key: version for page in self._pages(prefix, deep) for key, version in _entries(page).items()}

    def tree(self, prefix: str, most_requests: int) -> Entries | None:
        found: Entries = {}
        for page in islice(self._pages(prefix, deep=True), most_requests):
            found |= _entries(page)
            if not page.get("IsTruncated"):
                return found
        return None

    def first(self, prefix: str) -> Entries:
        return _entries(self._call("list_objects_v2", Prefix=prefix, MaxKeys=1))

    def versions(self, keys: Sequence[str]) -> Entries:
        """Each page starts at the next key that is wanted. After a poor page, ever more keys are passed over."""
        found: Entries = {}
        start, after, passed = 0, "", _WORTH_A_PAGE
        while len(keys) - start >= _WORTH_A_PAGE:
            prefix, after = shared_prefix(keys[start], keys[-1]), max(after, keys[start][:-1])
            page = self._call("list_objects_v2", Prefix=prefix, **{"StartAfter": after} if after else {})
            entries = _entries(page)
            after = max(entries, default=after)
            end = bisect_right(keys, after, start) if page.get("IsTruncated") else len(keys)
            found |= {key: entries.get(key, MISSING) for key in keys[start:end]}
            if end - start < _WORTH_A_PAGE:
                end, passed = end + passed, passed * 2
            start = end
        return found

    def _pages(self, prefix: str, deep: bool) -> Iterator[Any]:
        options = {} if deep else {"Delimiter": "/"}
        while True:
            yield (page := self._call("list_objects_v2", Prefix=prefix, **options))
            if not page.get("IsTruncated"):
                return
            options["ContinuationToken"] = page["NextContinuationToken"]

    def _call(self, operation: str, **parameters: Any) -> Any:
        """The reply, which is empty if the object or the bucket is missing."""
        try:
            return getattr(self._client, operation)(Bucket=self._name, **parameters)
        except exceptions.ClientError as error:
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            if status == 404:
                return {}
            if status >= 500 and status != 501:
                raise Unreachable(f"the store answered {status}") from None
            raise PermissionError(f"the store answered {status} to this command's credentials") from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError):
            raise Unreachable(f"{self._client.meta.endpoint_url} did not answer") from None


def _settings() -> list[tuple[str, str]]:
    """A step may have loaded a .env file since the last client was made."""
    return sorted(item for item in os.environ.items() if item[0].startswith("AWS_"))


@cache
def _client(endpoint: str, *_valid_for: object) -> Any:
    session = botocore.session.Session()
    config = Config(
        connect_timeout=CONNECT_SECONDS,
        read_timeout=READ_SECONDS,
        retries={"total_max_attempts": 2},
        max_pool_connections=AT_ONCE,
        ignore_configured_endpoint_urls=True,
        signature_version=None if session.get_credentials() else UNSIGNED,
    )
    return session.create_client("s3", endpoint_url=endpoint or None, config=config)


def _entries(page: Any) -> Entries:
    folders = {each["Prefix"]: "" for each in page.get("CommonPrefixes", ())}
    return folders | {each["Key"]: each["ETag"].strip('"') for each in page.get("Contents", ())}
