"""Installed distributions: which provide an import name, their versions, and what they require."""

import re

from barca_core.analysis.disk import Disk
from barca_core.model.tuples import NamedTuple

_OURS = "barca-core"


class Distribution(NamedTuple):
    """An installed distribution, as its metadata describes it."""

    name: str
    version: str
    # The lines of Requires-Dist.
    requires: tuple[str, ...]


def normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


class Packages:
    """The distributions that are installed in some folders of sys.path."""

    def __init__(self, disk: Disk, folders: list[str]) -> None:
        self.disk = disk
        self.folders = folders
        self._infos: dict[str, dict[str, str]] = {}
        self._texts: dict[str, str] = {}

    def providers(self, folder: str, entry: str, shared: bool) -> list[str]:
        """The distributions that put a file or a folder there. Several may, if it is `shared`: a namespace package."""
        infos = self._in(folder)
        likely = normalized(entry.partition(".")[0])
        if not shared and likely in infos and self._provides(folder, infos[likely], entry):
            return [likely]
        return [name for name, info in infos.items() if self._provides(folder, info, entry)]

    def starting_with(self, prefix: str) -> list[str]:
        names = {name for folder in self.folders for name in self._in(folder)}
        return sorted(name for name in names if name.startswith(normalized(prefix)) and name != _OURS)

    def distribution(self, name: str) -> Distribution | None:
        info = self._info(name)
        if info is None:
            return None
        header = self._text(f"{info}/METADATA" if info.endswith(".dist-info") else f"{info}/PKG-INFO").partition(
            "\n\n"
        )[0]
        fields = [line.partition(":") for line in header.split("\n")]
        version = next((value.strip() for field, _, value in fields if field == "Version"), "unknown")
        requires = tuple(value.strip() for field, _, value in fields if field == "Requires-Dist")
        # A version from a repository can stay the same while its code changes.
        if self.disk.has(info, "direct_url.json"):
            commit = re.search(r'"commit_id":\s*"(\w+)"', self._text(f"{info}/direct_url.json"))
            version += f" ({commit[1][:12]})" if commit else ""
        return Distribution(name, version, requires)

    def required(self, distribution: Distribution, extra: str) -> list[tuple[str, str]]:
        """The installed distributions that it requires, each once plain and once for each extra that it asks for."""
        found = set()
        for line in distribution.requires:
            requirement, _, marker = line.partition(";")
            match = re.match(r"([\w.-]+)\s*(?:\[([^\]]*)\])?", requirement)
            if match and bool(extra) == ("extra" in marker):
                name = normalized(match[1])
                if name != _OURS and self._info(name) and (not marker or self._holds(marker, extra)):
                    found |= {(name, normalized(each.strip())) for each in f",{match[2] or ''}".split(",")}
        return sorted(found)

    def _holds(self, marker: str, extra: str) -> bool:
        key = f"{marker};{extra}"
        if key not in self.disk.verdicts:
            from packaging.markers import Marker

            try:
                self.disk.verdicts[key] = Marker(marker).evaluate({"extra": extra})
            except (ValueError, KeyError):
                self.disk.verdicts[key] = True
        return self.disk.verdicts[key]

    def _info(self, name: str) -> str | None:
        return next((f"{folder}/{self._in(folder)[name]}" for folder in self.folders if name in self._in(folder)), None)

    def _in(self, folder: str) -> dict[str, str]:
        if folder not in self._infos:
            infos = self.disk.distributions(folder)
            self._infos[folder] = {normalized(info.rpartition(".")[0].partition("-")[0]): info for info in infos}
        return self._infos[folder]

    def _provides(self, folder: str, info: str, entry: str) -> bool:
        if info.endswith(".dist-info") and self.disk.has(f"{folder}/{info}", "RECORD"):
            record = f"\n{self._text(f'{folder}/{info}/RECORD')}"
            return f"\n{entry}/" in record or f"\n{entry}," in record
        # Elsewhere, an egg-info folder is what an editable install leaves beside the sources.
        is_installed = folder.endswith("-packages") or info.endswith(".dist-info")
        return is_installed and entry.partition(".")[0] in self._text(f"{folder}/{info}/top_level.txt").split()

    def _text(self, path: str) -> str:
        if path not in self._texts:
            try:
                self._texts[path] = self.disk.read(path).decode(errors="replace").replace("\r\n", "\n")
            except OSError:
                self._texts[path] = ""
        return self._texts[path]
