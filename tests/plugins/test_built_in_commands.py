import pytest

from barca_core.host.plugins import Host
from barca_core.testing.commands import CommandSuite

REGISTRY = Host((), {}).registry
TRIALS = {"list": [()], "graph": [(), ("total",)], "status": [("--limit", "1")], "history": [()], "plugins": [()]}


class TestBuiltIn(CommandSuite):
    @pytest.fixture(autouse=True, params=REGISTRY.names("command"))
    def each_command(self, request):
        self.name, self.command = request.param, REGISTRY.load("command", request.param)
        self.trials = TRIALS.get(request.param, [])
