"""From saving a file to the new result under `barca watch`, against other commands' `get` after the same edit.

python benchmarks/watch.py BARCA [OTHER_BARCA]...
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

PIPELINE = """\
import pandas as pd
from barca import asset


@asset
def orders():
    return pd.DataFrame({{"amount": range(1000)}})


@asset(inputs={{"orders": orders}})
def total(orders):
    return int(orders["amount"].sum()) + {edit}
"""
ENV = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def save(root: Path, edit: int) -> float:
    began = time.perf_counter()
    (root / "pipeline.py").write_text(PIPELINE.format(edit=edit))
    return began


def took(began: float, printed: str, edit: int) -> float:
    seconds = time.perf_counter() - began
    if json.loads(printed) != sum(range(1000)) + edit:
        raise SystemExit(f"wrong result after edit {edit}: {printed}")
    return seconds


def under_watch(barca: str, root: Path, edits: int, pause: float) -> list[float]:
    times = []
    began = save(root, 0)
    command = [barca, "watch", "total", "-o", "value"]
    with subprocess.Popen(
        command, cwd=root, env=ENV, text=True, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as p:
        try:
            assert p.stdout
            took(began, p.stdout.readline(), 0)
            for edit in range(1, edits + 1):
                time.sleep(pause)
                times.append(took(save(root, edit), p.stdout.readline(), edit))
        finally:
            p.terminate()
    return times


def with_get(barca: str, root: Path, edits: int, pause: float) -> list[float]:
    times = []
    for edit in range(edits + 1):
        time.sleep(pause)
        began = save(root, edit)
        done = subprocess.run([barca, "get", "total", "-o", "value"], cwd=root, env=ENV, text=True, capture_output=True)
        times.append(took(began, done.stdout or done.stderr, edit))
    return times[1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="+", metavar="BARCA", type=os.path.abspath)
    parser.add_argument("--edits", type=int, default=15)
    parser.add_argument("--pause", type=float, default=1.5, help="seconds between a result and the next save")
    arguments = parser.parse_args()
    trials = [("watch", under_watch, arguments.commands[0]), *[("get", with_get, each) for each in arguments.commands]]
    medians = []
    for name, measure, barca in trials:
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / "barca.toml").touch()
            times = measure(barca, Path(folder), arguments.edits, arguments.pause)
        medians.append(statistics.median(times))
        spread = f"min {min(times) * 1000:.0f}, max {max(times) * 1000:.0f}"
        print(f"{barca} {name}: median {medians[-1] * 1000:.0f} ms ({spread}), {medians[-1] / medians[0]:.1f}x watch")


if __name__ == "__main__":
    main()
