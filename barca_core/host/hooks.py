"""The hooks. All but the last are called once and return descriptions, so no plugin is imported before it is used."""

import pluggy

from barca_core.model.events import Event
from barca_core.model.providers import Provider

API_VERSION = 1

hookspec = pluggy.HookspecMarker("barca")
hookimpl = pluggy.HookimplMarker("barca")


class Hooks:
    @hookspec
    def barca_parsers(self) -> list[Provider]:
        return []

    @hookspec
    def barca_serializers(self) -> list[Provider]:
        return []

    @hookspec
    def barca_stores(self) -> list[Provider]:
        return []

    @hookspec
    def barca_executors(self) -> list[Provider]:
        return []

    @hookspec
    def barca_commands(self) -> list[Provider]:
        return []

    @hookspec
    def barca_libraries(self) -> list[Provider]:
        return []

    @hookspec
    def barca_tables(self) -> list[Provider]:
        return []

    @hookspec
    def barca_dependencies(self) -> list[Provider]:
        return []

    @hookspec
    def barca_event(self, event: Event) -> None:
        """Called in the coordinating process for each event of a run."""
