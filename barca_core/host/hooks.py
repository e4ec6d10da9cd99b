"""The hooks that a plugin may implement, and the decorator that marks its implementations.

All but `barca_event` take no argument, are called once and return a list of `Provider`s. Those only describe, so no
plugin's code is imported before it is used.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar, overload

from barca_core.model.tuples import NamedTuple

API_VERSION = 1

# By kind of provider, the hook that lists them.
PROVIDER_HOOKS = {
    "parser": "barca_parsers",
    "serializer": "barca_serializers",
    "store": "barca_stores",
    "executor": "barca_executors",
    "command": "barca_commands",
    "library": "barca_libraries",
    "table": "barca_tables",
    "dependency": "barca_dependencies",
    "listener": "barca_listeners",
}
# Called in the coordinator with each event of a run.
EVENT_HOOK = "barca_event"

# The attribute that `pluggy.HookimplMarker("barca")` sets, so that either decorator will do.
_MARK = "barca_impl"

F = TypeVar("F", bound=Callable[..., Any])


class HookOptions(NamedTuple):
    """The arguments of `hookimpl`, which mean what they do in pluggy. The first four apply to listeners."""

    tryfirst: bool = False
    trylast: bool = False
    wrapper: bool = False
    hookwrapper: bool = False
    # It is no error if this barca has no such hook.
    optionalhook: bool = False
    # The hook, if the function has another name.
    specname: str | None = None


class HookImplementation(NamedTuple):
    """A function of a plugin that is marked with `hookimpl`."""

    hook: str
    function: Callable[..., Any]
    options: HookOptions


@overload
def hookimpl(function: F, /) -> F: ...
@overload
def hookimpl(**options: bool | str | None) -> Callable[[F], F]: ...
def hookimpl(function: Any = None, /, **options: Any) -> Any:
    """Mark a function as the implementation of a hook. It takes the fields of `HookOptions` as keywords.

    It stands in for pluggy's marker because every command imports every plugin, and importing pluggy would add a fifth
    to a cached `get`.
    """

    def mark(function: F) -> F:
        setattr(function, _MARK, HookOptions(**options)._asdict())
        return function

    return mark(function) if function else mark


def implementations(plugin: object) -> Iterator[HookImplementation]:
    """Those of a module or another object. One for a hook that doesn't exist, such as a misspelt one, is an error."""
    for name in dir(plugin):
        function = getattr(plugin, name, None)
        if callable(function) and isinstance(mark := getattr(function, _MARK, None), dict):
            options = HookOptions._make(map(mark.get, HookOptions._fields))
            hook = options.specname or name
            if hook == EVENT_HOOK or hook in PROVIDER_HOOKS.values():
                yield HookImplementation(hook, function, options)
            elif not options.optionalhook:
                raise NameError(f"barca has no hook '{hook}'")
