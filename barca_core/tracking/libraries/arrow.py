"""pyarrow, and through it the parquet, feather and ORC functions of pandas."""

import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from barca_core.tracking.libraries.wrapping import Handler, argument, stand_in, wrap
from barca_core.tracking.python_io import read_pattern
from barca_core.tracking.recorder import Recorder
from barca_core.tracking.sources import local_paths, read_source, write_target
from barca_core.tracking.states import MISSING

_PATH_KEYWORDS = (
    *("source", "input_file", "path", "where", "path_or_paths", "metadata_path"),
    *("output_file", "dest", "sink", "base_dir"),
)
# By module: the functions that read their first argument, that write their first, and that write their second.
_FUNCTIONS = {
    "pyarrow": ("input_stream", "output_stream create_memory_map", ""),
    "pyarrow.csv": ("read_csv open_csv", "", "write_csv"),
    "pyarrow.json": ("read_json open_json", "", ""),
    "pyarrow.feather": ("read_table", "", "write_feather"),
    "pyarrow.dataset": ("dataset parquet_dataset", "", ""),
}
# The classes that read the path that they are made with, and those that write it.
_CLASSES = {
    "pyarrow.ipc": ("RecordBatchFileReader RecordBatchStreamReader", "RecordBatchFileWriter RecordBatchStreamWriter"),
    "pyarrow.orc": ("ORCFile", "ORCWriter"),
    "pyarrow.parquet.core": ("ParquetFile ParquetDataset", "ParquetWriter"),
}


def patch(module: ModuleType, recorder: Recorder) -> None:
    def reading(position: int) -> Handler:
        return lambda args, options: read_source(recorder, _paths(args, options, position))

    def writing(position: int) -> Handler:
        return lambda args, options: write_target(recorder, _paths(args, options, position))

    def by_mode(position: int) -> Handler:
        def handler(args: tuple[Any, ...], options: dict[str, Any]) -> Callable[[], None] | None:
            mode = str(argument(args, options, position + 1, "mode") or "r")
            if "w" not in mode and "a" not in mode:
                reading(position)(args, options)
            return writing(position)(args, options) if "w" in mode or "+" in mode else None

        return handler

    name = module.__name__
    for names, handler in zip(_FUNCTIONS.get(name, ()), (reading(0), writing(0), writing(1)), strict=False):
        wrap(recorder, module, names, handler)
    for names, handler in zip(_CLASSES.get(name, ()), (reading(1), writing(1)), strict=False):
        for each in names.split():
            wrap(recorder, getattr(module, each), "__init__", handler)
    if name == "pyarrow":
        wrap(recorder, module, "memory_map", by_mode(0))
        wrap(recorder, stand_in(module, "OSFile"), "__new__", by_mode(1))
    elif name == "pyarrow.csv":
        wrap(recorder, stand_in(module, "CSVWriter"), "__init__", writing(1))
    elif name == "pyarrow.dataset":
        wrap(recorder, module, "write_dataset", lambda args, options: _visit_written(recorder, args, options))
    elif name == "pyarrow.fs":
        local = stand_in(module, "LocalFileSystem")
        wrap(recorder, local, "open_input_file open_input_stream", reading(1))
        wrap(recorder, local, "open_output_stream delete_file delete_dir", writing(1))
        wrap(recorder, local, "get_file_info", lambda args, options: _list(recorder, argument(args, options, 1)))


def _paths(args: tuple[Any, ...], options: dict[str, Any], position: int) -> list[str]:
    return _on(options.get("filesystem"), argument(args, options, position, *_PATH_KEYWORDS))


def _on(filesystem: Any, given: object) -> list[str]:
    paths = list(local_paths(given))
    while getattr(filesystem, "type_name", "") == "subtree":
        paths, filesystem = [filesystem.base_path + path for path in paths], filesystem.base_fs
    return paths if filesystem is None or type(filesystem).__name__ == "LocalFileSystem" else []


def _visit_written(recorder: Recorder, args: tuple[Any, ...], options: dict[str, Any]) -> Callable[[], None] | None:
    """Ask for each file's name: many keys may write to one dataset, and it may be large."""
    folder = next(map(recorder.written_name, _paths(args, options, 1)), None)
    if not folder:
        return None
    recorder.write(folder)
    visitor, written = options.get("file_visitor"), []

    def visit(file: Any) -> None:
        written.append(file.path)
        if visitor:
            visitor(file)

    def note_files() -> None:
        for path in _on(options.get("filesystem"), written):
            if name := recorder.names.of(path):
                recorder.write(name, before=MISSING)

    options["file_visitor"] = visit
    return note_files


def _list(recorder: Recorder, selector: Any) -> None:
    from barca_core.tracking.patterns import escape

    caller = recorder.stack.caller()
    if caller and not caller.through:
        if isinstance(selector, sys.modules["pyarrow.fs"].FileSelector):
            pattern = os.path.join(escape(selector.base_dir), "**" if selector.recursive else "*")
            read_pattern(recorder, "glob-all", pattern)
        for name in filter(None, map(recorder.names.of, local_paths(selector))):
            recorder.read("size", name)
