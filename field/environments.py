"""A second virtual environment with the packages of this one, as a colleague would have it."""

import os
import shutil
import sys
from pathlib import Path


def link_environment(target):
    """Of hard links, but for the scripts, which name their interpreter."""
    shutil.copytree(sys.prefix, target, symlinks=True, copy_function=os.link, dirs_exist_ok=True)
    for script in Path(target, "bin").iterdir():
        if script.is_file() and not script.is_symlink():
            with script.open("rb") as file:
                text = b"#!" + file.read() if file.read(2) == b"#!" else b""
            if text:
                script.unlink()
                script.write_bytes(text.replace(os.fsencode(sys.prefix), os.fsencode(target)))
                script.chmod(0o755)
