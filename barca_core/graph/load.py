"""From the files on disk to a graph. If nothing has changed, that takes a walk, a stat for each file and one read."""

import marshal
import os
import re
import sys
from collections.abc import Callable, Sequence
from operator import call

from barca_core.analysis.disk import Disk
from barca_core.graph.graph import Graph
from barca_core.graph.index import GraphIndex, IndexedGraph, pieces
from barca_core.host.registry import Registry
from barca_core.model.errors import UsageError
from barca_core.project.discovery import discover
from barca_core.project.project import Project

_CHECK = rb"@[\w. \t]*\bcheck\b|\bcheck\s+as\b|barca\.check\b"


def load_graph(
    project: Project,
    registry: Registry,
    files: Sequence[str] = (),
    *,
    may_fork: bool = False,
    before_parsing: Callable[[], None] | None = None,
    defer: Callable[[Callable[[], None]], object] = call,
) -> Graph:
    """`files` are files and folders, from the current folder. Mistakes in pipelines are recorded, not raised.

    `defer` is given the writing of the index, which the graph does not need.
    """
    claims = parser_claims(registry)
    suffixes = tuple(claims)
    found, named = discover(project, suffixes, files)
    folders = _search_folders(project.root)
    readers = {claim: each.name for each in reversed(registry.providers("table")) for claim in each.claims}
    parsers = [(each, registry.options.get(each.name)) for each in registry.providers("parser")]
    question = repr((project.root, folders, project.settings.packages, readers, found if files else None, named))
    index = GraphIndex(project, [each.target for each, _ in parsers], repr(parsers), question)
    indexed = index.read()
    if indexed and indexed.everywhere and indexed.everywhere != discover(project, suffixes)[0]:
        indexed = indexed._replace(found=[])
    if indexed and indexed.found == found:
        disk = Disk(project.root, indexed.stamps)
        if disk.repeats(indexed.observations):
            if any(stamp[0] and stamp != indexed.stamps[path] for path, stamp in disk.stamps.items()):
                index.write(indexed._replace(stamps=disk.stamps))
            return Graph(project, indexed.contents(), suffixes)

    if before_parsing:
        before_parsing()
    # Only a command that finds something changed needs these, or any parser.
    from barca_core.analysis.packages import Packages
    from barca_core.analysis.sources import Sources
    from barca_core.graph.build import ParserDispatcher, build

    earlier = indexed or index.nearest()
    disk = Disk(project.root, earlier.stamps if earlier else {})
    disk.verdicts = earlier.verdicts if earlier else {}
    packages, counted = Packages(disk, folders), project.settings.packages
    sources = Sources(disk, packages, suffixes, readers, {}, frozenset(named), counted, may_fork)
    reading = ParserDispatcher(registry, claims, sources, marshal.loads(earlier.files)[-1] if earlier else {})
    is_indexed = earlier is not None
    # An index may be large, and is of no more use.
    del indexed, earlier
    reading.read(found)
    pending_nodes, everywhere = reading.read_referred(), None
    if files:
        everywhere = discover(project, suffixes)[0]
        reading.read([path for path in everywhere if _may_hold_check(disk, path)])
        pending_nodes = reading.read_referred()
        if not all(reference.file for reference in pending_nodes.unmatched()):
            # A node that is known only by its name may be in any file.
            reading.read(everywhere)
            pending_nodes = reading.read_referred()
    contents = build(reading, pending_nodes, sources, found if files else None)
    if contents.nodes or contents.problems or is_indexed:
        basis = found, everywhere, disk.stamps, disk.observations(), disk.verdicts
        defer(lambda: index.write(IndexedGraph(*basis, *pieces(contents))))
    return Graph(project, contents, suffixes)


def _may_hold_check(disk: Disk, path: str) -> bool:
    """An asset's checks run in whichever file they are, and not only in those that were named."""
    if (key := f"check {disk.digest(path)}") not in disk.verdicts:
        try:
            disk.verdicts[key] = bool(re.search(_CHECK, disk.read(path)))
        except OSError:
            return False
    return disk.verdicts[key]


def parser_claims(registry: Registry) -> dict[str, str]:
    """The name of the parser for each file suffix. Of two that match a file, the first has the longer suffix."""
    claims: dict[str, str] = {}
    for provider in registry.providers("parser"):
        if not provider.claims:
            remedy = (
                'Give its Provider claims=(".py",) or another suffix. `barca docs parser-plugins` has the interface.'
            )
            raise UsageError(f"The parser '{provider.name}' claims no files.", remedy)
        claims = dict.fromkeys(provider.claims, provider.name) | claims
    return dict(sorted(claims.items(), key=lambda claim: -len(claim[0])))


def _search_folders(root: str) -> list[str]:
    """The folders of sys.path that a worker shares, except the root and those of the standard library."""
    standard = os.path.dirname(os.__file__)
    archive = f"{os.path.dirname(standard)}/python{sys.version_info[0]}{sys.version_info[1]}.zip"
    folders = dict.fromkeys(os.path.abspath(folder) for folder in sys.path if folder)
    return [each for each in folders if each not in (root, standard, archive) and not each.endswith("lib-dynload")]
