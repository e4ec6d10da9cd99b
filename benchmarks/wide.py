"""Times every way into barca, every way of writing a pipeline and every plugin, to show what is out of proportion.

    python benchmarks/wide.py [SECTION]... [--scale 10] [--on FORM,FORM] [--only TEXT] [--cpu]

`commands`, `api`, `http` and `ui` run on a small project, one of 1,000 nodes, one of 5,000 keys, and one with 10,000
runs and 100 versions. `forms` runs each project of forms.py with 200 keys or nodes. The other sections are `listeners`,
`serializers`, `executors` and `stores`. Figures are medians in ms, and MB is the peak of the largest process.
"""

import argparse
import json
import os
import resource
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import chdir, contextmanager, redirect_stderr
from functools import cache, partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from statistics import median
from urllib.request import Request, urlopen

import shapes
from forms import FORMS

import barca
from barca_core.model.results import Artifact
from barca_core.service.session import Session
from barca_core.values.artifact_io import ArtifactIO

BARCA = str(Path(sys.executable).with_name("barca"))
# Added to each project that the interfaces run on.
EXTRAS = """
from barca import asset, asset_ref, param, tagged, task

@task
def noop():
    print(1)

@asset(inputs={"x": asset_ref("out")})
def model(x):
    return {"score": param("rate", 0) + x}

@asset(inputs={"x": tagged(model, "production")})
def scores(x):
    return x
"""
# In these, RUN stands for the id of the run that computed everything.
COMMANDS = """
get out; get out --refresh out; get base+; get model --set rate=1; get scores; get base --at RUN; get out --dry-run
run noop; list; status; status --sample 1; plan; why out; why base --at RUN; graph; params; versions base
versions model; diff base; diff model; tag base kept; sql from"base"; history; history RUN; stats base; logs RUN; alerts
doctor; gc --dry-run; plugins; docs cache; --help
"""
AFTER_AN_EDIT = "status; why out; get out --dry-run; get out --refresh base+ --dry-run; accept base --dry-run"
ROUTES = """
/health; /metrics; /assets; /assets/base; /list; /schedule; /status; /versions/base; /why/out; /diff/model; /runs
/history/RUN; /runs/ID; /runs/RUN/logs; /runs/ID/output; /runs/ID/outputs; /runs/ID/events; /openapi.json
/ui/api/pulse; /ui/api/project; /ui/api/why?node=out; /ui/api/source?node=out; /ui/api/keys?node=base
/ui/api/preview?node=base; /ui/api/durations?node=base
/ui/api/failure?node=base; /ui/api/timeline?run=RUN; /ui/api/output?run=RUN
"""
# By address, something that a page shows once it is drawn.
PAGES = {
    "graph": ".box",
    "nodes": "tbody tr",
    "nodes/p.py:base": "main section",
    "nodes/p.py:base?tab=versions": "main table",
    "runs": "tbody tr",
    "runs/RUN": "main section",
    "schedules": "main h1",
}

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("sections", nargs="*", metavar="SECTION")
parser.add_argument("--scale", type=float, default=1, help="multiplies the nodes, keys, runs and versions")
parser.add_argument("--on", help="these forms, in place of the usual projects")
parser.add_argument("--only", default="", help="the rows that have this text")
parser.add_argument("--laps", type=int, default=3)
parser.add_argument("--cpu", action="store_true", help="CPU time, on Linux. A server's children are left out")
OPTIONS = parser.parse_args()
servers = []


def clock():
    if not OPTIONS.cpu:
        return time.perf_counter()
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    # The id of a process's CPU clock, as `clock_getcpuclockid` makes it.
    running = sum(time.clock_gettime(~server.pid << 3 | 2) for server in servers)
    return time.process_time() + ended.ru_utime + ended.ru_stime + running


def ms(action, laps=OPTIONS.laps):
    def once():
        started = clock()
        action()
        return (clock() - started) * 1000

    return median(once() for _ in range(laps))


def each(actions):
    times = {name: float("nan") for name in actions if OPTIONS.only in name}
    for name in times:
        try:
            times[name] = ms(actions[name])
        except RuntimeError as error:
            print(error, file=sys.stderr)
    return times


def items(text):
    return text.strip().replace("\n", "; ").split("; ")


def cli(root, *words, before=(), code=0, **options):
    done = subprocess.run([*before, BARCA, *words], cwd=root, capture_output=True, check=False, **options)
    if done.returncode != code:
        raise RuntimeError(f"barca {' '.join(words)} went wrong in {root.name}: {done.stderr[-600:].decode()}")
    return done.stdout


