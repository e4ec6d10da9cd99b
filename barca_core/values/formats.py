"""What the coordinator may know of a result's format without loading it."""

from barca_core.host.registry import Registry
from barca_core.model.results import Result


def holds_json(registry: Registry, result: Result) -> bool:
    """Whether the artifact is JSON text, which can be read without running any of the user's code."""
    return result.format == "json" and result.path.endswith(".json")
