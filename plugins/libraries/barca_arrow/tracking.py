"""What pyarrow reads and writes, and through it the parquet, feather and ORC functions of pandas."""

from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any

from barca_arrow.locations import Locations, locate
from barca_core.plugin.globs import escape
from barca_core.plugin.tracking import Afterwards, Handler, LibraryCall, LibraryTracking, Tracking

if TYPE_CHECKING:
    from barca_core.plugin.url_tracking import UrlTracker

_PATH_KEYWORDS = (
    *("source", "input_file", "path", "where", "path_or_paths", "metadata_path", "paths", "file"),
    *("output_file", "dest", "sink", "base_dir"),
)


def _patch_files(module: ModuleType, tracking: Tracking) -> None:
    """Whatever is given a path and no file system opens it by one of these."""
    tracking.wrap(module, "memory_map", partial(_open, tracking, 0))
    tracking.wrap(module.OSFile, "__new__", partial(_open, tracking, 1))
    tracking.wrap(module, "create_memory_map", lambda call: _write(tracking, _given(call, 0)))


def _patch_filesystems(module: ModuleType, tracking: Tracking) -> None:
    def own(call: LibraryCall, position: int = 1, name: str = "path") -> Locations:
        return locate(call.args[0], call.argument(position, name))

    def ask(call: LibraryCall) -> Afterwards | None:
        asked, caller = call.argument(1, "paths_or_selector"), tracking.caller()
        if not caller or any(frame.f_globals.get("__name__", "").startswith("pyarrow") for frame in caller.through):
            return None
        from barca_core.plugin.urls import Question

        urls = _urls(tracking)
        if isinstance(asked, module.FileSelector):
            folders, pattern = locate(call.args[0], asked.base_dir), "**" if asked.recursive else "*"
            tracking.list_matches([f"{escape(folder)}/{pattern}" for folder in folders.paths])
            urls.ask(Question.VERSIONS, [url.below(pattern) for url in folders.urls])
            return lambda: tracking.read_size(locate(call.args[0], call.result).paths if folders.paths else None)
        found = locate(call.args[0], asked)
        tracking.read_size(found.paths)
        urls.ask(Question.VERSION, found.urls)
        urls.ask(Question.EXISTS, found.urls)
        return None

    def copy(call: LibraryCall) -> Afterwards:
        _read(tracking, own(call, 1, "src"))
        return _write(tracking, own(call, 2, "dest"))

    def move(call: LibraryCall) -> Afterwards:
        afterwards = copy(call), _write(tracking, own(call, 1, "src"))
        return lambda: [function() for function in afterwards]

    def copy_files(call: LibraryCall) -> Afterwards:
        _read(tracking, locate(call.argument(2, "source_filesystem"), call.argument(0, "source")))
        return _write(tracking, locate(call.argument(3, "destination_filesystem"), call.argument(1, "destination")))

    owner, writers = module.FileSystem, "open_output_stream delete_file delete_dir delete_dir_contents"
    tracking.wrap(owner, "open_input_file open_input_stream", lambda call: _read(tracking, own(call)))
    tracking.wrap(owner, writers, lambda call: _write(tracking, own(call)))
    tracking.wrap(owner, "get_file_info", ask)
    tracking.wrap(owner, "copy_file", copy)
    tracking.wrap(owner, "move", move)
    tracking.wrap(module, "copy_files", copy_files)


def _patch_datasets(module: ModuleType, tracking: Tracking) -> None:
    def reader(position: int, filesystem: int | None = None) -> Handler:
        return lambda call: _read(tracking, _given(call, position, filesystem))

    def discover(call: LibraryCall) -> None:
        given = call.argument(2, "paths_or_selector")
        _read(tracking, locate(call.argument(1, "filesystem"), getattr(given, "base_dir", given)))

    def from_metadata(call: LibraryCall) -> Afterwards:
        _read(tracking, _given(call, 0, 2))
        return lambda: _read(tracking, locate(call.result.filesystem, call.result.files)) if call.result else None

    def from_paths(call: LibraryCall) -> None:
        # Whether the class is among the arguments depends on how pyarrow was compiled.
        start = int(bool(call.args) and isinstance(call.args[0], type))
        _read(tracking, _given(call, start, start + 3))

    tracking.wrap(module, "dataset", reader(0, 3))
    tracking.wrap(module, "parquet_dataset", from_metadata)
    tracking.wrap(module, "write_dataset", partial(_visit_written, tracking))
    tracking.wrap(module.FileSystemDataset, "from_paths", from_paths)
    tracking.wrap(module.FileSystemDatasetFactory, "__init__", discover)
    tracking.wrap(module.FileFormat, "inspect make_fragment", reader(1, 2))
    if "make_fragment" in vars(parquet := getattr(module, "ParquetFileFormat", object)):
        tracking.wrap(parquet, "make_fragment", reader(1, 2))


def _patch_parquet(module: ModuleType, tracking: Tracking) -> None:
    tracking.wrap(module.ParquetFile, "__init__", lambda call: _read(tracking, _given(call, 1)))
    tracking.wrap(module.ParquetDataset, "__init__", lambda call: _read(tracking, _given(call, 1, 2)))


def _open(tracking: Tracking, position: int, call: LibraryCall) -> Afterwards | None:
    mode, paths = str(call.argument(position + 1, "mode") or "r"), _given(call, position).paths
    if "w" not in mode and "a" not in mode:
        tracking.read(paths)
    return tracking.write(paths) if "w" in mode or "+" in mode else None


def _given(call: LibraryCall, position: int, filesystem: int | None = None) -> Locations:
    files = call.options.get("filesystem") if filesystem is None else call.argument(filesystem, "filesystem")
    return locate(files, call.argument(position, *_PATH_KEYWORDS))


def _urls(tracking: Tracking) -> "UrlTracker":
    from barca_core.plugin.url_tracking import UrlTracker

    return UrlTracker(tracking)


def _read(tracking: Tracking, locations: Locations) -> None:
    tracking.read(locations.paths)
    if locations.urls:
        _urls(tracking).read(locations.urls)


def _write(tracking: Tracking, locations: Locations) -> Afterwards:
    if locations.urls:
        _urls(tracking).write(locations.urls)
    return tracking.write(locations.paths)


def _visit_written(tracking: Tracking, call: LibraryCall) -> Afterwards:
    """Ask for each file's name: many keys may write to one dataset, and it may be large."""
    folder, visitor, written = _given(call, 1), call.options.get("file_visitor"), []
    add = tracking.write_in(folder.paths)
    if folder.urls:
        _urls(tracking).write(folder.urls)

    def visit(file: Any) -> None:
        written.append(file.path)
        if visitor:
            visitor(file)

    call.options["file_visitor"] = visit
    return lambda: add(locate(call.options.get("filesystem"), written).paths)


TRACKING = LibraryTracking(
    {
        "pyarrow": _patch_files,
        "pyarrow.fs": _patch_filesystems,
        "pyarrow.dataset": _patch_datasets,
        "pyarrow.parquet.core": _patch_parquet,
    },
    own_variables=("PYARROW_", "ARROW_"),
    imports_quietly=True,
)
