"""Which of a project's environments last wrote each sink. They all share this record, in `.barca/sinks/`."""

import os
from collections.abc import Iterator
from contextlib import suppress

from barca_core.model.digests import digest_of
from barca_core.project.project import DEFAULT_ENV, Project, unwritable
from barca_core.sinks.paths import is_url, local_path, without_password


class SinkOwner:
    """The record of which environment wrote one sink last. Every spelling of the sink's path shares it."""

    def __init__(self, project: Project, path: str) -> None:
        if is_url(path):
            place = without_password(path).rstrip("/")
        else:
            # What lies under the root keeps its owner when the project is moved.
            place = os.path.realpath(local_path(project.root, path)).removeprefix(os.path.join(project.root, ""))
        self._project = project
        self._file = os.path.join(project.home, "sinks", digest_of(place))

    def get(self) -> str | None:
        try:
            with open(self._file, encoding="utf-8", errors="replace") as file:
                return file.read() or None
        except OSError:
            return None

    def claim(self, env: str, *, take_over: bool = False) -> str:
        """Gives the owner afterwards. Of two commands that claim a sink at once, one gets it."""
        import fcntl

        self._project.make_folder(os.path.dirname(self._file))
        try:
            with open(self._file, "a+", encoding="utf-8", errors="replace") as file:
                with suppress(OSError):
                    fcntl.flock(file, fcntl.LOCK_EX)
                file.seek(0)
                if (owner := file.read()) and (owner == env or not take_over):
                    return owner
                file.truncate(0)
                file.write(env)
        except OSError as error:
            raise unwritable(self._file, error) from None
        return env


def other_environments(project: Project) -> Iterator[Project]:
    """The project as each of the others that it has used on this machine sees it."""
    names = [DEFAULT_ENV]
    with suppress(OSError):
        names += sorted(os.listdir(os.path.join(project.home, "envs")))
    return (project._replace(chosen_env=name) for name in names if name != project.env and name[0] != ".")
