"""What barca knows about PyTorch."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_libraries() -> list[Provider]:
    return [Provider("torch", "barca_torch", ("torch",), priority=0)]
