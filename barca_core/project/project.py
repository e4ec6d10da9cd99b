"""A project: its root, the environment in use and its settings."""

import os
from collections.abc import Mapping

from barca_core.model.errors import InfraError, UsageError
from barca_core.model.tuples import NamedTuple
from barca_core.project.settings import Settings, read_settings

DEFAULT_ENV = "default"
# In an environment's folder.
CHECKPOINTS = "checkpoints"


class Project(NamedTuple):
    """A project as one command sees it: its root, its settings and the environment in use."""

    # Absolute, with links resolved.
    root: str
    # Where the command was given, which file arguments are relative to.
    cwd: str
    settings: Settings
    # The variables as they were when the command started.
    environ: Mapping[str, str]
    # The `--env` flag.
    chosen_env: str | None = None
    # Once a command has read them: all parameters as JSON and, only if it has `--set`, as they are without that.
    params: str = ""
    usual_params: str = ""

    @property
    def env(self) -> str:
        chosen = self.chosen_env if self.chosen_env is not None else self.environ.get("BARCA_ENV") or None
        if chosen is None and self.settings.require_env:
            raise UsageError("This project requires an environment.", "Pass --env NAME, or set BARCA_ENV.")
        name = self.settings.default_env if chosen is None else chosen
        if not name.strip(".") or len(name) > 100 or not all(c.isalnum() or c in "._-" for c in name):
            raise UsageError(f"'{name}' can't name an environment.", "Use up to 100 letters, digits, '.', '_' or '-'.")
        return name

    @property
    def fallback_env(self) -> str | None:
        """The environment whose results this one may use."""
        envs = self.settings.envs
        name = envs.get(self.env, {}).get("fallback") if envs else None
        return None if name is None or name == self.env else self._replace(chosen_env=name).env

    @property
    def home(self) -> str:
        """`.barca/`, which all environments share."""
        return os.path.join(self.root, ".barca")

    @property
    def state(self) -> str:
        """The folder with this environment's metadata.db and artifacts."""
        env = self.env
        return self.home if env == DEFAULT_ENV else os.path.join(self.home, "envs", env)

    def size_limit(self) -> int | None:
        """In bytes, for each environment's artifacts."""
        size = self.settings.max_size
        if size.share is None:
            return size.bytes
        disk = os.statvfs(self.state if os.path.isdir(self.state) else self.root)
        # Some network file systems report no size.
        return int(disk.f_blocks * disk.f_frsize * size.share) if disk.f_blocks else None

    def make_folder(self, folder: str) -> None:
        """Create a folder of `.barca/`, which git is told to ignore."""
        ignore = os.path.join(self.home, ".gitignore")
        try:
            os.makedirs(folder, exist_ok=True)
            # A full disk or a kill can leave it empty.
            if not (os.path.exists(ignore) and os.path.getsize(ignore)):
                with open(ignore, "w") as file:
                    file.write("*\n")
        except OSError as error:
            raise unwritable(folder, error) from None


def unwritable(path: str, cause: object) -> InfraError:
    reason = getattr(cause, "strerror", None) or cause
    return InfraError(
        f"Can't write to {path}: {reason}.",
        "Free some space (`barca gc` helps) or make the folder writable, then run the command again.",
    )


def find_project(cwd: str | None = None, env: str | None = None) -> Project:
    """The project whose root is the nearest folder with a barca.toml, or else `cwd` itself."""
    try:
        start = os.path.realpath(cwd or os.getcwd())
    except FileNotFoundError:
        raise UsageError("The current folder has been deleted.", "Change to the project's folder.") from None
    root = start
    while not os.path.isfile(os.path.join(root, "barca.toml")):
        root, child = os.path.dirname(root), root
        if root == child:
            root = start
            break
    environ = dict(os.environ)
    return Project(root, start, read_settings(root, environ), environ, env)
