"""The routes that hand out a run's artifacts. They pick among those that the run recorded, and never load one."""

import json
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from fastapi import APIRouter
from starlette.responses import FileResponse, Response, StreamingResponse

from barca_core.model.errors import NotFound, UsageError
from barca_core.model.results import Artifact
from barca_core.service.history import UNFINISHED
from barca_core.service.serving import Outputs
from barca_core.service.workspace import Workspace
from barca_server import run_views
from barca_server.responses import Conflict
from barca_server.server import Server

T = TypeVar("T")
_STREAMED_BYTES = 1_000_000
_MEDIA_TYPES = {"json": "application/json", "csv": "text/csv", "parquet": "application/vnd.apache.parquet"}


def router(server: Server) -> APIRouter:
    routes = APIRouter()

    # A script may ask for each key of a run in turn.
    @lru_cache(maxsize=4)
    def artifacts_of(run_id: str) -> Outputs:
        entry = run_views.run_entry(server, run_id)
        if entry["status"] in UNFINISHED:
            raise Conflict(f"Run {run_id} has not ended.", f"Follow /runs/{run_id}/events until it does.")
        stored = server.database.run(entry["run_id"])
        if not (stored and stored.outcome and stored.outcome.artifacts):
            raise NotFound(f"This server holds no output of run {run_id}, which ended as '{entry['status']}'.")
        return stored.outcome.artifacts

    @lru_cache(maxsize=4)
    def artifacts_by_path(run_id: str) -> dict[str, Artifact]:
        artifacts = (each for keys in artifacts_of(run_id).values() for each in keys.values())
        return {server.workspace.pointer_path(each): each for each in artifacts}

    @routes.get("/runs/{run_id}/outputs", response_class=StreamingResponse)
    def outputs(run_id: str) -> Response:
        """Every final artifact: a line of JSON with its `path`, `format`, `digest` and `size`, then that many bytes."""
        return framed_response(server.workspace, artifacts_by_path(run_id).values())

    @routes.get("/runs/{run_id}/output", response_class=FileResponse)
    def output(run_id: str, node: str | None = None, key: str | None = None, path: str | None = None) -> Response:
        """The bytes of the final artifact. Of several, pick one by `node` and `key`, or by its pointer's `path`."""
        if path:
            artifact = _pick("path", path, artifacts_by_path(run_id))
        else:
            artifact = _pick("key", key, _pick("node", node, artifacts_of(run_id)))
        file = _file_of(server.workspace, artifact)
        headers = {
            "X-Content-Type-Options": "nosniff",
            "Barca-Format": artifact.format,
            "Barca-Digest": artifact.digest,
        }
        media_type = _MEDIA_TYPES.get(artifact.format, "application/octet-stream")
        if artifact.size > _STREAMED_BYTES:
            return FileResponse(file, headers=headers, media_type=media_type)
        return Response(file.read_bytes(), headers=headers, media_type=media_type)

    return routes


def framed_response(workspace: Workspace, artifacts: Iterable[Artifact]) -> Response:
    files = {each._replace(path=workspace.pointer_path(each)): _file_of(workspace, each) for each in artifacts}
    return StreamingResponse(_framed(files), media_type="application/octet-stream")


def _file_of(workspace: Workspace, artifact: Artifact) -> Path:
    if not (path := workspace.intact_file(artifact)):
        raise NotFound(f"The output {artifact.path} has been evicted or replaced.", "Start the run again.")
    return Path(path)


def _framed(files: dict[Artifact, Path]) -> Iterator[bytes]:
    """In large pieces, since each costs a change of thread."""
    pending = bytearray()
    for artifact, file in files.items():
        pending += json.dumps(artifact._asdict()).encode() + b"\n"
        with file.open("rb") as source:
            while piece := source.read(_STREAMED_BYTES):
                pending += piece
                if len(pending) >= _STREAMED_BYTES:
                    yield bytes(pending)
                    pending.clear()
    yield bytes(pending)


def _pick(parameter: str, name: str | None, among: dict[str, T]) -> T:
    if name in among or (name is None and len(among) == 1):
        return among[next(iter(among)) if name is None else name]
    remedy = f"Add ?{parameter}= with one of: {', '.join(list(among)[:20])}."
    if name is None:
        raise UsageError(f"The run has an output for each {parameter}.", remedy)
    raise NotFound(f"The run has no output for the {parameter} '{name}'.", remedy)
