"""The workers of one command: starts them as they are needed, gives them jobs, and listens to them."""

import select
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from operator import methodcaller
from typing import Any, TypeVar

from barca_core.metadata.locks import Lock
from barca_core.metadata.metadata import Metadata
from barca_core.model.messages import (
    BEGAN,
    BRANCHES,
    DONE,
    FOLLOWS,
    LONGEST_HOLD,
    OUTCOME,
    PROMPT,
    RELEASE,
    SECRET,
    STOP,
    TURN,
    WRITTEN,
    Answer,
    Fault,
    FaultKind,
    Outcome,
    Reuse,
)
from barca_core.project.debug_log import DEBUG, debug
from barca_core.scheduler.bundles import Bundle
from barca_core.scheduler.capacity import Capacity
from barca_core.scheduler.job_queue import JobQueue
from barca_core.scheduler.jobs import Job, JobSource
from barca_core.scheduler.launcher import WorkerLauncher
from barca_core.scheduler.output import Output
from barca_core.scheduler.run_log import RunLog
from barca_core.scheduler.worker_handle import WorkerHandle
from barca_core.worker.process import CopiedWorker
from barca_core.worker.spin_wait import SpinWait

# How long a worker may take to import a step's module, on top of the step's own limit.
_IMPORT_SECONDS = 60
# How long a worker may take to exit, or an interrupted step to clean up.
_LEAVE_SECONDS = 3
_CLEAN_UP_SECONDS = 30
_LONGEST_NAP = 0.004
# Each queued node holds a claim, and the system walks all of a file's locks to take or release one.
_LONGEST_QUEUE = 300
Ending = TypeVar("Ending", Outcome, Answer)


