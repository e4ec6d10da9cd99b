"""The routes that describe the project and its history."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from starlette.concurrency import run_in_threadpool
from starlette.responses import PlainTextResponse

from barca_core import __version__
from barca_core.model.errors import UsageError, did_you_mean
from barca_core.service import history, listing
from barca_core.service.status import STATES, status
from barca_server.metrics import CONTENT_TYPE
from barca_server.responses import JsonResponse
from barca_server.server import Server

Names = Annotated[list[str] | None, Query()]
Count = Annotated[int | None, Query(ge=0, lt=2**62)]
Stream = Literal["stdout", "stderr"] | None


def router(server: Server) -> APIRouter:
    routes = APIRouter(default_response_class=JsonResponse)
    workspace = server.workspace

    def schedules() -> list[dict[str, Any]]:
        with workspace.session() as session:
            return server.ticker.entries(session)

    @routes.get("/health")
    async def health() -> JsonResponse:
        """Whether the server is up, which files it can't read, and with "degraded" that a schedule can't fire."""
        in_doubt = workspace.load_errors or server.ticker.faults
        degraded = in_doubt and any(entry["error"] for entry in await run_in_threadpool(schedules))
        options = server.options
        facts = {"version": __version__, "env": workspace.env, "read_only": options.read_only}
        errors = [error._asdict() for error in workspace.load_errors]
        state = {"scheduler": options.schedule, "draining": server.runs.draining, "load_errors": errors}
        return JsonResponse({"status": "degraded" if degraded else "ok", **facts, **state})

    @routes.get("/metrics", response_class=PlainTextResponse)
    def metrics() -> PlainTextResponse:
        """Runs, steps, the queue and the schedules, for Prometheus."""
        statuses = [run.status for run in list(server.runs.active.values())]
        waiting = statuses.count(history.RunStatus.PENDING)
        text = server.runs.metrics.text(len(statuses) - waiting, waiting, schedules())
        return PlainTextResponse(text.encode(errors="replace"), media_type=CONTENT_TYPE)

    @routes.get("/assets")
    def assets() -> JsonResponse:
        """Every asset, sensor, task and check, inputs before their consumers."""
        with workspace.session() as session:
            return JsonResponse(list(map(listing.node_entry, session.graph.nodes.values())))

    @routes.get("/assets/{name:path}")
    def asset(name: str, file: Names = None) -> JsonResponse:
        """One node and each of its checks, with the JSON of `barca stats`."""
        with workspace.session_for(file) as session:
            node = session.graph.find(name)
            checks = [
                {"check": listing.node_entry(check), "stats": history.stats(session, check.id)}
                for check in session.graph.checks.get(node.id, ())
            ]
            return JsonResponse(
                {"asset": listing.node_entry(node), "stats": history.stats(session, name), "checks": checks}
            )

    @routes.get("/schedule")
    def schedule() -> JsonResponse:
        """Each schedule, with its last and next ticks."""
        return JsonResponse(schedules())

    @routes.get("/list")
    def list_nodes(file: Names = None, limit: Count = None, groups: bool = False) -> JsonResponse:
        """The JSON of `barca list`."""
        with workspace.session_for(file) as session:
            return JsonResponse(listing.list_groups(session) if groups else listing.list_nodes(session, limit))

    @routes.get("/status")
    def node_status(
        target: Names = None,
        file: Names = None,
        state: Names = None,
        problems: bool = False,
        sample: Count = None,
        limit: Count = None,
        as_of: str | None = None,
        set: Names = None,
    ) -> JsonResponse:
        """The JSON of `barca status`."""
        with workspace.session_for(file) as session:
            session.overrides = set or ()
            session.set_clock(as_of)
            return JsonResponse(status(session, target or (), chosen("state", state, STATES), problems, sample, limit))

    @routes.get("/history/{run_id}")
    def run_steps(run_id: str, limit: Count = None) -> JsonResponse:
        """The JSON of `barca history RUN_ID`."""
        with workspace.session() as session:
            return JsonResponse(history.run_detail(session, run_id, limit))

    return routes


def chosen(parameter: str, given: list[str] | None, choices: tuple[str, ...]) -> list[str]:
    """A parameter that may be repeated, or hold several choices joined by commas."""
    words = [word for text in given or () for word in text.split(",") if word]
    for word in words:
        if word not in choices:
            remedy = did_you_mean(word, choices, f"Give one of: {', '.join(choices)}.")
            raise UsageError(f"The parameter '{parameter}' can't be '{word}'.", remedy)
    return list(dict.fromkeys(words))
