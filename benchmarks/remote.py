"""Times a first checkout, a second one and a warm `get` against S3 on loopback, and counts their requests.

python benchmarks/remote.py [--keys 5000] [--nodes 1000] [--latency-ms 0]
"""

import argparse
import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path
from threading import Thread
from urllib.request import Request, urlopen

from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug.serving import make_server

BARCA = str(Path(sys.executable).with_name("barca"))


def partitioned(keys: int) -> str:
    return f"""
@asset(partitions={{"shop": partitions([f"s{{i}}" for i in range({keys})])}})
def counted(shop):
    return {{"shop": shop, "units": int(shop[1:])}}

@asset(partitions={{"shop": partitions_from(counted)}})
def valued(shop, counted):
    return {{**counted, "cents": counted["units"] * 7}}

@asset(partitions={{"shop": partitions_from(valued)}})
def rounded(shop, valued):
    return valued["cents"] // 100

@asset(inputs={{"shops": collect(rounded)}})
def out(shops):
    return sum(shops)
"""


def chain(nodes: int) -> str:
    names = [*(f"n{number}" for number in range(nodes - 1)), "out"]
    links = (f'@asset(inputs={{"x": {a}}})\ndef {b}(x):\n    return x + 1\n' for a, b in pairwise(names))
    return "\n".join(("@asset()\ndef n0():\n    return 0\n", *links))


def serve(requests: list[str], latency: float) -> str:
    application = create_backend_app("s3")

    def counting(environ, respond):
        requests.append("LIST" if "list-type" in environ["QUERY_STRING"] else environ["REQUEST_METHOD"])
        time.sleep(latency)
        return application(environ, respond)

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, counting, threaded=True)
    Thread(target=server.serve_forever, daemon=True).start()
    endpoint = f"http://127.0.0.1:{server.port}"
    urlopen(Request(f"{endpoint}/bench", method="PUT")).close()
    return endpoint


def get(folder: Path, source: str, variables: dict[str, str]) -> tuple[float, int]:
    if not folder.exists():
        folder.mkdir(parents=True)
        (folder / "pipeline.py").write_text(f"from barca import asset, collect, partitions, partitions_from\n{source}")
    began = time.perf_counter()
    command = [BARCA, "get", "out", "--json"]
    done = subprocess.run(command, cwd=folder, env={**os.environ, **variables}, capture_output=True, check=True)
    seconds, report = time.perf_counter() - began, json.loads(done.stdout)
    assert not report["warnings"], report["warnings"]
    return seconds, report["steps_executed"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, default in (("--keys", 5000), ("--nodes", 1000), ("--latency-ms", 0)):
        parser.add_argument(flag, type=int, default=default)
    options = parser.parse_args()
    requests: list[str] = []
    s3 = {"endpoint_url": serve(requests, options.latency_ms / 1000), "key": "dummy", "secret": "dummy"}
    access = {"BARCA_STORAGE_OPTIONS": json.dumps({"s3": s3}), "AWS_EC2_METADATA_DISABLED": "true"}
    with tempfile.TemporaryDirectory() as scratch:
        for name, source in (("partitions", partitioned(options.keys)), ("chain", chain(options.nodes))):
            remote = {**access, "BARCA_REMOTE_URI": f"s3://bench/{name}"}
            for what, folder, variables in (
                ("cold, no remote", "alone", {"BARCA_REMOTE": "off"}),
                ("warm, no remote", "alone", {"BARCA_REMOTE": "off"}),
                ("first checkout", "first", remote),
                ("second checkout", "second", remote),
                ("warm", "second", remote),
            ):
                requests.clear()
                seconds, steps = get(Path(scratch, name, folder), source, variables)
                counts = " ".join(f"{count} {kind}" for kind, count in sorted(Counter(requests).items()))
                print(f"{name:11}{what:17}{seconds:6.2f} s {steps:6} steps {len(requests):4} requests  {counts}")


if __name__ == "__main__":
    main()
