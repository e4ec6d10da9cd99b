"""Makes the spans of a run that has ended, and sends them over http/protobuf."""

import logging
import os
from typing import Any

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import Span, StatusCode, Tracer, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from barca_core.plugin import Event, Project
from barca_otel.timings import RunTimings

_SPANS_AT_ONCE = 2000
_TIMEOUT_SECONDS = 2
_TIMEOUT_VARIABLES = ("OTEL_EXPORTER_OTLP_TIMEOUT", "OTEL_EXPORTER_OTLP_TRACES_TIMEOUT")
_LONGEST_TEXT = 2000

# Or Python would print each of the exporter's retries, where barca gives one warning.
logging.getLogger("opentelemetry.exporter").addHandler(logging.NullHandler())


def export(event: Event, run: RunTimings, project: Project) -> bool:
    """Returns whether the collector took them all. The process's global provider is left to the user's own code."""
    resource = Resource.create({"service.name": "barca"}).merge(OTELResourceDetector().detect())
    provider, memory = TracerProvider(resource=resource, shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(memory))
    _record(provider.get_tracer("barca"), event, run, project)
    spans = memory.get_finished_spans()
    timeout = None if any(map(os.environ.get, _TIMEOUT_VARIABLES)) else _TIMEOUT_SECONDS
    exporter: SpanExporter = OTLPSpanExporter(timeout=timeout)
    try:
        batches = (spans[start : start + _SPANS_AT_ONCE] for start in range(0, len(spans), _SPANS_AT_ONCE))
        return all(exporter.export(batch) is SpanExportResult.SUCCESS for batch in batches)
    finally:
        exporter.shutdown()


def _record(tracer: Tracer, event: Event, run: RunTimings, project: Project) -> None:
    outcome = event["outcome"]
    parent = TraceContextTextMapPropagator().extract({"traceparent": project.environ.get("TRACEPARENT", "")})
    root = tracer.start_span(_text(f"barca {event['command']} {event['target']}".strip()), parent, start_time=run.start)
    steps = {step["id"]: step for step in outcome.get("steps", ())}
    for node in {**steps, **run.nodes}:
        step, interval = steps.get(node, {"status": "interrupted"}), run.nodes.get(node)
        start, end = (interval.start, interval.end or run.end) if interval else (run.start, run.start)
        span = tracer.start_span(_text(node), set_span_in_context(root), start_time=start)
        keys = step.get("partitions", {})
        details = {key: step.get(key) for key in ("kind", "status", "reason", "attempts")}
        _end(span, end, step.get("error"), node=node, keys=keys.get("total"), keys_run=keys.get("will_run"), **details)
    details = {key: event[key] for key in ("run_id", "env", "command", "target", "triggered_by")}
    details |= {key: outcome.get(key) for key in ("status", "steps_executed")}
    error = None if event["ok"] else outcome["envelope"]["error"]
    _end(root, run.end, error, project=os.path.basename(project.root), **details)


def _end(span: Span, end: int | None, error: str | None, **attributes: Any) -> None:
    for name, value in attributes.items():
        if value is not None:
            span.set_attribute(f"barca.{name}", _text(value) if isinstance(value, str) else value)
    if error is not None:
        span.set_status(StatusCode.ERROR, _text(error))
    span.end(end)


def _text(text: str) -> str:
    """Protobuf takes only valid UTF-8."""
    return text[:_LONGEST_TEXT].encode(errors="backslashreplace").decode()
