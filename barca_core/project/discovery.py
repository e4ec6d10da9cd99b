"""Which files of a project are looked at."""

import os
import re
from collections.abc import Callable, Iterable, Sequence

from barca_core.model.errors import UsageError, did_you_mean
from barca_core.project.project import Project

_SKIPPED_FOLDERS = frozenset({"__pycache__", "venv", "node_modules", "site-packages", "build", "dist", "tests", "test"})
_SKIPPED_FILES = frozenset({"conftest.py", "setup.py"})


def discover(project: Project, suffixes: tuple[str, ...], arguments: Sequence[str] = ()) -> tuple[list[str], list[str]]:
    """The files to search for nodes, and those of them that were named one by one. Paths are from the root."""
    paths = [_from_root(project, argument) for argument in arguments] or [""]
    found: list[str] = []
    named = []
    for path in paths:
        if os.path.isdir(os.path.join(project.root, path)):
            found += _search(project, path, suffixes)
        else:
            found.append(path)
            named.append(path)
    return list(dict.fromkeys(found)), named


def walk(
    root: str, folder: str = "", suffixes: tuple[str, ...] = (".py",), enter: Callable[[str], bool] | None = None
) -> list[str]:
    """The files of some types below a folder, sorted. `enter` is asked about each folder, in place of any list."""
    found = []
    pending = [f"{folder}/" if folder else ""]
    while pending:
        prefix = pending.pop()
        try:
            with os.scandir(f"{root}/{prefix}") as listing:
                entries = list(listing)
        except OSError:
            continue
        files = []
        folders = []
        for entry in entries:
            name = entry.name
            if entry.is_dir(follow_symlinks=False):
                if enter(prefix + name) if enter else is_searched(name):
                    folders.append(f"{prefix}{name}/")
            elif name.endswith(suffixes):
                if (enter or not _skipped(name)) and (os.path.isfile(entry) if entry.is_symlink() else entry.is_file()):
                    files.append(prefix + name)
            elif name == "pyvenv.cfg" and prefix and not enter:
                break
        else:
            found += files
            pending += folders
    return sorted(found)


def is_searched(folder_name: str) -> bool:
    return folder_name[0] != "." and folder_name not in _SKIPPED_FOLDERS


def _skipped(name: str) -> bool:
    is_test = name.endswith("_test.py") or (name.startswith("test_") and name.endswith(".py"))
    return is_test or name[0] == "." or name in _SKIPPED_FILES


def _search(project: Project, folder: str, suffixes: tuple[str, ...]) -> list[str]:
    include, exclude = project.settings.include, project.settings.exclude
    if include is None:
        found = walk(project.root, folder, suffixes)
    else:
        included = _matcher(include)
        stems = [re.split(r"[*?\[]", _tidy(glob))[0] for glob in include]

        def enter(path: str) -> bool:
            return path != ".barca" and any(f"{path}/".startswith(stem) or stem.startswith(path) for stem in stems)

        found = list(filter(included, walk(project.root, folder, suffixes, enter)))
    if exclude:
        excluded = _matcher(exclude)
        found = [path for path in found if not excluded(path)]
    return found


def _tidy(glob: str) -> str:
    return glob.removeprefix("./").strip("/")


def _matcher(globs: Iterable[str]) -> Callable[[str], object]:
    """Matches a path that one of the globs names, or that lies in a folder which one names."""
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}

    def translate(match: re.Match[str]) -> str:
        token = match[0]
        if token[0] == "[" and len(token) > 2:
            members = re.escape(token[1:-1].removeprefix("!")).replace(r"\-", "-")
            return f"[{'^' * (token[1] == '!')}{members}]"
        return wildcards.get(token) or re.escape(token)

    pattern = "|".join(re.sub(r"\*\*/?|\[!?[^\]!][^\]]*\]|.", translate, _tidy(glob)) for glob in globs)
    try:
        return re.compile(rf"(?:{pattern})(?:/|\Z)", re.DOTALL).match
    except re.error as error:
        raise UsageError(f"barca.toml: a glob in [discovery] is not valid: {error.msg}.", "Correct it.") from None


def _from_root(project: Project, argument: str) -> str:
    given = os.path.abspath(os.path.join(project.cwd, argument))
    folder, name = os.path.split(given)
    if not os.path.isfile(given) and not os.path.isdir(given):
        parent = os.path.dirname(argument.rstrip("/"))
        beside = [os.path.join(parent, each) for each in os.listdir(folder)] if os.path.isdir(folder) else []
        raise UsageError(
            f"There is no file or folder '{argument}'.",
            did_you_mean(argument, beside, "Give a path from the current folder."),
        )
    for spelling in (given, os.path.join(os.path.realpath(folder), name), os.path.realpath(given)):
        path = os.path.relpath(spelling, project.root)
        if path.partition("/")[0] != "..":
            return "" if path == "." else path
    raise UsageError(
        f"'{argument}' is outside the project root, {project.root}.",
        "Run barca from that file's project, or put a barca.toml in a folder that holds both.",
    )
