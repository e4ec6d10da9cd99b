"""The time for which a command decides."""

from barca_core.model.tuples import NamedTuple


class Clock(NamedTuple):
    """The time at which a command started, and that of `--as-of`, both in seconds since 1970."""

    real: float
    as_of: float | None = None

    @property
    def now(self) -> float:
        return self.real if self.as_of is None else self.as_of
