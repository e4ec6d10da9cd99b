"""What a command asks of the cache."""

from collections.abc import Collection, Mapping, Sequence

from barca_core.cache.partitions import Selection
from barca_core.model.tuples import NamedTuple


class Goal(NamedTuple):
    """What a command asks for, with every name resolved to an id."""

    targets: Sequence[str]
    refresh: Collection[str] = ()
    cascade: bool = True
    selection: Selection = {}
    # Overrides of `batch=`.
    batch: Mapping[str, int | str] = {}
    # A tick runs no Manual asset, and fires the `conditional` tasks only if an input has changed.
    tick: bool = False
    conditional: Collection[str] = ()
    # True for `--sinks`, and False for `--no-sinks`.
    sinks: bool | None = None
    # The most keys to run of each target.
    limit: int | None = None
    # It looks at every key of every node above the targets, needed or not.
    surveys: bool = False
    # The checks of all that it may need, and whether it runs them.
    checks: Collection[str] = ()
    runs_checks: bool = True
    # It brings up to date only what its targets read.
    inputs_only: bool = False

    @property
    def wanted(self) -> list[str]:
        return [*self.targets, *self.refresh]

    @property
    def involved(self) -> list[str]:
        """The nodes whose cone holds all that it may run."""
        return [*self.wanted, *self.checks]
