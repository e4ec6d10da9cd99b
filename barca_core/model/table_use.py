"""Which tables of a database file a step has read and written."""

from collections.abc import Iterable

from barca_core.model.digests import digest_of
from barca_core.model.tuples import NamedTuple

# Stands for all tables, where it isn't known which.
EVERY_TABLE = "*"


def table_mark(name: str) -> str:
    """A name is kept as a short digest, since it may be any word of a query, and a query may hold a password."""
    return name if name == EVERY_TABLE else digest_of(name.lower())[:8]


class TableUse(NamedTuple):
    """The database tables that a step read and wrote, by digests of their names. It errs towards more."""

    read: frozenset[str] = frozenset((EVERY_TABLE,))
    written: frozenset[str] = frozenset((EVERY_TABLE,))

    @staticmethod
    def of(text: str) -> "TableUse":
        """From what `table_use_text` gave. With "", nothing is known."""
        read, _, written = text.partition("/")
        return TableUse(frozenset(read.split()), frozenset(written.split())) if text else TableUse()

    @property
    def is_known(self) -> bool:
        return EVERY_TABLE not in self.read and EVERY_TABLE not in self.written

    def needs(self, writer: "TableUse") -> bool:
        """Whether the other may have written a table that this one only reads."""
        if not writer.written:
            return False
        only_read = self.read - self.written
        return EVERY_TABLE in self.read or EVERY_TABLE in writer.written or not only_read.isdisjoint(writer.written)


def table_use_text(read: Iterable[str], written: Iterable[str]) -> str:
    return f"{' '.join(sorted(read))}/{' '.join(sorted(written))}"
