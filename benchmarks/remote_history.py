"""Counts the requests of a miss against a remote with the records of 50 commands, and of 5,000.

python benchmarks/remote_history.py

The remote is a folder, and a listing counts as one request for each 1,000 names, as on S3. The earlier commands' packs
are copies of one real pack with other hashes, unmerged as version 0.1 leaves them, so the first misses merge them.
"""

import os
import statistics
import tempfile
import time
from pathlib import Path

import barca
from barca_core.cache.hashes import trace_id
from barca_core.remote.packs import Signer, time_prefix
from barca_core.remote.records import parse_records, tag_of, tags_in
from barca_local.store import LocalStore

# What changes from one command to the next: a file that the step reads, or its cache key.
SOURCES = {
    "a file": "@asset\ndef out():\n    return open('label').read()",
    "the cache key": "import os\n@asset(env=['LABEL'])\ndef out():\n    return os.environ['LABEL']",
}
MISSES, SETTLED = 60, 23
requests: list[str] = []


def count(method: str) -> None:
    plain = getattr(LocalStore, method)

    def counted(store, name, *arguments, **options):
        answer = plain(store, name, *arguments, **options)
        answer = list(answer) if method == "names" else answer
        if name.startswith("default/"):
            requests.extend([method] * (len(answer) // 1000 + 1 if method == "names" else 1))
        return answer

    setattr(LocalStore, method, counted)


def miss(label: int) -> tuple[int, float]:
    os.environ["LABEL"] = str(label)
    Path("label").write_text(str(label))
    requests.clear()
    began = time.perf_counter()
    barca.get("out")
    return len(requests), time.perf_counter() - began


def add_history(remote: Path, commands: int, *, same_key: bool) -> None:
    [first] = remote.glob("records/*/*/*")
    signer, tag = Signer("default", ""), tags_in(first.name)[0]
    [(record, result)] = parse_records(signer.verify("", first.read_bytes()))
    for number in range(commands):
        other = os.urandom(16).hex()
        trace = tuple(access._replace(state=other) for access in record.trace)
        key = result.cache_key if same_key else other
        path = result.path.replace(result.run_hash, other)
        copy = result._replace(cache_key=key, run_hash=other, path=path, trace=trace_id(trace))
        name = f"{time_prefix(record.created - number)}-{other[:8]}-{tag_of(f'0{tag}', key)}"
        content = [record._replace(cache_key=key, packed=copy.packed(), trace=trace)]
        first.with_name(name).write_bytes(signer.sign("", content))


def main() -> None:
    for method in ("read", "write", "upload", "download", "names", "delete"):
        count(method)
    for change, source in SOURCES.items():
        for commands in (50, 5000):
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
                Path("barca.toml").write_text('[remote]\nuri = ".remote"')
                Path("pipeline.py").write_text(f"from barca import asset\n{source}\n")
                miss(0)
                add_history(Path(".remote/default"), commands, same_key=change == "a file")
                misses = MISSES if commands < 1000 or change == "a file" else 4 * MISSES
                counts, seconds = zip(*map(miss, range(1, misses + 1)), strict=True)
                last, milliseconds = counts[-SETTLED:], statistics.median(seconds[-SETTLED:]) * 1000
                print(f"{change} changes, {commands} commands: the first miss makes {counts[0]} requests")
                print(f"  last {SETTLED}: mean {statistics.mean(last):.1f}, most {max(last)}, {milliseconds:.0f} ms")


if __name__ == "__main__":
    main()
