"""The way in to metadata.db."""

from collections.abc import Callable

from barca_core.metadata.database import Database
from barca_core.metadata.eviction import EvictionIndex
from barca_core.metadata.exports import ExportIndex
from barca_core.metadata.failures import FailureIndex
from barca_core.metadata.history import History
from barca_core.metadata.latest_results import LatestResultsIndex
from barca_core.metadata.locks import Locks
from barca_core.metadata.parts import PartIndex
from barca_core.metadata.reads import Reads
from barca_core.metadata.results import ResultIndex
from barca_core.project.project import Project


class Metadata:
    """One environment's metadata.db, with an attribute for each subject that it records."""

    def __init__(self, project: Project, *, create: bool, while_locked: Callable[[], None] = lambda: None) -> None:
        self.database = Database(project, create, while_locked)
        self.locks = Locks(project)
        self.results = ResultIndex(self.database)
        self.latest_results = LatestResultsIndex(self.database)
        self.failures = FailureIndex(self.database)
        self.reads = Reads(self.database)
        self.parts = PartIndex(self.database)
        self.exports = ExportIndex(self.database)
        self.eviction = EvictionIndex(self.database, self.is_live)
        self.history = History(self.database, self.is_live)
        # By the id of a node whose file has moved, the id that its tags and versions are still stored under.
        self.former_ids: dict[str, str] = {}

    def mark_live(self, run_id: str) -> None:
        """Until this object is closed, or the process ends."""
        self.locks.take(f"run {run_id}")

    def is_live(self, run_id: str) -> bool:
        return self.locks.is_held(f"run {run_id}")

    def process_of(self, run_id: str) -> int | None:
        """The id of a live run's process."""
        return self.locks.holder(f"run {run_id}")

    def catch_up(self) -> None:
        """Drop what is held in memory, to see what other commands have stored since."""
        self.database.flush()
        self.results.forget()
        self.latest_results.forget()
        self.failures.forget()
        self.reads.forget_baselines()

    def close(self) -> None:
        self.database.close()
        self.locks.close()
