"""Stores plain data as JSON."""

from barca_core.plugin import FormatTrait, Provider, hookimpl


@hookimpl
def barca_serializers() -> list[Provider]:
    claims = ("dict", "list", "str", "int", "float", "types.NoneType")
    traits = (FormatTrait.DATA_ONLY, FormatTrait.JSON_TEXT)
    return [Provider("json", "barca_json.serializer:JsonSerializer", claims, priority=0, traits=traits)]
