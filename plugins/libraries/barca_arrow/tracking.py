"""What pyarrow reads and writes, and through it the parquet, feather and ORC functions of pandas."""

from functools import partial
from types import ModuleType
from typing import Any

from barca_core.plugin.globs import escape
from barca_core.plugin.tracking import Afterwards, LibraryCall, LibraryTracking, Tracking, local_paths

_PATH_KEYWORDS = (
    *("source", "input_file", "path", "where", "path_or_paths", "metadata_path"),
    *("output_file", "dest", "sink", "base_dir"),
)


def _patch_files(module: ModuleType, tracking: Tracking) -> None:
    """Whatever is given a path and no file system opens it by one of these."""
    tracking.wrap(module, "memory_map", partial(_open, tracking, 0))
    tracking.wrap(module.OSFile, "__new__", partial(_open, tracking, 1))
    tracking.wrap(module, "create_memory_map", lambda call: tracking.write(_paths(call, 0)))


def _patch_filesystems(module: ModuleType, tracking: Tracking) -> None:
    def paths(call: LibraryCall) -> list[str]:
        return _on(call.args[0], call.argument(1, "path"))

    def ask(call: LibraryCall) -> None:
        asked, caller = call.argument(1, "paths_or_selector"), tracking.caller()
        if caller and not caller.through:
            if isinstance(asked, module.FileSelector):
                for folder in _on(call.args[0], asked.base_dir):
                    tracking.list_matches(f"{escape(folder)}/{'**' if asked.recursive else '*'}")
            tracking.read_size(_on(call.args[0], asked))

    owner = module.FileSystem
    tracking.wrap(owner, "open_input_file open_input_stream", lambda call: tracking.read(paths(call)))
    tracking.wrap(owner, "open_output_stream delete_file delete_dir", lambda call: tracking.write(paths(call)))
    tracking.wrap(owner, "get_file_info", ask)


def _patch_datasets(module: ModuleType, tracking: Tracking) -> None:
    tracking.wrap(module, "dataset parquet_dataset", lambda call: tracking.read(_paths(call, 0)))
    tracking.wrap(module, "write_dataset", partial(_visit_written, tracking))


def _patch_parquet(module: ModuleType, tracking: Tracking) -> None:
    for reader in (module.ParquetFile, module.ParquetDataset):
        tracking.wrap(reader, "__init__", lambda call: tracking.read(_paths(call, 1)))


def _open(tracking: Tracking, position: int, call: LibraryCall) -> Afterwards | None:
    mode, paths = str(call.argument(position + 1, "mode") or "r"), _paths(call, position)
    if "w" not in mode and "a" not in mode:
        tracking.read(paths)
    return tracking.write(paths) if "w" in mode or "+" in mode else None


def _paths(call: LibraryCall, position: int) -> list[str]:
    return _on(call.options.get("filesystem"), call.argument(position, *_PATH_KEYWORDS))


def _on(filesystem: Any, given: object) -> list[str]:
    paths = list(local_paths(given))
    while getattr(filesystem, "type_name", "") == "subtree":
        paths, filesystem = [filesystem.base_path + path for path in paths], filesystem.base_fs
    # That of fsspec has the same name.
    is_local = filesystem is None or any(each.__name__ == "LocalFileSystem" for each in type(filesystem).__mro__)
    return paths if is_local else []


def _visit_written(tracking: Tracking, call: LibraryCall) -> Afterwards:
    """Ask for each file's name: many keys may write to one dataset, and it may be large."""
    add, visitor, written = tracking.write_in(_paths(call, 1)), call.options.get("file_visitor"), []

    def visit(file: Any) -> None:
        written.append(file.path)
        if visitor:
            visitor(file)

    call.options["file_visitor"] = visit
    return lambda: add(_on(call.options.get("filesystem"), written))


TRACKING = LibraryTracking(
    {
        "pyarrow": _patch_files,
        "pyarrow.fs": _patch_filesystems,
        "pyarrow.dataset": _patch_datasets,
        "pyarrow.parquet.core": _patch_parquet,
    },
    own_variables=("PYARROW_", "ARROW_"),
)
