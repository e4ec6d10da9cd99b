"""A command's plan, with access to workers. None is started, and none of their code imported, until there is a job."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Any

from barca_core.cache.artifacts import UNUSABLE
from barca_core.cache.goal import Goal
from barca_core.cache.keys import KeyListing
from barca_core.cache.partitions import PartitionResolver
from barca_core.cache.plan import Plan
from barca_core.model.errors import BarcaError, Cancelled, InfraError, StepFailed, UsageError
from barca_core.model.messages import Fault, FaultKind
from barca_core.model.nodes import Node
from barca_core.model.results import Result
from barca_core.scheduler.recorder import RunRecorder
from barca_core.scheduler.resources import RunResources
from barca_core.values.formats import holds_json

if TYPE_CHECKING:
    from barca_core.scheduler.pool import WorkerPool

TICK_SECONDS = 0.05


class LostResults(BarcaError):
    """The error for results whose artifacts can't be used, so that they must be computed again."""

    def __init__(self, reason: str, results: Sequence[bytes], *, absent: bool = True) -> None:
        """They are `absent` if their files are missing or damaged, and not if they only can't be decoded."""
        super().__init__(reason, "Run `barca get` to compute it again.")
        self.results = results
        self.absent = absent


class RunContext:
    """What one command works with: its plan, its worker pool and its remote. Without a recorder it only looks."""

    def __init__(self, resources: RunResources, goal: Goal, cone: list[Node], recorder: RunRecorder | None) -> None:
        """`cone` has the nodes that the goal involves, and all that they need."""
        self.resources = resources
        self.cone = cone
        evaluate = resources.find_keys or self.evaluate_keys
        partitions = PartitionResolver(
            resources.graph.nodes, goal.selection, resources.clock, evaluate, self._list_keys
        )
        self.plan = Plan(
            resources.project,
            resources.registry,
            resources.graph,
            resources.metadata,
            partitions,
            goal,
            resources.fallback or resources.remote,
        )
        self._recorder = recorder
        self._run_id = recorder.run.run_id if recorder else ""
        self._pool: WorkerPool | None = None

    @property
    def pool(self) -> "WorkerPool":
        if self._pool is None:
            from barca_core.scheduler.launcher import WorkerLauncher
            from barca_core.scheduler.pool import WorkerPool

            resources, log = self.resources, self._recorder.log if self._recorder else None
            launcher = WorkerLauncher(resources, self.cone, self._run_id)
            self._pool = WorkerPool(launcher, resources.metadata, log, resources.prompt, resources.capacity)
        return self._pool

    def check_names(self) -> None:
        """A key that `--partition` names in vain, or a name in a sink's path that can't be filled in, is an error."""
        self.plan.partitions.expect(self.cone)
        for node in self.cone:
            for sink in node.sinks:
                from barca_core.scheduler.sink_params import filled

                filled(node, sink, self.resources.project)

    def check_tags(self, nodes: Iterable[Node]) -> None:
        """A tag that does not exist stops the run before any step."""
        for node in nodes:
            if node.tag_of:
                self.plan.begin(node)

    def check_keys(self, nodes: Iterable[Node]) -> None:
        """Work out the declared keys that no run has had yet, so that a mistake in them stops this one early."""
        for node in nodes:
            declared = node.dimensions and not any(each.listed for each in node.dimensions)
            if declared and (keys := self.plan.demand.keys(node)):
                latest = self.plan.metadata.latest_results.all().get(node.id)
                if not (latest and latest.keys == keys.digest):
                    _ = keys.labels

    def ask(self, action: str, *arguments: Any, node: Node | None = None, doing: str) -> Any:
        """The answer to a job that is not a step. Queued steps go on meanwhile, and their events wait in the pool."""
        from barca_core.scheduler.jobs import Job

        job = Job((action, *arguments), node)
        self.pool.submit(job, first=True)
        while not job.answer:
            self._tend_workers(TICK_SECONDS)
        if job.answer.fault:
            raise error_of(Fault(*job.answer.fault), doing, node)
        return job.answer.value

    def evaluate_keys(self, node: Node, dimension: str) -> KeyListing:
        try:
            return KeyListing(*self.ask("keys", node, dimension, node=node, doing=f"Finding the keys of '{node.name}'"))
        except StepFailed as error:
            remedy = f"{error.traceback}\nCorrect the expression in partitions(...), or what it needs."
            raise UsageError(f"{node.place}: {error.message}", remedy.strip()) from None

    def read_json(self, results: Sequence[bytes]) -> list[Any]:
        """Values for display. Only a worker loads other formats, since those may run the user's code."""
        import json

        self.plan.artifacts.fetch(results)
        texts = [self._own_json(packed) for packed in results]
        if lost := [packed for packed, text in zip(results, texts, strict=True) if text == b""]:
            raise LostResults(UNUSABLE, lost)
        others = [packed for packed, text in zip(results, texts, strict=True) if text is None]
        converted = iter(self.ask("json", others, doing="Showing the value") if others else ())
        joined = b"[%b]" % b",".join(text or next(converted) for text in texts)
        values: list[Any] = json.loads(joined, parse_constant=lambda _: None)
        return values

    def may_use_outposts(self, node: Node) -> bool:
        """Whether its steps are for workers that share no disk. Those may have stored a lost result out of reach."""
        launcher = self.pool.launcher
        return not launcher.shares_disk and launcher.outposts.admits(node) and not self.plan.lost.get(node.id)

    @contextmanager
    def transferring(self) -> Iterator[None]:
        """Queued steps go on while this waits for the remote."""
        remote = self.resources.remote
        with remote.waiting_with(lambda: self._tend_workers(0)) if remote else nullcontext():
            yield

    def upload_pending(self, *, finish: bool = False) -> None:
        """Start to send the run's results, or send them all. Whatever goes wrong with that is a warning."""
        if not (remote := self.resources.remote) or not (recorder := self._recorder):
            return
        try:
            if finish:
                nodes = self.resources.graph.nodes
                remote.push(history=not all(nodes[node_id].traits.observes for node_id in recorder.node_stats))
            else:
                remote.advance()
        except BarcaError as error:
            why = "the upload was cancelled." if isinstance(error, Cancelled) else " ".join(str(error).splitlines())
            recorder.warn("remote_unavailable", None, f"{why} A later command uploads what is pending")

    def dismiss(self) -> None:
        if self._pool:
            self._pool.dismiss()

    def close(self) -> None:
        """Wait for the dismissed workers, unless the user insists."""
        if pool := self._pool:
            from barca_core.scheduler.launcher import scratch_folder

            try:
                while pool.workers and self.resources.cancel.requests < 2:
                    pool.poll(TICK_SECONDS)
                    if self._recorder and pool.busy and self._recorder.is_behind:
                        # A full disk may be why the run is stopping.
                        with suppress(InfraError):
                            self._recorder.flush()
            finally:
                pool.close()
                if self._run_id and os.path.isdir(
                    scratch := scratch_folder(self.resources.project.state, self._run_id)
                ):
                    from shutil import rmtree

                    rmtree(scratch, ignore_errors=True)

    def _tend_workers(self, seconds: float) -> None:
        self.pool.dispatch()
        if self._recorder and self._recorder.is_behind:
            self._recorder.flush()
        self.pool.poll(seconds)
        self.resources.cancel.raise_if_requested()

    def _own_json(self, packed: bytes) -> bytes | None:
        """The artifact's text, empty if it is lost, or None if it is not JSON."""
        result = Result.of(packed)
        if not holds_json(self.resources.registry, result):
            return None
        return self.plan.artifacts.read(result) or b""

    def _list_keys(self, node: Node, packed: bytes) -> KeyListing:
        self.plan.artifacts.fetch([packed])
        if self._own_json(packed) is None:
            return KeyListing(*self.ask("list", node, packed, node=node, doing=f"Reading the keys from '{node.name}'"))
        from barca_core.cache.listing import list_result

        return list_result(self.read_json([packed])[0], node)


def error_of(fault: Fault, doing: str, node: Node | None) -> BarcaError:
    if fault.kind == FaultKind.LOST:
        return LostResults(fault.message, fault.lost, absent=fault.absent)
    if fault.kind == FaultKind.STEP:
        return StepFailed(f"{doing} failed: {fault.message}", node=node and node.id, traceback=fault.traceback)
    message, _, remediation = fault.message.partition("\n")
    return (UsageError if fault.kind == FaultKind.USAGE else InfraError)(message, remediation or None)
