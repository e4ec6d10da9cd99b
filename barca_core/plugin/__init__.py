"""Everything that a plugin needs in order to register itself and implement an interface."""

from barca_core.host.hooks import API_VERSION, hookimpl
from barca_core.host.interfaces import Executor, Launch, Options, Serializer, Store, Worker, read_options
from barca_core.model.errors import InfraError, UsageError
from barca_core.model.events import Event
from barca_core.model.nodes import Reader
from barca_core.model.providers import Provider
from barca_core.model.serializing import ANY_TABLE, COMMON_TABLE, DEFAULT_TABLE, FormatTrait, Stored, Unfit
from barca_core.project.project import Project

__all__ = [
    "ANY_TABLE",
    "API_VERSION",
    "COMMON_TABLE",
    "DEFAULT_TABLE",
    "Event",
    "Executor",
    "FormatTrait",
    "InfraError",
    "Launch",
    "Options",
    "Project",
    "Provider",
    "Reader",
    "Serializer",
    "Store",
    "Stored",
    "Unfit",
    "UsageError",
    "Worker",
    "hookimpl",
    "read_options",
]
