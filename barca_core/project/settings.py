"""barca.toml and the BARCA_* variables. A variable beats the file; commands put their flags over both."""

import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from barca_core.model.errors import UsageError, did_you_mean
from barca_core.model.tuples import NamedTuple
from barca_core.project import setting_types as types
from barca_core.project.setting_types import Size


class Settings(NamedTuple):
    """The settings of barca.toml and the variables, with their defaults. docs/configuration.md explains each."""

    default_env: str = "default"
    require_env: bool = False
    output: str | None = None
    as_of: float | None = None
    include: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    executor: str = "pool"
    pool_size: int | None = None
    capacity: int | None = None
    # Whether `pool_size` comes from `-j`, and so bounds the steps with `concurrency=` too.
    strict_pool_size: bool = False
    max_size: Size = Size(share=0.1)
    ignore_env: tuple[str, ...] = ()
    ignore_files: tuple[str, ...] = ()
    kernel_tracking: bool = True
    packages: bool = True
    disable: tuple[str, ...] = ()
    plugins: Mapping[str, Mapping[str, Any]] = {}
    remote_uri: str | None = None
    remote: bool = True
    remote_read_only: bool = False
    storage_options: Mapping[str, Mapping[str, Any]] = {}
    transfer_concurrency: int = 4
    transfer_timeout: float = 600
    server_url: str | None = None
    server_max_runs: int | None = None
    server_drain_timeout: float | None = None
    server_run_timeout: float | None = None
    server_capacity: int | None = None
    params_file: str | None = None
    params: Mapping[str, Any] = {}
    # By environment, its `params` and its `fallback`.
    envs: Mapping[str, Mapping[str, Any]] = {}

    @property
    def has_remote(self) -> bool:
        return bool(self.remote and self.remote_uri)


class _Setting(NamedTuple):
    """Where a field of `Settings` comes from: its key in barca.toml and its variable, either of which may be empty."""

    field: str
    key: str
    variable: str
    check: Callable[[Any], Any]


_SETTINGS = [
    _Setting("default_env", "default_env", "", types.text),
    _Setting("require_env", "require_env", "BARCA_REQUIRE_ENV", types.switch),
    _Setting("params_file", "params_file", "", types.text),
    _Setting("params", "params", "", types.table),
    _Setting("envs", "env", "", types.envs),
    _Setting("output", "", "BARCA_OUTPUT", types.output),
    _Setting("as_of", "", "BARCA_AS_OF", types.instant),
    _Setting("include", "discovery.include", "", types.texts),
    _Setting("exclude", "discovery.exclude", "", types.texts),
    _Setting("executor", "execution.executor", "BARCA_EXECUTOR", types.text),
    _Setting("pool_size", "execution.pool_size", "BARCA_POOL_SIZE", types.count),
    _Setting("capacity", "execution.capacity", "BARCA_CAPACITY", types.count),
    _Setting("max_size", "cache.max_size", "BARCA_CACHE_MAX_SIZE", types.size),
    _Setting("ignore_env", "cache.ignore_env", "", types.texts),
    _Setting("ignore_files", "cache.ignore_files", "", types.texts),
    _Setting("kernel_tracking", "cache.kernel_tracking", "BARCA_KERNEL_TRACKING", types.switch),
    _Setting("packages", "cache.packages", "", types.switch),
    _Setting("disable", "plugins.disable", "", types.texts),
    _Setting("remote_uri", "remote.uri", "BARCA_REMOTE_URI", types.text),
    _Setting("remote", "", "BARCA_REMOTE", types.switch),
    _Setting("remote_read_only", "remote.read_only", "BARCA_REMOTE_READ_ONLY", types.switch),
    _Setting("storage_options", "remote.storage_options", "BARCA_STORAGE_OPTIONS", types.tables),
    _Setting("transfer_concurrency", "remote.transfer_concurrency", "BARCA_TRANSFER_CONCURRENCY", types.count),
    _Setting("transfer_timeout", "remote.transfer_timeout", "BARCA_TRANSFER_TIMEOUT", types.seconds),
    _Setting("server_url", "server.url", "BARCA_SERVER", types.text),
    _Setting("server_max_runs", "server.max_runs", "", types.count),
    _Setting("server_drain_timeout", "server.drain_timeout", "", types.seconds),
    _Setting("server_run_timeout", "server.run_timeout_seconds", "", types.seconds),
    _Setting("server_capacity", "server.capacity", "", types.count),
]
_BY_KEY = {key: (field, check) for field, key, _, check in _SETTINGS if key}
_TABLES = {key.partition(".")[0] for key in _BY_KEY if "." in key}
# Short for [plugins.<name>].
_PLUGIN_TABLES = ("alerts",)
_PREFIX = "BARCA_"
# With those that are read where they are used.
_VARIABLES = {"BARCA_SERVER_TOKEN", "BARCA_REMOTE_SIGNING_KEY", "BARCA_ENV", "BARCA_LOG"}
_VARIABLES.update(setting.variable for setting in _SETTINGS if setting.variable)

