"""The kinds of node, each as the few traits that the rest of barca asks about."""

from typing import Literal

from barca_core.model.tuples import NamedTuple

Kind = Literal["asset", "sensor", "task", "check"]


class Traits(NamedTuple):
    """How a kind of node behaves. Code asks these, and never compares the names of kinds."""

    # Its results are stored with what it read, and served again. Otherwise it runs whenever it is needed.
    cached: bool = False
    # It reports on the outside world: it takes no inputs, and consumers compare its value by content.
    observes: bool = False
    # It is run for its effects: each run counts as a change, and only nodes that act may depend on it.
    acts: bool = False
    # It passes or fails each key of one asset. It runs whenever that is needed, and no node may depend on it.
    judges: bool = False

    @property
    def command(self) -> str:
        """The command that takes such a node as a target."""
        return "run" if self.acts else "get"


TRAITS: dict[Kind, Traits] = {
    "asset": Traits(cached=True),
    "sensor": Traits(observes=True),
    "task": Traits(acts=True),
    "check": Traits(cached=True, judges=True),
}
