"""Objects and listings behind URLs as dependencies of a step."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_dependencies() -> list[Provider]:
    return [
        Provider("url", "barca_urls.kinds:UrlKind", priority=0),
        Provider("url-written", "barca_urls.kinds:WrittenUrlKind", priority=0),
    ]
