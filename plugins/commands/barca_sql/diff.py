"""`barca diff`: two versions of an asset, side by side."""

import json
from collections.abc import Sequence
from typing import Any

from barca_core.model.markers import UNSET
from barca_core.model.serializing import ARCHIVE, FormatTrait
from barca_core.plugin import InfraError
from barca_core.service.objects import artifact_io_of
from barca_core.service.result_files import file_changes, value_beside_files
from barca_core.service.session import Session
from barca_core.service.stored import formats_with
from barca_core.service.version_causes import causes, code_changes
from barca_core.service.version_history import Partition, Version, VersionHistory, Versions

# A value other than JSON is opened only up to this size, and a whole value is shown only up to the next.
_OPENED_BYTES = 10_000_000
_SHOWN_BYTES = 1000


def diff(session: Session, name: str, refs: Sequence[str], partition: Partition, spill: str) -> dict[str, Any]:
    """The command's JSON. `spill` is a folder for what doesn't fit in memory."""
    # DuckDB has threads of its own, so a worker is not forked from this process.
    session.may_fork = False
    history = VersionHistory(session, name, partition)
    old = history.at(refs[0]) if refs else history.previous()
    new = history.at(refs[1] if len(refs) > 1 else None)
    if len(old) == 1 and len(refs) == 1 and old.keys() < new.keys():
        new = {label: new[label] for label in old}
    if len(old) == len(new) == 1:
        pairs = list(zip(old.values(), new.values(), strict=True))
        value = _compared(history, *pairs[0], spill)
    else:
        pairs = [(old[label], new[label]) for label in new if label in old]
        keys = {pair[0].label: each for pair in pairs if not (each := _compared(history, *pair, spill))["equal"]}
        value = {
            "equal": not keys and old.keys() == new.keys(),
            "keys": keys,
            "keys_added": [label for label in new if label not in old],
            "keys_removed": [label for label in old if label not in new],
        }
    return {
        "id": history.node.id,
        "old": _named(old),
        "new": _named(new),
        "causes": causes(history, pairs),
        "changes": code_changes(history, pairs),
        "value": value,
        "warnings": session.warnings,
    }


def _named(versions: Versions) -> str | None:
    return next(iter(versions.values())).result.run_hash if len(versions) == 1 else None


def _compared(history: VersionHistory, old: Version, new: Version, spill: str) -> dict[str, Any]:
    results, session = (old.result, new.result), history.session
    formats, types = {each.format for each in results}, {each.shape.get("type") for each in results}
    are_tables = formats <= formats_with(session, FormatTrait.TABLES)
    if old.result.digest == new.result.digest:
        if formats == {ARCHIVE}:
            return {"equal": True, "files_added": [], "files_removed": [], "files_changed": []}
        unchanged = {"rows_added": 0, "rows_removed": 0, "columns_added": [], "columns_removed": []}
        return {"equal": True, **(unchanged if are_tables else {"changed": {}} if types == {"dict"} else {})}
    old, new = history.whole({"old": old, "new": new}).values()
    results = old.result, new.result
    if formats == {ARCHIVE}:
        before, after = (value_beside_files(history.run_context, each) for each in results)
        differs = UNSET not in (before, after) and _text(before) != _text(after)
        returned = _entries_changed(before, after, before, after) or {"old": before, "new": after} if differs else {}
        return {"equal": False, **file_changes(history.run_context, *results), **returned}
    if are_tables:
        try:
            from barca_sql.table_diff import compare_tables
        except ModuleNotFoundError as error:
            raise InfraError(f"Comparing tables needs {error.name}.", f"Run: pip install {error.name}") from None
        artifact_io = artifact_io_of(history.run_context)
        return compare_tables(artifact_io.load(old.result, "duckdb"), artifact_io.load(new.result, "duckdb"), spill)
    # JSON shows all of a JSON value. Of any other it may not, so those are equal only if their bytes are.
    is_exact, size = formats <= formats_with(session, FormatTrait.JSON_TEXT), max(each.size for each in results)
    if not is_exact and (size > _OPENED_BYTES or (types != {"dict"} and size > _SHOWN_BYTES)):
        return {"equal": False}
    before, after = history.run_context.read_json([old.packed, new.packed])
    if is_exact:
        # Display has no NaN or infinity, which would make those equal to None.
        exact = [json.loads(history.plan.artifacts.read(each) or b"null") for each in results]
    else:
        exact = [before, after]
    value: dict[str, Any] = {"equal": is_exact and _text(exact[0]) == _text(exact[1])}
    if types == {"dict"} and (changed := _entries_changed(before, after, *exact)):
        return value | changed
    return value | {"old": before, "new": after} if size <= _SHOWN_BYTES else value


def _entries_changed(before: Any, after: Any, exact_before: Any, exact_after: Any) -> dict[str, Any]:
    """The field `changed`, if both are dicts. The first two are shown, and the others compared."""
    if not type(before) is type(after) is dict:
        return {}
    names = [
        name
        for name in before | after
        if name not in before or name not in after or _text(exact_before[name]) != _text(exact_after[name])
    ]
    return {"changed": {name: [before.get(name), after.get(name)] for name in names}}


def _text(value: Any) -> str:
    """Python takes 1, 1.0 and True to be equal."""
    return json.dumps(value, sort_keys=True)
