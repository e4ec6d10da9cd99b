"""One environment's ledger, with each of its subjects."""

from barca_core.ledger.database import Database
from barca_core.ledger.eviction import Eviction
from barca_core.ledger.exports import Exports
from barca_core.ledger.heads import Heads
from barca_core.ledger.history import History
from barca_core.ledger.locks import Locks
from barca_core.ledger.parts import Parts
from barca_core.ledger.reads import Reads
from barca_core.ledger.results import Results
from barca_core.project.project import Project


class Ledger:
    def __init__(self, project: Project, *, create: bool) -> None:
        self.database = Database(project, create=create)
        self.locks = Locks(project)
        self.results = Results(self.database)
        self.heads = Heads(self.database)
        self.reads = Reads(self.database)
        self.parts = Parts(self.database)
        self.exports = Exports(self.database)
        self.eviction = Eviction(self.database, self.is_live)
        self.history = History(self.database, self.is_live)

    def mark_live(self, run_id: str) -> None:
        """Until this ledger is closed, or the process ends."""
        self.locks.take(f"run {run_id}")

    def is_live(self, run_id: str) -> bool:
        return self.locks.is_held(f"run {run_id}")

    def catch_up(self) -> None:
        """Drop what is held in memory, to see what other commands have stored since."""
        self.database.flush()
        self.results.forget()
        self.heads.forget()
        self.reads.forget_baselines()

    def close(self) -> None:
        self.database.close()
        self.locks.close()
