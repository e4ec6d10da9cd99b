"""What the scheduler and a worker say to each other: msgpack arrays on a socket, each after its length.

The scheduler sends a Setup, then one job at a time as (action, *arguments). The worker sends what it has to, tagged as
below, and ends each job with DONE. Source travels in the Setup, and artifacts by their name in the store.
"""

import os
from collections.abc import Mapping, Sequence
from enum import IntEnum, StrEnum
from typing import Any

from barca_core.model.keys import Key
from barca_core.model.nodes import Node, Span
from barca_core.model.packing import pack, unpack
from barca_core.model.tuples import NamedTuple

# (BEGAN,): the step's module is imported, so its time limit starts.
BEGAN = 0
# (OUTCOME, *Outcome)
OUTCOME = 1
# (BRANCHES, pickled callables), answered with an (Answer, ...) for each.
BRANCHES = 2
# (PROMPT,), answered with a line of the user's input.
PROMPT = 3
# (DONE, *Answer)
DONE = 4

# The jobs that begin by importing their node's module.
IMPORTING_ACTIONS = ("steps", "branch", "keys", "groups")

# From the scheduler: leave. A worker that is being interrupted gets it during its job, just before the signal.
STOP = ("stop",)
# From the scheduler, between jobs: (RELEASE, node id) says that no more jobs of that node will come.
RELEASE = "release"

# (OBJECTION, why), from a worker to its outpost: the job in hand must run beside the command.
OBJECTION = 5

# (SECRET, name, its value in the worker or None), answered with (SECRET, value or None).
SECRET = 6

# (TURN,), from a step with `rate=`, answered with (TURN,) when it may begin. It then sends BEGAN.
TURN = 7

# (FOLLOWS, cache key), just before a step's outcome: the worker goes on to the next of its line, or bundle.
FOLLOWS = 8
# (WRITTEN, whether the worker has written the artifacts of all outcomes so far, or else leaves that to the scheduler)
WRITTEN = 9
# After this many seconds the scheduler writes them unasked.
LONGEST_HOLD = 0.04
# (BUNDLE, until, jobs), to a worker: it does them in turn as it does a line, but starts none after that `monotonic`.
BUNDLE = "bundle"

# In a worker's output, TAG + row + NUL says which key, or which node of a line, the text that follows comes from.
TAG = b"\0barca:"


class TrackingSettings(NamedTuple):
    """What a worker's tracker is told."""

    ignore_env: Sequence[str] = ()
    ignore_files: Sequence[str] = ()
    # Whether it may ask the kernel.
    kernel: bool = True
    # The `holders` of all the nodes whose reads are tracked.
    holders: Sequence[Span] = ()
    # When the versions of packages were hashed, in seconds since 1970, or None if they don't count.
    hashed_at: float | None = None
    # As in `Project`.
    params: str = ""


class Setup(NamedTuple):
    """What a worker is told once, before its first job."""

    root: str
    state: str
    scratch: str
    # Unique to the run. It is the refresh id of the results that must differ from every earlier one.
    nonce: str
    environ: Mapping[str, str]
    path: Sequence[str]
    registry: Any
    modules: Sequence[Any]
    tracking: Sequence[Any]
    file_digests: Sequence[Any]
    storage_options: Mapping[str, Any]
    interactive: bool
    post_mortem: bool
    # Whether the root is not the checkout. A step that fails then reports its reads too.
    on_outpost: bool = False
    # Whether the worker may run its steps in forks of itself.
    may_fork: bool = True
    env: str = ""
    # The fields of the command's `Clock`.
    clock: tuple[float, float | None] = 0.0, None


class Step(NamedTuple):
    """One key of a node, to be run."""

    row: int
    # A Key for each dimension.
    key: Sequence[Key]
    cache_key: str
    refresh_id: str
    # For each loaded input whose mapping selects rows, in order of parameter name, the packed Results of this key.
    inputs: Sequence[Sequence[bytes]]
    # By parameter, for those that receive a dict or one table: each result's keys in the gathered dimensions.
    input_keys: Mapping[str, Sequence[Sequence[Key]]] | None = None
    attempt: int = 1


class Follower(NamedTuple):
    """A node in the line below a job's step, which the worker may go on to."""

    node: Node
    # The slots of the results that are stored for its definition.
    stored: Sequence[int]


