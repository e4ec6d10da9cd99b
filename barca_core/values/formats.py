"""What is known of a format from its provider alone, with no serializer imported."""

from barca_core.host.registry import Registry
from barca_core.model.results import Artifact, Result
from barca_core.model.serializing import FormatTrait


def has_trait(registry: Registry, format: str, trait: FormatTrait) -> bool:
    """False for a format whose serializer is gone."""
    return trait in registry.format_traits.get(format, ())


def holds_json(registry: Registry, result: Artifact | Result) -> bool:
    """Whether the artifact is JSON text, which can be read without running any of the user's code."""
    # Another serializer of the same name may have written it.
    return result.path.endswith(".json") and has_trait(registry, result.format, FormatTrait.JSON_TEXT)
