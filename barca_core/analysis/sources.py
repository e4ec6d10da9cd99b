"""What a parser is given to read a project with."""

from collections.abc import Mapping
from typing import Any

from barca_core.analysis.disk import MAX_SOURCE_BYTES, Disk
from barca_core.analysis.packages import Packages
from barca_core.model.nodes import Reader
from barca_core.model.problems import Invalid
from barca_core.model.tuples import NamedTuple


class Sources(NamedTuple):
    """A project's files, as a parser sees them. barca parses again when anything that was read through this changes."""

    disk: Disk
    packages: Packages
    # The suffixes that some parser claims.
    suffixes: tuple[str, ...]
    # The table reader for each type that a plugin claims, by its dotted name.
    readers: Mapping[str, Reader]
    # The content of the files whose lines are shown as source, and whose edits `watch` follows.
    shown: dict[str, bytes]
    # The files that the command named one by one.
    named: frozenset[str] = frozenset()
    count_packages: bool = True
    # Whether this process may fork, to parse on two cores.
    may_fork: bool = False
    # `Parsed.notes` from the last time that this parser ran, with the same code and settings.
    notes: Any = None

    def text(self, path: str) -> str:
        """The content of a UTF-8 file, with Unix line ends. Other bytes become U+FFFD."""
        try:
            data = self.disk.read(path)
        except OSError as error:
            raise Invalid(1, f"the file can't be read: {error.strerror}", "Check its permissions.") from None
        if len(data) > MAX_SOURCE_BYTES:
            remedy = "Split it, or leave it out with [discovery] exclude in barca.toml."
            raise Invalid(1, f"the file is larger than the limit of {MAX_SOURCE_BYTES // 2**20} MiB", remedy)
        text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
        self.shown[path] = text.encode()
        return text
