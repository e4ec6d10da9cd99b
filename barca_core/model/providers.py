"""How a plugin describes what it provides."""

from barca_core.model.tuples import NamedTuple


class Provider(NamedTuple):
    """One thing that a plugin provides, such as a format or a command, described without importing it."""

    name: str
    # "module:attribute".
    target: str
    # For a serializer, the types that it is offered, as "package.Class", or "*" for all. For a store, URI schemes,
    # or "*" for those that no other store claims. For a listener, the variables that switch it on.
    claims: tuple[str, ...] = ()
    # Among providers with the same claim, the highest goes first. The built-in ones have 0.
    priority: int = 1
    # For a serializer, the `FormatTrait`s that hold of its format. For a listener, which events it wants.
    traits: tuple[str, ...] = ()
