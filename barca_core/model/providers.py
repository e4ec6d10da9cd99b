"""How a plugin describes what it provides."""

from barca_core.model.tuples import NamedTuple


class Provider(NamedTuple):
    """One thing that a plugin provides, such as a format or a command, described without importing it."""

    name: str
    # "module:attribute", or for a library its package.
    target: str
    # What it is for: a serializer's or a table's classes, a store's URL schemes, a parser's suffixes, a library's
    # modules, or the variables that switch a listener on.
    claims: tuple[str, ...] = ()
    # Among providers with the same claim, the highest goes first. The built-in ones have 0.
    priority: int = 1
    # For a serializer, the `FormatTrait`s that hold of its format. For a listener, which events it wants.
    traits: tuple[str, ...] = ()
