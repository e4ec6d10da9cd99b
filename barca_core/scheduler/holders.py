"""Finds the command that holds a lock which a run is about to wait for."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress

from barca_core.metadata.metadata import Metadata
from barca_core.model.errors import UsageError
from barca_core.model.tuples import NamedTuple
from barca_core.scheduler.recorder import RunRecorder


class Holder(NamedTuple):
    """The command that holds a lock, as far as that is known. It may have let go, or not yet recorded its run."""

    run_id: str | None
    pid: int | None

    def __str__(self) -> str:
        command = f"run {self.run_id}" if self.run_id else "another command"
        return f"{command} (process {self.pid})" if self.pid else command


def holder_of(metadata: Metadata, name: str, members: Collection[str] | None, node_id: str, own_run: str) -> Holder:
    """Raises if this command was started by a step of the holder, which waits for it in turn."""
    if not (pid := metadata.locks.holder(name, members)):
        return Holder(None, None)
    history = metadata.history
    runs = [run for run in history.live() if run.run_id != own_run and metadata.process_of(run.run_id) == pid]
    # A server has several runs in one process.
    runs = [run for run in runs if node_id in history.unfinished(run.run_id)] or runs
    holder = Holder(runs[0].run_id if len(runs) == 1 else None, pid)
    if pid in _ancestors():
        raise UsageError(
            f"A step asked for {node_id}, which can't run until that step's own run lets it: it is held by {holder}.",
            "Declare it in the step's inputs=, in place of getting it from inside the step.",
        )
    return holder


def announce_wait(
    metadata: Metadata, recorder: RunRecorder, node_id: str, name: str, members: Collection[str] | None
) -> None:
    holder = holder_of(metadata, name, members, node_id, recorder.run.run_id)
    message = f"waiting for {node_id}, which {holder} is computing"
    recorder.log.write(node_id, "stderr", message, show=False)
    recorder.emit("waiting", node_id=node_id, holder=holder._asdict(), message=message)


def _ancestors() -> Iterator[int]:
    pid = os.getppid()
    while pid:
        yield pid
        pid = _parent_of(pid)


def _parent_of(pid: int) -> int:
    """0 if it has none, or that can't be told."""
    with suppress(OSError, ValueError):
        if os.path.isdir("/proc/self"):
            with open(f"/proc/{pid}/stat", "rb") as file:
                return int(file.read().rpartition(b")")[2].split()[1])
        import subprocess

        return int(subprocess.run(["ps", "-o", "ppid=", "-p", str(pid)], capture_output=True, check=False).stdout)
    return 0