class Project:
    """One of the forms, with two versions of its assets and a tag."""

    def __init__(self, root, form, count, *, runs=0):
        self.root, self._form = root, partial(FORMS[form], count)
        self.edit(1)
        cli(root, "get", "out")
        self.edit(0)
        self.run_id = json.loads(cli(root, "get", "model"))["run_id"]
        cli(root, "tag", "model", "production")
        for rate in range(1, 2 + runs // 100):
            cli(root, "get", "model", "--set", f"rate={rate}")
        cli(root, "get")
        self._copy_run(runs)

    def edit(self, number):
        shapes.write(self.root, {**self._form(number), "extras.py": EXTRAS})

    def _copy_run(self, copies):
        with Session.open(str(self.root)) as session:
            history = session.metadata().history
            run, steps = history.run(self.run_id), history.steps(self.run_id)
            for number in range(copies):
                history.save(run._replace(run_id=f"{number:012x}", started=run.started - 60 * (number + 1)))
                for node, execution in steps:
                    history.add_steps(f"{number:012x}", node, [execution])
            session.metadata().database.flush()


@cache
def projects(scratch):
    def scaled(count):
        return int(count * OPTIONS.scale)

    if OPTIONS.on:
        return {form: Project(scratch / form, form, scaled(200)) for form in OPTIONS.on.split(",")}
    return {
        "small": Project(scratch / "small", "nodes", 10),
        f"{scaled(1000):,} nodes": Project(scratch / "nodes", "nodes", scaled(1000)),
        f"{scaled(5000):,} keys": Project(scratch / "keys", "hours", scaled(5000)),
        f"{scaled(10_000):,} runs": Project(scratch / "runs", "nodes", 10, runs=scaled(10_000)),
    }


def on_each_project(section):
    return lambda scratch: {name: section(project) for name, project in projects(scratch.parent).items()}


def commands(project):
    def timed(lines, label):
        words = {line: line.replace("RUN", project.run_id).split() for line in items(lines)}
        return each({line + label: partial(cli, project.root, *words[line]) for line in words})

    times = timed(COMMANDS, "")
    project.edit(2)
    times |= timed(AFTER_AN_EDIT, ", after an edit")
    project.edit(0)
    return times


def api(project):
    calls = {
        'get("out")': partial(barca.get, "out"),
        'get("base")': partial(barca.get, "base"),
        'get("model", at=...)': partial(barca.get, "model", at="production"),
        'inputs("out")': partial(barca.inputs, "out"),
        'run("noop")': partial(barca.run, "noop"),
        "status()": barca.status,
        'versions("base")': partial(barca.versions, "base"),
        'diff("model")': partial(barca.diff, "model"),
        'tag("base", "kept")': partial(barca.tag, "base", "kept"),
        'sql("from base")': partial(barca.sql, "from base"),
        "graph()": barca.graph,
        'plan(".")': partial(barca.plan, "."),
        'stats("base")': partial(barca.stats, "base", "."),
        "history()": barca.history,
    }
    with chdir(project.root), open(os.devnull, "w") as nowhere, redirect_stderr(nowhere):
        return each(calls)


@contextmanager
def serving(root):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    servers.append(subprocess.Popen([BARCA, "serve", "--port", str(port)], cwd=root, stderr=subprocess.DEVNULL))
    try:
        for _ in range(1200):
            with socket.socket() as client:
                if not client.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}"
    finally:
        servers[-1].terminate()
        servers.pop().wait()


def http(project):
    with serving(project.root) as url:

        def ask(path, body=None):
            return urlopen(Request(url + path, body and json.dumps(body).encode())).read()

        def run():
            run_id = json.loads(ask("/runs", order))["run_id"]
            ask(f"/runs/{run_id}/events")
            return run_id

        order = {"command": "get", "targets": ["out"]}
        earlier = {"targets": ["base"], "at": project.run_id}
        run_id = run()
        paths = {route: route.replace("RUN", project.run_id).replace("ID", run_id) for route in items(ROUTES)}
        return each(
            {
                **{f"GET {route}": partial(ask, path) for route, path in paths.items()},
                "POST /dry-run": partial(ask, "/dry-run", order),
                "POST /lookup": partial(ask, "/lookup", earlier),
                "POST /lookup/outputs": partial(ask, "/lookup/outputs", earlier),
                "POST /tag": partial(ask, "/tag", {"target": "base", "name": "kept"}),
                "POST /accept": partial(ask, "/accept", {"targets": ["base"], "dry_run": True}),
                "POST /runs, until it ends": run,
                "barca get out --server": partial(cli, project.root, "get", "out", "--server", url),
            }
        )


def ui(project):
    from playwright.sync_api import sync_playwright

    with serving(project.root) as url, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()

        def load(address):
            page.goto("about:blank")
            page.goto(f"{url}/ui/#/{address.replace('RUN', project.run_id)}", wait_until="commit")
            page.wait_for_selector(PAGES[address], state="attached")

        return each({address: partial(load, address) for address in PAGES})


