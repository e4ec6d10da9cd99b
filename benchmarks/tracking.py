"""What tracking adds to a step that imports pandas, and with --dbt to one that runs `dbt build`.

python benchmarks/tracking.py [--rounds 31] [--dbt]

Each step runs in turn with tracking on, under `track_reads=False`, and with none of tracking's hooks installed, which
no setting gives. Its time includes its file's import. Each figure is the median of the rounds' ratios.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

# Workers are forks of the command, so they have what it has replaced.
COMMAND = """
import runpy, sys
from barca_core.tracking.tracker import Tracker
if sys.argv.pop() == "False":
    Tracker.install = lambda *_: None
runpy.run_module("barca", run_name="__main__")
"""
PIPELINE = """
from time import perf_counter
from barca import asset
BEGAN = perf_counter()
{top}
IMPORT_SECONDS = perf_counter() - BEGAN

@asset(track_reads={tracked})
def step():
    {body}
    return IMPORT_SECONDS
"""
FRAME = "pandas.DataFrame({'n': range(100)}).sum()"
# What is at the top of the file, and in the step.
STEPS = {
    "pandas, imported by the file": ("import pandas", FRAME),
    "pandas, imported by the step": ("", f"import pandas; {FRAME}"),
    "dbt build": ("import subprocess", "subprocess.run(['dbt', 'build'], cwd='dbt', capture_output=True, check=True)"),
}
DBT = {
    "dbt_project.yml": "name: b\nprofile: b\nflags: {send_anonymous_usage_stats: false}",
    "profiles.yml": "b: {target: d, outputs: {d: {type: duckdb, path: b.duckdb}}}",
    "models/m0.sql": "select range as n from range(1000)",
    **{f"models/m{n}.sql": f"select n + 1 as n from {{{{ ref('m{n - 1}') }}}}" for n in range(1, 10)},
}


def seconds(root: Path, top: str, body: str, *, tracked: bool, hooked: bool) -> float:
    shutil.rmtree(root, ignore_errors=True)
    files = {f"dbt/{name}": text for name, text in DBT.items()}
    for name, text in {**files, "p.py": PIPELINE.format(top=top, body=body, tracked=tracked)}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    command = [sys.executable, "-P", "-c", COMMAND, "get", "step", "-o", "value", "--json", str(hooked)]
    environ = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    report = json.loads(subprocess.run(command, cwd=root, env=environ, capture_output=True, check=True).stdout)
    return float(report["steps"][0]["elapsed_seconds"] + report["final_output"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=31, help="dbt gets a fifth of them")
    parser.add_argument("--dbt", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name, step in STEPS.items():
            if (is_dbt := name.startswith("dbt")) and not options.dbt:
                continue
            run = partial(seconds, Path(folder, "project"), *step)
            rounds = [
                (run(tracked=True, hooked=True), run(tracked=False, hooked=True), run(tracked=False, hooked=False))
                for _ in range(max(options.rounds // (5 if is_dbt else 1), 2))
            ]
            print(f"{name}: {statistics.median(each[0] for each in rounds):.3f} s")
            for place, baseline in enumerate(("track_reads=False", "no hooks"), 1):
                low, middle, high = statistics.quantiles([each[0] / each[place] - 1 for each in rounds], n=4)
                print(f"  {middle:+.1%} over {baseline} (quartiles {low:+.1%}, {high:+.1%})")


if __name__ == "__main__":
    main()
