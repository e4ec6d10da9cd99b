"""`diff`, for a process that goes on afterwards, such as a server or a notebook."""

import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from barca_core.model.errors import InfraError, UsageError
from barca_core.service.call import is_file
from barca_core.service.connection import error_from, key_text
from barca_core.service.session import Session
from barca_core.service.version_history import Partition, find_asset

_MAIN = "from barca_core.cli.main import main; main()"


def diff_in_child(session: Session, name: str, refs: Sequence[str], partition: Partition) -> dict[str, Any]:
    """It runs the command, since comparing tables takes over DuckDB's settings and half a gigabyte."""
    node = find_asset(session, name)
    for ref in refs:
        if is_file(ref, session.host) or not ref.isprintable():
            listing = f"`barca versions {node.name}` lists its versions."
            raise UsageError(f"'{ref}' is no run, tag or run hash of '{node.name}'.", listing)
    chosen = [json.dumps(partition, default=key_text)] if isinstance(partition, Mapping) else partition
    flags = [f"--partition={each}".replace("\0", "") for each in chosen]
    flags += ["--local", "--json", f"--env={session.project.env}"]
    command = [sys.executable, "-P", "-c", _MAIN, "diff", *flags, "--", node.id, *refs, node.file]
    done = subprocess.run(command, cwd=session.project.root, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if not done.returncode:
        return dict(json.loads(done.stdout))
    last = done.stderr.rstrip().rpartition(b"\n")[2]
    envelope = json.loads(last) if last.startswith(b"{") else None
    raise error_from(envelope, InfraError(f"`barca diff` ended with the status {done.returncode}."))
