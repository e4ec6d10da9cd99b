"""`barca serve` on 127.0.0.1, under clients that start and poll runs, and over many ticks.

python benchmarks/server.py load BARCA [OTHER_BARCA]...
python benchmarks/server.py ticks BARCA
"""

import argparse
import json
import os
import socket
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

LOADED = """\
from barca import asset, task


@asset
def raw():
    return [1, 2, 3]


@asset(inputs={"raw": raw})
def total(raw):
    return sum(raw)


@task(inputs={"total": total})
def report(total):
    print(total)
"""
TICKING = """

@task(freshness=Schedule("* * * * * *"))
def job_{number}():
    print("tick")
"""
# A client starts these in turn: three cached assets to each task, which needs a worker.
ORDERS = [{"command": "get", "targets": ["total"]}] * 3 + [{"command": "run", "targets": ["report"]}]
POLLED = ("/health", "/assets", "/schedule")
POLL_SECONDS = 0.02
ENV = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


class Client:
    def __init__(self, port: int) -> None:
        self.link = HTTPConnection("127.0.0.1", port, timeout=120)
        self.times: list[float] = []
        self.statuses: Counter[int] = Counter()
        self.endings: Counter[str] = Counter()

    def ask(self, path: str, body: object = None) -> Any:
        began = time.perf_counter()
        self.link.request("POST" if body else "GET", path, json.dumps(body).encode() if body else None)
        reply = self.link.getresponse()
        data = reply.read()
        self.times.append(time.perf_counter() - began)
        self.statuses[reply.status] += 1
        return json.loads(data) if reply.status < 300 else {}

    def work(self, turn: int, until: float) -> "Client":
        """Start a run, poll it and one other route until it ends, and start the next."""
        while time.monotonic() < until:
            turn += 1
            run = self.ask("/runs", ORDERS[turn % len(ORDERS)])
            while run.get("status") in ("pending", "running") and time.monotonic() < until + 60:
                time.sleep(POLL_SECONDS)
                self.ask(POLLED[len(self.times) // 2 % len(POLLED)])
                run = self.ask(f"/runs/{run['run_id']}")
            self.endings[run.get("status", "lost")] += 1
        return self


@contextmanager
def serving(barca: str, pipeline: str) -> Iterator[tuple[int, int]]:
    """The server's port and process id."""
    with closing(socket.create_server(("127.0.0.1", 0))) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as root:
        Path(root, "barca.toml").touch()
        Path(root, "pipeline.py").write_text(pipeline)
        command = [barca, "serve", "--host", "127.0.0.1", "--port", str(port), "--max-runs", "4"]
        with subprocess.Popen(command, cwd=root, env=ENV, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as p:
            try:
                for _ in range(300):
                    time.sleep(0.1)
                    with suppress(OSError):
                        Client(port).ask("/health")
                        break
                yield port, p.pid
            finally:
                p.terminate()


def megabytes(pid: int) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1024


def load(barca: str, clients: int, seconds: float) -> None:
    with serving(barca, LOADED) as (port, pid), ThreadPoolExecutor(clients) as pool:
        began = time.monotonic()
        done = list(pool.map(lambda turn: Client(port).work(turn, began + seconds), range(clients)))
        elapsed, memory = time.monotonic() - began, megabytes(pid)
    times = sorted(each for client in done for each in client.times)
    statuses = sum((client.statuses for client in done), Counter[int]())
    endings = sum((client.endings for client in done), Counter[str]())
    print(
        f"{barca}: {len(times) / elapsed:.0f} requests/s, median {times[len(times) // 2] * 1000:.1f} ms, "
        f"p99 {times[len(times) * 99 // 100] * 1000:.1f} ms, {endings.total() / elapsed:.1f} runs/s, {memory:.0f} MB\n"
        f"  replies {dict(statuses)}, runs {dict(endings)}"
    )


def ticks(barca: str, count: int) -> None:
    pipeline = "from barca import Schedule, task\n" + "".join(TICKING.format(number=number) for number in range(10))
    with serving(barca, pipeline) as (port, pid):
        client, deadline = Client(port), time.monotonic() + count + 60
        for goal in range(count // 10, count + 1, count // 10):
            while (done := client.ask("/runs?status=success&limit=0")["total"]) < goal and time.monotonic() < deadline:
                time.sleep(0.5)
            print(f"{done:6} ticks: {megabytes(pid):.1f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=("load", "ticks"))
    parser.add_argument("commands", nargs="+", metavar="BARCA", type=os.path.abspath)
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--ticks", type=int, default=1000)
    arguments = parser.parse_args()
    for barca in arguments.commands:
        if arguments.trial == "load":
            load(barca, arguments.clients, arguments.seconds)
        else:
            ticks(barca, arguments.ticks)


if __name__ == "__main__":
    main()
