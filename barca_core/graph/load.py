"""From the files on disk to a graph. If nothing has changed, that takes a walk, a stat for each file and one read."""

import os
import sys
from collections.abc import Sequence

from barca_core.analysis.disk import Disk
from barca_core.graph.graph import Graph
from barca_core.graph.index import Index, Record, pieces
from barca_core.host.registry import Registry
from barca_core.project.discovery import discover
from barca_core.project.project import Project


def load_graph(project: Project, registry: Registry, files: Sequence[str] = (), *, may_fork: bool = False) -> Graph:
    """`files` are files and folders, from the current folder. Mistakes in pipelines are recorded, not raised."""
    found, named = discover(project, files)
    folders = _search_folders(project.root)
    parsers = [entry for entry in registry.entries if entry.kind == "parser"][:1]
    scanner = repr([(entry, registry.options.get(entry.provider.name)) for entry in parsers])
    question = repr((project.root, folders, project.settings.packages, found if files else None, named))
    index = Index(project, scanner, question)
    record = index.read()
    if record and record.found == found:
        disk = Disk(project.root, record.stamps)
        if disk.repeats(record.observations):
            if any(stamp[0] and stamp != record.stamps[path] for path, stamp in disk.stamps.items()):
                index.write(record._replace(stamps=disk.stamps))
            return Graph(project, record.contents())

    import marshal

    from barca_core.analysis.files import Files
    from barca_core.analysis.packages import Packages
    from barca_core.graph.build import build

    earlier = record or index.nearest()
    disk = Disk(project.root, earlier.stamps if earlier else {})
    scanned = Files(disk, marshal.loads(earlier.files) if earlier else {}, registry.parser, may_fork)
    disk.verdicts = earlier.verdicts if earlier else {}
    pipelines = [path for path in found if scanned.may_declare(path) or path in named]
    contents = build(scanned, Packages(disk, folders), pipelines, project.settings.packages)._replace(
        named=found if files else None
    )
    if contents.nodes or contents.problems or earlier:
        index.write(Record(found, disk.stamps, disk.observations(), disk.verdicts, *pieces(contents)))
    return Graph(project, contents)


def _search_folders(root: str) -> list[str]:
    """The folders of sys.path that a worker shares, except the root and those of the standard library."""
    standard = os.path.dirname(os.__file__)
    archive = f"{os.path.dirname(standard)}/python{sys.version_info[0]}{sys.version_info[1]}.zip"
    folders = dict.fromkeys(os.path.abspath(folder) for folder in sys.path if folder)
    return [each for each in folders if each not in (root, standard, archive) and not each.endswith("lib-dynload")]
