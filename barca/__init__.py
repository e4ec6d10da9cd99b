"""Decorate plain functions with `asset`, `sensor` and `task`, and let barca run and cache them."""

from barca._declarations import (
    asset,
    asset_ref,
    batches,
    batches_by,
    check,
    collect,
    daily,
    group,
    hourly,
    monthly,
    partitions,
    partitions_from,
    pick,
    previous,
    sensor,
    sink,
    tagged,
    task,
    unsafe,
    weekly,
    window,
)
from barca._steps import checkpoint_dir, context, duckdb_connection, output_dir, parallel, parallel_map, param, secret
from barca_core import __version__ as __version__
from barca_core.model.markers import Always, BranchResultError, Failed, Group, Manual, ParallelError, Schedule

TYPE_CHECKING = False
if TYPE_CHECKING:
    from barca._api import BarcaError, get, history, plan, run, stats
    from barca._notebooks import accept as accept
    from barca._notebooks import diff as diff
    from barca._notebooks import graph as graph
    from barca._notebooks import inputs as inputs
    from barca._notebooks import sql as sql
    from barca._notebooks import status as status
    from barca._notebooks import tag as tag
    from barca._notebooks import versions as versions
else:

    def __getattr__(name: str) -> object:
        # Pipelines import this package in every worker, and few of them call the API.
        # These names are too common for `from barca import *` to take.
        if name in ("accept", "diff", "graph", "inputs", "sql", "status", "tag", "versions"):
            import barca._notebooks

            return getattr(barca._notebooks, name)
        if name not in __all__:
            raise AttributeError(f"module 'barca' has no attribute '{name}'")
        import barca._api

        return getattr(barca._api, name)


__all__ = [
    "Always",
    "BarcaError",
    "BranchResultError",
    "Failed",
    "Group",
    "Manual",
    "ParallelError",
    "Schedule",
    "asset",
    "asset_ref",
    "batches",
    "batches_by",
    "check",
    "checkpoint_dir",
    "collect",
    "context",
    "daily",
    "duckdb_connection",
    "get",
    "group",
    "history",
    "hourly",
    "monthly",
    "output_dir",
    "parallel",
    "parallel_map",
    "param",
    "partitions",
    "partitions_from",
    "pick",
    "plan",
    "previous",
    "run",
    "secret",
    "sensor",
    "sink",
    "stats",
    "tagged",
    "task",
    "unsafe",
    "weekly",
    "window",
]
