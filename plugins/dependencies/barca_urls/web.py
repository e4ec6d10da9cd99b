"""Files on a web server."""

from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from barca_core.plugin.dependencies import MISSING
from barca_core.plugin.urls import SIGNED, ObjectUrl, web_version
from barca_urls.bucket import READ_SECONDS, Bucket, Unreachable


class _SameMethod(HTTPRedirectHandler):
    """Follows a redirect without turning HEAD into GET, as Python would before 3.13."""

    def redirect_request(self, req: Request, *args: Any, **options: Any) -> Request | None:
        if following := super().redirect_request(req, *args, **options):
            following.method = req.get_method()
        return following


class WebSite(Bucket):
    """A host, which is asked with no credentials. A version is an ETag or a Last-Modified."""

    def __init__(self, url: ObjectUrl) -> None:
        self._url, self._opener = url, build_opener(_SameMethod)

    def version(self, key: str) -> str:
        if key.endswith(SIGNED):
            raise PermissionError("its URL was signed, and barca stores no credentials")
        try:
            with self._opener.open(Request(f"{self._url}{key}", method="HEAD"), timeout=READ_SECONDS) as reply:
                return web_version(reply.headers["ETag"], reply.headers["Last-Modified"])
        except HTTPError as error:
            error.close()
            if error.code in (404, 410):
                return MISSING
            raise PermissionError(f"the server answered {error.code} to a HEAD request") from None
        except (OSError, HTTPException):
            raise Unreachable(f"{self._url.bucket} did not answer") from None
