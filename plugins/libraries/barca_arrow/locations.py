"""Where a path leads on one of pyarrow's file systems."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from barca_core.plugin.tracking import local_paths

# What handles URLs is imported for the first of them, since every step that imports pandas loads this.
if TYPE_CHECKING:
    from barca_core.plugin.urls import ObjectUrl

_SCHEMES = {"s3": "s3", "gcs": "gs", "abfs": "abfs"}


class Locations:
    """The local paths and the objects that an argument names. fsspec's own plugin sees the objects that it serves."""

    def __init__(self, paths: list[str], urls: "Sequence[ObjectUrl]") -> None:
        self.paths, self.urls = paths, urls


def locate(filesystem: Any, given: object) -> Locations:
    """A file system may be None, one of pyarrow's or fsspec's, or the URL of a folder."""
    items: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
    # A listing's entries stand for their paths.
    items = [item.path if type(item).__name__ == "FileInfo" else item for item in items]
    if isinstance(filesystem, str):
        folder, mark, query = filesystem.partition("?")
        filesystem, items = None, [f"{folder.rstrip('/')}/{path}{mark}{query}" for path in local_paths(items)]
    paths = list(local_paths(items))
    if filesystem is None:
        return Locations(paths, _parse(items) if any(isinstance(item, str) and "://" in item for item in items) else [])
    while (kind := getattr(filesystem, "type_name", "")) == "subtree":
        paths, filesystem = [filesystem.base_path + path for path in paths], filesystem.base_fs
    if kind in _SCHEMES:
        from barca_core.plugin.url_tracking import parse_all

        # Only what it is pickled as has its settings.
        [settings] = filesystem.__reduce__()[1]
        return Locations([], parse_all((f"{_SCHEMES[kind]}://{path}" for path in paths), _endpoints(settings)))
    # That of fsspec has the same name.
    is_local = any(each.__name__ == "LocalFileSystem" for each in type(filesystem).__mro__)
    return Locations(paths if is_local else [], [])


def _parse(items: Sequence[object]) -> list["ObjectUrl"]:
    """In pyarrow's URLs, the query holds the file system's settings."""
    from urllib.parse import parse_qsl, unquote

    from barca_core.plugin.url_tracking import parse_all, url_texts

    parts = (text.partition("?") for text in url_texts(items))
    urls = (url for text, _, query in parts for url in parse_all([text], _endpoints(dict(parse_qsl(query)))))
    return [url._replace(key=unquote(url.key)) for url in urls if not url.is_web]


def _endpoints(settings: Mapping[str, Any]) -> dict[str, str | None]:
    from barca_core.plugin.url_tracking import azure_endpoint, s3_endpoint

    host = settings.get("endpoint_override")
    endpoint = host and (host if "://" in host else f"{settings.get('scheme') or 'https'}://{host}")
    account, authority = settings.get("account_name"), settings.get("blob_storage_authority") or "."
    own_azure = f"{settings.get('blob_storage_scheme')}://{authority}/{account}"
    return {
        "s3": endpoint or s3_endpoint(),
        "gs": endpoint,
        "abfs": azure_endpoint(account) if authority.startswith(".") else own_azure,
    }
