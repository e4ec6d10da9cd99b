"""Stores plain data as JSON."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_serializers() -> list[Provider]:
    claims = ("dict", "list", "str", "int", "float", "types.NoneType")
    return [Provider("json", "barca_json.serializer:JsonSerializer", claims, priority=0)]
