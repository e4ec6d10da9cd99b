"""What a pipeline's `scenario.py` is written with."""

from collections.abc import Callable, Set
from dataclasses import dataclass

from projects import Project


@dataclass(frozen=True)
class Stage:
    """One change to a project, after which it is run by barca and by plain Python.

    The fields from `stale` on mark what barca is expected to get wrong here. Each takes the reason.
    """

    name: str
    change: Callable[[Project], object]
    runs: set[str]
    """The assets that barca must run now, and no others."""
    stale: str = ""
    """It serves an old result, where it should run an asset."""
    wrong: str = ""
    """It runs the right assets, but their result is not plain Python's."""
    needless: str = ""
    """It runs an asset that it could serve."""
    unsettled: str = ""
    """A second `get` runs an asset."""


@dataclass(frozen=True)
class Scenario:
    """The stages that one pipeline goes through, in order. The first makes its data."""

    stages: list[Stage]
    left_behind: Callable[[Project], object] = lambda project: None
    """Reads what the pipeline wrote outside barca's cache, which is compared along with its value."""
    unshared: Set[str] = frozenset()
    """The assets that a second checkout must run: external steps, their consumers, and those that leave files."""
    needs: tuple[str, ...] = ()
    """Fixtures of conftest.py. Each gives a function that returns the variables of one project."""
    options: tuple[str, ...] = ()
    """Further arguments of `barca get`."""
    oldest: bool = False
    """Whether it needs only requirements-oldest.txt, and runs on those versions too."""
