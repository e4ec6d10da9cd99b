"""A step that connects through a driver may write to the database, so it is external."""

from functools import partial
from types import ModuleType

from barca_core.plugin.tracking import LibraryTracking, Tracking
from barca_drivers import CONNECTORS


def _patch(connector: str, module: ModuleType, tracking: Tracking) -> None:
    holder, _, name = connector.rpartition(".")
    owner = getattr(module, holder) if holder else module
    if isinstance(found := getattr(owner, name, None), type):
        owner, name = found, "__init__"
    tracking.wrap(owner, name, lambda _call: tracking.use_database_server())


TRACKING = LibraryTracking({module: partial(_patch, connector) for module, connector in CONNECTORS.items()})
