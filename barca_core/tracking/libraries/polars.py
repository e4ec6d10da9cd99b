"""polars, whose readers take a file, a folder or a glob."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from barca_core.tracking.libraries.wrapping import argument, wrap
from barca_core.tracking.recorder import Recorder
from barca_core.tracking.sources import read_source, write_target

_FORMATS = "csv csv_batched parquet parquet_schema parquet_metadata ipc ipc_schema ipc_stream json ndjson avro lines"
_MORE_FORMATS = "excel ods delta lance"


def patch(module: ModuleType, recorder: Recorder) -> None:
    def reading(args: tuple[Any, ...], options: dict[str, Any]) -> None:
        read_source(recorder, argument(args, options, 0, "source"), options.get("glob", True))

    def writing(args: tuple[Any, ...], options: dict[str, Any]) -> Callable[[], None]:
        target = argument(args, options, 1, "file", "path", "target", "workbook")
        if type(target).__name__.startswith("Partition"):
            target = [value for value in _fields(target) if isinstance(value, str) or hasattr(value, "__fspath__")][:1]
        find_files = write_target(recorder, target)
        if options.get("lazy"):
            recorder.step.at_end.append(find_files)
        return find_files

    def querying(args: tuple[Any, ...], options: dict[str, Any]) -> None:
        from barca_core.tracking.libraries.sql import scan

        for use, path in scan(str(argument(args, options, 1, "query")), ()):
            if use == "read":
                read_source(recorder, path, globs=True)

    for name in f"{_FORMATS} {_MORE_FORMATS}".split():
        wrap(recorder, module, f"read_{name} scan_{name}", reading)
        wrap(recorder, module.DataFrame, f"write_{name}", writing)
        wrap(recorder, module.LazyFrame, f"sink_{name}", writing)
    wrap(recorder, module.SQLContext, "execute", querying)


def _fields(target: object) -> list[object]:
    """A partitioning scheme keeps its folder in a private field, or in a dict of them."""
    values = list(getattr(target, "__dict__", {}).values())
    return [*values, *(item for value in values for item in getattr(value, "__dict__", {}).values())]
