"""The default executor: long-lived worker processes on this machine."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_executors() -> list[Provider]:
    return [Provider("pool", "barca_pool.executor:PoolExecutor", priority=0)]
