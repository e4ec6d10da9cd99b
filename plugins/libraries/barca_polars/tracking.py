"""What polars reads and writes. Its readers take a file, a folder or a glob."""

import re
from types import ModuleType

from barca_core.plugin.tracking import Afterwards, LibraryCall, LibraryTracking, Tracking

_FORMATS = (
    *("csv", "csv_batched", "parquet", "parquet_schema", "parquet_metadata", "ipc", "ipc_schema", "ipc_stream"),
    *("json", "ndjson", "avro", "lines", "excel", "ods", "delta", "lance"),
)
# Its SQL takes a path only as the literal argument of a table function.
_PATH_IN_SQL = re.compile(r"\bread_\w+\s*\(\s*'((?:[^']|'')*)'", re.IGNORECASE)


def _patch(module: ModuleType, tracking: Tracking) -> None:
    def read(call: LibraryCall) -> None:
        tracking.read(call.argument(0, "source"), globs=call.options.get("glob", True))

    def write(call: LibraryCall) -> Afterwards:
        target = call.argument(1, "file", "path", "target", "workbook")
        if type(target).__name__.startswith("Partition"):
            target = [value for value in _fields(target) if isinstance(value, str) or hasattr(value, "__fspath__")][:1]
        find_files = tracking.write(target)
        if call.options.get("lazy"):
            tracking.at_step_end(find_files)
        return find_files

    def query(call: LibraryCall) -> None:
        paths = _PATH_IN_SQL.findall(str(call.argument(1, "query")))
        tracking.read([path.replace("''", "'") for path in paths], globs=True)

    tracking.wrap(module, " ".join(f"read_{name} scan_{name}" for name in _FORMATS), read)
    tracking.wrap(module.DataFrame, " ".join(f"write_{name}" for name in _FORMATS), write)
    tracking.wrap(module.LazyFrame, " ".join(f"sink_{name}" for name in _FORMATS), write)
    tracking.wrap(module.SQLContext, "execute", query)


def _fields(target: object) -> list[object]:
    """A partitioning scheme keeps its folder in a private field, or in a dict of them."""
    values = list(getattr(target, "__dict__", {}).values())
    return [*values, *(item for value in values for item in getattr(value, "__dict__", {}).values())]


TRACKING = LibraryTracking({"polars": _patch}, own_variables=("POLARS_",))
