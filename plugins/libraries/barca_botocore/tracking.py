"""The objects that an S3 client reads, lists and writes, from the client's own events."""

from collections.abc import Mapping
from functools import partial
from types import ModuleType
from typing import Any

from barca_core.plugin.dependencies import MISSING
from barca_core.plugin.globs import escape
from barca_core.plugin.tracking import Afterwards, LibraryCall, LibraryTracking, Tracking
from barca_core.plugin.url_tracking import COVERED, Covered, UrlTracker
from barca_core.plugin.urls import ObjectUrl, Question

# The replies of the first have the object's version.
_VERSIONED_READS = ("GetObject", "HeadObject")
_OTHER_READS = ("GetObjectAttributes", "SelectObjectContent")
_LISTINGS = ("ListObjects", "ListObjectsV2", "ListObjectVersions")
_WRITES = ("PutObject", "CopyObject", "CreateMultipartUpload", "DeleteObject", "DeleteObjects")
_CONTINUATIONS = ("ContinuationToken", "StartAfter", "Marker", "KeyMarker", "Delimiter")
# In a request's context, what its reply is to be recorded as.
_OBJECT = "barca_object"


class S3ClientTracker:
    """Listens to one client."""

    def __init__(self, tracking: Tracking, client: Any) -> None:
        self._tracking, self._urls, self._endpoint = tracking, UrlTracker(tracking), client.meta.endpoint_url
        client.meta.events.register("provide-client-params.s3", self.before)
        client.meta.events.register("after-call.s3", self.after)

    def before(self, params: Mapping[str, Any], model: Any, context: dict[str, Any], **_: object) -> None:
        # Signing a URL makes no request.
        if COVERED.get() is not Covered.EVERYTHING and not context.get("is_presign_request"):
            self._tracking.observe(self._request, model.name, params, context)

    def after(self, http_response: Any, parsed: Mapping[str, Any], context: dict[str, Any], **_: object) -> None:
        if COVERED.get() is not Covered.EVERYTHING:
            self._tracking.observe(self._reply, http_response, parsed.get("ETag"), context.get(_OBJECT))

    def _request(self, operation: str, params: Mapping[str, Any], context: dict[str, Any]) -> None:
        if not (url := self._url(params.get("Bucket"), params.get("Key", ""))):
            return
        if COVERED.get() is Covered.NOTHING:
            self._read(operation, url, params, context)
        if operation in _WRITES:
            keys = [each["Key"] for each in params.get("Delete", {}).get("Objects", ())] or [url.key]
            self._urls.write(url._replace(key=key) for key in keys)

    def _read(self, operation: str, url: ObjectUrl, params: Mapping[str, Any], context: dict[str, Any]) -> None:
        if source := params.get("CopySource"):
            parts = (source["Bucket"], source["Key"]) if isinstance(source, dict) else source.lstrip("/").split("/", 1)
            self._urls.ask(Question.VERSION, filter(None, [self._url(*parts)]))
        elif operation in _LISTINGS:
            prefix = params.get("Prefix", "")
            if params.get("MaxKeys") == 1 and not any(map(params.get, _CONTINUATIONS)):
                self._urls.ask(Question.FIRST, [url._replace(key=prefix)])
            else:
                pattern = escape(prefix) + ("*" if params.get("Delimiter") == "/" else "**")
                self._urls.ask(Question.VERSIONS, [url._replace(key=pattern)])
        # A version that is asked for by its id never changes.
        elif operation in _VERSIONED_READS and not params.get("VersionId"):
            context[_OBJECT] = url
        elif operation in _OTHER_READS and not params.get("VersionId"):
            self._urls.ask(Question.VERSION, [url])

    def _reply(self, response: Any, etag: str | None, url: ObjectUrl | None) -> None:
        self._urls.connects_to(str(response.url or self._endpoint))
        if url and (etag or response.status_code == 404):
            self._urls.saw(url, etag.strip('"') if etag else MISSING)
        elif url:
            self._urls.ask(Question.VERSION, [url])

    def _url(self, bucket: object, key: object) -> ObjectUrl | None:
        """An access point's ARN may have a slash, which no bucket's name does."""
        usable = isinstance(bucket, str) and isinstance(key, str) and "/" not in bucket
        return ObjectUrl.parse(f"s3://{bucket}/{key}", self._endpoint) if usable else None


def _patch(module: ModuleType, tracking: Tracking) -> None:
    def listen(client: Any) -> None:
        if hasattr(client, "meta") and client.meta.service_model.service_name == "s3":
            S3ClientTracker(tracking, client)

    def create(call: LibraryCall) -> Afterwards:
        return partial(listen, call.args[0])

    tracking.wrap(module.BaseClient, "__init__", create)


TRACKING = LibraryTracking({"botocore.client": _patch})
