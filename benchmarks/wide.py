"""Times every way into barca, and every plugin, so that whatever is out of proportion to its work stands out.

    python benchmarks/wide.py [commands] [api] [http] [ui] [serializers] [executors] [stores]

The first four run on a small project, a large one, and one with 10,000 runs of history. Figures are medians in ms.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager, redirect_stderr
from pathlib import Path
from statistics import median
from urllib.request import Request, urlopen

import shapes

import barca
from barca_core.model.results import Artifact
from barca_core.service.session import Session
from barca_core.values.artifact_io import ArtifactIO

BARCA = str(Path(sys.executable).with_name("barca"))
COMMANDS = (
    *(
        "get out",
        "get out --refresh out",
        "get out --dry-run",
        "run noop",
        "list",
        "status",
        "plan",
        "why out",
        "graph",
    ),
    *("sql from/**/out", "history", "stats out", "logs", "doctor", "gc --dry-run", "plugins", "docs cache", "--help"),
)
ROUTES = "/health /assets /assets/out /schedule /status /runs /runs/ID /runs/ID/logs /runs/ID/output /runs/ID/events"


def ms(action, repeats=5):
    def once():
        started = time.perf_counter()
        action()
        return (time.perf_counter() - started) * 1000

    return median(once() for _ in range(repeats))


def cli(root, *words):
    return subprocess.run([BARCA, *words], cwd=root, check=True, capture_output=True).stdout


def make_projects(scratch):
    projects = {}
    for name, shape in (("small", shapes.pair), ("large", shapes.monorepo), ("10,000 runs", shapes.pair)):
        root = projects[name] = scratch / name
        shapes.write(root, {**shape(1, 0)[0], "noop.py": "from barca import task\n@task\ndef noop():\n    print(1)\n"})
        cli(root, "get", "out")
    cli(root, "get", "out", "--refresh-all")
    with Session.open(str(root)) as session:
        history = session.metadata().history
        run = history.runs(1)[0][0]
        for number in range(10_000):
            history.save(run._replace(run_id=f"{number:012x}", started=run.started - 60 * (number + 1)))
            for node, execution in history.steps(run.run_id):
                history.add_steps(f"{number:012x}", node, [execution])
        session.metadata().database.flush()
    return projects


def commands(root):
    return {command: ms(lambda c=command: cli(root, *c.split())) for command in COMMANDS}


def api(root):
    calls = {
        "get": lambda: barca.get("out"),
        "run": lambda: barca.run("noop"),
        "plan": lambda: barca.plan("."),
        "stats": lambda: barca.stats("out", "."),
        "history": barca.history,
    }
    with chdir(root), open(os.devnull, "w") as nowhere, redirect_stderr(nowhere):
        return {f"barca.{name}()": ms(call) for name, call in calls.items()}


@contextmanager
def serving(root):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = subprocess.Popen([BARCA, "serve", "--port", str(port)], cwd=root, stderr=subprocess.DEVNULL)
    try:
        for _ in range(600):
            with socket.socket() as client:
                if not client.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait()


def http(root):
    with serving(root) as url:

        def run():
            order = Request(f"{url}/runs", json.dumps({"command": "get", "targets": ["out"]}).encode())
            run_id = json.load(urlopen(order))["run_id"]
            urlopen(f"{url}/runs/{run_id}/events").read()
            return run_id

        run_id = run()
        times = {f"GET {r}": ms(lambda r=r: urlopen(url + r.replace("ID", run_id)).read()) for r in ROUTES.split()}
        return {**times, "POST /runs, until it ends": ms(run)}


def ui(root):
    from playwright.sync_api import sync_playwright

    with serving(root) as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()

        def load():
            page.goto("about:blank")
            page.goto(f"{url}/ui/", wait_until="commit")
            page.wait_for_selector(".box", state="attached")

        return {"the graph's first paint": ms(load)}


def serializers(scratch):
    import pandas as pd

    def rows(count):
        return [{"id": i, "name": f"n{i}", "share": i / 7} for i in range(count)]

    columns = {}
    with Session.open(str(scratch)) as session:
        registry, folder = session.host.registry, str(scratch / "shelf")
        shelf = ArtifactIO(registry, registry.store("local", folder), folder, folder)
        for size, count in (("10 rows", 10), ("1,000,000 rows", 1_000_000)):
            plain = rows(count)
            times = columns[size] = {}
            for name in ("json", "pickle", "parquet", "csv"):
                value = plain if name in ("json", "pickle") else pd.DataFrame(plain)
                times[f"{name} write"] = ms(lambda v=value, n=name: shelf.stage(v, n).keep("blob"), 3)
                staged = shelf.stage(value, name)
                staged.keep("blob")
                times[f"{name} read"] = ms(lambda s=staged: shelf.load(Artifact("blob", s.format, s.digest, s.size)), 3)
    return columns


def executors(scratch):
    names = ["pool", "subprocess"] + ["dask"] * (b'"dask"' in cli(scratch, "plugins"))
    columns = {}
    for size, files in (("2 tiny steps", shapes.pair(1, 0)), ("5 steps of 20 MB", shapes.records(1, 0))):
        shapes.write(root := scratch / size, files[0])
        columns[size] = {n: ms(lambda n=n, r=root: cli(r, "get", "--refresh-all", "--executor", n), 3) for n in names}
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


def show(title, columns):
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for row in next(iter(columns.values())):
        cells = (f"{column[row]:.{2 if column[row] < 10 else 0}f}" for column in columns.values())
        print(f"| {row.replace('/**/', ' ')} | {' | '.join(cells)} |", flush=True)


def main():
    def wanted(*sections):
        return [section for section in sections if section.__name__ in (sys.argv[1:] or [section.__name__])]

    with tempfile.TemporaryDirectory() as folder:
        if sections := wanted(commands, api, http, ui):
            projects = make_projects(Path(folder))
            for section in sections:
                show(section.__name__, {name: section(root) for name, root in projects.items()})
        for section in wanted(serializers, executors, stores):
            (scratch := Path(folder, section.__name__)).mkdir()
            show(section.__name__, section(scratch))


if __name__ == "__main__":
    main()
