"""What the functions that a step can call, such as `barca.secret`, do inside a worker."""

from collections.abc import Callable, Sequence
from typing import Any

from barca_core.cache.keys import period_of, text
from barca_core.model.markers import StepContext
from barca_core.model.messages import SECRET, Setup, Step
from barca_core.model.nodes import Node
from barca_core.plugin.unmocked import os
from barca_core.worker.isolation.process_state import VARIABLES


class RunningStep:
    """The call that a worker is making, as the user's code sees it through `markers.running`."""

    def __init__(self, setup: Setup, ask: Callable[[object], Any]) -> None:
        """`ask` gives the scheduler's reply to a message."""
        self._setup = setup
        self._ask = ask
        # Not in a child that a step has forked.
        self.can_ask = True
        self._secrets: dict[tuple[str, bytes | None], str | None] = {}
        self._node: Node | None = None
        self._steps: Sequence[Step] = ()

    def begin(self, node: Node | None, steps: Sequence[Step] = ()) -> None:
        """There are several steps under `batch=`, and none between calls."""
        self._node, self._steps = node, steps

    def secret(self, name: str) -> str | None:
        """The scheduler is asked even for one that is set here, so that it masks the value before any is printed."""
        own = VARIABLES.get(os.fsencode(name))
        if (name, own) not in self._secrets and self.can_ask:
            self._secrets[name, own] = self._ask((SECRET, name, None if own is None else os.fsdecode(own)))[1]
        return self._secrets.get((name, own))

    def context(self) -> StepContext:
        node, steps = self._node, self._steps
        if node is None:
            raise RuntimeError("barca.context() is for a running step, and not for an import or a branch of parallel")
        labels = (f"{each.name}={text(key)}" for each, key in zip(node.dimensions, steps[0].key, strict=True))
        periods = [period for step in steps for key in step.key if (period := period_of(key))]
        span = None
        if periods:
            from barca_core.model.periods import moment

            (start, _, zone), (_, end, _) = min(periods), max(periods)
            span = moment(start, zone), moment(end, zone)
        key = ",".join(labels) if node.dimensions and node.batch is None else None
        return StepContext(span, self._setup.env, self._setup.nonce, node.id, key, steps[0].attempt)
