"""What a caller asks the server to run."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from barca_core.model.errors import UsageError, did_you_mean
from barca_core.service.requests import Request


class RunBody(BaseModel):
    """The body of `POST /runs` and `POST /dry-run`."""

    model_config = ConfigDict(extra="forbid", strict=True)

    command: Literal["get", "run"]
    targets: list[str] = Field([], description="Names or ids. With none, `get` takes every asset and sensor.")
    files: list[str] = Field([], description="Only these served files and folders, from the root.")
    refresh: list[str] | None = None
    refresh_all: bool = False
    cascade: bool = True
    partition: str | list[str] | dict[str, Any] | None = Field(None, description="As for --partition.")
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
        partition = [self.partition] if isinstance(self.partition, str) else self.partition or ()
        return Request(
            self.command,
            self.targets,
            refresh=self.refresh or (),
            refresh_all=self.refresh_all,
            cascade=self.cascade,
            partition=partition,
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


def read_run_body(body: bytes) -> RunBody:
    try:
        return RunBody.model_validate_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as invalid:
        first = invalid.errors()[0]
        field = str(first["loc"][0]) if first["loc"] else ""
        remedy = 'Send a JSON object such as {"command": "get", "targets": ["total"]}.'
        if first["type"] == "extra_forbidden":
            raise UsageError(
                f"A run has no field '{field}'.", did_you_mean(field, RunBody.model_fields, remedy)
            ) from None
        raise UsageError(f"The request's {field or 'body'} is not valid: {first['msg']}.", remedy) from None
