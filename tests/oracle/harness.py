"""What the oracles share: their command line, and running commands in forked copies of one process."""

import argparse
import importlib
import json
import os
import sys
import tempfile
import traceback
from pathlib import Path

from barca_core.host.plugins import Host

STEPS_PER_PROJECT = 40
PRELOADED = (
    "barca_core.cli.commands.get barca_core.service.dry_run barca_core.graph.build barca_core.scheduler.pool "
    "barca_core.scheduler.step_runner barca_core.worker.serve barca_treesitter.parser orjson decimal logging "
    "barca_core.worker.isolation.memos barca barca_core.analysis.scan barca_core.service.versions "
    "barca_core.service.tagging barca_core.remote.fallback barca_local.store barca_pool.executor"
)


class Wrong(Exception):
    pass


def forked(root, variables, action):
    """What `action` prints as JSON, in a child process at the project's root."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        sys.stdout.flush()
        if not (pid := os.fork()):
            status = 1
            try:
                os.chdir(root)
                os.environ.update(variables)
                os.dup2(out.fileno(), 1)
                os.dup2(err.fileno(), 2)
                status = action() or 0
            except BaseException:
                traceback.print_exc()
            finally:
                sys.stdout.flush()
                os._exit(status)
        status = os.waitpid(pid, 0)[1]
        out.seek(0)
        err.seek(0)
        if status:
            raise Wrong(f"exit status {status}: {err.read().decode()[-2000:]}")
        return json.load(out)


def main(description, new_trial, sabotage):
    """Takes steps in one project after another, until a step raises `Wrong`. Returns the exit status.

    `new_trial(seed, root)` gives an object with `step()`, and with `log`, the lines that say what it has done.
    `sabotage` has, by name, functions that break barca on purpose.
    """
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0, help="that of the first project; each next one adds 1")
    parser.add_argument("--sabotage", choices=sabotage)
    options = parser.parse_args()
    for module in PRELOADED.split():
        importlib.import_module(module)
    Host((), {})
    if options.sabotage:
        sabotage[options.sabotage]()
    for seed, done in enumerate(range(0, options.steps, STEPS_PER_PROJECT), options.seed):
        with tempfile.TemporaryDirectory(prefix="oracle-") as folder:
            trial = new_trial(seed, root := Path(folder))
            try:
                for _ in range(min(STEPS_PER_PROJECT, options.steps - done)):
                    trial.step()
            except Wrong as wrong:
                paths = sorted(path for path in root.rglob("*") if path.suffix in (".py", ".sql", ".toml"))
                sources = [f"--- {path.relative_to(root)}\n{path.read_text()}" for path in paths]
                print(*sources, *trial.log, f"seed {seed}: {wrong}", sep="\n")
                return 1
    print(f"{options.steps} steps, nothing found")
    return 0