def forms(scratch):
    columns = {"cold": {}, "warm": {}, "status": {}, "edit": {}, "MB": {}}
    # A child's peak counts the size of its parent, so GNU time stands between.
    peaks = scratch / "peaks"
    measured = partial(cli, before=("/usr/bin/time", "-f", "%M", "-a", "-o", peaks))
    for name in OPTIONS.on.split(",") if OPTIONS.on else FORMS:
        peaks.write_text("")
        for case, edit in (("cold", 0), ("warm", 0), ("status", 0), ("edit", 1)):
            shapes.write(scratch / name, FORMS[name](int(200 * OPTIONS.scale), edit))
            words = ["status"] if case == "status" else ["get", "out"]
            columns[case][name] = ms(partial(measured, scratch / name, *words), 1)
        columns["MB"][name] = max(map(int, peaks.read_text().split())) / 1024
        shutil.rmtree(scratch / name)
    return columns


class Receiver(BaseHTTPRequestHandler):
    """Takes alerts and traces."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


def listeners(scratch):
    columns = {"cached": {}, "1,000 nodes run": {}, "fails, then recovers": {}}
    with HTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{receiver.server_port}"
        for name, settings, variables in (
            ("none", "", {}),
            ("alerts", f'[alerts]\nurls = ["json://{address}"]\ntriggers = ["manual"]', {}),
            ("traces", "", {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{address}"}),
        ):
            task = "import os\nfrom barca import task\n@task\ndef flaky():\n    assert not os.getenv('FAIL')\n"
            shapes.write(scratch / name, {**FORMS["nodes"](1000, 0), "barca.toml": settings, "flaky.py": task})
            run = partial(cli, scratch / name, env=os.environ | variables)

            def flap(run=run, failing=os.environ | variables | {"FAIL": "1"}):
                run("run", "flaky", code=1, env=failing)
                run("run", "flaky")

            columns["1,000 nodes run"][name] = ms(partial(run, "get", "out", "--refresh-all"))
            columns["cached"][name] = ms(partial(run, "get", "base"))
            columns["fails, then recovers"][name] = ms(flap)
        receiver.shutdown()
    return columns


def serializers(scratch):
    import pandas as pd

    def rows(count):
        return [{"id": i, "name": f"n{i}", "share": i / 7} for i in range(count)]

    columns = {}
    with Session.open(str(scratch)) as session:
        registry, folder = session.host.registry, str(scratch / "artifacts")
        artifacts = ArtifactIO(registry, registry.store("local", folder), folder, folder)
        for size, count in (("10 rows", 10), ("100,000 rows", 100_000)):
            plain = rows(count)
            times = columns[size] = {}
            for name in ("json", "pickle", "parquet", "csv", "xlsx"):
                value = plain if name in ("json", "pickle") else pd.DataFrame(plain)
                times[f"{name} write"] = ms(lambda v=value, n=name: artifacts.stage(v, n).keep("blob"))
                staged = artifacts.stage(value, name)
                staged.keep("blob")
                times[f"{name} read"] = ms(
                    lambda s=staged: artifacts.load(Artifact("blob", s.format, s.digest, s.size))
                )
    return columns


def executors(scratch):
    names = ["pool", "subprocess"] + ["dask"] * (b'"dask"' in cli(scratch, "plugins"))
    columns = {}
    for size, files in (("2 tiny steps", shapes.pair(1, 0)), ("5 steps of 20 MB", shapes.records(1, 0))):
        shapes.write(root := scratch / size, files[0])
        columns[size] = {n: ms(lambda n=n, r=root: cli(r, "get", "--refresh-all", "--executor", n)) for n in names}
    return columns


def stores(scratch):
    columns = {}
    with Session.open(str(scratch)) as session:
        for size, data in (("100 bytes", os.urandom(100)), ("100 MB", os.urandom(10**8))):
            times = columns[size] = {}
            for name in ("local", "fsspec"):
                store = session.host.registry.store(name, f"file://{scratch}/{name}")
                times[f"{name} write"] = ms(lambda s=store, d=data: s.write("a/blob", d))
                times[f"{name} read"] = ms(lambda s=store: s.read("a/blob"))
    return columns


SECTIONS = {
    **{section.__name__: on_each_project(section) for section in (commands, api, http, ui)},
    **{section.__name__: section for section in (forms, listeners, serializers, executors, stores)},
}


def show(title, columns):
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for row in next(iter(columns.values())):
        cells = (f"{column[row]:.{1 if column[row] < 10 else 0}f}" for column in columns.values())
        print(f"| {row} | {' | '.join(cells)} |", flush=True)


def main():
    if unknown := set(OPTIONS.sections) - SECTIONS.keys():
        parser.error(f"there is no section {min(unknown)}. The sections are: {', '.join(SECTIONS)}")
    with tempfile.TemporaryDirectory() as folder:
        for name in OPTIONS.sections or SECTIONS:
            (scratch := Path(folder, f"{name} section")).mkdir()
            show(name, SECTIONS[name](scratch))


if __name__ == "__main__":
    main()
