"""Every look that the analysis takes at the disk goes through here, so that a later command can repeat it cheaply."""

import os
import time
from importlib.util import decode_source
from typing import Any

from barca_core.model.digests import digest, digest_file
from barca_core.project.discovery import walk
from barca_core.project.stats import settled, signature

MAX_SOURCE_BYTES = 16 * 2**20
# A stat signature, or "" if the stat was too recent to trust, and the digest of the content.
SourceVersion = tuple[str, str]


def source_text(source: bytes) -> str:
    """As Python decodes a source file, which takes a slow import for any but the plainest."""
    return source.decode() if source.isascii() and b"\r" not in source else decode_source(source)


class Disk:
    """Reads files and folders, and notes what it saw. Paths are absolute, or relative to the root."""

    def __init__(self, root: str, earlier: dict[str, SourceVersion]) -> None:
        self.root = root
        self.earlier = earlier
        self.stamps: dict[str, SourceVersion] = {}
        # Answers that never change and take a slow import to get, such as whether a cron expression is valid.
        self.verdicts: dict[str, bool] = {}
        self._entries: dict[str, dict[str, bool]] = {}
        self._installed: dict[str, list[str]] = {}
        self._walks: dict[str, list[str]] = {}
        self._listings: dict[str, frozenset[str]] = {}

    def observations(self) -> tuple[Any, ...]:
        return self._entries, self._installed, self._walks

    def repeats(self, observations: tuple[Any, ...]) -> bool:
        """Whether the earlier files and these looks at folders are all as they were."""
        entries, installed, walks = observations
        return (
            all(self.digest(path) == stamp[1] for path, stamp in self.earlier.items())
            and all(self._listing(f).intersection(seen) == set(filter(seen.get, seen)) for f, seen in entries.items())
            and all(self.distributions(folder) == names for folder, names in installed.items())
            and all(self.walk(folder) == paths for folder, paths in walks.items())
        )

    def absolute(self, path: str) -> str:
        return path if path.startswith("/") else f"{self.root}/{path}"

    def relative(self, path: str) -> str:
        return path.removeprefix(f"{self.root.rstrip('/')}/")

    def digest(self, path: str) -> str:
        """The digest of a file's content, or "" if it can't be read."""
        if path in self.stamps:
            return self.stamps[path][1]
        stamp = self.earlier.get(path)
        try:
            if stamp and stamp[0] == signature(os.stat(self.absolute(path))):
                self.stamps[path] = stamp
            else:
                self.read(path)
        except OSError:
            self.stamps[path] = ("", "")
        return self.stamps[path][1]

    def read(self, path: str) -> bytes:
        """The content, cut off just past the limit. Only a native module is ever that large and still used."""
        self.stamps[path] = ("", "")
        started = time.time_ns()
        with open(self.absolute(path), "rb") as file:
            stat = os.fstat(file.fileno())
            data = file.read(MAX_SOURCE_BYTES + 1) if stat.st_size > MAX_SOURCE_BYTES else file.read()
        whole = digest(data) if len(data) <= MAX_SOURCE_BYTES else digest_file(self.absolute(path))
        self.stamps[path] = (signature(stat) if settled(stat, started) else "", whole)
        return data

    def has(self, folder: str, entry: str) -> bool:
        """Whether a folder has this entry. Every folder has "."."""
        found = self._entries.setdefault(folder, {})[entry] = entry in self._listing(folder)
        return found

    def distributions(self, folder: str) -> list[str]:
        if folder not in self._installed:
            names = self._listing(folder)
            self._installed[folder] = sorted(name for name in names if name.endswith((".dist-info", ".egg-info")))
        return self._installed[folder]

    def walk(self, folder: str) -> list[str]:
        """The Python files below a folder, relative to it."""
        if folder not in self._walks:
            self._walks[folder] = walk(folder)
        return self._walks[folder]

    def _listing(self, folder: str) -> frozenset[str]:
        if folder not in self._listings:
            try:
                self._listings[folder] = frozenset([".", *os.listdir(folder)])
            except (OSError, ValueError):
                self._listings[folder] = frozenset()
        return self._listings[folder]
