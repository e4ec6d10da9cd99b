"""What a use of a library may do when a top-level statement makes it. barca does not read libraries' source.

The general rule: a call whose result is dropped is made for its effect on the process, and an installed package may
change or call whatever it is given, while the standard library does neither. The tables hold the exceptions.
"""

import sys
from functools import cache

from barca_core.analysis.effects import Effect
from barca_core.analysis.facts import Use
from barca_core.analysis.known_names import MUTATORS

# Each name in these tuples stands for all that start with it.
_CHANGES_ARGUMENTS = (
    *("bisect.", "builtins.dict.", "builtins.list.", "builtins.next", "builtins.object.", "heapq.", "operator."),
    "random.shuffle",
)
_CALLS_ARGUMENTS = (
    *("asyncio.", "builtins.filter", "builtins.map", "builtins.max", "builtins.min", "builtins.sorted", "concurrent."),
    *("functools.reduce", "itertools.", "multiprocessing.", "operator.call", "re.sub", "threading.", "timeit."),
)
# These change an argument only if their result is dropped, or through `out=`.
_RETURNS_COPIES = ("numpy.", "pandas.", "polars.", "pyarrow.")
# Calling these for their effect changes no step's value.
_HARMLESS = (
    *("atexit.", "barca.", "builtins.", "bisect.", "heapq.", "json.dump", "logging.", "loguru.", "os.makedirs"),
    *("os.mkdir", "pprint.", "structlog.", "sys.exit", "sys.stderr.", "sys.stdout.", "time.sleep", "warnings.warn"),
)
# These change the process even when their result is kept, or give a handle on it.
_SHARED_STATE = (
    *("barca.duckdb_connection", "decimal.getcontext", "duckdb.default_connection", "duckdb.execute", "numpy.random."),
    *("os.umask", "random.", "unittest.mock.patch"),
)
_OWN_GENERATORS = ("Generator", "PCG64", "Random", "RandomState", "SeedSequence", "SystemRandom", "default_rng")
# So does a library's function that has one of these names, or whose name starts with one and "_".
_SETTERS = (
    *("chdir", "config", "configure", "disable", "enable", "field_size_limit", "init", "install", "load_dotenv"),
    *("manual_seed", "patch", "putenv", "register", "seed", "set", "setcontext", "setlocale", "setrecursionlimit"),
    *("setup", "use"),
)


@cache
def library_effect(name: str, use: int) -> Effect:
    """The effect of subclassing, decorating with or calling a dotted name."""
    top, last = name.partition(".")[0], name.rpartition(".")[2]
    is_harmless, is_dropped = name.startswith(_HARMLESS), bool(use & Use.DISCARD)
    if use & Use.BASE:
        return Effect(changes_process=last == "YAMLObject")
    if use & Use.DECORATE:
        return Effect(changes_process="register" in name and not is_harmless)
    is_installed = top not in sys.stdlib_module_names and top != "barca"
    returns_copies = f"{name}.".startswith(_RETURNS_COPIES) and not is_dropped
    sets = last in _SETTERS or last.partition("_")[0] in _SETTERS or (last in MUTATORS and name.count(".") > 1)
    shares = name.startswith(_SHARED_STATE) and last not in _OWN_GENERATORS
    return Effect(
        changes_given=(is_installed and not returns_copies) or name.startswith(_CHANGES_ARGUMENTS),
        calls_given=is_installed or name.startswith(_CALLS_ARGUMENTS),
        changes_process=shares or ((sets or is_dropped) and not is_harmless),
    )
