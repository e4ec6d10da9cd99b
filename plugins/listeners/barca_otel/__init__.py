"""OpenTelemetry: a trace for each run, with a span for each node."""

from barca_core.plugin import Provider, hookimpl

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")


@hookimpl
def barca_listeners() -> list[Provider]:
    return [Provider("otel", "barca_otel.listener:TraceListener", _ENDPOINTS, priority=0, traits=("no_step_events",))]
