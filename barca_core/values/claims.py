"""Matches types to claims such as "pandas.DataFrame", importing nothing."""

import sys


def is_claimed(kind: type, claim: str) -> bool:
    """Whether `kind` is the class that `claim` names, or a subclass of it."""
    if any(f"{base.__module__}.{base.__qualname__}" == claim for base in kind.__mro__):
        return True
    # A class is often exported from another module than the one that defines it.
    module, _, name = claim.rpartition(".")
    claimed = getattr(sys.modules.get(module or "builtins"), "__dict__", {}).get(name)
    return isinstance(claimed, type) and issubclass(kind, claimed)
