"""What barca knows about joblib."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_libraries() -> list[Provider]:
    return [Provider("joblib", "barca_joblib", ("joblib", "loky"), priority=0)]
