"""What the functions that a step can call, such as `barca.secret`, do inside a worker."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from barca_core.cache.keys import period_of, text
from barca_core.model.digests import digest_of
from barca_core.model.markers import StepContext
from barca_core.model.messages import OBJECTION, SECRET, Channel, Setup, Step
from barca_core.model.nodes import Node
from barca_core.plugin.unmocked import os
from barca_core.tracking.tracker import Tracker
from barca_core.values.artifact_io import ArtifactIO
from barca_core.worker.isolation.process_state import VARIABLES

if TYPE_CHECKING:
    from barca_core.worker.checkpoints import Checkpoint


class RunningStep:
    """The call that a worker is making, as the user's code sees it through `markers.running`."""

    def __init__(
        self, setup: Setup, channel: Channel, ask: Callable[[object], Any], artifact_io: ArtifactIO, tracker: Tracker
    ) -> None:
        """`ask` gives the scheduler's reply to a message."""
        self._setup = setup
        self._channel = channel
        self._ask = ask
        self._artifact_io = artifact_io
        self._tracker = tracker
        # What `output_dir()` has given, which lies alone in a folder of the scratch.
        self._output = ""
        self._checkpoint: Checkpoint | None = None
        self._secrets: dict[tuple[str, bytes | None], str | None] = {}
        self._node: Node | None = None
        self._steps: Sequence[Step] = ()

    def begin(self, node: Node, steps: Sequence[Step]) -> None:
        """There are several steps under `batch=`."""
        self._node, self._steps, self._artifact_io.is_for_step = node, steps, True

    def returned(self) -> None:
        """The function has returned or raised, and its reads are still being tracked."""
        if self._checkpoint:
            self._checkpoint.close()

    def end(self, *, succeeded: bool) -> None:
        """Its results have been stored, or it has failed."""
        self._node, self._artifact_io.is_for_step = None, False
        if self._artifact_io.has_copies:
            self._artifact_io.copies.give_back()
        if self._output:
            from shutil import rmtree

            rmtree(os.path.dirname(self._output), ignore_errors=True)
        if self._checkpoint and succeeded:
            self._checkpoint.remove()
        self._output, self._checkpoint = "", None

    @property
    def folders(self) -> dict[str, str]:
        """Those that the step's value may have paths into, by the names that they would have in its archive."""
        if not (self._output or self._checkpoint or self._artifact_io.has_copies):
            return {}
        lent = [copy for copy, _ in self._artifact_io.copies.lent.values()]
        inputs = [entry.path for copy in lent for entry in os.scandir(copy) if entry.is_dir()]
        # The longest go first, since "input-1" is how "input-10" starts.
        found = {
            f"input-{n}": path for n, path in enumerate(sorted(inputs, key=lambda path: -len(path.split("/")[-1])))
        }
        if self._checkpoint:
            # It is about to be removed, and a trainer's best model is often a path into it.
            found["checkpoint"] = self._checkpoint.folder
        return {"files": self._output, **found} if self._output else found

    def output_dir(self) -> str:
        if self._running("output_dir").batch is not None:
            raise RuntimeError("output_dir() belongs to one key, so it can't be used with batch=. Remove batch=")
        if not self._output:
            self._refuse_child("output_dir")
            self._output = os.path.join(self._artifact_io.scratch, f"output-{os.urandom(12).hex()}", "files")
            os.makedirs(self._output)
        return self._output

    def checkpoint_dir(self) -> str:
        self._running("checkpoint_dir")
        if not self._checkpoint:
            from barca_core.worker.checkpoints import Checkpoint

            self._refuse_child("checkpoint_dir")
            if self._setup.on_outpost:
                self._channel.send((OBJECTION, why := "its checkpoints would be lost with the worker"))
                raise RuntimeError(why)
            name = digest_of(*(step.cache_key for step in self._steps))
            self._checkpoint = Checkpoint(self._setup.state, name, self._tracker)
        return self._checkpoint.folder

    def secret(self, name: str) -> str | None:
        """The scheduler is asked even for one that is set here, so that it masks the value before any is printed."""
        own = VARIABLES.get(os.fsencode(name))
        if (name, own) not in self._secrets and not self._is_child:
            self._secrets[name, own] = self._ask((SECRET, name, None if own is None else os.fsdecode(own)))[1]
        if value := self._secrets.get((name, own)):
            self._tracker.hide(value)
        return value

    def context(self) -> StepContext:
        node, steps = self._running("context"), self._steps
        labels = (f"{each.name}={text(key)}" for each, key in zip(node.dimensions, steps[0].key, strict=True))
        periods = [period for step in steps for key in step.key if (period := period_of(key))]
        span = None
        if periods:
            from barca_core.model.periods import moment

            (start, _, zone), (_, end, _) = min(periods), max(periods)
            span = moment(start, zone), moment(end, zone)
        key = ",".join(labels) if node.dimensions and node.batch is None else None
        return StepContext(span, self._setup.env, self._setup.nonce, node.id, key, steps[0].attempt)

    @property
    def _is_child(self) -> bool:
        """Whether this is a process that the step has forked."""
        return self._channel.descriptor < 0

    def _running(self, function: str) -> Node:
        if self._node is None:
            raise RuntimeError(f"{function}() is for a running step, and not for an import or a branch of parallel")
        return self._node

    def _refuse_child(self, function: str) -> None:
        if self._is_child:
            raise RuntimeError(f"call {function}() in the step itself, and pass the path to its child process")
