"""What every listener must do. Subclass `ListenerSuite`, and set `plugin` to whatever has `barca_event`."""

from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from pathlib import Path
from typing import Any, ClassVar

import pytest

from barca_core.host.entry_points import EntryPoint
from barca_core.host.hooks import EVENT_HOOK, implementations
from barca_core.host.listeners import EventDispatcher
from barca_core.model.events import Event


def events_of_a_run(run_id: str = "0123456789ab", text: str = "out of paper") -> list[Event]:
    """One event of each type and form, from a run in which a step prints `text` and fails with it."""
    node, step = "p.py:sales", "p.py:sales[region=emea]"
    envelope = {"kind": "step_failed", "code": 1, "error": text, "remediation": None, "node": step, "traceback": text}
    outcome = {"run_id": run_id, "status": "failed", "failed_node": step, "error": text, "envelope": envelope}
    line = {"node_id": step, "stream": "stderr", "at": 1.9e9, "text": text}
    asked = {"command": "get", "target": "sales", "targets": [node], "triggered_by": "manual"}
    details: list[tuple[str, dict[str, Any]]] = [
        ("run_started", asked),
        ("warning", {"kind": "broken_file", "node": None, "message": text}),
        ("step_finished", {"node_id": "p.py:rates", "ok": True, "cached": True}),
        ("waiting", {"node_id": node, "holder": {"run_id": None, "pid": 4242}, "message": text}),
        ("node_started", {"node_id": node, "steps": 2, "reason": "no earlier result"}),
        ("step_started", {"node_id": step}),
        ("unfinished_output", {"lines": [line]}),
        ("output", line),
        ("unfinished_output", {"lines": []}),
        ("step_finished", {"node_id": "p.py:sales[region=apac]", "ok": True, "elapsed_seconds": 0.25}),
        ("step_finished", {"node_id": step, "ok": False, "error": text, "traceback": text}),
        ("progress", {"total": 3, "executed": 2, "cached": 1}),
        ("stopping", {"steps": [step], "message": text}),
        ("node_finished", {"node_id": node, "steps": 2, "reason": "", "failed": 1, "elapsed_seconds": 0.5}),
        ("run_finished", {**asked, "ok": False, "outcome": outcome}),
    ]
    return [{"type": kind, "run_id": run_id, "env": "default", **rest} for kind, rest in details]


class ListenerSuite:
    """The tests that every listener must pass. If yours needs a variable to act, set it in an autouse fixture."""

    plugin: ClassVar[object]

    @pytest.fixture
    def dispatcher(self, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> EventDispatcher:
        monkeypatch.chdir(tmp_path)
        listeners = [each for each in implementations(self.plugin) if each.hook == EVENT_HOOK]
        assert listeners, f"the plugin has no {EVENT_HOOK} that is marked with @hookimpl"
        return EventDispatcher([(EntryPoint("tested", "", "this test"), listener) for listener in listeners])

    @pytest.mark.parametrize("text", ["plain", "", "é <b>{0} %s\n\0\udcff"], ids=["plain", "empty", "odd"])
    def test_it_takes_every_event_and_changes_none(self, dispatcher: EventDispatcher, text: str) -> None:
        events = events_of_a_run(text=text)
        originals = deepcopy(events)
        _play(dispatcher, events)
        assert events == originals

    def test_it_skips_types_and_keys_that_it_does_not_know(self, dispatcher: EventDispatcher) -> None:
        first, *rest = [{**event, "added_later": [1]} for event in events_of_a_run()]
        _play(dispatcher, [first, {"type": "added_later", "run_id": first["run_id"]}, *rest])

    def test_a_run_may_end_before_any_step(self, dispatcher: EventDispatcher) -> None:
        envelope = {"kind": "cancelled", "code": 130, "error": "The run was cancelled.", "remediation": None}
        first, *_, last = events_of_a_run()
        _play(dispatcher, [first, {**last, "outcome": {"status": "cancelled", "envelope": envelope}}])

    def test_runs_may_overlap_in_threads(self, dispatcher: EventDispatcher) -> None:
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(lambda number: _play(dispatcher, events_of_a_run(f"{number:012x}")), range(8)))

    def test_it_leaves_standard_output_to_the_command(
        self, dispatcher: EventDispatcher, capfd: pytest.CaptureFixture[str]
    ) -> None:
        _play(dispatcher, events_of_a_run())
        assert capfd.readouterr().out == ""


def _play(dispatcher: EventDispatcher, events: list[Event]) -> None:
    for event in events:
        assert dispatcher.notify(event) == [], event
