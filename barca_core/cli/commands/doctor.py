"""`barca doctor`."""

from collections.abc import Iterator
from typing import Any

from barca_core.cli.showing import only_files
from barca_core.model.commands import Command, Grid, Reply
from barca_core.model.errors import InfraError
from barca_core.service.call import Call
from barca_core.service.doctor import doctor
from barca_core.service.units import counted


def _doctor(call: Call) -> Reply:
    report = doctor(None, call.options["env"], only_files(call))
    failed = [check for check in report["checks"] if not check["ok"]]
    error = InfraError(f"{counted(len(failed), 'check')} failed: {', '.join(check['name'] for check in failed[:5])}")
    return Reply(report, lambda: _lines(report), error if failed else None)


def _lines(report: dict[str, Any]) -> Iterator[str | Grid]:
    rows = []
    for check in report["checks"]:
        verdict = "FAILED" if not check["ok"] else "note" if check["remediation"] else "ok"
        rows.append((check["name"].partition(":")[0], verdict, check["detail"]))
        rows += [("", "", line) for line in (check["remediation"] or "").splitlines()]
    yield Grid(("CHECK", "RESULT", "DETAIL"), rows)


COMMAND = Command(
    "Check the project and the installation, and say how to mend what is wrong.",
    _doctor,
    "[FILES]...",
    examples=("barca doctor", "barca doctor --env prod --json"),
    listing="checks",
    checks_settings=True,
)
