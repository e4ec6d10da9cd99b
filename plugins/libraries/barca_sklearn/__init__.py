"""What barca knows about scikit-learn."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_libraries() -> list[Provider]:
    return [Provider("sklearn", "barca_sklearn", ("sklearn",), priority=0)]
