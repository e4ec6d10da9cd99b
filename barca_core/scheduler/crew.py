"""The workers of one command: starts them as they are needed, gives them jobs, and listens to them."""

import select
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from barca_core.metadata.locks import Lock, Locks
from barca_core.model.messages import BEGAN, BRANCHES, DONE, NO_STEP, OUTCOME, PROMPT, STOP, Answer, Fault, Outcome
from barca_core.scheduler.capacity import Capacity
from barca_core.scheduler.jobs import Demand, Job
from barca_core.scheduler.launcher import WorkerLauncher
from barca_core.scheduler.line import Line
from barca_core.scheduler.output import Output
from barca_core.scheduler.run_log import RunLog
from barca_core.scheduler.seat import Seat
from barca_core.worker.spin_wait import SpinWait

# How long a worker may take to import a step's module, on top of the step's own limit.
_IMPORT_SECONDS = 60
# How long a worker may take to exit, or an interrupted step to clean up.
_LEAVE_SECONDS = 3
_CLEAN_UP_SECONDS = 30
_LONGEST_NAP = 0.004
# Each node in line holds a claim, and the system walks all of a file's locks to take or release one.
_LONGEST_LINE = 300


class Crew:
    def __init__(
        self,
        staffing: WorkerLauncher,
        locks: Locks,
        log: RunLog | None,
        prompt: Callable[[str], str],
        shared: Capacity | None,
    ) -> None:
        self.staffing = staffing
        self._locks = locks
        self._log = log
        self._prompt = prompt
        self._seats: list[Seat] = []
        self._line = Line(staffing, locks, log, shared, self._seats)
        self._poll = select.poll()
        self._readers: dict[int, tuple[Seat, Output | None]] = {}
        self._vigil = SpinWait()
        self._closing = False

    @property
    def busy(self) -> bool:
        return bool(self._line.length) or any(seat.job for seat in self._seats)

    @property
    def gone(self) -> bool:
        return not self._seats

    @property
    def swamped(self) -> bool:
        """Taking up more nodes now would only hold claims on work that another command could be doing."""
        size, waiting = self.staffing.size, self._line.length
        return waiting > 4 * size and (waiting > _LONGEST_LINE or sum(seat.working for seat in self._seats) >= size)

    @property
    def has_one_worker(self) -> bool:
        """Then it and the coordinator take turns, and each can wait for the other without taking a core from a step."""
        return len(self._seats) == 1

    def submit(self, demand: Demand, *, first: bool = False) -> None:
        self._line.join(demand, first=first)

    def dispatch(self) -> None:
        if self._closing:
            self._line.clear()
        self._line.admit(self._start)

    def listen(self, seconds: float) -> None:
        """Wait until a worker has something to say, and act on it."""
        left = min((seat.job.seconds_left() for seat in self._seats if seat.job), default=0.0)
        if left > _LONGEST_NAP / 2:
            # Waking for every tiny step would cost more than the steps do.
            time.sleep(min(left / 2, _LONGEST_NAP))
        elif self.has_one_worker:
            self._vigil.keep(partial(self._poll.poll, 0))
        for seat in self._seats:
            seconds = min(seconds, seat.guard())
        for descriptor, _ in self._poll.poll(seconds * 1000):
            if descriptor in self._readers:
                seat, output = self._readers[descriptor]
                if output is None:
                    self._hear(seat)
                elif output.read() is False:
                    self._ignore(descriptor)
        for seat in [seat for seat in self._seats if seat.deadline and seat.deadline < time.monotonic()]:
            timeout = seat.job and seat.job.timeout
            self._remove(seat, f"it timed out after {timeout:g} s" if timeout else "it did not stop")

    def dismiss(self) -> None:
        """Drop the waiting jobs, interrupt the running ones, and tell every worker to leave."""
        self._closing = True
        self._line.clear()
        for seat in self._seats:
            if seat.job:
                seat.send(STOP)
                seat.worker.interrupt()
                seat.deadline = time.monotonic() + _CLEAN_UP_SECONDS
            elif not seat.leaving:
                self._retire(seat)

    def close(self) -> None:
        for seat in self._seats:
            seat.worker.close()
        self._seats.clear()
        self.staffing.close()
        self._line.close()

    def _seat_for(self, demand: Demand) -> Seat:
        idle = [seat for seat in self._seats if not seat.job and not seat.leaving and seat.away == demand.away]
        if demand.away:
            # A machine that is lost takes its idle workers with it.
            idle = [seat for seat in idle if not seat.channel.has_news()]
        # What an import did to a worker can't be undone, and is in the hash only of the steps that ask for it.
        node = demand.node
        for seat in idle:
            if not node or (seat.effects.issubset(node.effects) and seat.only_node in ("", node.id)):
                return seat
        if idle and len(idle) + sum(seat.working for seat in self._seats) >= self.staffing.size:
            self._retire(idle[0])
        seat = Seat(self.staffing.start(away=demand.away), self._log, away=demand.away)
        self._seats.append(seat)
        for output in (*seat.outputs, None):
            descriptor = output.descriptor if output else seat.channel.descriptor
            self._readers[descriptor] = seat, output
            self._poll.register(descriptor, select.POLLIN)
        seat.send_packed(self.staffing.setup(away=demand.away))
        return seat

    def _start(self, demand: Demand, lock: Lock | None) -> None:
        seat = self._seat_for(demand)
        seat.lock = lock
        seat.job = job = demand.take(self.staffing.size, self.staffing.reuses_workers)
        seat.deadline = job.timeout and time.monotonic() + job.timeout + _IMPORT_SECONDS
        if job.node:
            seat.effects.update(job.node.effects)
        seat.send(job.request)
        job.request = ()

    def _hear(self, seat: Seat) -> None:
        alive = seat.channel.fill()
        while (job := seat.job) and (message := seat.channel.take()):
            tag = message[0]
            if tag == OUTCOME:
                job.report(tuple.__new__(Outcome, message[1:]))
            elif tag == DONE:
                answer = Answer(*message[1:])
                if answer.fit_for and job.node:
                    seat.only_node = job.node.id
                self._finish(seat, answer)
                if self._closing or not self.staffing.reuses_workers or answer.fit_for == NO_STEP:
                    self._retire(seat)
            elif tag == BRANCHES and not self._closing:
                self._branch(seat, job, message[1])
            elif tag == PROMPT:
                self._ask_user(seat, job)
            if tag in (BEGAN, OUTCOME) and job.timeout and not self._closing:
                seat.deadline = time.monotonic() + job.timeout
        if not alive:
            self._remove(seat, "")

    def _branch(self, seat: Seat, parent: Job, callables: list[bytes]) -> None:
        answers: dict[int, Answer] = {}

        def answered(place: int, answer: Answer) -> None:
            answers[place] = answer
            if len(answers) == len(callables) and seat.job is parent:
                parent.children = []
                seat.send([answers[place] for place in range(len(callables))])

        name = parent.speaker(None)
        parent.children = [
            Job(("branch", parent.node, pickled), partial(answered, place), parent.node, name=name, weight=1)
            for place, pickled in enumerate(callables)
        ]
        if seat.away and parent.node:
            for child in parent.children:
                child.away, child.request = True, self.staffing.away.request(parent.node, (), child.request)
        # Depth first, so that only a few steps are ever waiting for theirs.
        for child in reversed(parent.children):
            self._line.join(child, first=True)

    def _ask_user(self, seat: Seat, job: Job) -> None:
        job.timeout = seat.deadline = None
        for output in seat.outputs:
            output.drain()
        asked = time.monotonic()
        seat.send((self._prompt(seat.outputs[0].take_unfinished()),))
        for other in self._seats:
            other.deadline = other.deadline and other.deadline + time.monotonic() - asked

    def _finish(self, seat: Seat, answer: Answer) -> None:
        if job := seat.end_job():
            for child in job.children:
                child.exhausted = True
            for other in [other for other in self._seats if other.job in job.children and not self._closing]:
                self._remove(other, "the step that started it has ended")
            job.finish(answer)
        if seat.lock:
            self._locks.release(seat.lock)
            seat.lock = None

    def _retire(self, seat: Seat) -> None:
        seat.leaving = True
        seat.deadline = time.monotonic() + _LEAVE_SECONDS
        seat.send(STOP)

    def _remove(self, seat: Seat, cause: str) -> None:
        if seat not in self._seats:
            return
        self._seats.remove(seat)
        seat.worker.kill()
        for output in seat.outputs:
            output.end_job()
            self._ignore(output.descriptor)
        seat.outputs = []
        self._ignore(seat.channel.descriptor)
        seat.worker.close()
        self._finish(seat, Answer(None, Fault("step", cause or seat.cause_of_death())))

    def _ignore(self, descriptor: int) -> None:
        self._readers.pop(descriptor, None)
        with suppress(KeyError):
            self._poll.unregister(descriptor)