class FaultKind(StrEnum):
    """What made a step or a job fail, which says what the scheduler does about it."""

    # The user's: the step fails, or is tried again.
    STEP = "step"
    # These two end the command.
    USAGE = "usage"
    INFRA = "infra"
    # Inputs must be computed again.
    LOST = "lost"
    # It can't be trusted on an outpost, and must run beside the command.
    RUN_LOCALLY = "run_locally"
    # The value of a branch can't be sent back to its step.
    UNPICKLABLE = "unpicklable"


class Fault(NamedTuple):
    """Why a step or a job gave no result."""

    kind: FaultKind
    message: str
    traceback: str = ""
    # Packed Results, and whether their files are missing or damaged rather than unloadable.
    lost: Sequence[bytes] = ()
    absent: bool = False


class Outcome(NamedTuple):
    """How one attempt at a step ended."""

    row: int
    seconds: float
    # A packed Result, or empty with a fault.
    result: bytes
    fault: Any
    # The tracker's Report, unless it is empty.
    report: Any
    # A sensor said that nothing changed.
    unchanged: bool = False
    # The artifact's bytes, if the worker has put off writing them. The outcome then counts only once they are written.
    unwritten: bytes = b""


class Reuse(IntEnum):
    """Which steps a process can still run, after what earlier ones have left in it."""

    ANY_STEP = 0
    SAME_NODE = 1
    NO_STEP = 2


ANY_STEP, SAME_NODE, NO_STEP = Reuse


class KernelWatch:
    """Flags for whether a worker's process has the seccomp filter. They can't be undone, and limit what it may run."""

    NONE = 0
    # It has a seccomp filter, under which `sudo` fails.
    FILTERED = 1
    # It has imported a module of the project without one, and may have missed what that read.
    BLIND = 2

    @staticmethod
    def barring(node: Node) -> int:
        """The flags that make a process unfit for the node."""
        return KernelWatch.FILTERED if not node.is_tracked else KernelWatch.BLIND if node.holders else KernelWatch.NONE


class CopyRequest(NamedTuple):
    """What the scheduler sends to a worker, with the descriptors for its copy."""

    # The module of the worker's job, whose import the copy is to wait for.
    after: str
    # What the copy may have imported, as `Node.effects`, and the `KernelWatch` flags that it must not have.
    effects: Sequence[str]
    barring: int


class Answer(NamedTuple):
    """How a job ended."""

    # For a job of one step, its packed Result, unless it has changed a file.
    value: Any
    fault: Any = None
    report: Any = None
    # Of the worker as a whole, and whether its next job will be in a new fork of it.
    reuse: Reuse = Reuse.ANY_STEP
    restarted: bool = False
    # The tracker's Report of the imports that were made ahead of the job.
    import_report: Any = None
    # Of the worker as a whole.
    watch: int = KernelWatch.NONE


class Channel:
    """One end of the socket between the scheduler and a worker."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._buffer = bytearray()
        self._held = b""
        self._poll: Any = None

    def send(self, message: object) -> None:
        self.send_packed(pack(message))

    def send_with_next(self, message: object) -> None:
        """For a message that another follows at once, so that the other side wakes only once."""
        packed = pack(message)
        self._held += len(packed).to_bytes(8) + packed

    def send_packed(self, packed: bytes) -> None:
        self.send_frames(len(packed).to_bytes(8) + packed)

    def send_frames(self, frames: bytes) -> None:
        """Messages that have their lengths already, after those that are held."""
        frames, sent = self.take_unsent() + frames, 0
        while sent < len(frames):
            sent += os.write(self.descriptor, memoryview(frames)[sent:] if sent else frames)

    def take_unsent(self) -> bytes:
        held, self._held = self._held, b""
        return held

    def clear(self) -> None:
        self._buffer, self._held = bytearray(), b""

    def fill(self) -> bool:
        """Read once. False at the end of the stream."""
        try:
            data = os.read(self.descriptor, 1 << 16)
        except ConnectionError:
            return False
        self._buffer += data
        return bool(data)

    def has_news(self) -> bool:
        """Whether the other side has sent something or gone, without waiting."""
        if self._poll is None:
            import select

            self._poll = select.poll()
            self._poll.register(self.descriptor, select.POLLIN)
        return bool(self._buffer or self._poll.poll(0))

    def take(self) -> Any:
        """The next message if all of it has been read, or None."""
        end = 8 + int.from_bytes(self._buffer[:8])
        if len(self._buffer) < end:
            return None
        with memoryview(self._buffer) as view:
            message = unpack(view[8:end])
        del self._buffer[:end]
        return message

    def receive(self) -> Any:
        """Wait for a message. Raises EOFError when the other side has gone."""
        while (message := self.take()) is None:
            if not self.fill():
                raise EOFError
        return message
