"""The commit that a project is at. A run reads it from git's files, and only a later look at it starts git."""

import os
from collections.abc import Collection

from barca_core.model.digests import digest

_HEX = frozenset("0123456789abcdef")


def head_commit(root: str) -> str:
    """Empty outside a repository, and before its first commit."""
    folder = root
    while not os.path.exists(git := os.path.join(folder, ".git")):
        if folder == os.path.dirname(folder):
            return ""
        folder = os.path.dirname(folder)
    if linked := _text(git).removeprefix("gitdir: "):
        git = os.path.join(folder, linked)
    head, common = _text(f"{git}/HEAD"), os.path.join(git, _text(f"{git}/commondir"))
    if head.startswith("ref: "):
        ref = head.removeprefix("ref: ")
        packed = (line.split()[0] for line in _text(f"{common}/packed-refs").splitlines() if line.endswith(f" {ref}"))
        head = _text(f"{common}/{ref}") or next(packed, "")
    return head if _HEX.issuperset(head) else ""


def source_digest(source: bytes) -> str:
    """A checkout may change line endings."""
    return digest(source.replace(b"\r\n", b"\n"))[:12]


def committed_digests(root: str, files: Collection[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """The `source_digest` of each pair of a commit and a path, or "" if the commit lacks that file.

    Those of a commit that git can't show are left out.
    """
    import io
    import subprocess

    asked = [(commit, "") for commit, _ in files] + [pair for pair in files if "\n" not in pair[1]]
    asked = list(dict.fromkeys(asked))
    lines = os.fsencode("".join(f"{commit}:./{path}\n" if path else f"{commit}\n" for commit, path in asked))
    try:
        done = subprocess.run(
            ["git", "cat-file", "--batch"], cwd=root, input=lines, capture_output=True, timeout=10, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return {}
    reply, found = io.BytesIO(done.stdout), {}
    for pair in asked:
        size = reply.readline().split()[-1]
        found[pair] = source_digest(reply.read(int(size) + 1)[:-1]) if size.isdigit() else ""
    return {pair: each for pair, each in found.items() if found[pair[0], ""]}


def _text(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read()).strip()
    except (OSError, ValueError):
        return ""
