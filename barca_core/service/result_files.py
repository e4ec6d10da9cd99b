"""Looks into results that hold files, without unpacking them."""

import json
from contextlib import suppress
from tarfile import TarError
from typing import Any

from barca_core.cache.artifacts import path_of
from barca_core.model.markers import UNSET
from barca_core.model.results import Result
from barca_core.model.serializing import FormatTrait
from barca_core.scheduler.run_context import RunContext
from barca_core.values import archives
from barca_core.values.formats import has_trait

_MOST_BYTES = 20_000


def value_beside_files(run_context: RunContext, result: Result) -> Any:
    """What the step returned, with relative paths. UNSET unless that is small JSON, and on this machine."""
    with suppress(OSError, TarError, ValueError):
        format, text = archives.small_value(_path(run_context, result), _MOST_BYTES)
        if has_trait(run_context.resources.registry, format, FormatTrait.JSON_TEXT):
            return archives.with_names(json.loads(text, parse_constant=str))
    return UNSET


def file_changes(run_context: RunContext, old: Result, new: Result) -> dict[str, list[str]]:
    """As in the JSON of `barca diff`. Both must be here and intact."""
    before, after = (archives.digests(_path(run_context, each)) for each in (old, new))
    return {
        "files_added": [name for name in after if name not in before],
        "files_removed": [name for name in before if name not in after],
        "files_changed": [name for name, digest in after.items() if before.get(name, digest) != digest],
    }


def _path(run_context: RunContext, result: Result) -> str:
    return path_of(run_context.resources.project.state, result)
