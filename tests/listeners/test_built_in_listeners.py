import pytest

from barca_alerts.listener import AlertListener
from barca_core.testing.listeners import ListenerSuite
from barca_otel.listener import TraceListener


class TestAlerts(ListenerSuite):
    @pytest.fixture(autouse=True)
    def configured(self, inbox, monkeypatch):
        pytest.importorskip("apprise")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        self.plugin = AlertListener({"urls": [f"json://{inbox.address}"], "triggers": ["manual"]})


class TestTraces(ListenerSuite):
    @pytest.fixture(autouse=True)
    def configured(self, inbox, monkeypatch):
        from barca_otel.listener import _wait

        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"http://{inbox.address}")
        self.plugin = TraceListener({})
        yield
        # An export that outlived the variable would go to the default endpoint.
        _wait()
