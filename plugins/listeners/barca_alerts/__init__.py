"""Alerts: a message when a target starts failing, and one when it recovers."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_listeners() -> list[Provider]:
    traits = ("no_step_events", "server_events")
    return [Provider("alerts", "barca_alerts.listener:AlertListener", priority=0, traits=traits)]


@hookimpl
def barca_commands() -> list[Provider]:
    return [Provider("alerts", "barca_alerts.command:COMMAND")]
