"""What `get` and `run` share, which is all but their names."""

import json
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from barca_core.cli.progress import Progress
from barca_core.model.commands import AS_OF, SET, Grid, Option, Reply
from barca_core.model.errors import UsageError
from barca_core.model.escaping import one_line
from barca_core.service.call import Call, print_warnings
from barca_core.service.requests import Request
from barca_core.service.running import execute, shown_as

if TYPE_CHECKING:
    from barca_core.service.client import Client

OPTIONS = (
    Option("--refresh", "Recompute these assets, and so what is below them.", "A,B", "list"),
    Option("--no-cascade", "With --refresh: serve the old results of what is below."),
    Option("--refresh-all", "Recompute every asset that the target depends on."),
    Option("--dry-run", "Say what would run and why, and run nothing."),
    Option("--partition", "Only these keys. JSON works too, and for periods A..B or latest.", "DIM=A,B", "each"),
    Option("--limit", "Run only the newest N missing or stale keys of each target.", "N", "count"),
    AS_OF,
    SET,
    Option("--batch", "Keys per call, for nodes that declare batch=.", "[NODE=]none|all|N", "each"),
    Option("--sinks", "Also write the sinks that barca would leave alone, and take them over."),
    Option("--no-sinks", "Write no sink."),
    Option("--output -o", "What to print.", "path|value|json|pretty", choices=("path", "value", "json", "pretty")),
    Option("--jobs -j", "The most workers to use. Default: the cores.", "N", "count"),
    Option("--executor", "pool (default), subprocess, or a plugin's.", "NAME"),
    Option("--no-checks", "Run no check, and so write no sink that a blocking one could have stopped."),
    Option("--fail-fast", "Stop at the first step that fails."),
    Option("--pdb", "Open a debugger in a step that fails."),
    Option("--agent", "Report progress in plain lines, one for each step."),
)


def run_command(call: Call) -> Reply:
    options = call.options
    targets, files = call.targets_and_files()
    output = options["output"] if options["output"] in ("path", "value") else None
    bare = output is not None and not (options["json"] or options["fields"])
    if options["sinks"] and options["no_sinks"]:
        raise UsageError("--sinks and --no-sinks contradict each other.", "Drop one of them.")
    request = Request(
        "run" if call.command == "run" else "get",
        targets,
        refresh=options["refresh"],
        refresh_all=options["refresh_all"],
        cascade=not options["no_cascade"],
        partition=options["partition"],
        batch=options["batch"],
        output=output,
        every_key=bare or output == "value",
        fail_fast=options["fail_fast"] or options["pdb"],
        sinks=False if options["no_sinks"] else options["sinks"] or None,
        limit=options["limit"],
        as_of=call.as_of,
        checks=not options["no_checks"],
        params=options["set"],
    )
    progress = Progress(explain=not call.json, agent=options["agent"])
    server = call.server(files)
    if server and (flag := next((name for name in ("jobs", "executor", "pdb") if options[name]), None)):
        raise UsageError(f"--{flag} has no meaning for a run on a server.", "Drop it, or pass --local.")
    if options.get("at") is not None:
        return _earlier(call, request, files, server, bare=bare)
    with call.session(files) as session:
        session.configure(pool_size=1 if options["pdb"] else options["jobs"], executor=options["executor"])
        session.configure(strict_pool_size=bool(options["pdb"] or options["jobs"]))
        if options["dry_run"]:
            from barca_core.service.dry_run import dry_run

            forecast = server.dry_run(request) if server else dry_run(session, request)
            for warning in forecast["warnings"]:
                progress({"type": "warning", **warning})
            return Reply(forecast, lambda: _forecast_lines(forecast))
        session.post_mortem = options["pdb"]
        session.prompt = progress.prompt if options["pdb"] or (sys.stdin and sys.stdin.isatty()) else None
        try:
            if server:
                finished = server.execute(request, progress)
            else:
                finished = execute(session, request, progress, detailed=options["agent"])
        finally:
            progress.clear()
    report, error = finished.report, finished.error
    _mention_skipped(report, progress)
    if bare:
        return Reply(None, lambda: _bare(report, call, output == "value"), error)
    return Reply(report, lambda: _summary(report, request, call), error)


