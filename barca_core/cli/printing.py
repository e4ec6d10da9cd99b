"""Prints a command's reply or its error, as JSON or for people."""

import json
import sys
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from barca_core.model.commands import Command, Grid, Reply
from barca_core.model.errors import BarcaError, UsageError, did_you_mean
from barca_core.model.escaping import escaped, one_line


def wants_json(argv: Sequence[str], setting: str | None) -> bool:
    """Read from the bare words, since an error in them has to be reported in the right form too."""
    words = [part for word in argv for part in (word.split("=", 1) if word.startswith("--") else [word])]
    chosen = {value for flag, value in pairwise(words) if flag in ("-o", "--output")}
    if "--json" in words or "--fields" in words or "json" in chosen:
        return True
    if "--pretty" in words or "pretty" in chosen:
        return False
    return setting == "json" if setting in ("json", "pretty") else not sys.stdout.isatty()


def print_reply(command: Command, reply: Reply, fields: Sequence[str] | None, as_json: bool) -> None:
    if reply.pretty and (reply.data is None or not as_json):
        for block in reply.pretty():
            if isinstance(block, Grid):
                from barca_core.cli.grids import draw

                block = draw(block)
            sys.stdout.write(f"{escaped(block)}\n")
    elif reply.data is not None:
        data = _trimmed(reply.data, command.listing, fields) if fields else reply.data
        sys.stdout.write(json.dumps(data, indent=2 if sys.stdout.isatty() else None) + "\n")
    sys.stdout.flush()


def print_error(error: BarcaError, as_json: bool) -> None:
    if as_json:
        sys.stderr.write(json.dumps(error.envelope()) + "\n")
    else:
        message = error.message.replace(error.node, one_line(error.node)) if error.node else error.message
        parts = (error.traceback, f"error: {message}", error.remediation)
        sys.stderr.write(escaped("\n".join(filter(None, parts))) + "\n")


def _trimmed(data: Any, listing: str, fields: Sequence[str]) -> Any:
    listing = next((key for key in listing.split() if key == "." or key in data), "")
    if not listing:
        return data
    entries = data if listing == "." else data[listing]
    known = dict.fromkeys(key for entry in entries for key in entry)
    if entries and not any(field in known for field in fields):
        remedy = did_you_mean(fields[0], known, f"The fields are: {', '.join(known)}.")
        raise UsageError(f"--fields: no entry has a field '{fields[0]}'.", remedy)
    kept = [{field: entry[field] for field in fields if field in entry} for entry in entries]
    return kept if listing == "." else {**data, listing: kept}
