"""A throwaway project, for the suites and the tests of plugins that act inside a worker."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from textwrap import dedent, indent
from typing import Any, NamedTuple

_TIMEOUT_SECONDS = 300


class GetOutcome(NamedTuple):
    """What one `barca get` gave, by the names of the assets."""

    values: dict[str, Any]
    # Why each asset that ran had to.
    reasons: dict[str, str]


class ScratchProject:
    """A project in a temporary folder, on which the real command runs with every installed plugin."""

    def __init__(self, root: Path) -> None:
        self.root = root
        # The variables of its commands.
        self.environ = {name: value for name, value in os.environ.items() if not name.startswith("BARCA_")}
        self.write("barca.toml", "")

    def write(self, name: str, content: str | bytes) -> None:
        (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    def pipeline(self, module: str, top: str, bodies: Mapping[str, str], options: Mapping[str, str] = {}) -> None:
        """Write a module with an asset for each body. `options` has the text of some assets' decorator arguments."""
        assets = (
            f"@asset({options.get(name, '')})\ndef {name}(**_):\n{indent(dedent(body), '    ')}\n"
            for name, body in bodies.items()
        )
        self.write(f"{module}.py", "\n".join(("from barca import asset, partitions", dedent(top), *assets)))

    def get(self, *targets: str) -> GetOutcome:
        """With one worker, so that steps share a process wherever barca lets them."""
        report = json.loads(self._python("-m", "barca", "get", ",".join(targets), "-j", "1", "-o", "value", "--json"))
        entries = report.get("targets") or {targets[0]: report}
        return GetOutcome(
            {name: entry["final_output"] for name, entry in entries.items()},
            {step["id"].partition(":")[2]: step["detail"] for step in report["steps"] if step["status"] != "cached"},
        )

    def evaluate(self, top: str, expression: str = "None") -> Any:
        """Run statements in a new interpreter with no barca, and give the value of an expression as JSON would."""
        printed = self._python("-c", f"{dedent(top)}\nimport json\nprint('\\n' + json.dumps({expression}))")
        return json.loads(printed.splitlines()[-1])

    def _python(self, *arguments: str) -> str:
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=self.root,
            env=self.environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_TIMEOUT_SECONDS,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout
