"""Times a project of SQL files against the same graph in Python, and with --dbt against dbt-duckdb.

python benchmarks/sql_files.py [--files 500] [--dbt]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BIN = Path(sys.executable).parent
FIRST = "select range as id, range % 7 as n from range(1000)"


def query(number: int, reference: str) -> str:
    """Each model but the first reads one above it, so that they form a binary tree."""
    above = reference.format(f"m{(number - 1) // 2}")
    return f"select id, n + {number} as n from {above} where id % 1000 <> {number}" if number else FIRST


def write(root: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def python_asset(number: int) -> str:
    above = f"m{(number - 1) // 2}"
    if not number:
        return "from barca import asset\n@asset\ndef m0():\n    return 0\n"
    head = f"from barca import asset\nfrom {above} import {above}\n@asset(inputs={{'above': {above}}})\n"
    return f"{head}def m{number}(above):\n    return above + {number}\n"


def seconds(root: Path, program: str, *arguments: str) -> float:
    began = time.perf_counter()
    subprocess.run([BIN / program, *arguments], cwd=root, capture_output=True, check=True)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=500)
    parser.add_argument("--dbt", action="store_true")
    options = parser.parse_args()
    numbers = range(options.files)
    with tempfile.TemporaryDirectory() as folder:
        sql = write(Path(folder, "sql"), {f"m{n}.sql": f"-- @asset\n{query(n, '{}')}" for n in numbers})
        python = write(Path(folder, "python"), {f"m{n}.py": python_asset(n) for n in numbers})
        print(f"cold, SQL files: {seconds(sql, 'barca', 'get'):.2f} s")
        seconds(python, "barca", "get")
        times = [(seconds(sql, "barca", "get"), seconds(python, "barca", "get")) for _ in range(21)]
        for name, column in zip(("SQL files", "Python files"), zip(*times, strict=True), strict=True):
            print(f"warm, {name}: {statistics.median(column) * 1000:.0f} ms")
        if options.dbt:
            files = {f"models/m{n}.sql": query(n, "{{{{ ref('{}') }}}}") for n in numbers}
            files["dbt_project.yml"] = (
                "name: b\nprofile: b\nmodels: {+materialized: table}\nflags: {send_anonymous_usage_stats: false}"
            )
            files["profiles.yml"] = "b: {target: d, outputs: {d: {type: duckdb, path: b.duckdb, threads: 2}}}"
            print(f"cold, dbt run: {seconds(write(Path(folder, 'dbt'), files), 'dbt', 'run'):.2f} s")


if __name__ == "__main__":
    main()
