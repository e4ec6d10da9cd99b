"""What polars reads and writes. Its readers take a file, a folder or a glob."""

import re
from types import ModuleType

from barca_core.plugin.tracking import Afterwards, LibraryCall, LibraryTracking, Tracking
from barca_core.plugin.unmocked import os
from barca_core.plugin.url_tracking import UrlTracker, azure_endpoint, parse_all, s3_endpoint, url_texts
from barca_core.plugin.urls import ObjectUrl

_FORMATS = (
    *("csv", "csv_batched", "parquet", "parquet_schema", "parquet_metadata", "ipc", "ipc_schema", "ipc_stream"),
    *("json", "ndjson", "avro", "lines", "excel", "ods", "delta", "lance"),
)
# Its SQL takes a path only as a literal: the argument of a table function, or the name of a table.
_PATH_IN_SQL = re.compile(r"\b(?:read_\w+\s*\(|from|join)\s*'((?:[^']|'')*)'", re.IGNORECASE)


def _patch(module: ModuleType, tracking: Tracking) -> None:
    urls = UrlTracker(tracking)

    def read(call: LibraryCall) -> None:
        source, globs = call.argument(0, "source"), call.options.get("glob", True)
        tracking.read(source, globs=globs)
        urls.read(_urls(source, call), globs=globs)

    def write(call: LibraryCall) -> Afterwards:
        target = call.argument(1, "file", "path", "target", "workbook")
        if type(target).__name__.startswith("Partition"):
            target = [value for value in _fields(target) if isinstance(value, str) or hasattr(value, "__fspath__")][:1]
        urls.write(_urls(target, call))
        find_files = tracking.write(target)
        if call.options.get("lazy"):
            tracking.at_step_end(find_files)
        return find_files

    def query(call: LibraryCall) -> None:
        paths = [path.replace("''", "'") for path in _PATH_IN_SQL.findall(str(call.argument(1, "query")))]
        tracking.read(paths, globs=True)
        urls.read(_urls(paths, call), globs=True)

    tracking.wrap(module, " ".join(f"read_{name} scan_{name}" for name in _FORMATS), read)
    tracking.wrap(module.DataFrame, " ".join(f"write_{name}" for name in _FORMATS), write)
    tracking.wrap(module.LazyFrame, " ".join(f"sink_{name}" for name in _FORMATS), write)
    tracking.wrap(module.SQLContext, "execute", query)
    for owner in (module.DataFrame, module.LazyFrame, module.Expr):
        tracking.wrap(owner, "deserialize", lambda call: tracking.read(call.argument(1, "source")))
        tracking.wrap(owner, "serialize", lambda call: tracking.write(call.argument(1, "file")))


def _urls(given: object, call: LibraryCall) -> list[ObjectUrl]:
    """A setting may be spelled in either case, and with or without its provider's name."""
    if not (texts := url_texts(given)):
        return []
    settings = (call.options.get("storage_options") or {}).items()
    options = {re.sub("^(aws|azure|google)_(storage_)?", "", name.lower()): value for name, value in settings}
    endpoint = options.get("endpoint_url") or options.get("endpoint")
    endpoints = {
        "s3": endpoint or options.get("client_kwargs", {}).get("endpoint_url") or s3_endpoint(),
        "gs": endpoint or options.get("base_url"),
        "abfs": endpoint or azure_endpoint(options.get("account_name")),
    }
    endpoints["s3"] = endpoints["s3"] or os.environ.get("AWS_ENDPOINT")
    return parse_all(texts, endpoints)


def _fields(target: object) -> list[object]:
    """A partitioning scheme keeps its folder in a private field, or in a dict of them."""
    values = list(getattr(target, "__dict__", {}).values())
    return [*values, *(item for value in values for item in getattr(value, "__dict__", {}).values())]


TRACKING = LibraryTracking({"polars": _patch}, own_variables=("POLARS_",), imports_quietly=True)
