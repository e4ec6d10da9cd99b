"""The calls for working on a project from a notebook. Like `get`, each reads the project afresh."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from barca._api import Partition, RunOptions, Target, _check, _execute, _name_of, _params, _partition, _session, _text
from barca_core.cli.drawing import Drawing
from barca_core.cli.html import DisplayedDict, DisplayedList, Lines
from barca_core.model.errors import InfraError, UsageError
from barca_core.service.call import print_warnings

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
    from barca_core.cli.commands.status import lines
    from barca_core.service.status import status

    _check(as_of=as_of, params=params)
    with _session((), env) as session:
        session.set_clock(_text(as_of))
        session.overrides = _params(params)
        report = status(session, [_name_of(each, session) for each in targets])
    return DisplayedDict(report).showing(report, lines)


def versions(target: Target, *, partition: Partition = None, env: str | None = None) -> list[dict[str, Any]]:
    """An asset's stored results, newest first, as `barca versions` lists them."""
    from barca_core.cli.commands.versions import lines
    from barca_core.service.versions import versions

    _check(partition=partition)
    with _session((), env) as session:
        report = versions(session, _name_of(target, session), _partition(partition))
    print_warnings(report)
    return DisplayedList(report["versions"]).showing(report, lines)


def diff(
    target: Target,
    old: str | None = None,
    new: str | None = None,
    *,
    partition: Partition = None,
    env: str | None = None,
) -> dict[str, Any]:
    """What `barca diff` prints: how two versions differ. By default, the one before and the current one."""
    from barca_core.service.comparing import diff_in_child
    from barca_sql.diff_command import lines

    _check(partition=partition, old=old, new=new)
    if old is None and new is not None:
        raise UsageError("diff() was given new= and no old=.", "Name both versions, or only the old one.")
    refs = [each for each in (old, new) if each is not None]
    with _session((), env) as session:
        return _reply(diff_in_child(session, _name_of(target, session), refs, _partition(partition)), lines)


def tag(
    target: Target,
    name: str,
    *,
    at: str | None = None,
    partition: Partition = None,
    delete: bool = False,
    env: str | None = None,
) -> dict[str, Any]:
    """Name an asset's current result, or the one `at` a run's id, a tag or a run hash, as `barca tag` does."""
    from barca_core.cli.commands.tag import lines
    from barca_core.service.tagging import tag

    _check(partition=partition, at=at)
    with _session((), env) as session:
        report = tag(session, _name_of(target, session), str(name), at, _partition(partition), delete=delete)
    return _reply(report, lines)


def accept(
    target: Target, *others: Target, partition: Partition = None, dry_run: bool = False, env: str | None = None
) -> dict[str, Any]:
    """Keep these assets' stale results as they are, as `barca accept` does."""
    from barca_core.cli.commands.accept import lines
    from barca_core.service.accepting import accept

    _check(partition=partition)
    with _session((), env) as session:
        names = [_name_of(each, session) for each in (target, *others)]
        report = accept(session, names, _partition(partition), dry_run=dry_run, triggered_by="api")
    return _reply(report, lines)


def sql(query: str, *, env: str | None = None, params: Params = None) -> Any:
    """All the rows of a query over stored results, as a pandas DataFrame. Each node is a view, as in `barca sql`."""
    if not isinstance(query, str):
        raise UsageError("barca.sql takes the text of a query.", 'As in barca.sql("select * from orders").')
    try:
        from barca_sql.frames import query_frame
    except ModuleNotFoundError as error:
        raise InfraError(f"barca.sql needs the library {error.name}.", f"Run: pip install {error.name}") from None
    _check(params=params)
    with _session((), env) as session:
        session.overrides = _params(params)
        frame, warnings = query_frame(session, query)
    print_warnings({"warnings": warnings})
    return frame


def graph(*targets: Target) -> Drawing:
    """The JSON of `barca graph`, which shows as a picture in a notebook and as a tree elsewhere."""
    from barca_core.service.listing import graph

    with _session((), None) as session:
        return Drawing(graph(session, [_name_of(each, session) for each in targets]))


def _reply(report: dict[str, Any], lines: Lines) -> dict[str, Any]:
    print_warnings(report)
    return DisplayedDict(report).showing(report, lines)
