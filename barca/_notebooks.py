"""The calls for looking at a project from a notebook. Like `get`, each reads the project afresh."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from barca._api import Partition, RunOptions, Target, _check, _execute, _name_of, _params, _partition, _session, _text
from barca_core.cli.drawing import Drawing
from barca_core.model.errors import InfraError, UsageError
from barca_core.service.call import print_warning

Params = Mapping[str, Any] | None


def inputs(
    target: Target,
    *,
    partition: Partition = None,
    env: str | None = None,
    as_of: str | date | None = None,
    checks: bool = True,
    params: Params = None,
) -> dict[str, Any]:
    """The keyword arguments of one step, with all above it brought up to date. The step itself does not run."""
    options = RunOptions(partition=partition, env=env, as_of=as_of, checks=checks, params=params)
    arguments: dict[str, Any] = _execute("get", [target], options, inputs_only=True)
    return arguments


def status(
    *targets: Target, env: str | None = None, as_of: str | date | None = None, params: Params = None
) -> dict[str, Any]:
    """What `barca status` prints: where these nodes and all above them stand, or every node."""
    from barca_core.service.status import status

    _check(as_of=as_of, params=params)
    with _session((), env) as session:
        session.set_clock(_text(as_of))
        session.overrides = _params(params)
        return status(session, [_name_of(each, session) for each in targets])


def versions(target: Target, *, partition: Partition = None, env: str | None = None) -> list[dict[str, Any]]:
    """An asset's stored results, newest first, as `barca versions` lists them."""
    from barca_core.service.versions import versions

    _check(partition=partition)
    with _session((), env) as session:
        report = versions(session, _name_of(target, session), _partition(partition))
    _warn(report["warnings"])
    return list(report["versions"])


def sql(query: str, *, env: str | None = None) -> Any:
    """All the rows of a query over stored results, as a pandas DataFrame. Each node is a view, as in `barca sql`."""
    if not isinstance(query, str):
        raise UsageError("barca.sql takes the text of a query.", 'As in barca.sql("select * from orders").')
    try:
        from barca_sql.frames import query_frame
    except ModuleNotFoundError as error:
        raise InfraError(f"barca.sql needs the library {error.name}.", f"Run: pip install {error.name}") from None
    with _session((), env) as session:
        frame, warnings = query_frame(session, query)
    _warn(warnings)
    return frame


def graph(*targets: Target) -> Drawing:
    """The JSON of `barca graph`, which shows as a picture in a notebook and as a tree elsewhere."""
    from barca_core.service.listing import graph

    with _session((), None) as session:
        return Drawing(graph(session, [_name_of(each, session) for each in targets]))


def _warn(warnings: Sequence[dict[str, Any]]) -> None:
    for warning in warnings:
        print_warning(warning["message"])
