"""A project on disk whose graph is loaded in this process."""

from functools import cache
from textwrap import dedent

from barca_core.analysis import import_time, links, names, summaries
from barca_core.graph.load import load_graph
from barca_core.host.plugins import Host
from barca_core.project.project import find_project

IMPORTS = (
    "from barca import Always, Manual, Schedule, asset, asset_ref, collect, group, partitions, partitions_from, "
    "sensor, sink, task\n"
)


@cache
def installed():
    return Host((), {}).registry


def lower_bound(monkeypatch, name, value=1):
    """Make small projects pass one of the bounds at which the analysis stops telling things apart."""
    for module in (import_time, links, names, summaries):
        monkeypatch.setattr(module, name, value, raising=False)


class Tree:
    def __init__(self, root, files=()):
        self.root = root
        self.write({"barca.toml": "", **dict(files)})

    def write(self, files):
        for name, text in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
        return self

    def replace(self, old, new):
        [path] = [path for path in self.root.rglob("*.py") if old in path.read_text()]
        path.write_text(path.read_text().replace(old, new))

    def graph(self, *files, cwd="", registry=None, **keywords):
        return load_graph(find_project(str(self.root / cwd)), registry or installed(), files, **keywords)

    def node(self, name="out"):
        graph = self.graph()
        return graph.cone([graph.find(name).id])[-1]


def pipeline(root, text, **others):
    """A project whose p.py has barca's names imported on its first line."""
    helpers = {f"{name.replace('__', '/')}.py": source for name, source in others.items()}
    return Tree(root, {"p.py": IMPORTS + dedent(text).lstrip("\n"), **helpers})


def returning(root, expression, above="", **others):
    """A project whose asset `out` returns an expression."""
    return pipeline(root, f"{dedent(above)}\n@asset\ndef out():\n    return {expression}\n", **others)
