"""What a running step can call."""

from __future__ import annotations

from barca_core.model import markers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from pathlib import Path
    from typing import Any, TypeVar

    from duckdb import DuckDBPyConnection

    T = TypeVar("T")


def parallel(*callables: Callable[[], T]) -> list[T | markers.ParallelError]:
    """Run each `functools.partial` in a worker of its own, uncached, and return the results in order.

    A branch that raises gives a `ParallelError`. Outside barca, the branches are simply called.
    """
    if markers.run_branches is None:
        return [branch() for branch in callables]
    return markers.run_branches(callables)


def parallel_map(fn: Callable[..., T], items: Iterable[Any], **kwargs: Any) -> list[T | markers.ParallelError]:
    """`parallel` over `fn(item, **kwargs)`."""
    from functools import partial

    return parallel(*(partial(fn, item, **kwargs) for item in items))


def context() -> markers.StepContext:
    """The running step's `period`, `env`, `run_id`, `node`, `key` and `attempt`. Outside barca, placeholders."""
    return markers.running.context() if markers.running else markers.StepContext(None, "default", "", "", None, 1)


def output_dir() -> Path:
    """An empty folder whose files are stored with the step's result. Return its path, or paths into it."""
    return _folder(markers.running.output_dir() if markers.running else None)


def checkpoint_dir() -> Path:
    """A folder that the step finds again after a failure or a kill, while its code, inputs and reads are the same."""
    return _folder(markers.running.checkpoint_dir() if markers.running else None)


def _folder(given: str | None) -> Path:
    """Outside barca, a new one that is removed when the program ends."""
    from pathlib import Path

    if not given:
        import atexit
        import shutil
        import tempfile

        atexit.register(shutil.rmtree, given := tempfile.mkdtemp(prefix="barca-"), ignore_errors=True)
    return Path(given)


def secret(name: str, /) -> str:
    """A variable, or else its value in the root's `.env`. It is in no hash, and is masked in logs and errors."""
    value = markers.running.secret(name) if markers.running else None
    if value is None:
        from barca_core.project.credentials import Credentials
        from barca_core.project.project import find_project

        project = find_project()
        value = Credentials(project.root, project.environ).look_up(name)
    if value is None:
        raise LookupError(f"the secret {name} is not set. Set that variable, or add a line {name}=... to .env")
    return value


def param(name: str, default: Any = markers.UNSET) -> Any:
    """A value from `--set`, barca.toml or the `params_file`. A step that reaches it runs again when it changes."""
    if not isinstance(name, str) or "=" in name or not all(name.split(".")):
        raise ValueError(f'{name!r} can\'t name a parameter. Give a name like "rate" or "train.rate"')
    if markers.read_param:
        value = markers.read_param(name, default)
    else:
        from barca_core.model.params import as_text, look_up
        from barca_core.project.params import merged_sources, param_sources
        from barca_core.project.project import find_project

        value, _ = look_up(as_text(merged_sources(param_sources(find_project()))), name, default)
    if value is markers.UNSET:
        raise LookupError(
            f"the parameter {name} is not set. Set it under [params] in barca.toml, in the params_file or with "
            f"--set {name}=..., or give param() a default"
        )
    return value


def duckdb_connection() -> DuckDBPyConnection:
    """DuckDB's default connection, where each relation input of the running step is a view named for its parameter."""
    import duckdb

    # Before DuckDB 1.2 it is the connection itself.
    connection: Any = duckdb.default_connection
    return connection() if callable(connection) else connection  # type: ignore[no-any-return]
