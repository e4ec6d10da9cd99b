"""The latest attempt at each key of an external step, which alone says what the table elsewhere now holds."""

import os
from collections.abc import Collection, Iterable

from barca_core.cache.hashes import is_external
from barca_core.metadata.reads import Reads
from barca_core.model.digests import LENGTH, digest_of
from barca_core.model.results import Result
from barca_core.project.project import Project, unwritable

REPLACED = "it is external, and this result is not from its latest attempt on this machine"
# In place of a result, for an attempt that has not succeeded.
_BEGUN = "-"
_MOST_SPARE_LINES = 1000
_LINE_BYTES = 2 * LENGTH + 2


class ExternalAttempts:
    """A file for each external node, shared by all environments. Of the lines about one key, the last counts."""

    def __init__(self, project: Project, reads: Reads) -> None:
        self._folder, self._reads = os.path.join(project.home, "attempts"), reads
        self._external: dict[str, bool] = {"": False}
        # By node: the size of its file when that was read, and by the digest of a label, the result.
        self._latest: dict[str, tuple[int, dict[str, str]]] = {}
        self._files: set[str] | None = None

    def any_external(self, traces: Collection[str]) -> bool:
        if unknown := [trace for trace in traces if trace not in self._external]:
            self._reads.prefetch(unknown)
            self._external.update((trace, is_external(self._reads.trace(trace))) for trace in unknown)
        return any(map(self._external.__getitem__, traces))

    def why_void(self, node_id: str, label: str, result: Result) -> str:
        if not self.any_external([result.trace]):
            return ""
        latest = self._read(node_id).get(digest_of(label))
        # barca 0.1 kept no attempts.
        return "" if latest == _identity(result) or (latest is None and not result.at) else REPLACED

    def are_kept(self, node_id: str, earlier_traces: Collection[str]) -> bool:
        """Whether the node is known to be external."""
        if self._files is None:
            self._files = set(os.listdir(self._folder)) if os.path.isdir(self._folder) else set()
        if self._files and digest_of(node_id) in self._files:
            return True
        return bool(earlier_traces) and self.any_external(earlier_traces)

    def begin(self, node_id: str, labels: Iterable[str], earlier_traces: Collection[str]) -> None:
        """Before the steps start, since one that fails or is killed may have written too."""
        if self.are_kept(node_id, earlier_traces):
            self._append(node_id, "".join(f"{digest_of(label)} {_BEGUN}\n" for label in labels))

    def succeed(self, node_id: str, label: str, result: Result) -> None:
        if is_external(self._reads.trace(result.trace)):
            self._append(node_id, f"{digest_of(label)} {_identity(result)}\n")

    def _path(self, node_id: str) -> str:
        return f"{self._folder}/{digest_of(node_id)}"

    def _read(self, node_id: str) -> dict[str, str]:
        """Another command may have added lines since the last time."""
        known = self._latest.get(node_id)
        try:
            if not known or known[0] != os.stat(self._path(node_id)).st_size:
                with open(self._path(node_id), "rb") as file:
                    text = file.read()
                known = self._latest[node_id] = len(text), _parse(text)
        except OSError:
            return {}
        return known[1]

    def _append(self, node_id: str, lines: str) -> None:
        from fcntl import LOCK_EX, flock

        try:
            os.makedirs(self._folder, exist_ok=True)
            with open(self._path(node_id), "ab+") as file:
                flock(file, LOCK_EX)
                size, latest = self._latest.get(node_id, (0, {}))
                is_current = file.seek(0, os.SEEK_END) == size
                if is_current and size > (2 * len(latest) + _MOST_SPARE_LINES) * _LINE_BYTES:
                    file.truncate(0)
                    lines = "".join(f"{key} {result}\n" for key, result in latest.items()) + lines
                file.write(lines.encode())
                file.flush()
                if is_current:
                    latest.update(_parse(lines.encode()))
                    self._latest[node_id] = file.tell(), latest
        except OSError as error:
            raise unwritable(self._path(node_id), error) from None


def _identity(result: Result) -> str:
    return digest_of(result.run_hash, result.refresh_id)


def _parse(text: bytes) -> dict[str, str]:
    return {key: result for key, _, result in (line.partition(" ") for line in text.decode("latin-1").splitlines())}
