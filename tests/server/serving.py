"""A `barca serve` on a free port of 127.0.0.1."""

import json
import re
import signal

import httpx


class Served:
    def __init__(self, project, *arguments, headers=None):
        self.project = project
        self.log = project.root.parent / f"serve-{len(project.started)}.log"
        with self.log.open("w") as log:
            self.process = project.start("serve", "--port", "0", *arguments, stderr=log)

        def address():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(r"at http://[\d.]+:(\d+)\n", self.log.read_text())

        self.url = f"http://127.0.0.1:{project.wait_until(address)[1]}"
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=60, headers=headers, verify=False)

    def get(self, path, status=200, /, **query):
        reply = self.http.get(path, params=query)
        assert reply.status_code == status, reply.text
        return reply.json()

    def post(self, command, *targets, status=202, **fields):
        reply = self.http.post("/runs", json={"command": command, "targets": targets, **fields})
        assert reply.status_code == status, reply.text
        return reply.json()

    def start(self, command, *targets, **fields):
        return self.post(command, *targets, **fields)["run_id"]

    def events(self, run_id):
        text = self.http.get(f"/runs/{run_id}/events").text
        return [json.loads(line[6:]) for line in text.split("\n") if line.startswith("data: ")]

    def ended(self, run_id):
        assert self.events(run_id)[-1]["type"] == "run_finished"
        return self.get(f"/runs/{run_id}")

    def finish(self, command, *targets, **fields):
        return self.ended(self.start(command, *targets, **fields))

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.project.finish(self.process).code == 0
        assert "Traceback" not in self.log.read_text(), self.log.read_text()


PIPELINE = """
@asset
def raw():
    print("one\\ntwo <b>")
    print("careful", file=sys.stderr)
    return [1, 2, 3]

@asset(inputs={"raw": raw})
def total(raw):
    return sum(raw)

@asset(partitions={"k": partitions(["a", "b/c"])})
def keyed(k):
    return (k, 1)

@asset
def bad():
    raise ValueError("boom")

@task
def ship():
    return {"shipped": float("inf")}

@task(partitions={"n": partitions([1, 2, 3])})
def slow(n):
    Path(f"began-{n}").touch()
    while not os.path.exists(f"go-{n}"):
        time.sleep(0.02)
    return n
"""
