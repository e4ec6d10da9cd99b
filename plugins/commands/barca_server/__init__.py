"""`barca serve` and `barca watch`."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_commands() -> list[Provider]:
    return [Provider(name, f"barca_server.{name}:COMMAND", priority=0) for name in ("serve", "watch")]
