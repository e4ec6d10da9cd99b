"""An executor that gives each step a fresh interpreter."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_executors() -> list[Provider]:
    return [Provider("subprocess", "barca_subprocess.executor:SubprocessExecutor", priority=0)]
