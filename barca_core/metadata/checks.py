"""The table `checks`: where each check was last seen, so that a mistake in its file can't make it vanish."""

from collections.abc import Collection

from barca_core.metadata.database import Database
from barca_core.model.tuples import NamedTuple


class SeenCheck(NamedTuple):
    """A check, as it was when a run last read its file."""

    node: str
    file: str
    # The id of its asset.
    checked: str
    blocking: bool


class CheckIndex:
    """The checks that runs have seen."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[SeenCheck]:
        return [SeenCheck(*row)._replace(blocking=bool(row[-1])) for row in self._database.read("SELECT * FROM checks")]

    def keep_only(self, checks: Collection[SeenCheck]) -> None:
        stored, wanted = set(self.all()), set(checks)
        for check in stored - wanted:
            self._database.write("DELETE FROM checks WHERE node = ?", check.node)
        for check in wanted - stored:
            self._database.write("INSERT OR REPLACE INTO checks VALUES (?, ?, ?, ?)", *check)
