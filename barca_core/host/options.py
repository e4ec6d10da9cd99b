"""Checks a plugin's own settings."""

from typing import Any

from barca_core.host.interfaces import Options
from barca_core.model.errors import UsageError, did_you_mean


def read_options(plugin: str, options: Options, **defaults: Any) -> dict[str, Any]:
    """`options` over `defaults`. An unknown key, or a value of another type than its default, is a usage error."""
    for key, value in options.items():
        if key not in defaults:
            known = f"It takes: {', '.join(defaults)}." if defaults else "It takes no settings."
            raise UsageError(f"barca.toml: [plugins.{plugin}] has no key '{key}'.", did_you_mean(key, defaults, known))
        expected = type(defaults[key])
        if type(value) is not expected and (expected, type(value)) != (float, int):
            raise UsageError(
                f"barca.toml: [plugins.{plugin}] {key} = {value!r} is not valid.",
                f"Give a value like its default, {defaults[key]!r}.",
            )
    return {**defaults, **options}