class WorkerPool:
    """Runs jobs on workers. It calls nothing back: what happens to a job is left in `events`, for its owner to take."""

    def __init__(
        self,
        launcher: WorkerLauncher,
        metadata: Metadata,
        log: RunLog | None,
        prompt: Callable[[str], str] | None,
        shared: Capacity | None,
    ) -> None:
        self.launcher = launcher
        # A job comes with None when it starts, with the Outcome of each of its steps, and last with its Answer.
        self.events: deque[tuple[Job, Outcome | Answer | None]] = deque()
        self.workers: list[WorkerHandle] = []
        # Whether a job has come or gone since the last `dispatch`.
        self.has_changed = False
        self._locks = metadata.locks
        self._log = log
        self._prompt = prompt
        self._queue = JobQueue(launcher, metadata, log, shared, self.workers)
        self._poll = select.poll()
        self._readers: dict[int, tuple[WorkerHandle, Output | None]] = {}
        self._spin_wait = SpinWait()
        self._polled = 0.0
        self._closing = False
        self._most_bundled = 0

    @property
    def busy(self) -> bool:
        return bool(self._queue.length) or any(worker.job for worker in self.workers)

    @property
    def has_room(self) -> bool:
        return self._queue.usage()[0] < self.launcher.size

    @property
    def saturated(self) -> bool:
        """Taking up more nodes now would only hold claims on work that another command could be doing."""
        waiting = self._queue.length
        return waiting > (4 + self._most_bundled) * self.launcher.size and (
            waiting > _LONGEST_QUEUE or not self.has_room
        )

    def submit(self, source: JobSource, *, first: bool = False) -> None:
        if not self._closing:
            self._queue.add(source, first=first)
            self.has_changed, self._most_bundled = True, source.most_bundled

    def dispatch(self) -> None:
        self.has_changed = False
        if self._queue.length or self._queue.shared:
            for source, lock in self._queue.startable():
                self._start(source, lock)

    def poll(self, seconds: float) -> None:
        """Wait at most this long for a worker to say something."""
        left = min((worker.job.seconds_left() for worker in self.workers if worker.job), default=0.0)
        if left > _LONGEST_NAP / 2:
            # Waking for every tiny step would cost more than the steps do.
            time.sleep(max(min(left / 2, _LONGEST_NAP) - (time.monotonic() - self._polled), 0))
        elif len(self.workers) == 1:
            # It and the coordinator take turns, so each can wait for the other without taking a core from a step.
            self._spin_wait.keep(partial(self._poll.poll, 0))
        for pacer in () if self._closing else self._queue.pacers.values():
            seconds = min(seconds, pacer.advance())
        for descriptor, _ in self._poll.poll(seconds * 1000):
            if descriptor in self._readers:
                worker, output = self._readers[descriptor]
                if output is None and worker.unsent is not None:
                    self._greet_copy(worker)
                    # Its descriptors may be others by now.
                    break
                if output is None:
                    self._receive(worker)
                elif output.read() is False:
                    self._ignore(descriptor)
        self._polled = time.monotonic()
        for worker in self.workers:
            # A worker says that it goes on before it last looks at the clock, so a silent one will not.
            if worker.bundle and worker.bundle.is_overdue and not worker.channel.has_news():
                self._unbundle(worker.bundle)
            if worker.held and worker.held_since + LONGEST_HOLD < self._polled:
                self._let_go(worker)
        for worker in [each for each in self.workers if each.deadline and each.deadline < self._polled]:
            timeout = worker.job and worker.job.timeout
            self._remove(worker, f"it timed out after {timeout:g} s" if timeout else "it did not stop")

    def release(self, node_id: str) -> None:
        """No more jobs of this node will come, so no process need be kept for it."""
        for worker in self.workers:
            if node_id in worker.nodes:
                worker.nodes[node_id] = False
                self._send_releases(worker)

    def dismiss(self) -> None:
        """Drop the waiting jobs, interrupt the running ones, and tell every worker to leave."""
        self._closing = True
        self._queue.clear()
        for worker in self.workers:
            if worker.job:
                worker.send(STOP)
                worker.process.interrupt()
                worker.deadline = time.monotonic() + _CLEAN_UP_SECONDS
            elif not worker.leaving:
                self._retire(worker)
        for pacer in self._queue.pacers.values():
            pacer.stop()

    def close(self) -> None:
        for worker in self.workers:
            worker.process.close()
            self._let_go(worker)
        self.workers.clear()
        self.launcher.close()
        self._queue.close()

    def _worker_for(self, source: JobSource) -> WorkerHandle:
        idle = [
            each for each in self.workers if not each.job and not each.leaving and each.on_outpost == source.on_outpost
        ]
        if source.on_outpost:
            # A machine that is lost takes its idle workers with it.
            idle = [worker for worker in idle if not worker.channel.has_news()]
        node = source.node
        if node and (kept := [worker for worker in idle if worker.only_node == node.id]):
            return kept[0]
        # One that is kept for another node takes no place in the pool until that node's next job.
        idle = [worker for worker in idle if not worker.only_node]
        fit = [worker for worker in idle if not node or worker.can_run(node)]
        libraries = self.launcher.libraries(node) if node else frozenset()
        for worker in fit:
            if libraries <= worker.libraries:
                return worker
        best = max(fit, key=lambda worker: len(libraries & worker.libraries), default=None)
        others = [each for each in self.workers if node and not each.leaving and each.can_run(node)]
        copy, inherited = self.launcher.copy(node, others, best) if node else (None, frozenset())
        if best and not copy:
            return best
        is_full = len(idle) + sum(worker.working for worker in self.workers) >= self.launcher.size
        # One that may hold a node's memo stays for that node.
        if idle and is_full and not (best and best.nodes):
            self._retire(best or idle[0])
        if DEBUG:
            how = "copying" if copy else "starting"
            debug(node.id if node else "barca", f"{how} a worker, with {len(idle)} idle that can't take the job")
        process = copy or self.launcher.start(on_outpost=source.on_outpost)
        worker = WorkerHandle(process, self._log, self.launcher.credentials.mask, on_outpost=source.on_outpost)
        worker.libraries = inherited
        self.workers.append(worker)
        self._listen_to(worker)
        if not copy:
            worker.send_packed(self.launcher.setup(on_outpost=source.on_outpost))
        return worker

    def _listen_to(self, worker: WorkerHandle) -> None:
        for output in (*worker.outputs, None):
            descriptor = output.descriptor if output else worker.channel.descriptor
            self._readers[descriptor] = worker, output
            self._poll.register(descriptor, select.POLLIN)

    def _greet_copy(self, worker: WorkerHandle) -> None:
        """A copy has started, or else will not come, and a fresh worker takes its place."""
        unsent, worker.unsent = worker.unsent or [], None
        copy = worker.process
        has_started = isinstance(copy, CopiedWorker) and copy.has_started()
        if self._closing:
            self._remove(worker, "it was stopped before it began")
            return
        if not has_started:
            fresh = self.launcher.start(on_outpost=False)
            for descriptor in (copy.channel, copy.stdout, copy.stderr):
                self._ignore(descriptor)
            copy.close()
            worker.attach(fresh)
            self._listen_to(worker)
            unsent.insert(0, self.launcher.setup(on_outpost=False))
        if worker.job and worker.job.timeout:
            worker.deadline = time.monotonic() + worker.job.timeout + _IMPORT_SECONDS
        for packed in unsent:
            worker.send_packed(packed)

    def _start(self, source: JobSource, lock: Lock | None) -> None:
        worker, launcher = self._worker_for(source), self.launcher
        worker.lock = lock
        take = methodcaller("take", launcher.size, reused=launcher.reuses_workers, alone=len(self.workers) == 1)
        worker.job = job = take(source)
        worker.deadline = job.timeout and time.monotonic() + job.timeout + _IMPORT_SECONDS
        if job.node:
            if launcher.reuses_workers and (others := self._queue.take_beside(source, worker.is_ready_for)):
                worker.bundle = Bundle([job, *map(take, others)])
                if DEBUG:
                    debug(job.name, f"in a bundle with {len(others)} more")
            worker.will_import(job.node, launcher.libraries(job.node))
            if job.may_park:
                worker.nodes[job.node.id] = True
        if job.on_outpost and job.node:
            worker.send(launcher.outposts.request(job.node, job.inputs(), job.request))
        else:
            worker.send((worker.bundle or job).request)
        job.request = ()
        self.events.append((job, None))

    def _receive(self, worker: WorkerHandle) -> None:
        alive = worker.channel.fill()
        while (job := worker.job) and (message := worker.channel.take()):
            tag = message[0]
            if tag == OUTCOME:
                job.advance(outcome := tuple.__new__(Outcome, message[1:]))
                events: Any = worker.holding() if outcome.unwritten or worker.held else self.events
                events.append((job, self._masked(outcome) if outcome.fault else outcome))
                # Only the last step of a line or a bundle gets an answer.
                if job.next_key is not None and (following := worker.go_on(job, job.next_key)):
                    events.append((following, None))
            elif tag == WRITTEN:
                self._let_go(worker, is_written=message[1])
            elif tag == FOLLOWS:
                job.next_key = message[1]
            elif tag == DONE:
                answer = Answer(*message[1:])
                worker.watch = answer.watch
                if answer.reuse and job.node and job.may_park:
                    worker.only_node = job.node.id
                self._finish(worker, self._masked(answer) if answer.fault else answer)
                if self._closing or not self.launcher.reuses_workers or answer.reuse == Reuse.NO_STEP:
                    self._retire(worker)
                elif worker.nodes:
                    self._send_releases(worker)
            elif tag == BRANCHES:
                self._submit_branches(job, message[1])
            elif tag == PROMPT:
                self._ask_user(worker, job)
            elif tag == SECRET:
                worker.send((SECRET, self._secret(worker, *message[1:])))
            elif tag == TURN and self._closing:
                worker.send((TURN,))
            elif tag == TURN:
                self._queue.pacers[job.name].ask(worker)
            elif tag == BEGAN and job.name in self._queue.pacers:
                self._queue.pacers[job.name].passed(worker)
            if tag in (BEGAN, OUTCOME) and job.timeout and not self._closing:
                worker.deadline = time.monotonic() + job.timeout
        if not alive:
            self._remove(worker, "")

    def _let_go(self, worker: WorkerHandle, *, is_written: bool = False) -> None:
        """Pass its held events on. A worker that has died or is in a slow step has its artifacts written for it."""
        for job, event in worker.take_held():
            self.events.append((job, event if is_written or not event else self.launcher.write_artifact(event)))

    def _unbundle(self, bundle: Bundle) -> None:
        """Its waiting jobs end with no step run, and so are queued again."""
        while bundle.waiting:
            self.events.append((bundle.waiting.pop(), Answer(None)))

    def _masked(self, report: Ending) -> Ending:
        fault, mask = Fault(*report.fault), self.launcher.credentials.mask
        return report._replace(fault=fault._replace(message=mask(fault.message), traceback=mask(fault.traceback)))

    def _secret(self, worker: WorkerHandle, name: str, its_own: str | None) -> str | None:
        """A worker here may have set the variable itself. One on another machine may have a different value."""
        credentials = self.launcher.credentials
        values = (credentials.look_up(name), its_own) if worker.on_outpost else (its_own, credentials.look_up(name))
        if value := next((each for each in values if each is not None), None):
            credentials.hide(value)
        return value

    def _submit_branches(self, parent: Job, callables: list[bytes]) -> None:
        parent.branches = [Job(("branch", parent.node, pickled), parent.node, weight=1) for pickled in callables]
        parent.unanswered = len(callables)
        # Depth first, so that only a few steps are ever waiting for theirs.
        for branch in reversed(parent.branches):
            branch.may_park = True
            branch.parent, branch.name, branch.on_outpost = parent, parent.step_of(None), parent.on_outpost
            self.submit(branch, first=True)

    def _ask_user(self, worker: WorkerHandle, job: Job) -> None:
        job.timeout = worker.deadline = None
        for output in worker.outputs:
            output.drain()
        asked, text = time.monotonic(), worker.outputs[0].take_unfinished()
        worker.send((self._prompt(text) if self._prompt else "",))
        for other in self.workers:
            other.deadline = other.deadline and other.deadline + time.monotonic() - asked

    def _finish(self, worker: WorkerHandle, answer: Answer) -> None:
        self.has_changed = True
        self._let_go(worker)
        if job := worker.end_job():
            job.answer = answer
            if job.name in self._queue.pacers:
                self._queue.pacers[job.name].passed(worker)
            for branch in job.branches:
                branch.exhausted = True
            if job.branches and not self._closing:
                for other in [each for each in self.workers if each.job and each.job.parent is job]:
                    self._remove(other, "the step that started it has ended")
            if job.parent:
                self._answer_parent(job.parent)
            self.events.append((job, answer))
        if worker.bundle:
            self._unbundle(worker.bundle)
            worker.bundle = None
        if worker.lock:
            self._locks.release(worker.lock)
            worker.lock = None

    def _answer_parent(self, parent: Job) -> None:
        parent.unanswered -= 1
        for worker in self.workers if not parent.unanswered else ():
            if worker.job is parent:
                worker.send([branch.answer for branch in parent.branches])
                parent.branches = []

    def _send_releases(self, worker: WorkerHandle) -> None:
        """A worker that is busy takes any message for an interrupt."""
        if not worker.job and not worker.leaving:
            for node_id in [node_id for node_id, needed in worker.nodes.items() if not needed]:
                del worker.nodes[node_id]
                worker.send((RELEASE, node_id))
                if worker.only_node == node_id:
                    self._retire(worker)

    def _retire(self, worker: WorkerHandle) -> None:
        worker.leaving = True
        worker.deadline = time.monotonic() + _LEAVE_SECONDS
        worker.send(STOP)

    def _remove(self, worker: WorkerHandle, cause: str) -> None:
        if worker not in self.workers:
            return
        self.workers.remove(worker)
        worker.process.kill()
        for output in worker.outputs:
            output.end_job()
            self._ignore(output.descriptor)
        worker.outputs = []
        self._ignore(worker.channel.descriptor)
        worker.process.close()
        self._finish(worker, Answer(None, Fault(FaultKind.STEP, cause or worker.cause_of_death())))

    def _ignore(self, descriptor: int) -> None:
        self._readers.pop(descriptor, None)
        with suppress(KeyError):
            self._poll.unregister(descriptor)
