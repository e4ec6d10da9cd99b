"""Files and folders as dependencies of a step."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_dependencies() -> list[Provider]:
    paths = ("file", "database", "wrote", "changed", "exists", "size", "mtime", "link", "mode")
    return [
        *(Provider(kind, "barca_files.paths:PathKind", priority=0) for kind in paths),
        *(Provider(kind, "barca_files.patterns:GlobKind", priority=0) for kind in ("glob", "glob-all")),
        Provider("root", "barca_files.root:RootKind", priority=0),
        *(Provider(kind, "barca_files.paths:RemarkKind", priority=0) for kind in ("returned", "tables")),
    ]
