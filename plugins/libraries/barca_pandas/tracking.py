"""The files that pandas fetches over HTTP. Local ones are seen without help, and it leaves other URLs to fsspec."""

from types import ModuleType

from barca_core.plugin.tracking import Afterwards, LibraryCall, LibraryTracking, Tracking


def _patch(module: ModuleType, tracking: Tracking) -> None:
    def fetch(call: LibraryCall) -> Afterwards | None:
        from barca_core.plugin.url_tracking import UrlTracker
        from barca_core.plugin.urls import UNVERSIONED, ObjectUrl, Question, web_version

        request, urls = call.argument(0, "url"), UrlTracker(tracking)
        url = ObjectUrl.parse(getattr(request, "full_url", request))

        def record() -> None:
            assert url
            if (reply := call.result) is None:
                # The step may go on without the file.
                urls.ask(Question.VERSION, [url])
            elif (version := web_version(reply.headers["ETag"], reply.headers["Last-Modified"])) != UNVERSIONED:
                urls.saw(url, version)
                urls.connects_to(reply.url)

        return record if url else None

    tracking.wrap(module, "urlopen", fetch)


TRACKING = LibraryTracking({"pandas.io.common": _patch}, own_variables=("PANDAS_",), imports_quietly=True)
