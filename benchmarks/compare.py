"""Times this barca against another `barca` command, in turns, on the projects of shapes.py.

    python benchmarks/compare.py OTHER_ENV/bin/barca [--dagster DAGSTER_ENV/bin/python] [--scale 10] [--only chain]

`cold` starts with no .barca/, `warm` repeats that command, `edit` follows the shape's edit, and `status` comes last.
Every value is checked. It prints a Markdown table of medians, with the peak memory of the largest process.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean, median

from shapes import SHAPES, write

OURS = str(Path(sys.executable).with_name("barca"))
GET = ["get", "out", "-o", "value", "--json"]

# The chain in Dagster's quickest setting: one process, and an instance that lives in memory.
DAGSTER = """
import dagster as dg

def link(i):
    return dg.asset(name=f"n{{i}}", ins={{"x": dg.AssetIn(f"n{{i - 1}}")}})(lambda x: x + 1)

assets = [dg.asset(name="n1")(lambda: 1), *map(link, range(2, {length} + 1))]
quiet = {{"loggers": {{"console": {{"config": {{"log_level": "ERROR"}}}}}}}}
assert dg.materialize(assets, run_config=quiet).output_for_node("n{length}") == {length}
"""


def timed(command, root, expected=None):
    """Seconds and megabytes. A child's peak counts the size of its parent, so GNU time stands between."""
    with tempfile.NamedTemporaryFile("r") as peak:
        started = time.perf_counter()
        done = subprocess.run(["/usr/bin/time", "-f", "%M", "-o", peak.name, *command], cwd=root, capture_output=True)
        seconds = time.perf_counter() - started
        if done.returncode or (expected is not None and json.loads(done.stdout)["final_output"] != expected):
            sys.exit(f"{command} went wrong: {done.stdout[-300:]} {done.stderr[-600:]}")
        return seconds, int(peak.read()) / 1024


def lap(barca, shape, scale):
    with tempfile.TemporaryDirectory() as folder:
        samples = {}
        for case, edits in (("cold", 0), ("warm", 0), ("edit", 1)):
            files, answer = shape(scale, edits)
            write(Path(folder), files)
            os.sync()
            samples[case] = timed([barca, *GET], folder, answer)
        return {**samples, "status": timed([barca, "status", "--json"], folder)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("other", nargs="?", type=os.path.abspath, help="without it, only this barca is timed")
    parser.add_argument("--dagster", type=os.path.abspath)
    parser.add_argument("--only", default=",".join(SHAPES))
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--laps", type=int, default=3)
    options = parser.parse_args()
    commands = list(filter(None, (OURS, options.other)))
    print("| Project | Case | Seconds | MB | Other: seconds | MB | Speed-up |\n|---|---|--:|--:|--:|--:|--:|")
    overheads = []
    for name in options.only.split(","):
        laps = [[lap(command, SHAPES[name], options.scale) for command in commands] for _ in range(options.laps)]
        for case in laps[0][0]:
            sides = [[each[side][case] for each in laps] for side in range(len(commands))]
            cells = [f"{median(s for s, _ in side):.3f} | {max(mb for _, mb in side):.0f}" for side in sides]
            if options.other:
                speed_up = median(other[0] / ours[0] for ours, other in zip(*sides, strict=True))
                cells.append(f"{speed_up:.1f}")
                overheads += [speed_up] if name != "pair" and case in ("cold", "edit") else []
            print(f"| {name} | {case} | {' | '.join(cells)} |", flush=True)
    if overheads:
        print(f"Geometric mean of the {len(overheads)} rows that run many steps: {geometric_mean(overheads):.2f}")
    if options.dagster:
        with tempfile.TemporaryDirectory() as folder:
            script = DAGSTER.format(length=int(1000 * options.scale))
            print("Dagster, chain, cold: {:.1f} s, {:.0f} MB".format(*timed([options.dagster, "-c", script], folder)))


if __name__ == "__main__":
    main()
