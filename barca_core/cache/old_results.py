"""Results that barca 0.1 stored. It saw neither compiled code's reads, nor other programs', nor services."""

from sys import stdlib_module_names

from barca_core.graph.graph import Graph
from barca_core.model.nodes import Node

UNSEEN_BY_OLD_VERSION = "barca 0.1 stored its result, and may not have seen all that it read"
# With those that are built on them.
_OUT_OF_SIGHT = frozenset(("subprocess", "ctypes", "socket", "http", "ftplib", "smtplib", "imaplib", "xmlrpc", "dbm"))
_FUNCTIONS = (
    "urllib.request",
    "asyncio.open_connection",
    "asyncio.create_subprocess",
    "os.system",
    "os.popen",
    "os.exec",
    "os.spawn",
    "os.posix_spawn",
)


def may_have_unseen_reads(node: Node, graph: Graph) -> bool:
    for name in graph.externals(node) if node.track_reads else ():
        package = name.partition(".")[0]
        is_installed = package not in stdlib_module_names and package != "barca"
        if is_installed or package in _OUT_OF_SIGHT or name.startswith(_FUNCTIONS):
            return True
    return any(part.kind == "package" and part.name != "Python" for part in graph.parts(node)) and node.track_reads