def _earlier(call: Call, request: Request, files: list[str], server: "Client | None", *, bare: bool) -> Reply:
    from barca_core.service.versions import get_at

    if call.options["dry_run"]:
        raise UsageError("--at only looks a result up, so it has no dry run.", "Drop --dry-run.")
    if server:
        report = server.get_at(request, call.options["at"])
    else:
        with call.session(files) as session:
            report = get_at(session, request, call.options["at"], shown_as(request, "get"))
    print_warnings(report)
    if bare:
        return Reply(None, lambda: _bare(report, call, request.output == "value"))
    return Reply(report, lambda: _summary(report, request, call))


def _mention_skipped(report: dict[str, Any], progress: Progress) -> None:
    if tasks := report.get("skipped_tasks"):
        names = [task.rpartition(":")[2] for task in tasks]
        progress.write(f"[barca] skipped tasks: {', '.join(names)}. To run one: barca run {names[0]}")
    if fan_ins := [step["id"] for step in report["steps"] if step.get("reason") == "fan_in"]:
        progress.write(f"[barca] skipped, since --partition leaves out keys that they need: {', '.join(fan_ins)}")


def _outputs(report: dict[str, Any]) -> dict[str, Any]:
    if "targets" in report:
        return {name: entry["final_output"] for name, entry in report["targets"].items() if "final_output" in entry}
    return {"": report["final_output"]} if "final_output" in report else {}


def _bare(report: dict[str, Any], call: Call, as_value: bool) -> Iterator[str]:
    outputs = _outputs(report)
    if as_value and outputs:
        yield _value(outputs if "targets" in report else outputs[""])
    elif not as_value:
        yield from (path for output in outputs.values() for _, path in _paths(output, call))


def _summary(report: dict[str, Any], request: Request, call: Call) -> Iterator[str]:
    steps = report["steps_executed"]
    what = ", ".join(f"'{name}'" for name in request.targets) or "all assets"
    verb = "failed" if report["status"] != "success" else "ran" if request.command == "run" else "got"
    took = f"{report['elapsed_seconds']:.3f}s ({steps} step{'s' * (steps != 1)})"
    yield f"{what} at {report['at']}" if "at" in report else f"Run {report['run_id']} | {verb} {what} in {took}"
    for name, output in _outputs(report).items():
        yield f"\n{name}:" if name else ""
        summary = output.get("_barca_partitions") if isinstance(output, dict) else None
        if summary:
            yield f"{summary['keys']:,} keys: {summary['computed']:,} computed, {summary['cached']:,} cached"
            output = summary["outputs"]
        if (request.output or ("value" if request.command == "run" else "path")) == "value":
            yield f"Value:\n{_value(output)}"
        else:
            yield from (f"{one_line(label)}: {path}" if label else path for label, path in _paths(output, call))


def _value(value: Any) -> str:
    return json.dumps(value, indent=2 if sys.stdout.isatty() else None, ensure_ascii=not sys.stdout.isatty())


def _paths(output: Any, call: Call) -> Iterator[tuple[str, str]]:
    """By label, from the current folder, so that they can be passed straight to another program."""
    for label, pointer in ({"": output} if "_barca_artifact" in (output or ()) else output or {}).items():
        yield (
            label,
            os.path.relpath(os.path.join(call.project.root, pointer["_barca_artifact"]["path"]), call.project.cwd),
        )


def _forecast_lines(forecast: dict[str, Any]) -> Iterator[str | Grid]:
    def action(step: dict[str, Any]) -> str:
        keys = step.get("partitions")
        return (
            f"{step['action']} {keys['will_run']:,}/{keys['total']:,}" if keys and keys["will_run"] else step["action"]
        )

    yield Grid(
        ("STEP", "ACTION", "WHY"), [(step["id"], action(step), step.get("detail")) for step in forecast["steps"]]
    )
    sinks = [sink for step in forecast["steps"] for sink in step.get("sinks", ())]
    if written := [sink["path"] for sink in sinks if sink["action"] == "write"]:
        yield f"\nSinks to write: {', '.join(written)}"
    summary = forecast["summary"]
    unknown = f", {summary['unknown']:,} unknown" if summary["unknown"] else ""
    yield f"\nDry run: {summary['will_run']:,} to run, {summary['cached']:,} cached{unknown}"
    if seconds := forecast.get("estimated_seconds"):
        from barca_core.cli.showing import duration

        untimed = f", and {forecast['untimed_steps']:,} never timed" if forecast["untimed_steps"] else ""
        yield f"About {duration(seconds)} of work, by earlier runs{untimed}"
