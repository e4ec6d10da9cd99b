import time

import pytest

protocol = pytest.importorskip("opentelemetry.proto.collector.trace.v1.trace_service_pb2")

PIPELINE = """
    @asset(partitions={"n": partitions([1, 2])})
    def rows(n):
        time.sleep(0.05)
        assert "opentelemetry" not in sys.modules

    @asset(inputs={"_rows": collect(rows)})
    def total(_rows):
        raise ValueError("no good \\udcff")
"""


def trace(body):
    """The resource's attributes, and the spans by name."""
    [group] = protocol.ExportTraceServiceRequest.FromString(body).resource_spans
    return attributes(group.resource), {span.name: span for span in group.scope_spans[0].spans}


def attributes(owner):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in owner.attributes}


def test_a_run_is_a_trace_with_a_span_for_each_node(project, inbox):
    project.pipeline(PIPELINE)
    project.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://{inbox.address}"
    run_id = project.get("total", code=1).json["run_id"]
    resource, spans = trace(inbox.bodies[0])
    run, rows, total = (spans.pop(name) for name in ("barca get total", "p.py:rows", "p.py:total"))
    assert (spans, resource["service.name"], attributes(run)["barca.run_id"]) == ({}, "barca", run_id)
    assert {(span.trace_id, span.parent_span_id) for span in (rows, total)} == {(run.trace_id, run.span_id)}
    assert run.start_time_unix_nano < rows.start_time_unix_nano < rows.end_time_unix_nano - 50e6
    assert total.end_time_unix_nano < run.end_time_unix_nano
    assert (attributes(rows)["barca.keys_run"], rows.status.code, total.status.code, run.status.code) == (2, 0, 2, 2)
    assert "no good" in total.status.message

    project.get("rows", env={"OTEL_SERVICE_NAME": "shop", "TRACEPARENT": f"00-{'ab' * 16}-{'cd' * 8}-01"})
    resource, spans = trace(inbox.bodies[1])
    assert (resource["service.name"], attributes(spans["p.py:rows"])["barca.status"]) == ("shop", "cached")
    assert spans["barca get rows"].trace_id.hex() == "ab" * 16


def test_a_collector_that_hangs_costs_a_warning_and_a_few_seconds(project, inbox):
    project.pipeline(PIPELINE)
    inbox.awake.clear()
    began = time.monotonic()
    done = project.get("rows", env={"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{inbox.address}"})
    assert time.monotonic() - began < 15
    assert done.stderr.count("warning") == 1 and "Traceback" not in done.stderr


def test_neither_listener_is_loaded_until_it_is_configured(project):
    project.pipeline(PIPELINE)
    imported = project.get("rows", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.split()
    assert [name for name in imported if name.startswith(("barca_otel.", "barca_alerts.", "pluggy"))] == []