_ONE_STORE = "Name the store with `[remote] uri` or BARCA_REMOTE_URI. Results go to <uri>/<env>/artifacts/."
_NO_SHARED_HISTORY = "Remove it. A remote store shares results by itself, and each machine keeps its own history."

# What to do about each key and variable of the Rust barca that this one lacks. Going on without it would mislead.
_FOREIGN = {
    "remote.artifacts_uri": _ONE_STORE,
    "remote.state": _NO_SHARED_HISTORY,
    "remote.state_uri": _NO_SHARED_HISTORY,
    "remote.push_retries": _NO_SHARED_HISTORY,
    "BARCA_ARTIFACT_URI": _ONE_STORE,
    "BARCA_STATE": _NO_SHARED_HISTORY,
    "BARCA_STATE_URI": _NO_SHARED_HISTORY,
    "BARCA_PUSH_RETRIES": _NO_SHARED_HISTORY,
}


def read_settings(root: str, environ: Mapping[str, str]) -> Settings:
    values = _from_file(os.path.join(root, "barca.toml"))
    for field, _, variable, check in _SETTINGS:
        if text := environ.get(variable):
            value = checked(check, types.RawText(text), variable)
            if check is types.tables:
                stated = values.get(field, {})
                value = {name: {**stated.get(name, {}), **value.get(name, {})} for name in (*stated, *value)}
            values[field] = value
    for variable in _unknown_variables(environ):
        _refuse_foreign(variable, "")
    return Settings(**values)


def variable_warnings(environ: Mapping[str, str]) -> Iterator[str]:
    """Only warnings, since other tools may use names that start as ours do."""
    for variable in _unknown_variables(environ):
        from difflib import get_close_matches

        # The shared prefix would make any two names look alike.
        near = get_close_matches(variable.removeprefix(_PREFIX), [name.removeprefix(_PREFIX) for name in _VARIABLES])
        hint = f"Did you mean {_PREFIX}{near[0]}?" if near else "`barca docs configuration` lists the variables."
        yield f"{variable} is set, but barca has no such variable. {hint}"


def _unknown_variables(environ: Mapping[str, str]) -> list[str]:
    return [name for name in environ if name.startswith(_PREFIX) and name not in _VARIABLES and environ[name]]


def _refuse_foreign(name: str, place: str) -> None:
    if name in _FOREIGN:
        raise UsageError(f"{place}'{name}' is a setting of the Rust barca, which this one lacks.", _FOREIGN[name])


def checked(check: Callable[[Any], Any], value: object, place: str) -> Any:
    try:
        return check(value)
    except ValueError as expected:
        # Storage options hold credentials.
        shown = "its value" if check is types.tables else repr(value)
        raise UsageError(f"{place}: {shown} is not valid.", f"Give {expected}.") from None


def _from_file(path: str) -> dict[str, Any]:
    if not os.path.isfile(path) or not os.path.getsize(path):
        return {}
    import tomllib

    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read()
        document = tomllib.loads(text)
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"barca.toml: {error}", "Correct the file, and save it as UTF-8.") from None
    values: dict[str, Any] = {}
    for key, value in _flattened(document):
        table, _, name = key.rpartition(".")
        if key in _BY_KEY:
            field, check = _BY_KEY[key]
            values[field] = checked(check, value, f"{_place(text, name)}: {key}")
        elif (table == "plugins" or key in _PLUGIN_TABLES) and isinstance(value, dict):
            values.setdefault("plugins", {})[name] = value
        elif key in _TABLES or key in _PLUGIN_TABLES:
            raise UsageError(f"{_place(text, name)}: '{key}' is a table.", f"Write [{key}], with its settings below.")
        else:
            _refuse_foreign(key, f"{_place(text, name)}: ")
            elsewhere = [each for each in _BY_KEY if each.endswith(f".{name}")]
            known = [*_BY_KEY, *_TABLES, *_PLUGIN_TABLES]
            remedy = f"Did you mean '{elsewhere[0]}'?" if elsewhere else did_you_mean(key, known)
            raise UsageError(
                f"{_place(text, name)}: barca has no setting '{key}'.",
                remedy or "Remove it. `barca docs configuration` lists the settings.",
            )
    return values


def _flattened(document: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in document.items():
        if key in _TABLES and isinstance(value, dict):
            yield from ((f"{key}.{name}", inner) for name, inner in value.items())
        else:
            yield key, value


def _place(text: str, name: str) -> str:
    """tomllib keeps no positions, so this is the first line that starts with the name."""
    for number, line in enumerate(text.splitlines(), 1):
        if line.partition("=")[0].strip(" \t[]\"'").rpartition(".")[2] == name:
            return f"barca.toml:{number}"
    return "barca.toml"
