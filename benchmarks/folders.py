"""Stores a large `output_dir()`, shares it through S3 on loopback, and loads it in a second checkout. Linux only.

python benchmarks/folders.py [--megabytes 2000] [--files 1 20000] [--no-remote] [--search-for-root]

Hashing is `digest_file`, barca's own SHA-256, over the same files while they are in the page cache. Storing lasts from
the step's return to the command's end, less that time for an empty folder. Memory adds up each process's peak.
"""

import argparse
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.request import ProxyHandler, Request, build_opener

from barca_core.model.digests import digest_file

BARCA = str(Path(sys.executable).with_name("barca"))
PIPELINE = """
import os, random, sys, time
from pathlib import Path
from barca import asset, output_dir

def fill(folder):
    block = random.Random(0).randbytes(1 << 20)
    for number in range({files}):
        if number % 1000 == 0:
            os.makedirs(shard := f"{{folder}}/{{number}}")
        with open(f"{{shard}}/{{number}}.bin", "wb") as file:
            for start in range(0, {size}, len(block)):
                file.write(block[: {size} - start])

@asset
def model():
    fill(output_dir())
    {more}
    print(f"returned at {{time.time()}}", file=sys.stderr)
    return output_dir()

@asset(inputs={{"folder": model}})
def size(folder):
    return sum(os.path.getsize(f"{{parent}}/{{name}}") for parent, _, names in os.walk(folder) for name in names)

if __name__ == "__main__":
    fill("plain")
"""


class Finished(NamedTuple):
    """What one `barca get` gave and cost."""

    report: dict[str, Any]
    seconds: float
    # From the return of `model`, if that ran.
    tail_seconds: float
    megabytes: float
    largest_megabytes: float


def checkout(folder: Path, files: int, size: int, more: str) -> Path:
    folder.mkdir()
    (folder / "pipeline.py").write_text(PIPELINE.format(files=files, size=size, more=more))
    return folder


def note_peaks(pid: int, peaks: dict[int, float]) -> None:
    with suppress(OSError, IndexError):
        peaks[pid] = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1000
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                note_peaks(int(child), peaks)


def get(folder: Path, variables: dict[str, str], *arguments: str) -> Finished:
    command, began, peaks = [BARCA, "get", *arguments, "--json"], time.time(), dict[int, float]()
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        process = subprocess.Popen(command, cwd=folder, env=os.environ | variables, stdout=out, stderr=err)
        while process.poll() is None:
            note_peaks(process.pid, peaks)
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.05)
        ended = time.time()
        out.seek(0)
        err.seek(0)
        said = err.read()
        assert not process.returncode, said
        report = json.load(out)
    assert not report["warnings"], report["warnings"]
    returned = float(said.split("returned at ")[1].split()[0]) if "returned at " in said else ended
    return Finished(report, ended - began, ended - returned, sum(peaks.values()), max(peaks.values()))


def hashing_seconds(folder: Path) -> float:
    subprocess.run([sys.executable, "pipeline.py"], cwd=folder, check=True)
    began = time.perf_counter()
    for parent, _, names in os.walk(folder / "plain"):
        for name in names:
            digest_file(f"{parent}/{name}")
    seconds = time.perf_counter() - began
    shutil.rmtree(folder / "plain")
    return seconds


def megabytes_read() -> float:
    """By this process and those that it has waited for."""
    return int(Path("/proc/self/io").read_text().split()[1]) / 1e6


@contextmanager
def bucket() -> Iterator[dict[str, str]]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    s3 = {"endpoint_url": f"http://127.0.0.1:{port}", "key": "dummy", "secret": "dummy"}
    variables = {"BARCA_STORAGE_OPTIONS": json.dumps({"s3": s3}), "AWS_EC2_METADATA_DISABLED": "true"}
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    server = subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        while server.poll() is None:
            with suppress(OSError):
                build_opener(ProxyHandler({})).open(Request(f"{s3['endpoint_url']}/bench", method="PUT")).close()
                break
            time.sleep(0.1)
        yield variables | {"BARCA_REMOTE_URI": "s3://bench/cache"}
    finally:
        server.kill()
        server.wait()


def show(what: str, done: Finished, more: str = "") -> None:
    memory = f"{done.megabytes:4.0f} MB, of which {done.largest_megabytes:3.0f} in one process"
    print(f"  {what:18}{done.seconds:7.2f} s {memory}{more}", flush=True)


def measure(scratch: Path, files: int, size: int, more: str, remote: dict[str, str] | None) -> None:
    print(f"{files:,} files of {size:,} bytes")
    alone = {"BARCA_REMOTE": "off"}
    first, second = (checkout(scratch / name, files, size, more) for name in ("first", "second"))
    usual = get(checkout(scratch / "empty", 0, 0, more), alone, "model").tail_seconds
    hashing, stored = hashing_seconds(first), get(first, alone, "model")
    storing = stored.tail_seconds - usual
    show("write and store", stored, f"; storing {storing:.2f} s, hashing {hashing:.2f} s: {storing / hashing:.2f}x")
    before, warm, after = megabytes_read(), get(first, alone, "model"), megabytes_read()
    show("warm", warm, f"; read {after - before:.0f} MB, Python's modules included")
    shutil.rmtree(first / ".barca")
    if remote:
        show("write, store, send", get(first, remote, "model"))
        shutil.rmtree(first)
        loaded = get(second, remote, "size", "-o", "value")
        assert (loaded.report["final_output"], loaded.report["steps_executed"]) == (files * size, 1)
        show("fetch and load", loaded)
        before, warm, after = megabytes_read(), get(second, remote, "model", "-o", "value"), megabytes_read()
        show("warm, its path", warm, f"; read {after - before:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=int, default=2000)
    parser.add_argument("--files", type=int, nargs="+", default=[1, 20_000])
    parser.add_argument("--no-remote", action="store_true")
    parser.add_argument("--search-for-root", action="store_true", help="the step asks for the current folder")
    options = parser.parse_args()
    more = "os.getcwd()" if options.search_for_root else ""
    for files in options.files:
        with tempfile.TemporaryDirectory() as scratch, nullcontext() if options.no_remote else bucket() as remote:
            measure(Path(scratch), files, options.megabytes * 10**6 // files, more, remote)


if __name__ == "__main__":
    main()
