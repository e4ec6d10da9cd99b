"""An executor that runs steps on a Dask cluster."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_executors() -> list[Provider]:
    return [Provider("dask", "barca_dask.executor:DaskExecutor")]
