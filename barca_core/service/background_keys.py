"""Evaluates `partitions(...)` expressions for views that must not wait long, such as the pages of the web UI."""

import threading
import time
from collections.abc import Callable
from functools import partial

from barca_core.cache.goal import Goal
from barca_core.cache.keys import KeyListing
from barca_core.model.errors import BarcaError, Cancelled, UsageError
from barca_core.model.nodes import Node
from barca_core.scheduler.cancel import Cancel
from barca_core.scheduler.forecast import KeysPending
from barca_core.service.session import Session

# How long one view waits, for all of its expressions together.
_WAIT_SECONDS = 2
_LONGEST_SECONDS = 120
_MOST_AT_ONCE = 4
# An answer is used again for this many times as long as it took, and at least for a second.
_REUSE_FACTOR = 10


class _Expression:
    """One dimension's expression, in one version of the source, with its latest answer."""

    def __init__(self, source: int) -> None:
        self.source = source
        self.answer: KeyListing | BarcaError | None = None
        self.took = self.expires = 0.0
        self.cancel = Cancel()
        self.thread: threading.Thread | None = None


class BackgroundKeys:
    """Evaluates each expression in a thread of its own. A view that can't wait for one goes on without it."""

    def __init__(self, open_session: Callable[[], Session]) -> None:
        # Counts the answers that differed from the one before.
        self.changes = 0
        self._open_session = open_session
        self._expressions: dict[tuple[str, str], _Expression] = {}
        self._guard = threading.Lock()
        self._turns = threading.Semaphore(_MOST_AT_ONCE)

    def session(self) -> Session:
        """One that takes its keys from here."""
        session = self._open_session()
        session.find_keys = partial(self._find, session, time.monotonic() + _WAIT_SECONDS)
        return session

    def close(self) -> None:
        with self._guard:
            expressions = list(self._expressions.values())
        for expression in expressions:
            _kill(expression.cancel)
        for expression in expressions:
            if expression.thread:
                expression.thread.join()

    def _find(self, session: Session, deadline: float, node: Node, dimension: str) -> KeyListing:
        source = hash((node.definition, *[module.source for module in session.graph.modules([node])]))
        with self._guard:
            expression = self._expressions.get((node.id, dimension))
            if not expression or expression.source != source:
                if expression:
                    _kill(expression.cancel)
                expression = self._expressions[node.id, dimension] = _Expression(source)
            started = not expression.thread and expression.expires < time.monotonic()
            if started:
                expression.cancel = Cancel()
                expression.thread = threading.Thread(target=self._answer, args=(expression, node, dimension))
                expression.thread.start()
            thread = expression.thread
        # Only the view that asked waits, and not for an expression that is known to be slow.
        if thread and started and expression.took < _WAIT_SECONDS:
            thread.join(max(0, deadline - time.monotonic()))
        if isinstance(expression.answer, BarcaError):
            raise expression.answer.with_traceback(None)
        if expression.answer is None:
            raise KeysPending(f"the keys of {node.name} are still being found")
        return expression.answer

    def _answer(self, expression: _Expression, node: Node, dimension: str) -> None:
        with self._turns:
            began = time.monotonic()
            try:
                answer = self._evaluate(node, dimension, expression.cancel)
                self.changes += str(answer) != str(expression.answer)
                expression.answer = answer
            finally:
                expression.took = time.monotonic() - began
                expression.expires = time.monotonic() + max(1, expression.took * _REUSE_FACTOR)
                with self._guard:
                    expression.thread = None

    def _evaluate(self, node: Node, dimension: str, cancel: Cancel) -> KeyListing | BarcaError:
        limit = threading.Timer(_LONGEST_SECONDS, _kill, [cancel])
        limit.start()
        try:
            with self._open_session() as session:
                session.cancel = cancel
                cancel.raise_if_requested()
                return session.run_context(Goal([node.id])).evaluate_keys(session.graph.find(node.id), dimension)
        except Cancelled:
            message = f"{node.place}: finding the keys of '{node.name}' took more than {_LONGEST_SECONDS} seconds."
            return UsageError(message, "Every command that needs them waits for that. List them in a sensor instead.")
        except BarcaError as error:
            return error
        finally:
            limit.cancel()


def _kill(cancel: Cancel) -> None:
    cancel.request()
    cancel.request()
