"""What the scheduler works with."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from barca_core.cache.keys import KeyListing
from barca_core.cache.remote_cache import RemoteCache
from barca_core.graph.graph import Graph
from barca_core.host.interfaces import Executor
from barca_core.host.registry import Registry
from barca_core.metadata.metadata import Metadata
from barca_core.model.nodes import Node
from barca_core.model.tuples import NamedTuple
from barca_core.project.clock import Clock
from barca_core.project.project import Project
from barca_core.scheduler.cancel import Cancel
from barca_core.scheduler.capacity import Capacity

if TYPE_CHECKING:
    from barca_core.remote.remote import Remote


class RunResources(NamedTuple):
    """What a session lends to a run: the project, its graph and records, and the caller's own means."""

    project: Project
    registry: Registry
    graph: Graph
    metadata: Metadata
    cancel: Cancel
    clock: Clock
    # Work that no step needs, to be done while the workers are busy. The session does what is left.
    chores: list[Callable[[], None]]
    may_fork: bool = False
    # One that the caller keeps across runs, in place of the one that the settings name.
    executor: Executor | None = None
    # Shows a step's prompt and returns the user's line. Without it, steps have no standard input.
    prompt: Callable[[str], str] | None = None
    post_mortem: bool = False
    # Shared with the caller's other runs.
    capacity: Capacity | None = None
    remote: "Remote | None" = None
    # Gives the keys of a node's dimension, in place of a worker that evaluates its expression.
    find_keys: Callable[[Node, str], KeyListing] | None = None
    # Where there is one, decisions ask it in the place of the remote.
    fallback: RemoteCache | None = None
