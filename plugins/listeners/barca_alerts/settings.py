"""The `[alerts]` table of barca.toml."""

from typing import NamedTuple

from barca_core.model.errors import did_you_mean
from barca_core.plugin import Options, UsageError

# For each value of `triggers`, the `triggered_by` of the runs that it covers.
_TRIGGERS = {"schedule": ("schedule",), "manual": ("manual", "client"), "api": ("api",)}


class AlertSettings(NamedTuple):
    """Where alerts go, and which runs they are about."""

    # As written, with `${NAME}` for a variable. No message shows one, since most hold a secret.
    urls: list[str]
    triggered_by: frozenset[str]


def read_settings(options: Options) -> AlertSettings:
    lists = {"urls": [], "triggers": ["schedule"]}
    for key, value in options.items():
        if key not in lists:
            remedy = did_you_mean(key, lists, f"It takes: {', '.join(lists)}.")
            raise UsageError(f"barca.toml: [alerts] has no key '{key}'.", remedy)
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise UsageError(f"barca.toml: [alerts] {key} is not a list of strings.", f'Write {key} = ["..."].')
        lists[key] = value
    for name in lists["triggers"]:
        if name not in _TRIGGERS:
            remedy = did_you_mean(name, _TRIGGERS, f"The triggers are: {', '.join(_TRIGGERS)}.")
            raise UsageError(f"barca.toml: [alerts] has no trigger '{name}'.", remedy)
    covered = frozenset(each for name in lists["triggers"] for each in _TRIGGERS[name])
    return AlertSettings(list(dict.fromkeys(lists["urls"])), covered)
