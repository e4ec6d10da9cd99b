"""What the file system under `.barca/` allows its SQLite databases."""

from tempfile import TemporaryFile

from barca_core.metadata.database import may_write
from barca_core.metadata.locks import require_locks
from barca_core.metadata.read_only import ReadOnlyView
from barca_core.project.mounts import mount_of

# SQLite's processes share memory through a file, which these don't keep in step between machines. Any FUSE may be one.
_SHARED = ("nfs", "cifs", "smb", "9p", "virtiofs", "vboxsf", "fuse", "ceph", "lustre", "gpfs", "beegfs", "afs", "gfs")


def view_if_read_only(path: str, timeout: float) -> ReadOnlyView | None:
    """For a database that exists. None if it can be opened in the usual way."""
    return None if may_write(path) else ReadOnlyView(path, timeout)


def check_file_system(folder: str) -> tuple[str, str | None]:
    """What it is, and a remedy if it is safe only with care. Raises if it has no locks."""
    with TemporaryFile(dir=folder) as file:
        require_locks(file.fileno(), folder)
    mount = mount_of(folder)
    place = f"{mount.type} at {mount.point}" if mount else "the file system"
    if not (mount and mount.type.startswith(_SHARED)):
        return f"{place} has locks", None
    return (
        f"{place} may be shared between machines, and metadata.db is unsafe there if two of them use it",
        "Use this project from one machine, or link .barca to a local disk. To share results, set a [remote].",
    )
