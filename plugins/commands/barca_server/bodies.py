"""The bodies of requests, and reading them."""

from typing import Any, ClassVar, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette import requests

from barca_core.model.errors import UsageError, did_you_mean
from barca_core.service.requests import Request
from barca_server.responses import TooLarge

MOST_BODY_BYTES = 256_000


class Body(BaseModel):
    """The fields that the JSON body of every request may hold."""

    model_config = ConfigDict(extra="forbid", strict=True)
    # How errors name the request, and one to show in them.
    subject: ClassVar[str]
    example: ClassVar[str]

    files: list[str] = Field([], description="Only these served files and folders, from the root.")
    partition: str | list[str] | dict[str, Any] | None = Field(None, description="As for --partition.")

    @property
    def selection(self) -> list[str] | dict[str, Any]:
        return [self.partition] if isinstance(self.partition, str) else self.partition or []


class RunBody(Body):
    """The body of `POST /runs` and `POST /dry-run`."""

    subject = "A run"
    example = '{"command": "get", "targets": ["total"]}'

    command: Literal["get", "run"]
    targets: list[str] = Field([], description="Names or ids. With none, `get` takes every asset and sensor.")
    refresh: list[str] | None = None
    refresh_all: bool = False
    cascade: bool = True
    batch: list[str] | None = Field(None, description="Each as for --batch.")
    output: Literal["path", "value"] | None = Field(None, description="What `final_output` holds.")
    every_key: bool = Field(False, description="List every key in `final_output`, however many there are.")
    fail_fast: bool = False
    checks: bool = Field(True, description="False is --no-checks.")
    limit: int | None = Field(None, description="As for --limit.")
    as_of: str | None = Field(None, description="As for --as-of.")
    sinks: bool | None = Field(None, description="True as for --sinks, and false as for --no-sinks.")
    params: dict[str, Any] | list[str] | None = Field(None, description="Values by name, or each as for --set.")
    triggered_by: Literal["api", "client"] = "api"

    def request(self) -> Request:
        return Request(
            self.command,
            self.targets,
            refresh=self.refresh or (),
            refresh_all=self.refresh_all,
            cascade=self.cascade,
            partition=self.selection or (),
            batch=self.batch or (),
            output=self.output,
            every_key=self.every_key,
            fail_fast=self.fail_fast,
            checks=self.checks,
            triggered_by=self.triggered_by,
            limit=self.limit,
            as_of=self.as_of,
            sinks=self.sinks,
            params=self.params or (),
        )


class LookupBody(RunBody):
    """The body of `POST /lookup`."""

    subject = "A lookup"
    example = '{"targets": ["model"], "at": "production"}'

    command: Literal["get"] = "get"
    at: str = Field(description="A run's id, a tag or a run hash.")


class TagBody(Body):
    """The body of `POST /tag`."""

    subject = "A tag"
    example = '{"target": "model", "name": "production"}'

    target: str
    name: str
    at: str | None = Field(None, description="A run's id, a tag or a run hash. Without it, the current result.")
    delete: bool = False


class AcceptBody(Body):
    """The body of `POST /accept`."""

    subject = "An acceptance"
    example = '{"targets": ["model"]}'

    targets: list[str] = Field(min_length=1, description="Names, ids or selectors.")
    dry_run: bool = False
    as_of: str | None = Field(None, description="As for --as-of.")
    triggered_by: Literal["api", "client"] = "api"


B = TypeVar("B", bound=Body)


def takes(kind: type[Body]) -> dict[str, Any]:
    """For /openapi.json, which can't see a body that a route reads for itself."""
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": kind.model_json_schema()}}}}


async def read_body(request: requests.Request, kind: type[B]) -> B:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MOST_BODY_BYTES:
            raise TooLarge(f"The request is larger than {MOST_BODY_BYTES:,} bytes.", "Split it into several.")
    try:
        return kind.model_validate_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as invalid:
        first = invalid.errors()[0]
        field = str(first["loc"][0]) if first["loc"] else ""
        remedy = f"Send a JSON object such as {kind.example}."
        if first["type"] == "extra_forbidden":
            raise UsageError(
                f"{kind.subject} has no field '{field}'.", did_you_mean(field, kind.model_fields, remedy)
            ) from None
        raise UsageError(f"The request's {field or 'body'} is not valid: {first['msg']}.", remedy) from None
